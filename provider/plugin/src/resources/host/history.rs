//! What a change of the inputs says about the host of a resource that has worked on one before.

use pulumi_rpc::Value;
use ssh_link::{
    base::{Cause, Failure, Reporter, Stage},
    route::Pins,
};

use super::access::another_machine;
use crate::{
    framework::resource::{Change, Stored},
    resources::{
        machine::{self, Continuity},
        pins,
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    Same,
    /// It has nothing of this resource.
    New,
}

pub struct History {
    /// The change without `triggers`, which says nothing about the machine here.
    change: Change,
    continuity: Continuity,
    /// The keys in state.
    pub recorded: Pins,
    /// The keys that a login has to see.
    pub demanded: Pins,
}

impl History {
    pub fn of(change: &Change, recorded: Option<&Pins>) -> Self {
        let about_the_host = |inputs: &Value| match inputs {
            Value::Null => Value::Null,
            _ => Value::object(
                ["connection", "machine", "until", "sudo", "sudoUser", "sudoPassword"]
                    .map(|name| (name, inputs.field(name))),
            ),
        };
        let old = Stored { inputs: about_the_host(&change.old.inputs), state: Value::Null };
        let change = Change { inputs: about_the_host(&change.inputs), old, ..Change::default() };
        let demanded = pins::surviving(&change, recorded);
        Self { continuity: Continuity::of(&change), recorded: recorded.cloned().unwrap_or_default(), demanded, change }
    }

    /// Before anything has been dialled.
    pub fn expected_machine(&self) -> Machine {
        if machine::is_expected_to_stay(&self.change) { Machine::Same } else { Machine::New }
    }

    pub fn needs_a_login(&self) -> bool {
        let uses_sudo = *self.change.inputs.field("sudo").revealed() == Value::Bool(true)
            || self.change.inputs.field("sudoUser") != Value::Null;
        self.continuity != Continuity::Same
            || (uses_sudo && self.change.changes(&["sudoPassword"]))
            || ["connection", "until"].iter().any(|name| self.change.changes(&[name]))
    }

    /// Which machine a login that saw the keys in `seen` has reached.
    pub fn machine(&self, seen: &Pins, reporter: &dyn Reporter) -> Result<Machine, Failure> {
        let recorded = &self.recorded;
        if recorded.target().is_none() || self.continuity == Continuity::NewMachine {
            return Ok(Machine::New);
        }
        if recorded.target() == seen.target() {
            return Ok(Machine::Same);
        }
        if self.continuity == Continuity::FirstMachine {
            return Ok(Machine::New);
        }
        // The login passed, so the program allows this key. That does not make it the machine that has our work on it.
        if machine::has_new_address(&self.change) {
            let summary =
                "the new address leads to a host with another key than the one in state, and `machine` is as it was";
            return Err(Failure::new(Stage::HostKey, Cause::Fatal, summary).hint(another_machine()));
        }
        reporter.warn(
            &"the host has a new key, which the connection allows, so it counts as the same machine. If it is another \
              one, give `machine` a new value."
                .into(),
        );
        Ok(Machine::Same)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};
    use ssh_link::base::Text;

    use super::{Machine::*, *};
    use crate::resources::host::testing::update_request;

    struct Quiet;

    impl Reporter for Quiet {
        fn status(&self, _: &Text) {}
        fn warn(&self, _: &Text) {}
        fn debug(&self, _: &Text) {}
    }

    fn pins(key: &str) -> Pins {
        serde_json::from_value(json!({"target": key})).unwrap()
    }

    fn history(before: &Json, edit: &Json) -> History {
        History::of(&update_request(before, &json!({}), edit, &[]), Some(&pins("old")))
    }

    #[test]
    fn only_a_change_of_the_way_in_needs_a_login() {
        for (before, edit, expected) in [
            (json!({}), json!({"timeoutSeconds": 5, "triggers": [2], "sudoPassword": "new"}), false),
            (json!({"sudo": true}), json!({"sudoPassword": "new"}), true),
            (json!({}), json!({"connection": {"host": "vm", "privateKey": "new"}}), true),
            (json!({}), json!({"until": {"docker": true}}), true),
            (json!({}), json!({"machine": "vm-2"}), true),
            (json!({"machine": null}), json!({"machine": "vm-1"}), true),
        ] {
            assert_eq!(history(&before, &edit).needs_a_login(), expected, "{edit}");
        }
    }

    #[test]
    fn the_key_that_the_login_sees_settles_which_machine_it_is() {
        let (unnamed, moved) = (json!({"machine": null}), json!({"connection": {"host": "new-address"}}));
        for (before, edit, seen, expected) in [
            (&json!({}), &json!({}), "old", Some(Same)),
            (&json!({}), &json!({}), "new", Some(Same)),
            (&json!({}), &moved, "old", Some(Same)),
            (&json!({}), &moved, "new", None),
            (&json!({}), &json!({"machine": "vm-2"}), "old", Some(New)),
            (&unnamed, &json!({"machine": "vm-1"}), "old", Some(Same)),
            (&unnamed, &json!({"machine": "vm-1"}), "new", Some(New)),
        ] {
            assert_eq!(history(before, edit).machine(&pins(seen), &Quiet).ok(), expected, "{edit} {seen}");
        }
    }
}
