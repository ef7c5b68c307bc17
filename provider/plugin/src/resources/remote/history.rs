//! What a change of the inputs says about the host of a resource that has worked on one before.

use pulumi_rpc::Value;
use ssh_link::{
    base::{Cause, Failure, Reporter, Stage},
    route::Pins,
};
use tonic::Status;

use super::another_machine;
use crate::{
    framework::resource::{Change, Stored},
    resources::{
        machine::{self, Continuity},
        pins::{self, PINS},
    },
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Machine {
    Same,
    /// It has nothing of this resource.
    New,
}

pub struct History {
    /// The change without `triggers`, which says nothing about the machine here.
    change: Change,
    continuity: Continuity,
    /// The keys that a login has to see.
    pub pins: Pins,
}

pub fn pins_in(state: &Value) -> Pins {
    serde_json::from_value(state.field(PINS).to_json()).unwrap_or_default()
}

impl History {
    pub fn of(change: &Change) -> Result<Self, Status> {
        let about_the_host = |inputs: &Value| match inputs {
            Value::Null => Value::Null,
            _ => Value::object(
                ["connection", "machine", "until", "sudo", "sudoPassword"].map(|name| (name, inputs.field(name))),
            ),
        };
        let state = Value::object([(PINS, change.old.state.field(PINS))]);
        let change = Change {
            inputs: about_the_host(&change.inputs),
            old: Stored { inputs: about_the_host(&change.old.inputs), state },
            ..Change::default()
        };
        let pins = pins::surviving(&change, &change.old.state.field(PINS))?;
        Ok(Self { continuity: Continuity::of(&change), pins, change })
    }

    /// Whether the inputs lead one to expect the same machine, before anything has been dialled.
    pub fn is_expected_to_stay(&self) -> bool {
        machine::is_expected_to_stay(&self.change)
    }

    pub fn needs_a_login(&self) -> bool {
        let uses_sudo = *self.change.inputs.field("sudo").revealed() == Value::Bool(true);
        self.continuity != Continuity::Same
            || (uses_sudo && self.change.changes(&["sudoPassword"]))
            || ["connection", "until"].iter().any(|name| self.change.changes(&[name]))
    }

    /// Which machine a login that saw the keys in `seen` has reached.
    pub(super) fn machine(&self, seen: &Pins, reporter: &dyn Reporter) -> Result<Machine, Failure> {
        let recorded = pins_in(&self.change.old.state);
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
