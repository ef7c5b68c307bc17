//! Working as root, or as another user.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Limit, Secret, filled};
use crate::base::{Failure, digest, hint};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[allow(clippy::struct_field_names, reason = "they are the names of the inputs")]
pub struct Sudo {
    /// Work as root, through `sudo` or `doas`, and make the checks in `until` as root too. A login that is root already calls
    /// neither. Default: false.
    sudo: Option<bool>,
    /// The password that `sudo` asks for. It is sent once, only in answer to the prompt, and never reaches a command.
    sudo_password: Option<Secret>,
    /// Work as this user in place of root. It needs no `sudo: true` beside it, and makes `~` this user's home.
    sudo_user: Option<String>,
}

impl Sudo {
    pub fn is_on(&self) -> bool {
        self.sudo == Some(true) || filled(self.sudo_user.as_ref()).is_some()
    }

    /// `None` for root.
    pub fn user(&self) -> Option<&str> {
        filled(self.sudo_user.as_ref()).filter(|user| *user != "root")
    }

    /// The same for two shells that sudo has started only if they can stand in for each other.
    pub(crate) fn digest(&self) -> String {
        digest([self.user().unwrap_or_default()].into_iter().chain(self.password()))
    }

    /// Without the line end that a password read from a file has.
    pub(crate) fn password(&self) -> Option<&str> {
        let password = self.sudo_password.as_ref()?.expose().trim_end_matches(['\r', '\n']);
        Some(password).filter(|password| !password.is_empty())
    }

    pub fn validate(&self) -> Result<(), Failure> {
        if self.password().is_some_and(|password| password.contains(['\r', '\n'])) {
            return Err(Failure::input("sudoPassword", "has more than one line, and sudo reads only one")
                .hint(hint!("give the password alone")));
        }
        if self.sudo == Some(false) && self.is_on() {
            return Err(Failure::input("sudoUser", "is set, and `sudo` is false"));
        }
        if self.user().is_some_and(|user| user.starts_with('-') || user.contains(|c: char| c == ':' || c.is_control()))
        {
            return Err(Failure::input("sudoUser", "is not the name of a user"));
        }
        Limit::Name.check("sudoUser", self.user())?;
        Limit::Name.check("sudoPassword", self.password())
    }
}
