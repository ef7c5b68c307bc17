//! The heads of HTTP requests and replies.

const MAX_HEADERS: usize = 100;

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
    pub content_length: Option<u64>,
    pub is_chunked: bool,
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
                    is_chunked: header(reply.headers, "transfer-encoding").is_some(),
                };
                Parsed::Complete(head, length)
            }
            Ok(httparse::Status::Partial) => Parsed::Partial,
            Err(_) => Parsed::NotHttp,
        }
    }
}
