//! The state of `SshFile` and `SshDirectory`. The engine shows no field whose name starts with `__`, and holds no plan to one.

use pulumi_rpc::{Map, Value};
use serde_json::json;
use ssh_link::{
    remote::files::{Modes, Record, Tree},
    route::Pins,
};
use tonic::Status;

use crate::{framework::resource::Stored, resources::pins::PINS};

/// In the inputs, the fingerprint of what is to be copied. It is absent while the source cannot be read.
pub const FINGERPRINT: &str = "__fingerprint";
/// In state, the fingerprint of what was copied. It is absent while a copy is unfinished.
const COPIED: &str = "__copied";
const RECORD: &str = "__files";
/// The inputs of an update that failed halfway. The engine keeps the old ones, which may name another host.
const ATTEMPTED: &str = "__attempted";

pub fn has_secret_content(inputs: &Value) -> bool {
    ["content", "source"].iter().any(|name| inputs.field(name).is_secret())
}

/// The inputs that the state belongs to.
pub fn inputs_in_force(stored: &Stored) -> Value {
    Some(stored.state.field(ATTEMPTED)).filter(|inputs| *inputs != Value::Null).unwrap_or_else(|| stored.inputs.clone())
}

pub fn fingerprint(inputs: &Value, tree: &Tree, modes: Modes) -> Value {
    Value::String(tree.fingerprint(modes)).secret_if(has_secret_content(inputs))
}

pub fn is_finished(state: &Value) -> bool {
    state.field(COPIED).as_str().is_some()
}

/// Whether the last copy was of the content that `inputs` ask for.
pub fn was_copied(state: &Value, inputs: &Value) -> bool {
    is_finished(state) && inputs.field(FINGERPRINT).as_str() == state.field(COPIED).as_str()
}

/// The part of the state that describes the content.
pub fn copied(inputs: &Value, tree: &Tree, modes: Modes) -> Map {
    let mut state = outputs(inputs, Some(tree));
    state.insert(COPIED.into(), fingerprint(inputs, tree, modes));
    state
}

/// The same after an update that leaves the content alone.
pub fn copied_earlier(inputs: &Value, old: &Value) -> Map {
    let mut state = outputs(inputs, None);
    state.extend(["digest", COPIED].map(|name| (name.to_owned(), old.field(name))));
    state
}

/// The public outputs. `tree` is `None` where it is not known.
pub fn outputs(inputs: &Value, tree: Option<&Tree>) -> Map {
    let is_secret = has_secret_content(inputs);
    let digest = tree.map(|tree| Value::from(tree.digest())).or(is_secret.then_some(Value::Unknown));
    [("path".to_owned(), inputs.field("path"))]
        .into_iter()
        .chain(digest.map(|digest| ("digest".into(), digest.secret_if(is_secret))))
        .collect()
}

pub fn finished(copied: Map, inputs: &Value, record: &Record, pins: &Pins) -> Value {
    let mut state = with_record(copied, inputs, record);
    state.insert(PINS.into(), json!(pins).into());
    Value::Object(state)
}

pub fn halfway(inputs: &Value, old: &Value, record: &Record, pins: &Pins, keeps_content: bool) -> Value {
    let mut state = with_record(outputs(inputs, None), inputs, record);
    state.extend(keeps_content.then(|| (COPIED.to_owned(), old.field(COPIED))));
    state.insert("digest".into(), Some(old.field("digest")).filter(|old| *old != Value::Null).unwrap_or("".into()));
    state.insert(PINS.into(), json!(pins).into());
    state.insert(ATTEMPTED.into(), without_content(inputs));
    // The record may still hold the hash of an earlier content that was secret.
    if old.field(RECORD).is_secret() {
        state.entry(RECORD.into()).and_modify(|record| *record = std::mem::take(record).into_secret());
    }
    Value::Object(state)
}

/// This state travels in the headers of an error, where a large text would not fit.
fn without_content(inputs: &Value) -> Value {
    let Value::Object(mut fields) = inputs.clone() else { return Value::Null };
    fields.entry("content".into()).and_modify(|content| *content = Value::from("").secret_if(content.is_secret()));
    Value::Object(fields)
}

pub fn refreshed(old: &Value, record: &Record) -> Value {
    let Value::Object(mut state) = old.clone() else { return Value::Null };
    state.insert(RECORD.into(), Value::String(record.encode()).secret_if(old.field(RECORD).is_secret()));
    Value::Object(state)
}

/// The record has the path, and hashes from which a short secret could be guessed.
fn with_record(mut state: Map, inputs: &Value, record: &Record) -> Map {
    let is_secret =
        has_secret_content(inputs) || ["path", "owner", "group"].iter().any(|name| inputs.field(name).is_secret());
    state.insert(RECORD.into(), Value::String(record.encode()).secret_if(is_secret));
    state
}

/// An empty record if there is no state yet.
pub fn record(state: &Value) -> Result<Record, Status> {
    match state.field(RECORD).as_str() {
        None => Ok(Record::empty()),
        Some(encoded) => Record::decode(encoded).ok_or_else(|| {
            Status::invalid_argument(
                "the list of files in state is damaged, or from a newer plugin; after `pulumi state delete` of this \
                 resource, the next `up` makes it afresh",
            )
        }),
    }
}

pub fn encoded_record(state: &Value) -> String {
    state.field(RECORD).as_str().unwrap_or_default().to_owned()
}
