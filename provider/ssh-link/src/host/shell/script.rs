//! Writing scripts for the host's `sh`, in which users' text stays text.

pub use crate::base::shell::{HAS, LOGIND, trimmed};

/// Defines `put`, which prints its argument without starting a program, so that it shows in no process list. Some Korn
/// shells have no `printf` of their own.
pub const PUT: &str = r#"put() { printf %s "$1"; }; [ -z "$KSH_VERSION" ] || put() { print -rn -- "$1"; }"#;

/// Defines `fork`, for the start of a subshell. ksh93 makes no process for one unless it has to, as for a limit, and then
/// mixes up its signals and descriptors with those of its parent.
pub const FORK: &str = r#"fork() { [ -z "$KSH_VERSION" ] || ulimit -St "$(ulimit -St)"; }"#;

/// Defines the variable that [`on_one_line`] uses.
const NEWLINE: &str = "nl=$(printf '\\n.'); nl=${nl%.}";

/// One word. `text` has no NUL.
pub fn word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// The lines as one script. bash goes one level deeper into its stack for each command of a list, so no list is long.
pub fn in_groups(mut lines: Vec<String>) -> String {
    const GROUP: usize = 100;
    while lines.len() > GROUP {
        lines = lines.chunks(GROUP).map(|group| format!("{{\n{}\n}}", group.join("\n"))).collect();
    }
    lines.join("\n")
}

/// `command` with `words` after it, as many times as it takes to keep each command line short enough for any system.
pub fn in_batches(command: &str, words: impl IntoIterator<Item = String>) -> Vec<String> {
    const BATCH_BYTES: usize = 48 * 1024;
    let mut batches: Vec<String> = Vec::new();
    for word in words {
        match batches.last_mut().filter(|batch| batch.len() + word.len() < BATCH_BYTES) {
            Some(batch) => batch.extend([" ", &word]),
            None => batches.push(format!("{command} {word}")),
        }
    }
    batches
}

/// A single line that runs `script`.
pub fn on_one_line(script: &str) -> String {
    format!("{NEWLINE}; eval {}", word(script).replace('\n', r#"'"$nl"'"#))
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(11), ..ProptestConfig::default() })]

        #[test]
        fn a_real_shell_prints_the_text_back(text in r"([ -~\n\r\x01]|\PC|\$\(id\)|`id`){0,16}") {
            let line = on_one_line(&format!("{PUT}\nput {}", word(&text)));
            prop_assert!(!line.contains('\n'));
            let output = std::process::Command::new("sh").args(["-c", &line]).output().unwrap();
            prop_assert_eq!(String::from_utf8(output.stdout).unwrap(), text);
        }
    }

    #[test]
    fn batches_keep_every_word_in_order() {
        let words: Vec<_> = (0..30_000).map(|number| number.to_string()).collect();
        let batches = in_batches("rm", words.clone());
        assert!(batches.len() > 1);
        assert_eq!(batches.iter().flat_map(|batch| batch.split(' ').skip(1)).collect::<Vec<_>>(), words);
    }
}
