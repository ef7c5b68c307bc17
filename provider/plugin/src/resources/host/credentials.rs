//! Deleting a replaced resource through its replacement's connection.
//!
//! The engine deletes with the stored inputs, whose key or address the same update may have retired.

use std::{collections::HashMap, sync::Mutex};

use pulumi_rpc::Value;
use ssh_link::base::lock;

use crate::resources::machine::machine;

const WAY_IN: [&str; 2] = ["connection", "sudoPassword"];

/// What the program now says, by URN, and the user who logs in.
#[derive(Default)]
pub struct Credentials(Mutex<HashMap<String, (Value, String)>>);

impl Credentials {
    pub fn note(&self, urn: &str, inputs: &Value, user: &str) {
        let kept = Value::object(["connection", "sudoPassword", "machine"].map(|name| (name, inputs.field(name))));
        if !kept.has_unknowns() {
            lock(&self.0).insert(urn.to_owned(), (kept, user.to_owned()));
        }
    }

    /// `stored` with the newest way in, if that is for the same user on what may be the same machine. The recorded host key
    /// still decides whether it is.
    pub fn renew(&self, urn: &str, stored: &Value, user: &str) -> Option<Value> {
        let (newest, newest_user) = lock(&self.0).get(urn).cloned()?;
        let Value::Object(mut fields) = stored.clone() else { return None };
        let is_same_machine =
            machine(stored).zip(machine(&newest)).is_none_or(|(old, new)| old.to_json() == new.to_json());
        let changed = WAY_IN.map(|name| (name.to_owned(), newest.field(name)));
        let changed: Vec<_> =
            changed.into_iter().filter(|(name, new)| *new != Value::Null && *new != stored.field(name)).collect();
        (newest_user == user && is_same_machine && !changed.is_empty()).then(|| {
            fields.extend(changed);
            Value::Object(fields)
        })
    }
}
