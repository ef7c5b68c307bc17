//! What is left out of a folder.

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::base::{Failure, quote, text};

const GIT: &str = ".git";

pub struct Exclusions {
    given: Gitignore,
    /// `.git`, and the given lines that name it. A line such as `!*/` must not bring it back.
    git: Gitignore,
}

impl Exclusions {
    pub fn new(patterns: &[String]) -> Result<Self, Failure> {
        let bad = |field: &str, error: ignore::Error| {
            Failure::input(field, text!("is not a gitignore pattern: {}", quote(&error.to_string())))
        };
        let (mut given, mut git) = (GitignoreBuilder::new(""), GitignoreBuilder::new(""));
        git.add_line(None, GIT).map_err(|error| bad("exclude", error))?;
        for (index, pattern) in patterns.iter().enumerate() {
            let bad = |error| bad(&format!("exclude[{index}]"), error);
            // An entry may be the whole text of a .gitignore file.
            for line in pattern.trim_start_matches('\u{feff}').split(['\r', '\n']) {
                given.add_line(None, line).map_err(bad)?;
                if line.trim_end().trim_end_matches('/').rsplit(['/', '!']).next() == Some(GIT) {
                    git.add_line(None, line).map_err(bad)?;
                }
            }
        }
        let build = |builder: GitignoreBuilder| builder.build().map_err(|error| bad("exclude", error));
        Ok(Self { given: build(given)?, git: build(git)? })
    }

    /// `name` starts at the top of the folder.
    pub(super) fn cover(&self, name: &str, is_folder: bool) -> bool {
        [&self.given, &self.git].iter().any(|patterns| patterns.matched(name, is_folder).is_ignore())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_that_names_git_brings_it_back() {
        for (lines, expected) in [
            ("", [true, true]),
            ("*\n!*/\n!*.js", [true, true]),
            ("!.*", [true, true]),
            ("!.git", [false, false]),
            ("!.git/ \r\n!*/", [false, false]),
            ("!/.git", [false, true]),
            ("!vendor/.git", [true, false]),
            ("!.git\n.git", [true, true]),
        ] {
            let exclusions = Exclusions::new(&[lines.into()]).unwrap();
            assert_eq!([".git", "vendor/.git"].map(|name| exclusions.cover(name, true)), expected, "{lines}");
        }
        let default = Exclusions::new(&[]).unwrap();
        assert!(default.cover("module/.git", false) && !default.cover(".gitignore", false));
    }
}
