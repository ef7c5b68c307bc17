//! Finding the request heads in what a Docker client sends. Bodies are only counted, and nothing is changed.

use super::request::{Body, RequestHead};
use crate::formats::http::Parsed;

const MAX_LINE_BYTES: usize = 4096;

#[derive(Default)]
pub struct Framing {
    state: State,
    /// The part of a head or of a line that has arrived.
    partial: Vec<u8>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Head,
    Body {
        left: u64,
    },
    ChunkSize,
    /// `left` includes the line end after the data.
    Chunk {
        left: u64,
    },
    Trailers,
    /// After an upgrade, or anything that we could not follow.
    NotHttp,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Found {
    Head(RequestHead),
    /// Where a request was due, there is something else, or so far only the start of a head.
    Unknown,
}

impl Framing {
    pub fn read(&mut self, mut bytes: &[u8], mut found: impl FnMut(Found)) {
        while !bytes.is_empty() {
            let taken = match self.state {
                State::NotHttp => return,
                State::Head => self.read_head(bytes, &mut found),
                State::ChunkSize | State::Trailers => self.read_line(bytes),
                State::Body { left } | State::Chunk { left } => self.skip(left, bytes.len()),
            };
            bytes = &bytes[taken..];
        }
    }

    /// Each of these three returns how many bytes it took.
    fn read_head(&mut self, bytes: &[u8], found: &mut impl FnMut(Found)) -> usize {
        let earlier = self.partial.len();
        self.partial.extend_from_slice(bytes);
        match RequestHead::parse(&self.partial) {
            Parsed::Complete(head, length) => {
                self.enter(match head.body {
                    Body::Bytes(0) => State::Head,
                    Body::Bytes(left) => State::Body { left },
                    Body::Chunked => State::ChunkSize,
                    Body::Endless => State::NotHttp,
                });
                found(Found::Head(head));
                return length - earlier;
            }
            // Some clients send a blank line after a body.
            Parsed::Partial if self.partial.trim_ascii().is_empty() => {}
            Parsed::Partial => found(Found::Unknown),
            Parsed::NotHttp => {
                self.enter(State::NotHttp);
                found(Found::Unknown);
            }
        }
        bytes.len()
    }

    fn read_line(&mut self, bytes: &[u8]) -> usize {
        let taken = bytes.iter().position(|byte| *byte == b'\n').map_or(bytes.len(), |end| end + 1);
        self.partial.extend_from_slice(&bytes[..taken]);
        match self.state {
            _ if self.partial.len() > MAX_LINE_BYTES => self.enter(State::NotHttp),
            _ if !self.partial.ends_with(b"\n") => {}
            State::Trailers if self.partial.trim_ascii().is_empty() => self.enter(State::Head),
            State::Trailers => self.enter(State::Trailers),
            _ => self.enter(match httparse::parse_chunk_size(&self.partial) {
                Ok(httparse::Status::Complete((_, 0))) => State::Trailers,
                Ok(httparse::Status::Complete((_, size))) => State::Chunk { left: size.saturating_add(2) },
                _ => State::NotHttp,
            }),
        }
        taken
    }

    fn skip(&mut self, left: u64, available: usize) -> usize {
        let taken = usize::try_from(left).map_or(available, |left| left.min(available));
        self.state = match (self.state, left - taken as u64) {
            (State::Body { .. }, 0) => State::Head,
            (State::Body { .. }, left) => State::Body { left },
            (_, 0) => State::ChunkSize,
            (_, left) => State::Chunk { left },
        };
        taken
    }

    fn enter(&mut self, state: State) {
        *self = Self { state, partial: Vec::new() };
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection, prelude::*, test_runner::RngSeed};

    use super::*;

    const BAIT: &str = "GET /networks/bait HTTP/1.1\r\nHost: x\r\n\r\n";

    fn paths(sent: &[u8], piece_bytes: usize) -> Vec<String> {
        let (mut framing, mut paths) = (Framing::default(), Vec::new());
        for piece in sent.chunks(piece_bytes) {
            framing
                .read(piece, |found| paths.extend(if let Found::Head(head) = found { Some(head.path) } else { None }));
        }
        paths
    }

    fn request(path: &str, pieces: &[String], is_chunked: bool) -> String {
        if !is_chunked {
            return format!(
                "POST {path} HTTP/1.1\r\ncontent-length: {}\r\n\r\n{}",
                pieces.concat().len(),
                pieces.concat()
            );
        }
        let chunks: Vec<_> = pieces.iter().map(|piece| format!("{:X};a=b\r\n{piece}\r\n", piece.len())).collect();
        format!("POST {path} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n{}0\r\nSum: 1\r\n\r\n", chunks.concat())
    }

    #[test]
    fn nothing_after_a_takeover_is_a_request() {
        for takeover in [
            "POST /v1.41/containers/a/attach?stdin=1 HTTP/1.1\r\n\r\n",
            "POST /v1.41/exec/a/start HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}",
            "POST /v4.0.0/libpod/exec/a/start HTTP/1.1\r\n\r\n",
            "POST /anything HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n",
        ] {
            assert_eq!(paths(format!("{takeover}{BAIT}").as_bytes(), 999).len(), 1, "{takeover}");
        }
        assert_eq!(paths(format!("PRI * HTTP/2.0\r\n\r\n{BAIT}").as_bytes(), 7), [""; 0]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

        #[test]
        fn exactly_the_heads_are_found_however_the_bytes_arrive(
            requests in collection::vec(
                (collection::vec(prop_oneof![Just(BAIT.to_owned()), "[0a\r\n]{1,9}"], 0..4), any::<bool>()),
                1..5,
            ),
            piece_bytes in 1usize..300,
        ) {
            let expected: Vec<_> = (0..requests.len()).map(|number| format!("/{number}")).collect();
            let sent = requests.iter().zip(&expected).map(|((pieces, is_chunked), path)| request(path, pieces, *is_chunked));
            prop_assert_eq!(paths(sent.collect::<String>().as_bytes(), piece_bytes), expected);
        }

        #[test]
        fn no_input_panics_or_invents_a_head(noise in "[0-9a-fG: \r\n]{0,60}", piece_bytes in 1usize..20) {
            let sent = format!("POST /a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n{noise}");
            prop_assert_eq!(paths(sent.as_bytes(), piece_bytes), ["/a"]);
        }
    }
}
