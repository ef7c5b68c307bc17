//! The script that runs a user's command.

use std::fmt::Write;

use super::Command;
use crate::host::shell::{
    Shell,
    script::{PUT, printing, trimmed, word},
};

const SUPERVISE: &str = include_str!("supervise.sh");
/// bash will not set these, even when it is `sh`, but it takes them from its environment.
const READ_ONLY: [&str; 3] = ["UID", "EUID", "PPID"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Posix,
    Fish,
    Csh,
    Unknown,
}

impl Dialect {
    fn of(login_shell: &str) -> Self {
        match login_shell.rsplit('/').next().unwrap_or_default() {
            "fish" => Self::Fish,
            "csh" | "tcsh" => Self::Csh,
            name if matches!(name, "sh" | "zsh") || name.ends_with("ash") || name.ends_with("ksh") => Self::Posix,
            _ => Self::Unknown,
        }
    }

    /// The shell's start-up files may leave it in another folder than the one that it was started in.
    fn returning_to_the_directory(self) -> &'static str {
        match self {
            Self::Posix => r#"cd "$PULUMI_SSH_DIRECTORY" || exit; unset PULUMI_SSH_DIRECTORY; "#,
            Self::Fish => r#"cd "$PULUMI_SSH_DIRECTORY"; or exit; set -e PULUMI_SSH_DIRECTORY; "#,
            Self::Csh => "cd $PULUMI_SSH_DIRECTORY:q\nunsetenv PULUMI_SSH_DIRECTORY\n",
            Self::Unknown => "",
        }
    }
}

/// Everything travels through pipes and the environment, so that no value is an argument of a program.
pub fn running(command: &Command, shell: &Shell) -> String {
    let input = printing(command.stdin);
    let start = starting(command, shell);
    let supervisor = format!("{{\n{PUT}\ninput() {{ {input}; }}\nstart() {{\n{start}\n}}\n{}}}\n", trimmed(SUPERVISE));
    format!("{PUT}\n{} | {}sh -s", printing(&supervisor), if shell.account.has_setsid { "setsid " } else { "" })
}

fn starting(command: &Command, shell: &Shell) -> String {
    let account = &shell.account;
    let (dialect, mut text) = (Dialect::of(&account.login_shell), command.text.to_owned());
    // It is entered anew, since a disk may have been mounted there. Under sudo, no start-up file of the user runs again.
    let folder = if shell.elevated_with.is_some() { &account.folder } else { &account.home };
    // bash reads ~/.bashrc for a command only when it takes itself for the first shell of the login.
    let mut script = format!("cd -P {} 2>/dev/null || cd /\nunset OLDPWD SHLVL\n", word(folder));
    if let Some(directory) = command.directory {
        let _ = writeln!(script, "export PULUMI_SSH_DIRECTORY={}", word(&account.absolute(directory)));
        script.push_str("cd \"$PULUMI_SSH_DIRECTORY\" || exit\n");
        text.insert_str(0, dialect.returning_to_the_directory());
    }
    let mut shell = word(&account.login_shell);
    for (name, value) in &command.environment {
        if READ_ONLY.contains(&name.as_str()) && value.parse::<u32>().is_ok() {
            shell = format!("/usr/bin/env {name}={value} {shell}");
        } else {
            let _ = writeln!(script, "export {name}={}", word(value));
        }
    }
    // Without a UTF-8 locale, fish reads its environment as Latin-1 and then passes it on as UTF-8, unless told not to.
    if dialect == Dialect::Fish && !script.is_ascii() {
        script.push_str("export fish_allow_singlebyte_locale=1\n");
    }
    script + &handing_over(&text, command.is_secret, &shell, dialect)
}

fn handing_over(text: &str, is_secret: bool, shell: &str, dialect: Dialect) -> String {
    let shell = format!("trap - TERM; exec {shell}");
    if !is_secret {
        format!("{shell} -c {}", word(text))
    } else if dialect == Dialect::Posix {
        let run = word(r#"eval "unset PULUMI_SSH_COMMAND; $PULUMI_SSH_COMMAND""#);
        format!("export PULUMI_SSH_COMMAND={}\n{shell} -c {run}", word(text))
    } else {
        // Other shells have no common way to evaluate a variable, but each of them runs a file.
        format!("{{ put {} | ({shell} /dev/fd/7 7<&0 <&8 8<&-); }} 8<&0", word(&format!("{text}\n")))
    }
}
