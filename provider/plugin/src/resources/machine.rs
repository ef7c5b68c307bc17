//! What `machine` and `triggers` say about a change: whether the host is still the same one.

use pulumi_rpc::Value;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::framework::resource::Change;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum Continuity {
    /// Neither input has a new value. Removing `machine` is no change.
    #[default]
    Same,
    /// `machine` is set for the first time, perhaps in place of `triggers`. Only the host's key can tell.
    FirstMachine,
    /// `triggers` takes the place of `machine`. Again only the host's key can tell.
    BackToTriggers,
    NewTriggers,
    NewMachine,
}

impl Continuity {
    pub fn of(change: &Change) -> Self {
        let has_new_triggers = has_new_triggers(change);
        match (machine(&change.old.inputs), machine(&change.inputs)) {
            _ if !change.is_update() => Self::Same,
            (None, Some(_)) => Self::FirstMachine,
            (Some(_), Some(_)) if change.changes(&["machine"]) => Self::NewMachine,
            (Some(_), None) if has_new_triggers => Self::BackToTriggers,
            _ if has_new_triggers => Self::NewTriggers,
            _ => Self::Same,
        }
    }

    /// Whether the program says that the host is another one, or has to be looked at afresh.
    pub fn is_broken(self) -> bool {
        matches!(self, Self::NewTriggers | Self::NewMachine)
    }
}

/// Whether the inputs lead one to expect the same machine, before anything has been dialled.
pub fn is_expected_to_stay(change: &Change) -> bool {
    match Continuity::of(change) {
        Continuity::Same => change.is_update(),
        Continuity::FirstMachine | Continuity::BackToTriggers => {
            let is_unknown = |name| change.inputs.field(name).has_unknowns();
            !(is_unknown("machine") || is_unknown("triggers") || has_new_address(change))
        }
        Continuity::NewTriggers | Continuity::NewMachine => false,
    }
}

/// Whether a preview may also count on the same host key. The update refuses another, unless the program allows it.
pub fn is_expected_to_keep_its_key(change: &Change) -> bool {
    let checking = change.inputs.field("connection").field("hostKeyChecking");
    let demands_the_record = checking == Value::Null || checking.as_str() == Some("accept-new");
    !change.changes(&["connection", "hostKey"])
        && (demands_the_record || machine(&change.inputs).is_some() || !has_new_address(change))
}

/// Without either input, a new address can lead to another VM that has been given the same host key.
pub fn may_be_another_unannounced(change: &Change) -> bool {
    has_new_address(change) && machine(&change.inputs).is_none() && triggers(&change.inputs) == Json::Array(Vec::new())
}

pub fn has_new_address(change: &Change) -> bool {
    change.changes(&["connection", "host"]) || change.changes(&["connection", "port"])
}

/// An empty id, as an unset variable gives, is none.
pub fn machine(inputs: &Value) -> Option<Value> {
    Some(inputs.field("machine")).filter(|id| *id != Value::Null && id.as_str() != Some(""))
}

pub fn triggers(inputs: &Value) -> Json {
    // No triggers and an empty list are the same thing.
    Some(inputs.field("triggers").to_json()).filter(|given| !given.is_null()).unwrap_or(Json::Array(Vec::new()))
}

pub fn has_new_triggers(change: &Change) -> bool {
    let is_unknown = change.inputs.field("triggers").has_unknowns();
    change.changes(&["triggers"]) && (is_unknown || triggers(&change.old.inputs) != triggers(&change.inputs))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Continuity::*, *};
    use crate::framework::resource::Stored;

    fn change(old: Json, inputs: impl Into<Value>) -> Change {
        let old = Stored { inputs: old.into(), state: Value::Null };
        Change { inputs: inputs.into(), old, preview: true, ..Change::default() }
    }

    #[test]
    fn each_change_of_the_two_inputs_has_its_meaning() {
        for (old, new, expected, stays) in [
            (json!({"machine": "a"}), json!({"machine": "a"}), Same, true),
            (json!({"machine": "a"}), json!({"machine": "b"}), NewMachine, false),
            (json!({"machine": "a"}), json!({}), Same, true),
            (json!({"machine": "a"}), json!({"machine": "", "triggers": []}), Same, true),
            (json!({}), json!({"machine": "a"}), FirstMachine, true),
            (json!({}), json!({"machine": "a", "connection": {"host": "new"}}), FirstMachine, false),
            (json!({"triggers": ["a"]}), json!({"machine": "a"}), FirstMachine, true),
            (json!({"machine": "a"}), json!({"triggers": ["a"]}), BackToTriggers, true),
            (json!({"machine": "a"}), json!({"machine": "a", "triggers": [1]}), NewTriggers, false),
            (json!({"triggers": [1]}), json!({}), NewTriggers, false),
            (Json::Null, json!({"machine": "a"}), Same, false),
        ] {
            let change = change(old.clone(), new.clone());
            assert_eq!((Continuity::of(&change), is_expected_to_stay(&change)), (expected, stays), "{old} to {new}");
        }
    }

    #[test]
    fn an_unknown_may_be_another_machine() {
        for old in [json!({}), json!({"machine": "a"}), json!({"triggers": ["a"]})] {
            for name in ["machine", "triggers"] {
                assert!(!is_expected_to_stay(&change(old.clone(), Value::object([(name, Value::Unknown)]))), "{old}");
            }
        }
    }
}
