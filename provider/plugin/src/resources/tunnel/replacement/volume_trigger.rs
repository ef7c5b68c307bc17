//! A private resource beside each Docker volume, which remembers what the volume's trigger was.
//!
//! A trigger that differs from the one in state replaces and erases the volume, and a transform sees no old state. So a volume
//! gets the program's own trigger as it is, or else the tunnel's era. Where it would change from one of these to the other, or
//! to another tunnel's era, it gets none until it is next replaced. Pulumi replaces nothing for a trigger that comes or goes,
//! so that is safe even if this resource is lost, or is updated in a run that leaves the volume out.

use pulumi_rpc::{Amendment, Registration, Value, proto::DiffResponse};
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

/// Inputs, which the state repeats: the tunnel's id and era, and the program's own trigger.
const TUNNEL: &str = "tunnel";
const ERA: &str = "era";
const OWN: &str = "own";
/// An input that says that the tunnel has moved at least once.
const HAS_MOVED: &str = "hasMoved";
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
        let inputs = Value::object([
            (TUNNEL, tunnel.id.clone()),
            (ERA, tunnel.history.era.clone()),
            (HAS_MOVED, Value::Bool(tunnel.history.moves > 0)),
            (OWN, volume.replacement_trigger.clone().with_assets_as_hashes()),
        ]);
        let registered =
            monitor.register(tunnel.companion(volume, Self.definition().token, "", inputs.clone())).await?;
        // Under `--target` the engine may have skipped it, and then returns the old state or none.
        let state = next_state(&registered.state, &inputs);
        let (trigger, is_remembered) = (state.field(TRIGGER), registered.state.field(ERA) != Value::Null);
        // `pulumi state move` brings a volume with another stack's era, and leaves this resource behind.
        let takes_the_era = is_remembered && !has_changed_tunnels;
        options.replacement_trigger = match volume.replacement_trigger {
            Value::Null => takes_the_era.then_some(trigger),
            _ => (trigger == Value::Null).then_some(Value::Null),
        };
        if state.field(MISSED_THE_MOVE) == Value::Bool(true) {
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

    fn diff(&self, _: &Context, change: Change) -> DiffResponse {
        let diff = pulumi_rpc::diff(&change.old.inputs, &change.inputs);
        if replaces_the_volume(&change.old.state, &change.inputs) {
            pulumi_rpc::with_replacement(diff, OWN)
        } else {
            diff
        }
    }

    async fn create(&self, context: &Context, change: Change) -> Result<Value, Status> {
        let (old, inputs) = (&change.old.state, &change.inputs);
        // Before a move, the provider's hook gives this warning.
        let has_other_machine = change.is_update() && differs(old, inputs, TUNNEL) && differs(old, inputs, ERA);
        if has_other_machine && inputs.field(HAS_MOVED) == Value::Bool(true) && !change.preview {
            let news = "the volume changes to a tunnel with another `machine`. It is not made again there, and its data stays on the first machine.";
            context.log.logger(&change.urn, inputs).warn(&left_behind(news));
            context.log.flush().await;
        }
        Ok(next_state(old, inputs))
    }
}

fn is_same(old: &Value, new: &Value) -> bool {
    old == new || (!old.has_unknowns() && !new.has_unknowns() && old.to_json() == new.to_json())
}

fn differs(old: &Value, new: &Value, name: &str) -> bool {
    !is_same(&old.field(name), &new.field(name))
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
        (true, has_own(inputs) && inputs.field(HAS_MOVED) == Value::Bool(true))
    } else {
        let is_move = differs(old, inputs, ERA) && !differs(old, inputs, TUNNEL);
        let is_replaced = has_new_own(old, inputs) || (is_move && has_own(old) == has_own(inputs));
        let is_unchanged = is_same(&stored, &wanted);
        let had_missed = old.field(MISSED_THE_MOVE) == Value::Bool(true);
        (is_replaced || is_unchanged, if is_move { is_unchanged || stored == Value::Null } else { had_missed })
    };
    let trigger = if has_trigger { wanted } else { Value::Null };
    let outputs = [(TRIGGER, trigger), (MISSED_THE_MOVE, Value::Bool(missed_the_move || !has_trigger))];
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
            (HAS_MOVED, Value::Bool(moves > 0)),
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
                prop_assert!(is_replaced || !is_move || next.field(MISSED_THE_MOVE) == Value::Bool(true));
                prop_assert!(is_replaced || !is_asked_for || differs(&state, &given, ERA));
                prop_assert_eq!(&next_state(&next, &given), &next);
                // Without the tunnel, the volume has its own trigger alone.
                prop_assert!(!replaces(&next.field(TRIGGER), &given.field(OWN)));
                (state, last) = (next, (tunnel, own));
            }
        }

        #[test]
        fn runs_that_leave_the_volume_out_do_not_get_it_replaced(owns in collection::vec(option::of("x"), 1..8)) {
            let mut states = vec![Value::Null];
            for own in owns {
                let next = next_state(&states[states.len() - 1], &inputs("a", 0, own.as_deref()));
                prop_assert!(states.iter().all(|earlier| !replaces(&earlier.field(TRIGGER), &next.field(TRIGGER))));
                states.push(next);
            }
        }
    }
}
