//! One line of a file: its keyword, its words and where it stands.

use std::{path::Path, rc::Rc};

use crate::base::{Failure, Hint, Text, files, hint, own, text};

#[derive(Clone)]
pub struct Origin {
    /// `None` for the output of `ssh -G`.
    pub file: Option<Rc<Path>>,
    pub line: usize,
    /// Written by the user, as opposed to the system's defaults.
    pub own: bool,
}

impl Origin {
    /// `problem` completes a sentence that starts with the option's name.
    pub fn error(&self, option: &str, problem: impl Into<Text>, hint: Hint) -> Failure {
        super::mistake(text!("{} ({}) {}", own(option), self, problem.into()), hint)
    }
}

impl From<&Origin> for Text {
    fn from(origin: &Origin) -> Self {
        match &origin.file {
            Some(file) => text!("{}, line {}", files::show(file), origin.line),
            None => "from `ssh -G`".into(),
        }
    }
}

pub struct Line<'a> {
    pub keyword: &'a str,
    /// All that follows the keyword, a trailing comment included.
    pub rest: &'a str,
    pub origin: Origin,
}

impl<'a> Line<'a> {
    /// `None` for a blank line or a comment.
    pub fn parse(text: &'a str, origin: Origin) -> Option<Self> {
        // Joining files leaves byte order marks in the middle.
        let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if text.is_empty() || text.starts_with('#') {
            return None;
        }
        let is_separator = |c: char| c.is_whitespace() || c == '=';
        let (keyword, rest) = text.split_once(is_separator).unwrap_or((text, ""));
        Some(Self { keyword: keyword.trim_matches('"'), rest: rest.trim_start_matches(is_separator), origin })
    }

    pub fn is(&self, keyword: &str) -> bool {
        self.keyword.eq_ignore_ascii_case(keyword)
    }

    /// At least one word.
    pub fn words(&self, option: &str) -> Result<Vec<String>, Failure> {
        match split(self.rest, !cfg!(windows)) {
            None => Err(self.origin.error(option, "has a quote that is never closed", hint!("add the closing quote"))),
            Some(words) if words.iter().all(String::is_empty) => Err(self.no_value(option)),
            Some(words) => Ok(words),
        }
    }

    pub fn no_value(&self, option: &str) -> Failure {
        self.origin.error(option, "has no value", hint!("give it a value on the same line, or remove the line"))
    }
}

/// The words before any comment, or `None` where a quote stays open.
///
/// These are not a shell's rules: a backslash escapes the same few characters within either kind of quote.
pub fn split(text: &str, backslash_escapes: bool) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '#' if word.is_none() => break,
            c if c.is_whitespace() && quote.is_none() => words.extend(word.take()),
            '\\' if backslash_escapes => {
                let escaped = chars.next_if(|&c| matches!(c, '"' | '\'' | '\\') || (c == ' ' && quote.is_none()));
                word.get_or_insert_default().push(escaped.unwrap_or(c));
            }
            '"' | '\'' if quote.is_none() => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            c if quote == Some(c) => quote = None,
            c => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}
