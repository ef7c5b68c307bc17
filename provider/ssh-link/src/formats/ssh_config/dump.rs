//! The output of `ssh -G`: one option a line, with no quoting.

use super::{
    Query, Settings,
    line::{Line, Origin},
    options::{self, Options, Value},
    settings,
    tokens::Tokens,
};
use crate::base::{Failure, hint};

/// Every version prints at least these when no `IdentityFile` is set.
const ALWAYS_DEFAULT: [&str; 5] = ["id_rsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk"];

/// The settings from the output of `ssh -G`, for when `ssh` itself evaluates the files.
pub fn from_dump(dump: &str, query: &Query) -> Result<Settings, Failure> {
    let mut options = Options::default();
    for text in dump.lines() {
        let (keyword, rest) = text.split_once(' ').unwrap_or((text, ""));
        let line = Line { keyword, rest, origin: Origin { file: None, line: 0, own: false } };
        let Some(option) = options::name_of(&line) else { continue };
        let words = match option {
            // `ssh` has expanded these two already.
            "UserKnownHostsFile" => split_paths(&rest.replace('%', "%%")),
            "IdentityAgent" => vec![rest.replace('%', "%%")],
            "GlobalKnownHostsFile" | "RevokedHostKeys" => split_paths(rest),
            _ => vec![rest.into()],
        };
        options.add(Value { option, words, origin: line.origin })?;
    }
    let host = options.get("HostName").ok_or_else(|| {
        super::mistake("`ssh -G` printed no host name", hint!("check that the `ssh` on PATH is OpenSSH"))
    })?;
    let mut settings = settings::build(&options, &Tokens::new(query, &options, host.text().into())?)?;
    if are_defaults(options.all("IdentityFile")) {
        settings.identity_files.clear();
    }
    Ok(settings)
}

fn are_defaults(identities: &[Value]) -> bool {
    let names: Option<Vec<_>> = identities.iter().map(|value| value.text().strip_prefix("~/.ssh/")).collect();
    names.is_some_and(|names| {
        ALWAYS_DEFAULT.iter().all(|name| names.contains(name)) && names.iter().all(|name| name.starts_with("id_"))
    })
}

/// Spaces both separate paths and occur in them. We take a word that starts no full path as part of the one before.
fn split_paths(text: &str) -> Vec<String> {
    let mut paths: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match paths.last_mut() {
            Some(path) if path.starts_with(['/', '~']) && !word.starts_with(['/', '~']) => path.extend([" ", word]),
            _ => paths.push(word.into()),
        }
    }
    paths
}
