//! The addresses that an update takes away from a tunnel.
//!
//! Pulumi deletes last, so the resources that leave the program together with a forward need its port after the tunnel
//! has been updated. These addresses listen until the operation ends, and are in no state.

use pulumi_rpc::Value;

use super::{
    addresses::{main_target, names},
    replacement::MachineHistory,
    stored::RETIRED,
};

/// A record of what `before` had and `now` lacks, with the route of `now`. Null if there is nothing.
pub fn record(before: &Value, now: &Value) -> Value {
    let Value::Object(mut record) = now.clone() else { return Value::Null };
    let (target, forwards) = (before.field("target"), before.field("forwards"));
    let has_main = main_target(&now.field("target")).is_some();
    let forwards_now = now.field("forwards");
    let mut kept: Vec<_> = names(&forwards_now).map(|name| forwards_now.field(name)).collect();
    kept.extend(has_main.then(|| now.field("address")).into_iter().chain([now.field("socks").field("address")]));
    let is_dropped = |address: &Value| {
        let port = |address: &Value| address.field("port").to_json();
        *address != Value::Null && kept.iter().all(|kept| *kept == Value::Null || port(kept) != port(address))
    };

    let dropped: Vec<_> = names(&forwards).filter(|name| is_dropped(&forwards.field(name))).collect();
    let pick = |all: &Value| {
        Value::object(dropped.iter().map(|name| (name.as_str(), all.field(name)))).secret_if(all.is_secret())
    };
    // Once a tunnel has moved, any new address replaces the Docker provider, and the old provider still has deletes to do.
    let [moves_before, moves] = [before, now].map(|record| MachineHistory::of(record).moves);
    let is_needed = !has_main || (moves > 0 && moves == moves_before);
    let main = main_target(&target).filter(|_| is_needed && is_dropped(&before.field("address")));
    let socks = Some(before.field("socks")).filter(|socks| is_dropped(&socks.field("address")));
    if dropped.is_empty() && main.is_none() && socks.is_none() {
        return Value::Null;
    }
    record.insert(
        "target".into(),
        Value::object(main.into_iter().chain([("forwards", pick(&target.field("forwards")))])),
    );
    record.remove(RETIRED);
    record.insert("forwards".into(), pick(&forwards));
    record.insert("socks".into(), socks.unwrap_or_default());
    record.extend(["address", "certificates", "dockerApiVersion"].map(|name| (name.to_owned(), before.field(name))));
    Value::Object(record)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_address_that_nothing_has_now_is_dropped() {
        let at = |port: u16| json!({"kind": "tcp", "port": port});
        let before = Value::from(json!({
            "address": {"kind": "unix"},
            "target": {"docker": {}, "forwards": {"kept": {"port": 1}, "gone": {"port": 2}, "renamed": {"port": 3}}},
            "forwards": {"kept": at(11), "gone": at(12), "renamed": at(13)},
            "socks": {"address": at(14)},
        }));
        assert_eq!(record(&before, &before), Value::Null);
        let now = json!({"target": {"forwards": {}}, "forwards": {"kept": at(11), "new": at(13)}});
        let left = record(&before, &now.into()).to_json();
        assert_eq!(left["target"], json!({"docker": {}, "forwards": {"gone": {"port": 2}}}));
        assert_eq!((&left["forwards"], &left["socks"]["address"]), (&json!({"gone": at(12)}), &at(14)));
    }
}
