//! Taking the lines that our own scripts print out of a command's output.

use crate::host::shell::ReplyReader;

pub enum Piece {
    Output(Vec<u8>),
    /// What followed a mark.
    Line(String),
}

pub struct Marks(ReplyReader);

impl Marks {
    pub fn new(mark: &str) -> Self {
        Self(ReplyReader::new(mark))
    }

    pub fn push(&mut self, bytes: &[u8]) -> Vec<Piece> {
        let mut pieces = vec![Piece::Output(self.0.push(bytes))];
        while let Some((line, output)) = self.0.take_line() {
            pieces.extend([Piece::Line(line), Piece::Output(output)]);
        }
        pieces
    }

    pub fn finish(self) -> Vec<u8> {
        self.0.into_held()
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(27), ..ProptestConfig::default() })]

        #[test]
        fn output_and_lines_come_apart_however_they_are_cut(parts in vec("(\u{1}|\u{1}ma|x|\n){0,5}", 1..5), size in 1usize..20) {
            let (mut marks, mut output, mut lines) = (Marks::new("mark"), Vec::new(), Vec::new());
            for bytes in parts.join("\u{1}markline\n").as_bytes().chunks(size) {
                for piece in marks.push(bytes) {
                    match piece {
                        Piece::Output(bytes) => output.extend(bytes),
                        Piece::Line(line) => lines.push(line),
                    }
                }
            }
            output.extend(marks.finish());
            prop_assert_eq!((output, lines), (parts.concat().into_bytes(), vec!["line".to_owned(); parts.len() - 1]));
        }
    }
}
