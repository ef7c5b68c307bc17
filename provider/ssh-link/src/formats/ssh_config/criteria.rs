//! `Match` lines.

use super::line::Line;
use crate::{
    base::{Failure, hint},
    formats::known_hosts::matches_pattern_list,
};

/// These need a command to be run, the network interfaces, or a real `ssh`.
const UNDECIDABLE: [&str; 5] = ["exec", "localnetwork", "version", "command", "sessiontype"];

pub struct Facts<'a> {
    pub host: &'a str,
    pub original_host: &'a str,
    pub user: &'a str,
    pub local_user: &'a str,
    pub tag: &'a str,
    pub final_pass: bool,
}

pub struct Verdict {
    /// All the criteria that we can decide match.
    pub possible: bool,
    /// The first criterion that we cannot decide.
    pub undecided: Option<&'static str>,
    pub wants_final_pass: bool,
}

pub fn evaluate(line: &Line, facts: &Facts) -> Result<Verdict, Failure> {
    let mistake = |problem| {
        line.origin.error(
            "Match",
            problem,
            hint!("write it like `Match host *.example.com user deploy`, or `Match all`"),
        )
    };
    let words = line.words("Match")?;
    let mut words = words.iter().map(String::as_str);
    let mut verdict = Verdict { possible: true, undecided: None, wants_final_pass: false };
    while let Some(word) = words.next() {
        let (negated, word) = word.strip_prefix('!').map_or((false, word), |word| (true, word));
        let (name, attached) = word.split_once('=').unwrap_or((word, ""));
        let mut argument = || {
            let argument = if attached.is_empty() { words.find(|&word| word != "=") } else { Some(attached) };
            argument.ok_or_else(|| mistake("has a criterion with no value"))
        };
        let matched = match name.to_ascii_lowercase().as_str() {
            "all" => true,
            "canonical" => facts.final_pass,
            "final" => {
                verdict.wants_final_pass |= !negated;
                facts.final_pass
            }
            "host" => matches_host(argument()?, facts.host),
            "originalhost" => matches_host(argument()?, facts.original_host),
            "user" => matches(argument()?, facts.user),
            "localuser" => matches(argument()?, facts.local_user),
            "tagged" if facts.tag.is_empty() => argument()?.is_empty(),
            "tagged" => matches(argument()?, facts.tag),
            name => {
                let known = UNDECIDABLE.into_iter().find(|&known| known == name);
                let known = known.ok_or_else(|| mistake("has an unknown criterion"))?;
                argument()?;
                verdict.undecided.get_or_insert(known);
                continue;
            }
        };
        verdict.possible &= matched != negated;
    }
    Ok(verdict)
}

fn matches(patterns: &str, text: &str) -> bool {
    matches_pattern_list(patterns.split(','), text)
}

/// Unlike a `Host` line, this ignores letter case.
fn matches_host(patterns: &str, host: &str) -> bool {
    matches(&patterns.to_ascii_lowercase(), &host.to_ascii_lowercase())
}
