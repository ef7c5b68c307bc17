//! The script that runs a user's command.

use std::{collections::BTreeMap, fmt::Write};

use super::{Command, Identity, Role};
use crate::host::{
    journal::PROCESSES,
    shell::{
        Account, Shell,
        script::{FORK, PUT, trimmed, word},
    },
};

const SUPERVISE: &str = include_str!("supervise.sh");
/// A `stdin` up to this size is part of the script, which keeps the shell for the next command.
const MAX_QUOTED_BYTES: usize = 4096;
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
            name if matches!(name, "sh" | "zsh") || name.ends_with("ash") || name.contains("ksh") => Self::Posix,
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

/// One try at starting a command.
pub struct Attempt<'a> {
    /// It also marks the lines that the script prints among the command's stderr.
    pub name: &'a str,
    pub identity: Option<&'a Identity<'a>>,
    /// Runs once it is certain that the command will.
    pub voiding: &'a str,
}

/// Why the script has not started the command.
#[derive(Clone, Copy, Debug)]
pub enum Refusal {
    /// Something has happened since this shell's last reply, so the request may be one that the network has held back.
    HasNews,
    HasARun,
    NoJournal,
    BeingUndone,
    NoRoom,
    NoDirectory,
}

impl Refusal {
    pub fn named(name: &str) -> Option<Self> {
        [Self::HasNews, Self::HasARun, Self::NoJournal, Self::BeingUndone, Self::NoRoom, Self::NoDirectory]
            .into_iter()
            .find(|each| format!("{each:?}") == name)
    }
}

/// What the script expects on descriptor 7.
pub fn data<'a>(command: &Command<'a>) -> Option<&'a [u8]> {
    Some(command.stdin.as_bytes()).filter(|bytes| bytes.len() > MAX_QUOTED_BYTES || bytes.contains(&0))
}

