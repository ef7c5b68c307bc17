//! Changes as the lifecycle hands them to `plan`, written as JSON. The text `?` is unknown, and `!` starts a secret.

use pulumi_rpc::Value;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::{Change, HostResource, lifecycle};
use crate::framework::{
    property,
    resource::{self, Ignored, Stored},
};

pub fn marked(json: Json) -> Value {
    match json {
        Json::String(text) if text == "?" => Value::Unknown,
        Json::String(text) if text.starts_with('!') => Value::from(&text[1..]).into_secret(),
        Json::Array(items) => Value::List(items.into_iter().map(marked).collect()),
        Json::Object(fields) => Value::Object(fields.into_iter().map(|(name, value)| (name, marked(value))).collect()),
        plain => plain.into(),
    }
}

/// `base` with the fields of `edit`, of which a null removes one.
pub fn edited(base: &Json, edit: &Json) -> Json {
    let mut fields = base.as_object().unwrap().clone();
    fields.extend(edit.as_object().unwrap().clone());
    fields.into_iter().filter(|(_, value)| !value.is_null()).collect()
}

fn on_a_host(inputs: &Json) -> Value {
    marked(edited(&json!({"connection": {"host": "vm", "user": "app"}, "machine": "vm-1"}), inputs))
}

pub fn create_request(inputs: &Json) -> resource::Change {
    resource::Change { inputs: on_a_host(inputs), ..resource::Change::default() }
}

/// The update from `inputs` and `state` to the same inputs with `edit`.
pub fn update_request(inputs: &Json, state: &Json, edit: &Json, ignored: &[&str]) -> resource::Change {
    let state = marked(edited(&json!({"hostKeys": {"target": "ssh-ed25519 AAAA"}}), state));
    resource::Change {
        inputs: marked(edited(
            &edited(&json!({"connection": {"host": "vm", "user": "app"}, "machine": "vm-1"}), inputs),
            edit,
        )),
        old: Stored { inputs: on_a_host(inputs), state },
        ignored: Ignored(ignored.iter().map(|input| (*input).to_owned()).collect()),
        ..resource::Change::default()
    }
}

pub fn change<R: HostResource>(request: &resource::Change) -> Change<R> {
    lifecycle::typed(request).unwrap().0
}

/// One field of a state, as the engine gets it. An unknown one is null.
pub fn output(state: &impl Serialize, name: &str) -> Value {
    Value::Object(property::encode(state)).field(name)
}
