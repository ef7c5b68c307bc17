//! Working as root.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Limit, Secret};
use crate::base::{Failure, hint};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Sudo {
    /// Work as root, through `sudo` or `doas`, and make the checks in `until` as root too. A login that is root already calls
    /// neither. Default: false.
    sudo: Option<bool>,
    /// The password that `sudo` asks for. It is sent once, only in answer to the prompt, and never reaches a command.
    sudo_password: Option<Secret>,
}

impl Sudo {
    pub fn is_on(&self) -> bool {
        self.sudo == Some(true)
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
        Limit::Name.check("sudoPassword", self.password())
    }
}
