//! Finding the end of a reply in what the shell prints.
//!
//! A reply ends, on stdout and on stderr, with a mark and then one line. The mark is random, and starts with a control
//! character so that a listing of our own script does not contain it.

use memchr::memmem;

pub struct ReplyReader {
    mark: Vec<u8>,
    /// What may be the start of the mark or, once that has been found, what follows it.
    held: Vec<u8>,
    has_found_mark: bool,
}

impl ReplyReader {
    pub fn new(mark: &str) -> Self {
        Self { mark: format!("\u{1}{mark}").into(), held: Vec::new(), has_found_mark: false }
    }

    /// Takes the next bytes, and returns those that are surely output.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(bytes);
        if self.has_found_mark {
            return Vec::new();
        }
        let found = memmem::find(&self.held, &self.mark);
        self.has_found_mark = found.is_some();
        let last_bytes = self.held.len().saturating_sub(self.mark.len())..self.held.len();
        let start = found.or_else(|| last_bytes.into_iter().find(|start| self.mark.starts_with(&self.held[*start..])));
        let rest = self.held.split_off(start.unwrap_or(self.held.len()));
        std::mem::replace(&mut self.held, rest)
    }

    /// Takes the line after the mark, once it is whole, and looks for a further mark in what follows. Also returns the
    /// output that this finds.
    pub fn take_line(&mut self) -> Option<(String, Vec<u8>)> {
        let line = self.last_line()?;
        let rest = self.held.split_off(memchr::memchr(b'\n', &self.held)? + 1);
        (self.held, self.has_found_mark) = (Vec::new(), false);
        Some((line, self.push(&rest)))
    }

    /// What was held back because a mark might have started with it.
    pub fn into_held(self) -> Vec<u8> {
        if self.has_found_mark { Vec::new() } else { self.held }
    }

    /// The line after the mark, once it is whole.
    pub fn last_line(&self) -> Option<String> {
        let rest = self.held.get(self.mark.len()..).filter(|_| self.has_found_mark)?;
        Some(String::from_utf8_lossy(&rest[..memchr::memchr(b'\n', rest)?]).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(12), ..ProptestConfig::default() })]

        #[test]
        fn output_comes_whole_however_it_is_cut(output in "(\u{1}|\u{1}mar|mark|x|\n){0,12}", piece in 1usize..20) {
            prop_assume!(!output.contains("\u{1}mark"));
            let (mut reader, mut read) = (ReplyReader::new("mark"), Vec::new());
            for bytes in format!("{output}\u{1}mark0 1\n").as_bytes().chunks(piece) {
                prop_assert_eq!(reader.last_line(), None);
                read.extend(reader.push(bytes));
            }
            prop_assert_eq!((read, reader.last_line()), (output.into_bytes(), Some("0 1".into())));
        }
    }

    #[test]
    fn output_is_not_held_back() {
        assert_eq!(ReplyReader::new("mark").push(b"half a line"), b"half a line");
    }
}
