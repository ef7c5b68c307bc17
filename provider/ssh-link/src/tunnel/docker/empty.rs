//! A Docker daemon with nothing in it, which answers where there is no host to ask.

use percent_encoding::percent_decode_str;
use serde_json::json;

use super::{read_head, replies, request::RequestHead, send};
use crate::{
    formats::http::Parsed,
    tunnel::{client::Client, service::Service, traffic::Conversation},
};

pub struct EmptyDaemon {
    api_version: String,
    stands_for: Machine,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Machine {
    Gone,
    Retired,
    /// One that a preview expects.
    Upcoming,
}

impl EmptyDaemon {
    pub fn gone(api_version: &str) -> Self {
        Self { api_version: api_version.into(), stands_for: Machine::Gone }
    }

    pub fn retired(api_version: &str) -> Self {
        Self { api_version: api_version.into(), stands_for: Machine::Retired }
    }

    pub fn upcoming(api_version: &str) -> Self {
        Self { api_version: api_version.into(), stands_for: Machine::Upcoming }
    }

    /// Answers the request that begins with `opening`, and closes the connection.
    pub(super) async fn reply_to(&self, client: &mut dyn Client, opening: &[u8]) {
        if let Parsed::Complete(head, _) = RequestHead::parse(opening) {
            send(client, &answer(&head, &self.api_version, self.stands_for)).await;
        }
    }

    pub(super) async fn serve_one(&self, client: &mut dyn Client) {
        if let Some(opening) = read_head(client).await {
            self.reply_to(client, &opening).await;
        }
    }
}

#[async_trait::async_trait]
impl Service for EmptyDaemon {
    async fn serve(&self, client: &mut dyn Client, _: &Conversation<'_>) {
        self.serve_one(client).await;
    }

    async fn serve_for_an_earlier_machine(&self, client: &mut dyn Client) {
        Self::retired(&self.api_version).serve_one(client).await;
    }
}

/// The Docker provider matches on the wording of a 404, so these are the daemon's own words.
fn answer(request: &RequestHead, api_version: &str, stands_for: Machine) -> Vec<u8> {
    let ok = |body: &str| replies::reply("200 OK", Some(api_version), body);
    let path = percent_decode_str(&request.path).decode_utf8_lossy();
    let (kind, rest) = path.trim_matches('/').split_once('/').unwrap_or((path.trim_matches('/'), ""));
    let name = rest.split('/').next().unwrap_or_default();
    let reads = request.only_reads();
    let is_forced = request.query.split('&').any(|pair| matches!(pair, "force=1" | "force=true"));
    let missing = match (kind, rest) {
        ("_ping", _) => return ok(if request.method == "HEAD" { "" } else { "OK" }),
        ("version", _) => return ok(&json!({ "ApiVersion": api_version, "MinAPIVersion": "1.12" }).to_string()),
        ("info", _) => return ok("{}"),
        ("volumes", "") if reads => return ok(r#"{"Volumes":[],"Warnings":null}"#),
        ("containers" | "images", "json")
        | ("networks" | "services" | "secrets" | "configs" | "plugins" | "tasks" | "nodes", "")
            if reads =>
        {
            return ok("[]");
        }
        (_, "" | "create" | "load" | "pull") if !reads => None,
        // A program that reads these with `get` expects the machine to come with them.
        ("networks" | "volumes", _) if reads && stands_for == Machine::Upcoming => {
            return ok(&json!({ "Id": name, "Name": name, "Scope": "local" }).to_string());
        }
        // For these, the provider takes a 404 for a failed delete.
        ("secrets" | "configs" | "services" | "plugins", _) if request.method == "DELETE" => {
            return replies::reply("204 No Content", None, "");
        }
        ("containers", _) => Some(format!("No such container: {name}")),
        ("images", _) => Some(format!("No such image: {}", rest.trim_end_matches("/json"))),
        ("volumes", _) if request.method == "DELETE" && is_forced => return replies::reply("204 No Content", None, ""),
        ("volumes", _) => Some(format!("get {name}: no such volume")),
        ("networks" | "services" | "secrets" | "configs" | "tasks" | "nodes", _) => {
            Some(format!("{} {name} not found", kind.trim_end_matches('s')))
        }
        ("plugins", _) => Some(format!("plugin \"{}\" not found", rest.trim_end_matches("/json"))),
        _ => None,
    };
    match missing {
        Some(message) => replies::error("404 Not Found", &message),
        None => replies::bad_gateway(match stands_for {
            Machine::Gone => "this host is being treated as gone, so nothing can be created on it",
            Machine::Retired => {
                "this is the SSH tunnel's address for an earlier machine. Use the tunnel's outputs as they are now"
            }
            Machine::Upcoming => "this preview cannot reach the host, so nothing can be created on it",
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_empty_objects_are_missing_and_nothing_is_created() {
        for (request, status, body) in [
            ("HEAD /_ping", "200", "\r\n\r\n"),
            ("GET /v1.41/containers/json?all=1", "200", "[]"),
            ("GET /v1.41/images/a/b:1/json", "404", r#"No such image: a/b:1"}"#),
            ("POST /v1.41/containers/abc/stop", "404", r#"No such container: abc"}"#),
            ("DELETE /v1.41/networks/abc", "404", r#"network abc not found"}"#),
            ("DELETE /v1.41/secrets/abc", "204", "\r\n\r\n"),
            ("GET /v1.41/volumes/create", "404", r#"get create: no such volume"}"#),
            ("POST /v1.41/volumes/create", "502", r#"created on it"}"#),
            ("POST /v1.41/build", "502", r#"created on it"}"#),
        ] {
            let reply = String::from_utf8(answer(&RequestHead::of(request), "1.41", Machine::Gone)).unwrap();
            assert!(reply.starts_with(&format!("HTTP/1.1 {status}")) && reply.ends_with(body), "{request}: {reply}");
        }
    }
}
