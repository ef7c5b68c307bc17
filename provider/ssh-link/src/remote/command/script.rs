//! The script that runs a user's command.

use std::fmt::Write;

use super::Command;
use crate::remote::shell::{
    Account,
    script::{PUT, printing, trimmed, word},
};

const SUPERVISE: &str = include_str!("supervise.sh");

/// Everything travels through pipes, so that no value is ever an argument of a program.
pub fn running(command: &Command, account: &Account) -> String {
    let mut start = String::new();
    if let Some(directory) = command.surroundings.directory() {
        let _ = writeln!(start, "cd {} || exit", word(&account.absolute(directory)));
    }
    // bash reads ~/.bashrc for a command only when it takes itself for the first shell of the login.
    start.push_str("unset SHLVL\n");
    for (name, value) in command.surroundings.variables() {
        let _ = writeln!(start, "export {name}={}", word(value));
    }
    // Without a UTF-8 locale, fish reads its environment as Latin-1 and then passes it on as UTF-8, unless told not to.
    if account.login_shell.ends_with("fish") && command.surroundings.variables().any(|(_, value)| !value.is_ascii()) {
        start.push_str("export fish_allow_singlebyte_locale=1\n");
    }
    start.push_str(&handing_over(command, &account.login_shell));
    let input = printing(command.surroundings.stdin.as_deref().unwrap_or_default());
    let supervisor = format!("{{\n{PUT}\ninput() {{ {input}; }}\nstart() {{\n{start}\n}}\n{}}}\n", trimmed(SUPERVISE));
    format!("{PUT}\n{} | {}sh -s", printing(&supervisor), if account.has_setsid { "setsid " } else { "" })
}

fn handing_over(command: &Command, login_shell: &str) -> String {
    let (shell, text) = (word(login_shell), word(command.text));
    let name = login_shell.rsplit('/').next().unwrap_or_default();
    if !command.is_secret {
        format!("exec {shell} -c {text}")
    } else if matches!(name, "sh" | "zsh") || name.ends_with("ash") || name.ends_with("ksh") {
        let run = word(r#"eval "unset PULUMI_SSH_COMMAND; $PULUMI_SSH_COMMAND""#);
        format!("export PULUMI_SSH_COMMAND={text}\nexec {shell} -c {run}")
    } else {
        // Other shells have no common way to evaluate a variable, but each of them runs a file.
        format!("{{ put {} | {shell} /dev/fd/7 7<&0 <&8 8<&-; }} 8<&0", word(&format!("{}\n", command.text)))
    }
}
