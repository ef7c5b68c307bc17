//! Just enough HTTP to recognise a Docker request, answer one, and read a reply.

use tokio::io::{AsyncRead, AsyncReadExt};

const MAX_REPLY_BYTES: usize = 1024 * 1024;

#[derive(Debug, PartialEq, Eq)]
pub struct RequestLine<'a> {
    pub method: &'a str,
    /// Without the API version and the query.
    pub path: &'a str,
    pub query: &'a str,
}

impl<'a> RequestLine<'a> {
    /// Recognises bytes that begin a request.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut words = bytes[..bytes.len().min(2048)].split(|byte| b" \r\n".contains(byte));
        let method = words.next().filter(|word| matches!(*word, b"GET" | b"HEAD" | b"POST" | b"PUT" | b"DELETE"))?;
        let path = std::str::from_utf8(words.next()?).ok().filter(|path| path.starts_with('/'))?;
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let versioned = path.strip_prefix("/v").filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        let path = versioned.map_or(path, |rest| rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.'));
        Some(Self { method: std::str::from_utf8(method).ok()?, path, query })
    }

    /// The Docker provider drops a network from state on any error here, but keeps it when it times out by itself.
    pub fn reads_a_network(&self) -> bool {
        self.method == "GET" && self.path.starts_with("/networks/")
    }
}

/// Asks the daemon to close the connection after this request, unless the request takes the connection over.
pub fn without_keep_alive(mut request: Vec<u8>) -> Vec<u8> {
    let head = String::from_utf8_lossy(&request).split("\r\n\r\n").next().unwrap_or_default().to_lowercase();
    let line_end = request.iter().position(|byte| *byte == b'\n');
    if let Some(at) = line_end.filter(|_| RequestLine::parse(&request).is_some() && !head.contains("\nupgrade:")) {
        let rest = request.split_off(at + 1);
        request.extend([&b"Connection: close\r\n"[..], &rest].concat());
    }
    request
}

pub fn reply(status: &str, api_version: Option<&str>, body: &str) -> Vec<u8> {
    let version = api_version.map(|version| format!("Api-Version: {version}\r\n")).unwrap_or_default();
    format!(
        "HTTP/1.1 {status}\r\n{version}Content-Type: application/json\r\nContent-Length: {}\r\n\
         Connection: close\r\n\r\n{body}",
        body.len()
    )
    .into_bytes()
}

pub fn error(status: &str, message: &str) -> Vec<u8> {
    reply(status, None, &serde_json::json!({ "message": message }).to_string())
}

pub fn bad_gateway(message: &str) -> Vec<u8> {
    error("502 Bad Gateway", message)
}

pub struct Reply {
    pub status: u16,
    pub api_version: Option<String>,
    pub body: Vec<u8>,
}

/// Reads the reply to an HTTP/1.0 request. The error holds whatever came instead.
pub async fn read_reply(stream: &mut (impl AsyncRead + Unpin)) -> Result<Reply, Vec<u8>> {
    let mut received = Vec::with_capacity(1024);
    loop {
        let ended = received.len() > MAX_REPLY_BYTES || stream.read_buf(&mut received).await.unwrap_or(0) == 0;
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut head = httparse::Response::new(&mut headers);
        match head.parse(&received) {
            Ok(httparse::Status::Complete(length)) => {
                let header = |name: &str| {
                    let found = head.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?;
                    std::str::from_utf8(found.value).ok()
                };
                let body = &received[length..];
                if ended || header("content-length").and_then(|text| text.parse().ok()) == Some(body.len()) {
                    let api_version = header("api-version").map(str::to_owned);
                    return Ok(Reply { status: head.code.unwrap_or_default(), api_version, body: body.to_vec() });
                }
            }
            Ok(httparse::Status::Partial) if !ended => {}
            _ => return Err(received),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn the_version_and_query_are_left_out() {
        let path = |text: &'static str| RequestLine::parse(text.as_bytes()).map(|line| line.path);
        assert_eq!(path("GET /v1.41/networks/a?verbose=1 HTTP/1.1\r\n"), Some("/networks/a"));
        assert_eq!(path("GET /volumes HTTP/1.1\r\n"), Some("/volumes"));
        assert_eq!(path("GET on with it"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

        #[test]
        fn a_recognised_path_came_from_the_request(tail in "[/v1.?é a-c]{0,12}") {
            let text = format!("GET {tail}");
            prop_assert!(RequestLine::parse(text.as_bytes()).is_none_or(|line| tail.contains(line.path)));
        }
    }
}
