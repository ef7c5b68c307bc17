//! A private resource beside each Docker volume, which remembers what the volume's trigger was.
//!
//! A trigger that differs from the one in state replaces and erases the volume, and a transform sees no old state. So a volume
//! gets the program's own trigger as it is, or else the tunnel's era. Where state may hold another, it gets none until it is
//! next replaced, since Pulumi replaces nothing for a trigger that comes or goes. The run that moves the tunnel needs no
//! trigger. Its retry does, and is stopped for a volume that has none.

use pulumi_rpc::{Amendment, Registration, Value, proto::DiffResponse};
use ssh_link::base::{Reporter, lock};
use tonic::Status;

use super::{
    super::{DemandRefresh, reporter::left_behind},
    RegisteredTunnel,
};
use crate::{
    framework::{
        monitor::Monitor,
        resource::{Change, Definition},
    },
    resources::{Context, Resource},
};

/// Inputs, which the state repeats: the tunnel's id and era, and the program's own trigger.
const TUNNEL: &str = "tunnel";
const ERA: &str = "era";
const OWN: &str = "own";
/// The input with the three facts below. They are about one operation, so a change of them is no update.
const OPERATION: &str = "operation";
/// The tunnel has moved at least once.
const HAS_MOVED: &str = "hasMoved";
/// The volume may have had a trigger before it came behind this tunnel's `machine`.
const MAY_BE_OLDER: &str = "mayBeOlder";
/// The operation makes a missing volume whatever its trigger, since it moves the tunnel or refreshes.
const NEEDS_NO_TRIGGER: &str = "needsNoTrigger";
/// The output with the trigger for the volume.
const TRIGGER: &str = "trigger";
/// The output that says that the volume's trigger may not have changed at the last move.
const MISSED_THE_MOVE: &str = "missedTheMove";

pub struct VolumeTrigger;

impl VolumeTrigger {
    /// Sets the trigger in `options`. `has_changed_tunnels` is about the volume's provider, in this operation.
    pub async fn apply(
        monitor: &Monitor,
        tunnel: &RegisteredTunnel,
        volume: &Registration,
        has_changed_tunnels: bool,
        options: &mut Amendment,
    ) -> Result<(), Status> {
        let operation = [
            (HAS_MOVED, tunnel.history.moves > 0),
            (MAY_BE_OLDER, has_changed_tunnels || tunnel.history.lacked_triggers),
            (NEEDS_NO_TRIGGER, tunnel.update.is_move || tunnel.update.was_refreshed),
        ];
        let inputs = Value::object([
            (TUNNEL, tunnel.id.clone()),
            (ERA, tunnel.history.era.clone()),
            (OWN, volume.replacement_trigger.clone().with_assets_as_hashes()),
            (OPERATION, Value::object(operation.map(|(fact, holds)| (fact, Value::Bool(holds))))),
        ]);
        let registered =
            monitor.register(tunnel.companion(volume, Self.definition().token, "", inputs.clone())).await?;
        // Under `--target` the engine may have skipped it, and then returns the old state or none.
        let state = next_state(&registered.state, &inputs);
        // An own trigger is left as the program gave it, since it may hold assets.
        options.replacement_trigger =
            Some(state.field(TRIGGER)).filter(|trigger| *trigger == Value::Null || !has_own(&inputs));
        if is_set(&state, MISSED_THE_MOVE) {
            tunnel.demand_refresh_in_a_retry(monitor).await?;
        }
        // This also keeps it in state for as long as the volume.
        options.replace_with.extend(registered.has_id().then_some(registered.urn));
        Ok(())
    }
}

#[tonic::async_trait]
impl Resource for VolumeTrigger {
    fn definition(&self) -> Definition {
        Definition::unchecked("ssh:index:VolumeTrigger")
    }

    fn diff(&self, context: &Context, change: Change) -> DiffResponse {
        let diff = pulumi_rpc::diff(&change.old.inputs.without(OPERATION), &change.inputs.without(OPERATION));
        if replaces_the_volume(&change.old.state, &change.inputs) {
            lock(&context.replaced_volume_triggers).insert(change.urn);
            pulumi_rpc::with_replacement(diff, OWN)
        } else {
            diff
        }
    }

    async fn create(&self, context: &Context, change: Change) -> Result<Value, Status> {
        let (old, inputs, operation) = (&change.old.state, &change.inputs, change.inputs.field(OPERATION));
        if lock(&context.replaced_volume_triggers).remove(&change.urn) {
            return Ok(state_with(inputs, inputs.field(OWN), false));
        }
        let state = next_state(old, inputs);
        // Otherwise Docker would make the volume for the first container that mounts it, without its driver and options.
        if is_move(old, inputs) && is_set(&state, MISSED_THE_MOVE) && !is_set(&operation, NEEDS_NO_TRIGGER) {
            return Err(DemandRefresh::error());
        }
        // Before a move, the provider's hook gives this warning.
        let has_other_machine = change.is_update() && differs(old, inputs, TUNNEL) && differs(old, inputs, ERA);
        if has_other_machine && is_set(&operation, HAS_MOVED) && !change.preview {
            let news = "the volume changes to a tunnel with another `machine`. It is not made again there, and its data stays on the first machine.";
            context.log.logger(&change.urn, inputs).warn(&left_behind(news));
            context.log.flush().await;
        }
        Ok(state)
    }
}

fn is_set(object: &Value, name: &str) -> bool {
    *object.field(name).revealed() == Value::Bool(true)
}

