//! The head of a Docker request.

use crate::formats::http::{Parsed, header, header_slots};

/// As in Docker's own server.
const MAX_HEAD_BYTES: usize = 1024 * 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestHead {
    pub method: String,
    /// Without the API version and the query.
    pub path: String,
    pub query: String,
    pub body: Body,
}

/// What follows a head on its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Body {
    Bytes(u64),
    Chunked,
    /// The request takes the connection over, so that nothing after it is HTTP.
    Endless,
}

impl RequestHead {
    pub fn parse(bytes: &[u8]) -> Parsed<Self> {
        let mut headers = header_slots();
        let mut request = httparse::Request::new(&mut headers);
        let length = match request.parse(bytes) {
            Ok(httparse::Status::Complete(length)) => length,
            Ok(httparse::Status::Partial) if bytes.len() < MAX_HEAD_BYTES => return Parsed::Partial,
            _ => return Parsed::NotHttp,
        };
        let (method, target) = (request.method.unwrap_or_default(), request.path.unwrap_or_default());
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let versioned = path.strip_prefix("/v").filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        let path = versioned.map_or(path, |rest| rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.'));

        let header = |name| header(request.headers, name);
        let body = match (header("transfer-encoding"), header("content-length")) {
            _ if header("upgrade").is_some() || is_hijacked(path) => Body::Endless,
            (Some(encoding), _) if encoding.eq_ignore_ascii_case("chunked") => Body::Chunked,
            (Some(_), _) => Body::Endless,
            (None, length) => length.unwrap_or("0").parse().map_or(Body::Endless, Body::Bytes),
        };
        Parsed::Complete(Self { method: method.into(), path: path.into(), query: query.into(), body }, length)
    }

    pub fn only_reads(&self) -> bool {
        matches!(self.method.as_str(), "GET" | "HEAD")
    }

    pub fn reads_a_network(&self) -> bool {
        self.method == "GET" && self.path.starts_with("/networks/")
    }
}

/// The daemon takes these connections over whether or not the client asks for an upgrade. Podman has them under /libpod.
fn is_hijacked(path: &str) -> bool {
    let parts: Vec<_> = path.strip_prefix("/libpod").unwrap_or(path).split('/').skip(1).collect();
    matches!(
        parts[..],
        ["containers", _, .., "attach"]
            | ["containers", _, .., "attach", "ws"]
            | ["exec", _, "start"]
            | ["session" | "grpc"]
    )
}

/// Asks the daemon to close the connection after this request, unless the request takes the connection over.
pub fn without_keep_alive(mut request: Vec<u8>) -> Vec<u8> {
    if let Parsed::Complete(head, length) = RequestHead::parse(&request)
        && head.body != Body::Endless
    {
        let blank_line = length - if request[..length].ends_with(b"\r\n") { 2 } else { 1 };
        request.splice(blank_line..blank_line, *b"Connection: close\r\n");
    }
    request
}

#[cfg(test)]
impl RequestHead {
    /// From a request line without its version.
    pub fn of(line: &str) -> Self {
        match Self::parse(format!("{line} HTTP/1.1\r\n\r\n").as_bytes()) {
            Parsed::Complete(head, _) => head,
            _ => panic!("{line} is no request"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_and_query_are_left_out() {
        assert_eq!(RequestHead::of("GET /v1.41/networks/a?verbose=1").path, "/networks/a");
        assert_eq!(RequestHead::of("GET /volumes").path, "/volumes");
        assert!(matches!(RequestHead::parse(b"GET /networks/x y\n"), Parsed::NotHttp));
    }

    #[test]
    fn only_a_request_that_leaves_the_connection_to_http_is_told_to_close_it() {
        let closing = |request: &str| String::from_utf8(without_keep_alive(request.into())).unwrap();
        assert_eq!(
            closing("PUT /x HTTP/1.1\r\nContent-Length: 2\r\n\r\n\r\n"),
            "PUT /x HTTP/1.1\r\nContent-Length: 2\r\nConnection: close\r\n\r\n\r\n"
        );
        for unchanged in
            ["POST /v1.41/exec/a/start HTTP/1.1\r\n\r\n", "GET / HTTP/1.1\r\nUpgrade: h2c\r\n\r\n", "a b\n"]
        {
            assert_eq!(closing(unchanged), unchanged);
        }
    }
}
