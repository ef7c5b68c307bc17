//! Reading what release.sh has printed.

use crate::base::{Failure, Text};

const MARK: &str = "\u{1}pulumi-ssh ";
const LINES_QUOTED: usize = 15;

/// A line that `report` has printed, and what follows it.
pub struct Part<'a> {
    pub name: &'a str,
    words: &'a str,
    pub text: &'a str,
}

impl<'a> Part<'a> {
    /// Empty if there are fewer.
    pub fn word(&self, index: usize) -> &'a str {
        self.words.split_whitespace().nth(index).unwrap_or_default()
    }
}

pub struct Report<'a> {
    /// What the activation itself has printed.
    pub stdout: &'a str,
    parts: Vec<Part<'a>>,
}

impl<'a> Report<'a> {
    pub fn parse(printed: &'a str) -> Self {
        let mut pieces = printed.split(MARK);
        let stdout = pieces.next().unwrap_or_default();
        let part = |piece: &'a str| {
            let (line, text) = piece.split_once('\n').unwrap_or((piece, ""));
            let (name, words) = line.split_once(' ').unwrap_or((line, ""));
            Part { name, words, text }
        };
        Self { stdout, parts: pieces.map(part).collect() }
    }

    pub fn part(&self, name: &str) -> Option<&Part<'a>> {
        self.parts.iter().find(|part| part.name == name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.part(name).is_some()
    }

    pub fn words(&self, name: &str) -> Vec<String> {
        self.part(name).into_iter().flat_map(|part| part.words.split_whitespace()).map(str::to_owned).collect()
    }

    /// The parts about the new release, and those about going back, which start with what that has printed.
    pub fn halves(&self) -> (&[Part<'a>], &[Part<'a>]) {
        self.parts.split_at(self.parts.iter().position(|part| part.name == "going-back").unwrap_or(self.parts.len()))
    }
}

pub fn quoting_the_end(failure: Failure, label: &Text, printed: &str) -> Failure {
    let lines: Vec<_> = printed.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).collect();
    let last = &lines[lines.len().saturating_sub(LINES_QUOTED)..];
    last.iter().fold(failure, |failure, line| failure.quoting(label.clone(), line))
}

#[cfg(test)]
mod tests {
    use proptest::{collection, prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(28), ..ProptestConfig::default() })]

        #[test]
        fn each_part_keeps_its_text(stdout in "[a\n\x01]{0,6}", parts in collection::vec(("[a-c]", "[x-z]{0,2}", "[a \n\x01]{0,6}"), 0..4)) {
            let printed = parts.iter().fold(stdout.clone(), |all, (name, word, text)| format!("{all}{MARK}{name} {word}\n{text}"));
            let report = Report::parse(&printed);
            let read: Vec<_> = report.parts.iter().map(|part| (part.name.into(), part.word(0).into(), part.text.into())).collect();
            prop_assert_eq!((report.stdout, read), (stdout.as_str(), parts));
        }
    }
}