fn is_same(old: &Value, new: &Value) -> bool {
    old == new || (!old.has_unknowns() && !new.has_unknowns() && old.to_json() == new.to_json())
}

fn differs(old: &Value, new: &Value, name: &str) -> bool {
    !is_same(&old.field(name), &new.field(name))
}

/// A target that is made again keeps its id, and can have another era without having moved.
fn is_move(old: &Value, inputs: &Value) -> bool {
    let has_new_era = old.field(ERA) != Value::Null && differs(old, inputs, ERA);
    has_new_era && !differs(old, inputs, TUNNEL) && is_set(&inputs.field(OPERATION), HAS_MOVED)
}

fn has_own(state: &Value) -> bool {
    state.field(OWN) != Value::Null
}

fn has_new_own(old: &Value, inputs: &Value) -> bool {
    has_own(old) && has_own(inputs) && differs(old, inputs, OWN)
}

/// Whether the program asks for a replacement that no trigger in state can bring about. The volume follows this resource.
fn replaces_the_volume(old: &Value, inputs: &Value) -> bool {
    old.field(TRIGGER) == Value::Null && has_new_own(old, inputs) && !differs(old, inputs, ERA)
}

fn next_state(old: &Value, inputs: &Value) -> Value {
    let (stored, wanted) = (old.field(TRIGGER), inputs.field(if has_own(inputs) { OWN } else { ERA }));
    let (has_trigger, missed_the_move) = if old.field(ERA) == Value::Null {
        // State may have the era, from 0.2.0 or under another name. After a move, that may have to replace the volume.
        let (operation, is_the_era) = (inputs.field(OPERATION), is_same(&wanted, &inputs.field(ERA)));
        let has_moved = is_set(&operation, HAS_MOVED);
        (has_moved || (is_the_era && !is_set(&operation, MAY_BE_OLDER)), !is_the_era)
    } else if is_move(old, inputs) {
        let is_unchanged = is_same(&stored, &wanted);
        (has_own(old) == has_own(inputs) || is_unchanged, is_unchanged || stored == Value::Null)
    } else {
        (has_new_own(old, inputs) || is_same(&stored, &wanted), is_set(old, MISSED_THE_MOVE))
    };
    state_with(inputs, if has_trigger { wanted } else { Value::Null }, missed_the_move || !has_trigger)
}

fn state_with(inputs: &Value, trigger: Value, missed_the_move: bool) -> Value {
    let outputs = [(TRIGGER, trigger), (MISSED_THE_MOVE, Value::Bool(missed_the_move))];
    Value::object([TUNNEL, ERA, OWN].map(|name| (name, inputs.field(name))).into_iter().chain(outputs))
}

#[cfg(test)]
mod tests {
    use proptest::{collection, option, prelude::*, test_runner::RngSeed};

    use super::*;

    fn inputs(tunnel: &str, moves: u64, own: Option<&str>) -> Value {
        Value::object([
            (TUNNEL, tunnel.into()),
            (ERA, Value::String(format!("{tunnel}{moves}"))),
            (OPERATION, Value::object([(HAS_MOVED, Value::Bool(moves > 0))])),
            (OWN, own.map_or(Value::Null, Value::from)),
        ])
    }

    /// Pulumi's rule.
    fn replaces(stored: &Value, given: &Value) -> bool {
        *stored != Value::Null && *given != Value::Null && stored != given
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(26), ..ProptestConfig::default() })]

        #[test]
        fn a_volume_is_replaced_for_a_new_value_of_its_own_trigger_or_for_a_move_which_is_never_missed_unsaid(
            runs in collection::vec(("a|a|a|b", any::<bool>(), option::of("[xy]")), 1..8),
        ) {
            let (mut last, mut moves) = (("a".to_owned(), None), 0);
            let mut state = next_state(&Value::Null, &inputs("a", 0, None));
            for (tunnel, has_moved, own) in runs {
                moves += u64::from(has_moved);
                let given = inputs(&tunnel, moves, own.as_deref());
                let next = next_state(&state, &given);
                let is_move = has_moved && tunnel == last.0;
                let is_asked_for = own.is_some() && last.1.is_some() && own != last.1;
                let is_replaced = replaces(&state.field(TRIGGER), &next.field(TRIGGER)) || replaces_the_volume(&state, &given);
                prop_assert!(!is_replaced || is_move || is_asked_for);
                prop_assert!(is_replaced || !is_move || is_set(&next, MISSED_THE_MOVE));
                prop_assert!(is_replaced || !is_asked_for || differs(&state, &given, ERA));
                prop_assert_eq!(&next_state(&next, &given), &next);
                // Without the tunnel, the volume has its own trigger alone.
                prop_assert!(!replaces(&next.field(TRIGGER), &given.field(OWN)));
                (state, last) = (next, (tunnel, own));
            }
        }

        #[test]
        fn a_trigger_that_comes_and_goes_replaces_nothing_even_if_the_volume_is_left_out_or_this_resource_is_lost(
            runs in collection::vec((option::of("x"), any::<bool>()), 1..8),
        ) {
            let mut states = vec![Value::Null];
            for (own, is_lost) in runs {
                let old = if is_lost { &Value::Null } else { &states[states.len() - 1] };
                let next = next_state(old, &inputs("a", 0, own.as_deref()));
                prop_assert!(states.iter().all(|earlier| !replaces(&earlier.field(TRIGGER), &next.field(TRIGGER))));
                states.push(next);
            }
        }
    }
}
