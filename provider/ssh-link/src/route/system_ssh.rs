//! For `client: "openssh"`: asking the system's `ssh` what its configuration says about a host.

use std::{
    ffi::OsString,
    io,
    process::{Command, Stdio},
};

use crate::{
    base::{Cause, Failure, Stage, Text, describe, descriptors, files, hint, shell, text, value},
    formats::ssh_config::{self, Query, Settings, Source},
};

pub fn cannot_run(error: &io::Error) -> Failure {
    let problem = text!("is \"openssh\", but `ssh` could not be run: {}", describe(error));
    let hint = hint!("install the OpenSSH client and put it on PATH, or remove `client` to use the built-in one");
    descriptors::failure_or(error, Stage::Connect, Failure::input("connection.client", problem).hint(hint))
}

pub fn config_arguments(source: &Source) -> Vec<OsString> {
    match source {
        Source::Default => Vec::new(),
        Source::File(path) => vec!["-F".into(), path.into()],
        Source::None => vec!["-F".into(), "none".into()],
    }
}

pub fn settings(source: &Source, query: &Query) -> Result<Settings, Failure> {
    if let Source::File(path) = source {
        // `ssh` would read an endless file for ever.
        files::read(path, ssh_config::MAX_FILE_BYTES)
            .map_err(|error| files::unreadable("connection.sshConfigPath", path, &error))?;
    }
    let dump = |user: Option<&str>| {
        let mut command = Command::new("ssh");
        command.arg("-G").args(config_arguments(source)).args(user.into_iter().flat_map(|user| ["-l", user]));
        command.args(query.port.into_iter().flat_map(|port| ["-p".to_owned(), port.to_string()]));
        let output =
            command.args(["--", query.host]).stdin(Stdio::null()).output().map_err(|error| cannot_run(&error))?;
        if !output.status.success() {
            let words = command.get_args().map(|word| value(shell::quote(&word.to_string_lossy())));
            let said = String::from_utf8_lossy(&output.stderr);
            let (summary, hint) = if said.contains("RefuseConnection: ") {
                ("`RefuseConnection` in ssh_config forbids this host", ssh_config::refusal_hint())
            } else {
                let hint = hint!("correct what it names, until this works: ssh {}", Text::join(words, " "));
                ("`ssh` does not accept this host, user or configuration", hint)
            };
            return Err(Failure::new(Stage::Input, Cause::Fatal, summary).quoting("ssh says", &said).hint(hint));
        }
        ssh_config::from_dump(&String::from_utf8_lossy(&output.stdout), query)
    };
    let settings = dump(query.user)?;
    // Where nothing names a user, `ssh` says the local one, and our default differs.
    let is_named = || ssh_config::resolve(source, query).is_ok_and(|ours| ours.user == settings.user);
    if query.user.is_none() && settings.user == ssh_config::local_user() && !is_named() {
        return dump(Some(query.default_user));
    }
    Ok(settings)
}
