//! The inputs that a message must not show.

use std::ops::Range;

const HIDDEN: &str = "[secret]";
/// A shorter secret inside a longer word or path is a coincidence, and blanking it there would give it away.
const DISTINCTIVE_BYTES: usize = 8;
/// A shorter one is not looked for in remote text at all.
const RECOGNISABLE_BYTES: usize = 3;

#[derive(Clone, Default)]
pub struct Secrets {
    values: Vec<String>,
    passwords: Vec<String>,
    /// The parts of secret paths.
    names: Vec<String>,
}

impl Secrets {
    /// Something that our messages may name, such as a host, a user or a path.
    pub fn add_value(&mut self, value: &str) {
        let value = value.trim();
        if !value.is_empty() && !self.has_value(value) {
            self.values.push(value.to_owned());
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
            self.passwords.push(password.trim().to_owned());
        }
    }

    pub(super) fn has_value(&self, value: &str) -> bool {
        self.values.iter().any(|secret| secret == value.trim())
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

fn hide<'a>(text: &str, secrets: impl Iterator<Item = &'a String>, min_bytes: usize) -> String {
    // The lines of a secret count too, since whoever repeats it may pick one or change its line ends.
    let forms = secrets.flat_map(|secret| {
        secret.lines().map(str::trim).filter(|line| line.len() >= DISTINCTIVE_BYTES).chain([secret.as_str()])
    });
    let is_inside_word = |found: &Range<usize>| {
        text[..found.start].ends_with(char::is_alphanumeric) || text[found.end..].starts_with(char::is_alphanumeric)
    };
    let mut found: Vec<_> = forms
        .filter(|form| form.len() >= min_bytes)
        .flat_map(|form| text.match_indices(form).map(|(start, form)| start..start + form.len()))
        .filter(|found| found.len() >= DISTINCTIVE_BYTES || !is_inside_word(found))
        .collect();
    found.sort_by_key(|found| found.start);

    let (mut hidden, mut done) = (String::new(), 0);
    for Range { start, end } in found {
        if start >= done {
            hidden.extend([&text[done..start], HIDDEN]);
        }
        done = done.max(end);
    }
    hidden + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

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
