//! The daemon's secrets, configs and plugins, as it listed them at the first login.
//!
//! The Docker provider drops one of these from state unless its read gets a 200, so a read that the link cannot answer
//! is answered from here. An entry of a list equals the reply to a read of it.

use std::{collections::HashMap, sync::Mutex};

use serde_json::Value as Json;

use super::request::RequestHead;
use crate::{
    base::lock,
    docker::{Api, ask_all},
    session::{Request, Session},
};

const KINDS: [&str; 3] = ["secrets", "configs", "plugins"];

/// Each object by its kind and id. `None` until the lists have come.
#[derive(Default)]
pub struct ListedObjects(Mutex<Option<HashMap<(String, String), Json>>>);

impl ListedObjects {
    pub async fn fetch_once(&self, session: &Session, way: &Request, api: &Api) {
        if lock(&self.0).is_some() {
            return;
        }
        if let Some(replies) = ask_all(session, way, api, &KINDS.map(|kind| format!("GET /{kind}"))).await {
            // A daemon that is in no swarm refuses the first two.
            self.keep(replies.iter().map(|reply| reply.json().unwrap_or_default()));
        }
    }

    fn keep(&self, lists: impl IntoIterator<Item = Vec<Json>>) {
        let objects = KINDS.iter().zip(lists).flat_map(|(kind, list)| list.into_iter().map(move |each| (*kind, each)));
        let by_id = objects.filter_map(|(kind, object)| {
            let id = object["ID"].as_str().or(object["Id"].as_str())?.to_owned();
            Some(((kind.to_owned(), id), object))
        });
        *lock(&self.0) = Some(by_id.collect());
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.0).as_ref().is_none_or(HashMap::is_empty)
    }

    pub fn read_by(&self, request: &RequestHead) -> Option<String> {
        let path = request.path.strip_suffix("/json").unwrap_or(&request.path);
        let (kind, id) = path.strip_prefix('/')?.split_once('/').filter(|_| request.method == "GET")?;
        lock(&self.0).as_ref()?.get(&(kind.to_owned(), id.to_owned())).map(Json::to_string)
    }

    pub fn forget_what_is_changed_by(&self, request: &RequestHead) {
        let (mut listed, mut parts) = (lock(&self.0), request.path.split('/').skip(1).map(str::to_owned));
        let (Some(listed), Some(key)) = (listed.as_mut(), parts.next().zip(parts.next())) else { return };
        // A write that names no id may be to any object of its kind, by name.
        if !request.only_reads() && listed.remove(&key).is_none() && !matches!(key.1.as_str(), "create" | "pull") {
            listed.retain(|(kind, _), _| *kind != key.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_is_known_until_a_write_may_have_changed_it() {
        let reads = ["GET /v1.41/secrets/a", "GET /secrets/b", "GET /configs/a", "GET /plugins/p/json"];
        for (write, expected) in [
            ("POST /secrets/create", [true, true, true, true]),
            ("DELETE /v1.41/secrets/a", [false, true, true, true]),
            ("POST /secrets/its-name/update", [false, false, true, true]),
            ("POST /plugins/vendor/name/disable", [true, true, true, false]),
            ("DELETE /volumes/a", [true, true, true, true]),
        ] {
            let listed = ListedObjects::default();
            listed.keep([
                vec![json!({"ID": "a"}), json!({"ID": "b"})],
                vec![json!({"ID": "a"})],
                vec![json!({"Id": "p"})],
            ]);
            listed.forget_what_is_changed_by(&RequestHead::of(write));
            assert_eq!(reads.map(|read| listed.read_by(&RequestHead::of(read)).is_some()), expected, "{write}");
        }
    }
}
