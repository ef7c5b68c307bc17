//! Which of the host keys in state still count after a change of the inputs.

use pulumi_rpc::Value;
use serde_json::Value as Json;
use ssh_link::{
    route::{HostIdentity, Pins, Renewal},
    spec::{Address, SshHost},
};

use super::machine::{Continuity, has_new_triggers, machine};
use crate::framework::resource::Change;

/// A recorded key is demanded until `machine`, `triggers` or its own hop's `hostKey` changes.
pub fn surviving(change: &Change, stored: Option<&Pins>) -> Pins {
    let (pins, renewal) = match (stored, Continuity::of(change)) {
        (None, _) => (Pins::default(), Renewal::None),
        (_, Continuity::NewMachine) => (Pins::default(), Renewal::Machine),
        _ if has_new_triggers(change) => (Pins::default(), Renewal::Everything),
        (Some(stored), Continuity::FirstMachine) => {
            let mut pins = without_rekeyed_hops(change, stored.clone());
            pins.forget("connection");
            (pins, Renewal::Machine)
        }
        (Some(stored), _) => (without_rekeyed_hops(change, stored.clone()), Renewal::None),
    };
    pins.for_resource(identity(&change.inputs), renewal)
}

/// `None` while it is unknown, which is only in a preview.
fn identity(inputs: &Value) -> Option<HostIdentity> {
    let connection = Some(inputs.field("connection")).filter(|connection| !connection.has_unknowns())?;
    HostIdentity::new(
        &serde_json::from_value(connection.to_json()).ok()?,
        machine(inputs).as_ref().and_then(Value::as_str),
    )
}

pub fn without_rekeyed_hops(change: &Change, mut pins: Pins) -> Pins {
    if change.changes(&["connection", "hostKey"]) {
        pins.forget("connection");
    }
    for field in rekeyed_jump_hosts(&change.old.inputs.to_json(), &change.inputs.to_json()) {
        pins.forget(&field);
    }
    pins
}

/// A jump host's record belongs to its address, so that is how it is found again in a list that has changed.
fn rekeyed_jump_hosts(old_inputs: &Json, inputs: &Json) -> Vec<String> {
    let before = jump_hosts(old_inputs);
    let is_rekeyed = |now: &JumpHost| {
        let mut same_host = before.iter().filter(|before| before.address == now.address).peekable();
        same_host.peek().is_some() && same_host.all(|before| before.host_key != now.host_key)
    };
    jump_hosts(inputs).into_iter().filter(is_rekeyed).map(|hop| hop.field).collect()
}

struct JumpHost {
    field: String,
    address: (String, Option<u16>),
    host_key: Option<String>,
}

fn jump_hosts(inputs: &Json) -> Vec<JumpHost> {
    let connection = &inputs["connection"];
    let chain = connection["jumpHosts"].as_array().into_iter().flatten().enumerate();
    let chain = chain.map(|(index, hop)| (format!("connection.jumpHosts[{index}]"), hop));
    let read = |(field, hop): (String, &Json)| {
        let hop: SshHost = serde_json::from_value(hop.clone()).ok()?;
        let Address { host, port, .. } = hop.address(&field).ok()?;
        Some(JumpHost { field, address: (host.to_lowercase(), port), host_key: hop.host_key })
    };
    chain.chain([("connection.proxy".to_owned(), &connection["proxy"])]).filter_map(read).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_hop_whose_host_key_changed_is_forgotten() {
        let rekeyed = |old: Json, new: Json| {
            rekeyed_jump_hosts(&json!({"connection": {"jumpHosts": old}}), &json!({"connection": {"jumpHosts": new}}))
        };
        let (a, keyed_a, b) = (json!({"host": "a"}), json!({"host": "me@A", "hostKey": "k"}), json!({"host": "b"}));
        assert_eq!(rekeyed(json!([a, b]), json!([keyed_a, b])), ["connection.jumpHosts[0]"]);
        assert_eq!(rekeyed(json!([keyed_a, b]), json!([b, a])), ["connection.jumpHosts[1]"]);
        assert_eq!(rekeyed(json!([keyed_a, b]), json!([b])), [""; 0]);
        assert_eq!(rekeyed(json!([b]), json!([keyed_a, b])), [""; 0]);
    }
}
