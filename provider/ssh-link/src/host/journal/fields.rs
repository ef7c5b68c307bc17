//! The lines of a run or a claim.

use std::collections::HashMap;

/// Words, each of which is a flag or `name=value`. A later one wins.
#[derive(Debug, Default)]
pub struct Fields(HashMap<String, String>);

impl Fields {
    pub fn parse(line: &str) -> Self {
        let field = |word: &str| {
            let (name, value) = word.split_once('=').unwrap_or((word, ""));
            (name.to_owned(), value.to_owned())
        };
        Self(line.split_whitespace().map(field).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Empty if it is absent.
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    pub fn lists(&self, name: &str, item: &str) -> bool {
        self.get(name).split(',').any(|each| each == item)
    }
}
