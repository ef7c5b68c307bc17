//! The variables in which pulumi-command gives a command the output of its last run.
//!
//! We do not set them, and with an empty one `rm -rf /srv/$PULUMI_COMMAND_STDOUT` takes all of /srv.

use pulumi_rpc::Value;
use ssh_link::base::{Failure, hint, text};

const VARIABLES: [&str; 2] = ["PULUMI_COMMAND_STDOUT", "PULUMI_COMMAND_STDERR"];

/// Refuses the command in `field` if it uses one that neither it nor `environment` sets.
pub fn refuse(inputs: &Value, field: &str) -> Result<(), Failure> {
    let command = inputs.field(field);
    let command = command.as_str().unwrap_or_default();
    let is_unset = |name: &&str| {
        let is_used = command.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == *name);
        is_used && !command.contains(&format!("{name}=")) && inputs.field("environment").field(name) == Value::Null
    };
    VARIABLES.into_iter().find(is_unset).map_or(Ok(()), |name| {
        Err(Failure::input(
            field,
            text!("uses {}, which only pulumi-command sets, and which would be empty here", name),
        )
        .hint(hint!("have `create` keep that value in a file on the host, or set the variable in `environment`")))
    })
}
