//! What a tunnel's record says about the machines that it has led to. This is stored state.

use pulumi_rpc::{Map, Value};
use serde_json::json;
use ssh_link::tunnel::MAX_RETIRED;

use super::TargetUpdate;
use crate::resources::machine::machine;

const ERA: &str = "era";
const EARLIER_ERAS: &str = "earlierEras";
const MOVES: &str = "moves";
const GENERATION: &str = "generation";
const LACKED_TRIGGERS: &str = "lackedTriggers";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct MachineHistory {
    /// The trigger of Docker's resources, which changes exactly when the tunnel moves. Null if it never had `machine`.
    pub era: Value,
    /// The latest first. After failed moves, a resource may still have any of them, so none may come again.
    pub earlier_eras: Vec<Value>,
    /// How often the tunnel has taken a new Docker address for a new daemon.
    pub moves: u64,
    /// How often it has done that, or reached a new VM.
    pub generation: u64,
    /// Docker's resources may be older than the era, and have another trigger in state or none. The second move ends this.
    pub lacked_triggers: bool,
}

impl MachineHistory {
    pub fn of(record: &Value) -> Self {
        let count = |name| record.field(name).to_json().as_u64().unwrap_or_default();
        let is_secret = record.field(EARLIER_ERAS).is_secret();
        Self {
            // 0.2.0 had no era, and gave the resources `machine` as their trigger.
            era: Some(record.field(ERA)).filter(|era| *era != Value::Null).or(machine(record)).unwrap_or_default(),
            earlier_eras: match record.field(EARLIER_ERAS).revealed() {
                Value::List(eras) => eras.iter().map(|era| era.clone().secret_if(is_secret)).collect(),
                _ => Vec::new(),
            },
            moves: count(MOVES),
            generation: count(GENERATION),
            lacked_triggers: record.field(LACKED_TRIGGERS).to_json() == true,
        }
    }

    /// `record` is the one before the update, and null for a new tunnel.
    pub fn after(record: &Value, update: &TargetUpdate, inputs: &Value) -> Self {
        let (old, machine) = (Self::of(record), machine(inputs).unwrap_or_default());
        let generation = old.generation + u64::from(update.starts_a_generation());
        if !update.is_move {
            let takes_over =
                old.era == Value::Null && machine != Value::Null && (*record != Value::Null || update.finds_containers);
            let (era, lacked_triggers) =
                (old.era_or(&machine).secret_if(machine.is_secret()), old.lacked_triggers || takes_over);
            return Self { era, generation, lacked_triggers, ..old };
        }
        let moves = old.moves + 1;
        let earlier_eras = [old.era].into_iter().chain(old.earlier_eras).filter(|era| *era != Value::Null);
        let earlier_eras: Vec<_> =
            earlier_eras.take(MAX_RETIRED).map(|era| era.secret_if(machine.is_secret())).collect();
        let was_used = |id: &str| {
            earlier_eras.iter().filter_map(Value::as_str).any(|era| era.split('#').next() == id.split('#').next())
        };
        // Where it can, the era stays the id, so that resources can change between two tunnels to one VM.
        let era = match machine.as_str() {
            Some(id) if was_used(id) => Value::String(format!("{id}#{moves}")).secret_if(machine.is_secret()),
            _ => machine,
        };
        let lacked_triggers = (old.lacked_triggers && old.moves == 0)
            || (record.field(ERA) == Value::Null && update.earlier_vm.is_none());
        Self { era, earlier_eras, moves, generation, lacked_triggers }
    }

    pub fn era_or(&self, machine: &Value) -> Value {
        if self.era == Value::Null { machine.clone() } else { self.era.clone() }
    }

    /// The fields of the record, without those that have their default.
    pub fn fields(&self) -> Map {
        let fields = [
            (ERA, self.era.clone()),
            (
                EARLIER_ERAS,
                if self.earlier_eras.is_empty() { Value::Null } else { Value::List(self.earlier_eras.clone()) },
            ),
            (MOVES, json!((self.moves > 0).then_some(self.moves)).into()),
            (GENERATION, json!((self.generation > 0).then_some(self.generation)).into()),
            (LACKED_TRIGGERS, json!(self.lacked_triggers.then_some(true)).into()),
        ];
        fields
            .into_iter()
            .filter(|(_, value)| *value != Value::Null)
            .map(|(name, value)| (name.into(), value))
            .collect()
    }

    /// The trigger for a resource whose program sets `own`. That is left alone until the first move, as 0.2.0 stored it.
    pub fn trigger(&self, own: Value) -> Value {
        match own {
            Value::Null => self.era.clone(),
            own if self.moves == 0 => own,
            own => Value::List(vec![own, self.era.clone()]),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection, prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(26), ..ProptestConfig::default() })]

        #[test]
        fn a_trigger_takes_a_value_that_it_never_had_exactly_when_the_tunnel_moves(updates in collection::vec(("[ab](#1)?|", any::<bool>()), 1..8)) {
            let mut record = Value::object([("machine", "a".into())]);
            let mut eras = vec![Value::from("a")];
            for (id, finds_another_daemon) in updates {
                let update = TargetUpdate { is_move: finds_another_daemon && !id.is_empty(), ..TargetUpdate::default() };
                let inputs = Value::object([("machine", id.as_str().into())]);
                let (before, after) = (MachineHistory::of(&record), MachineHistory::after(&record, &update, &inputs));
                for own in [Value::Null, "own".into()] {
                    prop_assert_eq!(before.trigger(own.clone()) != after.trigger(own), update.is_move);
                }
                prop_assert_eq!(eras.contains(&after.era), !update.is_move);
                eras.push(after.era.clone());
                record = Value::Object(after.fields());
                prop_assert_eq!(MachineHistory::of(&record), after);
            }
        }
    }

    #[test]
    fn triggers_are_in_doubt_from_taking_over_a_daemon_until_the_second_move() {
        let inputs = Value::object([("machine", "a".into())]);
        let in_use = TargetUpdate { finds_containers: true, ..TargetUpdate::default() };
        let a_move = TargetUpdate { is_move: true, ..TargetUpdate::default() };
        assert!(!MachineHistory::after(&Value::Null, &TargetUpdate::default(), &inputs).lacked_triggers);
        assert!(MachineHistory::after(&Value::object([]), &TargetUpdate::default(), &inputs).lacked_triggers);
        let mut record = Value::Null;
        for (update, is_in_doubt) in [(&in_use, true), (&a_move, true), (&in_use, true), (&a_move, false)] {
            let history = MachineHistory::after(&record, update, &inputs);
            assert_eq!(history.lacked_triggers, is_in_doubt);
            record = Value::Object(history.fields());
        }
    }

    #[test]
    fn the_era_of_a_secret_machine_is_secret() {
        let inputs = Value::object([("machine", Value::from("a").into_secret())]);
        let update = TargetUpdate { is_move: true, ..TargetUpdate::default() };
        assert_eq!(MachineHistory::after(&inputs, &update, &inputs).era, Value::from("a#1").into_secret());
    }
}
