//! Reading the reply to one of our own HTTP requests.

use tokio::io::{AsyncRead, AsyncReadExt};

const MAX_HEADERS: usize = 100;
const MAX_REPLY_BYTES: usize = 1024 * 1024;

/// The head of a request or a reply, as far as it has arrived.
pub enum Parsed<T> {
    /// With the number of bytes that it takes.
    Complete(T, usize),
    Partial,
    NotHttp,
}

pub fn header_slots<'a>() -> [httparse::Header<'a>; MAX_HEADERS] {
    [httparse::EMPTY_HEADER; MAX_HEADERS]
}

pub fn header<'a>(headers: &[httparse::Header<'a>], name: &str) -> Option<&'a str> {
    let found = headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?;
    std::str::from_utf8(found.value).ok().map(str::trim)
}

pub struct ReplyHead {
    pub status: u16,
    /// Docker's `Api-Version` header.
    pub api_version: Option<String>,
    content_length: Option<usize>,
}

impl ReplyHead {
    pub fn parse(received: &[u8]) -> Parsed<Self> {
        let mut headers = header_slots();
        let mut reply = httparse::Response::new(&mut headers);
        let mut lenient = httparse::ParserConfig::default();
        lenient.allow_multiple_spaces_in_response_status_delimiters(true).ignore_invalid_headers_in_responses(true);
        match lenient.parse_response(&mut reply, received) {
            Ok(httparse::Status::Complete(length)) => {
                let head = Self {
                    status: reply.code.unwrap_or_default(),
                    api_version: header(reply.headers, "api-version").map(str::to_owned),
                    content_length: header(reply.headers, "content-length").and_then(|text| text.parse().ok()),
                };
                Parsed::Complete(head, length)
            }
            Ok(httparse::Status::Partial) => Parsed::Partial,
            Err(_) => Parsed::NotHttp,
        }
    }
}

pub struct Reply {
    pub head: ReplyHead,
    pub body: Vec<u8>,
}

/// Reads the reply to an HTTP/1.0 request. The error holds whatever came instead.
pub async fn read_reply(stream: &mut (impl AsyncRead + Unpin)) -> Result<Reply, Vec<u8>> {
    let mut received = Vec::with_capacity(1024);
    loop {
        let ended = received.len() > MAX_REPLY_BYTES || stream.read_buf(&mut received).await.unwrap_or(0) == 0;
        match ReplyHead::parse(&received) {
            Parsed::Complete(head, length) if ended || head.content_length == Some(received.len() - length) => {
                return Ok(Reply { head, body: received.split_off(length) });
            }
            Parsed::Complete(..) | Parsed::Partial if !ended => {}
            _ => return Err(received),
        }
    }
}
