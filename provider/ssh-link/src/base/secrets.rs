//! The inputs that a message must not show.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use aho_corasick::{AhoCorasick, AhoCorasickKind};

const HIDDEN: &str = "[secret]";
/// A shorter secret inside a longer word or path is a coincidence, and blanking it there would give it away.
const DISTINCTIVE_BYTES: usize = 8;
/// A shorter one is not looked for in remote text at all.
const RECOGNISABLE_BYTES: usize = 3;

#[derive(Clone, Default)]
pub struct Secrets {
    values: Vec<Arc<str>>,
    passwords: Vec<Arc<str>>,
    /// The parts of secret paths.
    names: Vec<String>,
}

impl Secrets {
    /// Something that our messages may name, such as a host, a user or a path.
    pub fn add_value(&mut self, value: &str) {
        let value = value.trim();
        if !value.is_empty() && !self.has_value(value) {
            self.values.push(value.into());
        }
    }

    /// A path that messages show only as the absolute path that it leads to. Any path with a part of it is hidden whole.
    pub fn add_path(&mut self, path: &str) {
        self.add_value(path.trim_start_matches(['~', '.', '/']));
        self.names.extend(path.split('/').filter(|name| !matches!(*name, "" | "~" | "." | "..")).map(str::to_owned));
    }

    /// We never name a password, but a server can repeat it. So a user name that equals it is not hidden for that.
    pub fn add_password(&mut self, password: &str) {
        // Every server says this word.
        if password != "password" {
            self.passwords.push(password.trim().into());
        }
    }

    /// Output is shown line by line, so even a short line of a secret has to be recognised by itself.
    pub fn add_lines_of(&mut self, text: &str) {
        text.split(['\n', '\r']).for_each(|line| self.add_password(line));
    }

    /// A command is secret as a whole when any part of it is, and its output may repeat just that part.
    pub fn add_words_of(&mut self, command: &str) {
        let words = command.split(|c: char| c.is_whitespace() || "'\"=;|&<>(),".contains(c));
        words.collect::<BTreeSet<_>>().into_iter().for_each(|word| self.add_password(word));
    }

    pub(super) fn has_value(&self, value: &str) -> bool {
        self.values.iter().any(|secret| **secret == *value.trim())
    }

    pub(super) fn hide_in_value(&self, value: &str) -> String {
        let is_secret_path =
            value.starts_with('/') && value.split('/').any(|name| self.names.iter().any(|secret| secret == name));
        if is_secret_path || self.has_value(value) {
            HIDDEN.into()
        } else {
            hide(value, self.values.iter(), DISTINCTIVE_BYTES)
        }
    }

    pub(super) fn hide_in_quote(&self, said: &str) -> String {
        hide(said, self.values.iter().chain(&self.passwords), RECOGNISABLE_BYTES)
    }
}

fn hide<'a>(text: &str, secrets: impl Iterator<Item = &'a Arc<str>>, min_bytes: usize) -> String {
    // The lines of a secret count too, since whoever repeats it may pick one or change its line ends.
    let forms = secrets.flat_map(|secret| {
        secret.lines().map(str::trim).filter(|line| line.len() >= DISTINCTIVE_BYTES).chain([&**secret])
    });
    let mut forms = those_that_may_occur(text, forms.filter(|form| form.len() >= min_bytes));
    if forms.is_empty() {
        return text.to_owned();
    }
    forms.sort_unstable();
    forms.dedup();
    // The other kinds take longer to build than this one takes to search, and far more memory.
    let Ok(searcher) = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(forms) else {
        return HIDDEN.into();
    };
    let is_inside_word = |found: &Range<usize>| {
        text[..found.start].ends_with(char::is_alphanumeric) || text[found.end..].starts_with(char::is_alphanumeric)
    };
    let matches = searcher.find_overlapping_iter(text).map(|found| found.range());
    let mut blanks: Vec<Range<usize>> = Vec::new();
    // They come in the order of their ends.
    for mut found in matches.filter(|found| found.len() >= DISTINCTIVE_BYTES || !is_inside_word(found)) {
        while let Some(overlapping) = blanks.pop_if(|last| last.end > found.start) {
            found.start = found.start.min(overlapping.start);
        }
        blanks.push(found);
    }
    let (mut hidden, mut done) = (String::new(), 0);
    for Range { start, end } in blanks {
        hidden.extend([&text[done..start], HIDDEN]);
        done = end;
    }
    hidden + &text[done..]
}

/// A searcher takes some 30 bytes for each byte of its patterns, and a secret `stdin` can have 16 MiB. So it gets only
/// the forms whose start, middle and end are all in `text`.
fn those_that_may_occur<'a>(text: &str, forms: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let sample = |bytes: &[u8]| bytes.first_chunk().copied().map(u64::from_ne_bytes);
    let mut samples = None;
    let mut is_in_text = |wanted: u64| {
        let samples = samples.get_or_insert_with(|| {
            let mut samples: Vec<_> = text.as_bytes().windows(size_of::<u64>()).filter_map(sample).collect();
            samples.sort_unstable();
            samples
        });
        samples.binary_search(&wanted).is_ok()
    };
    let may_occur = |form: &&str| {
        let last = form.len().saturating_sub(size_of::<u64>());
        form.len() <= text.len()
            && [0, last / 2, last].into_iter().filter_map(|at| sample(&form.as_bytes()[at..])).all(&mut is_in_text)
    };
    forms.filter(may_occur).collect()
}

#[cfg(test)]
mod tests {
    use proptest::{collection, prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(25), ..ProptestConfig::default() })]

        #[test]
        fn exactly_the_bytes_of_a_secret_are_hidden(lines in collection::vec("[ab]{8,12}", 1..9), text in "[ab]{0,200}") {
            let mut secrets = Secrets::default();
            secrets.add_value(&lines.join("\n"));
            let is_covered = |at: usize| {
                lines.iter().any(|line| (at.saturating_sub(line.len() - 1)..=at).any(|start| text[start..].starts_with(line)))
            };
            let expected: String = text.char_indices().filter(|(at, _)| !is_covered(*at)).map(|(_, c)| c).collect();
            prop_assert_eq!(secrets.hide_in_quote(&text).replace(HIDDEN, ""), expected);
        }
    }

    #[test]
    fn overlapping_secrets_become_one_blank_that_is_not_searched_again() {
        let mut secrets = Secrets::default();
        for value in ["vm.internal", "internal.example", "secret"] {
            secrets.add_value(value);
        }
        assert_eq!(secrets.hide_in_quote("at vm.internal.example, secretly"), "at [secret], secretly");
    }

    #[test]
    fn a_password_is_hidden_only_where_the_other_side_repeats_it() {
        let mut secrets = Secrets::default();
        secrets.add_password("admin");
        assert_eq!([secrets.hide_in_value("admin"), secrets.hide_in_quote("not admin")], ["admin", "not [secret]"]);
    }
}
