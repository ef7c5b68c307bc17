//! The replies that we write in the daemon's place.

use super::request::RequestHead;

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

/// The daemon's reply when it has deleted a volume or an image, if that is what `request` asks. Everything else is
/// deleted by an id that only its own daemon knows.
pub fn as_if_deleted_by_name(request: &RequestHead) -> Option<Vec<u8>> {
    match (request.method.as_str(), request.path.split('/').nth(1)?) {
        ("DELETE", "volumes") => Some(reply("204 No Content", None, "")),
        ("DELETE", "images") => Some(reply("200 OK", None, "[]")),
        _ => None,
    }
}

pub fn bad_gateway(message: &str) -> Vec<u8> {
    error("502 Bad Gateway", message)
}
