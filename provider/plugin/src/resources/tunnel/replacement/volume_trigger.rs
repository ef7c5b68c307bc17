//! A private resource beside each Docker volume, which remembers the trigger that the volume has in state.
//!
//! Pulumi ignores a trigger that is added or removed, but a volume always has ours, and any other value would replace and
//! erase it. A transform sees no old state. This resource does, and changes the trigger only for a reason.

use pulumi_rpc::{Amendment, Registration, Value};
use ssh_link::base::Reporter;
use tonic::Status;

use super::{super::reporter::left_behind, RegisteredTunnel};
use crate::{
    framework::{
        monitor::Monitor,
        resource::{Change, Definition},
    },
    resources::{Context, Resource},
};

/// Inputs, which the state repeats: the tunnel's URN and era, and the program's own trigger.
const TUNNEL: &str = "tunnel";
const ERA: &str = "era";
const OWN: &str = "own";
/// An input that says that no hook warns of a change to this tunnel.
const HAS_MOVED: &str = "hasMoved";
/// The input with the trigger for a volume that is new or replaced, and the output with the one to use.
const FRESH: &str = "fresh";
const TRIGGER: &str = "trigger";
/// The state before the last change of the trigger. A program that takes the change back gets it again.
const BEFORE: &str = "before";

pub struct VolumeTrigger;

impl VolumeTrigger {
    /// Puts the remembered trigger in place of the one in `options`.
    pub async fn apply(
        monitor: &Monitor,
        tunnel: &RegisteredTunnel,
        volume: &Registration,
        options: &mut Amendment,
    ) -> Result<(), Status> {
        let inputs = Value::object([
            (TUNNEL, tunnel.urn.as_str().into()),
            (ERA, tunnel.history.era.clone()),
            (HAS_MOVED, Value::Bool(tunnel.history.moves > 0)),
            (OWN, volume.replacement_trigger.clone().with_assets_as_hashes()),
            (FRESH, tunnel.history.trigger(volume.replacement_trigger.clone())),
        ]);
        let registered =
            monitor.register(tunnel.companion(volume, Self.definition().token, "", inputs.clone())).await?;
        // Under `--target` the engine may have skipped it, and then returns the old state or none.
        let is_in_state = registered.has_id();
        options.replacement_trigger = Some(next_state(&registered.state, &inputs).field(TRIGGER));
        // It is never replaced, so this is only a dependency, which keeps it for as long as the volume.
        options.replace_with.extend(is_in_state.then_some(registered.urn));
        Ok(())
    }
}

#[tonic::async_trait]
impl Resource for VolumeTrigger {
    fn definition(&self) -> Definition {
        Definition::unchecked("ssh:index:VolumeTrigger")
    }

    async fn create(&self, context: &Context, change: Change) -> Result<Value, Status> {
        let (old, inputs) = (&change.old.state, &change.inputs);
        let has_other_machine = change.is_update() && differs(old, inputs, TUNNEL) && differs(old, inputs, ERA);
        if has_other_machine && inputs.field(HAS_MOVED) == Value::Bool(true) && !change.preview {
            let news = "the volume changes to a tunnel with another `machine`. It is not made again there, and its data stays on the first machine.";
            context.log.logger(&change.urn, inputs).warn(&left_behind(news));
            context.log.flush().await;
        }
        Ok(next_state(old, inputs))
    }
}

fn differs(old: &Value, new: &Value, name: &str) -> bool {
    let [old, new] = [old, new].map(|state| state.field(name));
    old != new && (old.has_unknowns() || new.has_unknowns() || old.to_json() != new.to_json())
}

fn next_state(old: &Value, inputs: &Value) -> Value {
    let has_new_era = !differs(old, inputs, TUNNEL) && differs(old, inputs, ERA);
    let has_new_own = differs(old, inputs, OWN) && [old, inputs].iter().all(|state| state.field(OWN) != Value::Null);
    let (stored, before, fresh) = (old.field(TRIGGER), old.field(BEFORE), inputs.field(FRESH));
    let (trigger, before) = match stored {
        Value::Null => (fresh, Value::Null),
        stored if !(has_new_era || has_new_own) => (stored, before),
        _ if !has_new_era && !differs(&before, inputs, ERA) && !differs(&before, inputs, OWN) => {
            (before.field(TRIGGER), old.without(BEFORE))
        }
        stored if stored.to_json() == fresh.to_json() => (Value::List(vec![fresh]), old.without(BEFORE)),
        _ => (fresh, old.without(BEFORE)),
    };
    let kept = [TUNNEL, ERA, OWN].map(|name| (name, inputs.field(name)));
    Value::object(kept.into_iter().chain([(TRIGGER, trigger), (BEFORE, before)]))
}

#[cfg(test)]
mod tests {
    use proptest::{collection, option, prelude::*, test_runner::RngSeed};

    use super::{super::MachineHistory, *};

    fn inputs(tunnel: &str, moves: u64, own: Option<&str>) -> Value {
        let history =
            MachineHistory { era: Value::String(format!("{tunnel}{moves}")), moves, ..MachineHistory::default() };
        let own = own.map_or(Value::Null, Value::from);
        Value::object([(TUNNEL, tunnel.into()), (FRESH, history.trigger(own.clone())), (OWN, own), (ERA, history.era)])
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(26), ..ProptestConfig::default() })]

        #[test]
        fn a_volume_is_replaced_by_a_move_and_by_a_new_value_of_its_own_trigger_and_by_nothing_else(
            runs in collection::vec(("a|a|a|b", any::<bool>(), option::of("[xy]")), 1..8),
        ) {
            let (mut last, mut moves) = (("a".to_owned(), None), 0);
            let mut state = next_state(&Value::Null, &inputs("a", 0, None));
            for (tunnel, is_move, own) in runs {
                moves += u64::from(is_move);
                let given = inputs(&tunnel, moves, own.as_deref());
                let next = next_state(&state, &given);
                let is_due = (is_move && tunnel == last.0) || (own.is_some() && last.1.is_some() && own != last.1);
                prop_assert_eq!(next.field(TRIGGER) != state.field(TRIGGER), is_due);
                prop_assert_eq!(&next_state(&next, &given), &next);
                (state, last) = (next, (tunnel, own));
            }
        }
    }

    #[test]
    fn a_change_that_is_taken_back_restores_the_trigger() {
        let after = |values: &[Option<&str>]| {
            values.iter().fold(Value::Null, |state, own| next_state(&state, &inputs("a", 0, *own))).field(TRIGGER)
        };
        assert_eq!(after(&[None, Some("x"), Some("y"), Some("x")]), after(&[None]));
    }
}
