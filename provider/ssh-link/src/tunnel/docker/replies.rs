//! The replies that we write in the daemon's place.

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
