//! Building command lines in which users' text stays text.

use std::borrow::Cow;

/// One word for a POSIX shell, and for fish and tcsh too unless it has a newline. Plain words stay bare, so that Windows
/// shells read them as well.
pub fn quote(word: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-+=/.,:@%".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        return word.into();
    }
    // Even inside single quotes, fish reads a backslash and tcsh reads `!`. So those go outside, as a quote does.
    let escape = |c| if matches!(c, '\'' | '\\' | '!') { format!(r"'\{c}'") } else { c.to_string() };
    format!("'{}'", word.chars().map(escape).collect::<String>()).into()
}

/// Defines `has`, which says whether a program is there. The shell of ESXi has no `command`.
pub const HAS: &str = r#"has() { type "$1" >/dev/null 2>&1; }"#;

/// Defines `logind`, which takes `call` or `get-property` and a name. The reply is a type, and then words as a shell reads them.
pub const LOGIND: &str = "logind() { [ -d /run/systemd/system ] && \
    busctl $1 org.freedesktop.login1 /org/freedesktop/login1 org.freedesktop.login1.Manager $2; }";

/// A file of shell code without its comments and indentation, since it is sent with every request.
pub fn trimmed(source: &str) -> String {
    let lines = source.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// Start-up files can export shell options, and a time limit for `read`. This keeps them from a `sh` and those that it starts.
const USUAL_OPTIONS: &str =
    r#"set +aefuvxC; tmout=$TMOUT; unset TMOUT; [ -z "$BASH_VERSION" ] || export -n SHELLOPTS BASHOPTS"#;

/// A command that has `sh` run `script`, which is one line, whatever the login shell is.
pub(crate) fn in_sh(script: &str) -> String {
    format!("exec sh -c {}", quote(&format!("{USUAL_OPTIONS}; {script}")))
}

/// Like [`quote`], but a leading `~/` still means the home folder.
pub fn quote_path(word: &str) -> Cow<'_, str> {
    word.strip_prefix("~/").map_or_else(|| quote(word), |rest| format!("~/{}", quote(rest)).into())
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

        #[test]
        fn a_real_shell_reads_the_word_back(word in r"[ -~\n]{0,12}|\$\(id\)|`id`") {
            let script = format!("printf '%s|' {}", quote(&word));
            let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            prop_assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("{word}|"));
        }
    }
}
