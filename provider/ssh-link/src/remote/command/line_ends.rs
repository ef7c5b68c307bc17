//! Finding the script that has made a command fail by its Windows line ends. Shells say only "not found" of most.

use std::collections::BTreeSet;

use super::Output;
use crate::{
    base::{Failure, hint, quote, text},
    host::shell::{
        Shell,
        script::{PUT, word},
    },
};

/// Each word is tried in each folder.
const MAX_WORDS: usize = 60;
/// The statuses with which a shell says that it could not start a program.
const NOT_STARTED: [u32; 2] = [126, 127];
/// The ways in which shells and `env` show a carriage return in a complaint.
const CARRIAGE_RETURNS: [&str; 3] = ["\r", r"\r", "^M"];

/// Uses only what a shell has built in, since the words may be secret.
const FINDING: &str = r#"cr=$(printf '\r')
for folder in . "$@"; do [ -d "$folder" ] || continue; for name; do
case $name in /*) path=$name ;; *) path=$folder/$name ;; esac
[ -f "$path" ] && [ -r "$path" ] || continue
case $name in *.sh) ;; *) [ -x "$path" ] || continue ;; esac
IFS= read -r line <"$path"
case $name:$line in *.sh:*"$cr" | *'#!'*"$cr") put "$name"; exit ;; esac
done; done"#;

/// `folder` is where `command` started.
pub async fn find_script(
    shell: &mut Shell,
    folder: &str,
    command: &str,
    status: u32,
    output: &Output,
) -> Option<String> {
    let complaint = output.end_of_stderr();
    if !NOT_STARTED.contains(&status) && !CARRIAGE_RETURNS.iter().any(|shown| complaint.contains(shown)) {
        return None;
    }
    let mut seen = BTreeSet::new();
    let words = [&complaint, command]
        .into_iter()
        .flat_map(|text| text.split(|c: char| c.is_whitespace() || c.is_control() || "'\"`:;|&<>()".contains(c)));
    let words = words.filter(|each| !each.is_empty() && seen.insert(*each)).take(MAX_WORDS);
    let names: Vec<_> = words
        .map(|each| word(&if each.starts_with("~/") { shell.account.absolute(each) } else { each.to_owned() }))
        .collect();
    let script = format!("{PUT}\ncd {} || exit\nset -- {}\n{FINDING}", word(folder), names.join(" "));
    let found = shell.ask(&script).await.ok()?.stdout;
    (!found.is_empty()).then(|| String::from_utf8_lossy(&found).into_owned())
}

pub fn blame(failure: Failure, script: &str) -> Failure {
    failure.evidence(text!("{} has Windows line ends (CRLF), which the host does not understand", quote(script))).hint(
        hint!(
            "save that script with LF line ends. In a git checkout, `* text=auto eol=lf` in .gitattributes keeps them"
        ),
    )
}