/// Everything travels through pipes and the environment, so that no value is an argument of a program.
pub fn running(command: &Command, shell: &Shell, attempt: &Attempt) -> String {
    let input = match data(command) {
        Some(_) => r#"cat <&7 2>/dev/null | ("$1")"#.into(),
        None if command.stdin.is_empty() => r#"("$1") </dev/null"#.into(),
        None => format!(r#"put {} 2>/dev/null | ("$1")"#, word(command.stdin)),
    };
    let (start, is_a_release) = if command.is_a_release() {
        (format!("put {} | (cd /; trap - TERM HUP PIPE; exec sh -s)", word(command.text)), "yes")
    } else {
        (starting(command, shell), "")
    };
    let (functions, name) = (trimmed(PROCESSES), attempt.name);
    let supervisor = format!(
        "{{\n{PUT}\n{FORK}\n{functions}j_mark={name} j_output=$1 j_boot=$2 j_is_a_release={is_a_release}\nwith_input() {{ {input}; }}\nstart() {{\n{start}\n}}\n{}}}\n",
        trimmed(SUPERVISE)
    );
    let supervising = format!("put {} | {}sh -s", word(&supervisor), detaching(&shell.account));
    let refusing = format!(r"refuse() {{ printf '\001%s%s\n' {name} $1 >&2; exit; }}");
    let entering = command.directory.map_or(":".into(), |directory| {
        format!("(cd {}) 2>/dev/null || refuse {:?}", word(&shell.account.absolute(directory)), Refusal::NoDirectory)
    });
    let script = match attempt.identity {
        Some(identity) => in_the_journal(identity, attempt, &entering, &supervising),
        None => format!("{entering}\n{supervising}"),
    };
    format!("{PUT}\n{refusing}\n{script}")
}

/// The words before a program that take it out of the login's session.
fn detaching(account: &Account) -> String {
    let mut words = String::from(if account.has_setsid { "setsid " } else { "" });
    if account.kills_user_processes {
        // logind ends a whole cgroup. A user's own scope lasts while that user is logged in or lingers, and a little longer.
        let scope = format!("systemd-run {}--scope --quiet", if account.uid == 0 { "" } else { "--user " });
        let _ = write!(words, "$({scope} sh -c : </dev/null >/dev/null 2>&1 && echo {scope}) ");
    }
    words
}

fn in_the_journal(identity: &Identity, attempt: &Attempt, entering: &str, supervising: &str) -> String {
    let (holder, Attempt { name, voiding, .. }) = (&identity.claimant.holder, attempt);
    let resource = &holder.resource;
    let undoing = match identity.role {
        Role::Work(claim) | Role::Delete(claim) => claim.undoing().unwrap_or_default(),
        Role::Release => String::new(),
    };
    let [has_news, has_a_run, no_journal, being_undone, no_room] =
        [Refusal::HasNews, Refusal::HasARun, Refusal::NoJournal, Refusal::BeingUndone, Refusal::NoRoom];
    // A command and another's `delete` each enter their run before they look for the other, so one of them gives way.
    let (fields, giving_way) = match identity.role {
        Role::Delete(_) => {
            (format!("undoes={undoing}"), format!("! j_has_news undo/{undoing}/ || withdraw {has_news:?}"))
        }
        Role::Work(claim) if !undoing.is_empty() => (
            format!("stack={} {}", holder.stack, claim.summary()),
            format!("j_announce undo/{undoing}/; ! j_is_being_undone {undoing} || withdraw {being_undone:?}"),
        ),
        _ => (format!("stack={}", holder.stack), String::new()),
    };
    format!(
        r#"j_run=$j_dir/run.{resource}
withdraw() {{ rm -f "$j_run"; refuse $1; }}
[ -n "$j_dir" ] && [ -e "$j_dir/shell.$j_self" ] || refuse {no_journal:?}
if j_has_news run/{resource}/; then true >"$j_dir/shell.$j_self"; refuse {has_news:?}; fi
[ ! -e "$j_run" ] || refuse {has_a_run:?}
{entering}
j_announce run/{resource}/
umask 077; set -C
true 2>/dev/null >"$j_run" || {{ [ -e "$j_run" ] && refuse {has_a_run:?}; refuse {no_room:?}; }}
set +C; umask "$j_umask"
printf '%s\n' attempt={name} key={key} {fields} "starter=$j_self" 2>/dev/null >>"$j_run" || withdraw {no_room:?}
{giving_way}
{voiding}
{supervising} "$j_dir/output.{resource}.{name}" "$j_boot" 8>>"$j_run"
j_status=$?
{{ while read -r j_line; do [ "$j_line" != stopped ] || ! j_is_attempt {resource} {name} || j_forget_run {resource}; done <"$j_run"; }} 2>/dev/null
exit $j_status"#,
        key = identity.key()
    )
}

/// Shell code that hands its process over to the command.
pub fn starting(command: &Command, shell: &Shell) -> String {
    let account = &shell.account;
    let (dialect, mut text) = (Dialect::of(&account.login_shell), command.text.to_owned());
    // It is entered anew, since a disk may have been mounted there. Under sudo, no start-up file of the user runs again.
    let folder = if shell.elevated_with.is_some() { &account.folder } else { &account.home };
    // bash reads ~/.bashrc for a command only when it takes itself for the first shell of the login.
    let mut script = format!("cd -P {} 2>/dev/null || cd /\nunset OLDPWD PWD SHLVL\n", word(folder));
    if !matches!(account.read_timeout.as_str(), "" | "0") {
        let _ = writeln!(script, "export TMOUT={}", word(&account.read_timeout));
    }
    if let Some(directory) = command.directory {
        let _ = writeln!(script, "export PULUMI_SSH_DIRECTORY={}", word(&account.absolute(directory)));
        script.push_str("cd \"$PULUMI_SSH_DIRECTORY\" || exit\n");
        text.insert_str(0, dialect.returning_to_the_directory());
    }
    let (exports, shell) = exporting(&command.environment, &word(&account.login_shell));
    script += &exports;
    // Without a UTF-8 locale, fish reads its environment as Latin-1 and then passes it on as UTF-8, unless told not to.
    if dialect == Dialect::Fish && !script.is_ascii() {
        script.push_str("export fish_allow_singlebyte_locale=1\n");
    }
    script + &handing_over(&text, command.is_secret, &shell, dialect)
}

/// The lines that export `environment`, and the words that then start `program` with it.
pub fn exporting(environment: &BTreeMap<String, String>, program: &str) -> (String, String) {
    let (mut exports, mut program) = (String::new(), program.to_owned());
    for (name, value) in environment {
        if READ_ONLY.contains(&name.as_str()) && value.parse::<u32>().is_ok() {
            program = format!("/usr/bin/env {name}={value} {program}");
        } else {
            let _ = writeln!(exports, "export {name}={}", word(value));
        }
    }
    (exports, program)
}

fn handing_over(text: &str, is_secret: bool, shell: &str, dialect: Dialect) -> String {
    let shell = format!("trap - TERM HUP PIPE; exec {shell}");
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
