//! What a command is given, and what follows it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Limit, files::check_home};
use crate::base::{Failure, files, hint, own, text, value};

/// The host's shell holds all of it in memory.
const MAX_STDIN_BYTES: usize = 16 << 20;
/// Half of what Linux allows a program's arguments and environment together.
const MAX_ENVIRONMENT_BYTES: usize = 1 << 20;

/// When to reboot the host after a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Reboot {
    /// Every time that the command has run.
    Always,
    /// When the distribution says that it is needed, through `/run/reboot-required`, `/run/reboot-needed` or
    /// `needs-restarting`.
    IfRequired,
}

/// Which output of a command shows in Pulumi's log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Logging {
    /// Only the standard output.
    Stdout,
    /// Only the standard error.
    Stderr,
    /// Both.
    StdoutAndStderr,
    /// Neither, not even when the command fails.
    None,
}

pub fn check_command(field: &str, command: Option<&str>) -> Result<(), Failure> {
    match command {
        Some(command) if command.trim().is_empty() => Err(Failure::input(field, "is empty")),
        command => Limit::Script.check(field, command),
    }
}

pub fn check_surroundings(
    environment: &BTreeMap<String, String>,
    stdin: &str,
    directory: Option<&str>,
) -> Result<(), Failure> {
    let too_large = |field, limit| {
        Failure::input(field, text!("is too large: the limit is {}", own(files::size(limit))))
            .hint(hint!("copy it with an `SshFile`, and let the command read that"))
    };
    if stdin.len() > MAX_STDIN_BYTES {
        return Err(too_large("stdin", MAX_STDIN_BYTES));
    }
    if environment.iter().map(|(name, text)| name.len() + text.len()).sum::<usize>() > MAX_ENVIRONMENT_BYTES {
        return Err(too_large("environment", MAX_ENVIRONMENT_BYTES));
    }
    for (name, text) in environment {
        let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_word || name.chars().next().is_none_or(|first| first.is_ascii_digit()) {
            // What follows an `=` was meant as the value, and may be secret.
            let shown = value(name.split_inclusive('=').next().unwrap_or_default());
            return Err(Failure::input("environment", text!("has the name \"{}\", which a shell cannot set", shown))
                .hint(hint!("a variable's name has only letters, digits and `_`, and does not start with a digit")));
        }
        Limit::Script.check(&format!("environment.{name:.60}"), Some(format!("{name}={text}")))?;
    }
    Limit::Name.check("directory", directory)?;
    directory.map_or(Ok(()), |directory| check_home("directory", directory))
}
