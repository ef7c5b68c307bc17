use serde_json::{Value as Json, json};
use tempfile::NamedTempFile;

use super::attempt;
use crate::{
    base::{Cause, Failure},
    connect::fake::{FakeNetwork, connection},
    formats::keys,
    route::Pins,
    session::fake::host_key,
};

fn key(number: u8) -> String {
    keys::bare(&host_key(number).key)
}

/// As a new process would.
async fn log_in(network: &FakeNetwork, more: &Json, pins: &Pins) -> Result<Pins, Failure> {
    network.dialer().dial(&attempt(&connection("vm", more), pins)).await.map(|session| Pins::of(&session))
}

#[tokio::test(start_paused = true)]
async fn a_recorded_key_is_demanded_and_a_stranger_gets_no_credentials() {
    let network = FakeNetwork::default();
    let pins = log_in(&network, &json!({}), &Pins::default()).await.unwrap();
    assert_eq!(log_in(&network, &json!({}), &pins).await.unwrap(), pins);
    network.change("vm", |host| host.key = 9);
    let failure = log_in(&network, &json!({}), &pins).await.unwrap_err();
    assert_eq!((failure.cause, failure.pin_changed, network.host("vm").logins), (Cause::Fatal, true, 2));
    for overruled in [json!({"hostKey": key(9)}), json!({"hostKeyChecking": "off"})] {
        assert!(log_in(&network, &overruled, &pins).await.is_ok(), "{overruled}");
    }
}

#[tokio::test(start_paused = true)]
async fn forgetting_one_hop_leaves_the_others_demanded() {
    let (network, route) = (FakeNetwork::default(), json!({"jumpHosts": [{"host": "a"}, {"host": "b"}]}));
    let recorded = log_in(&network, &route, &Pins::default()).await.unwrap();
    let hops = [("a", "connection.jumpHosts[0]"), ("b", "connection.jumpHosts[1]"), ("vm", "connection")];
    for (swapped, _) in hops {
        network.change(swapped, |host| host.key = 9);
        for (forgotten, field) in hops {
            let mut pins = recorded.clone();
            pins.forget(field);
            assert_eq!(log_in(&network, &route, &pins).await.is_ok(), forgotten == swapped, "{swapped}, {forgotten}");
        }
        network.change(swapped, |host| host.key = 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_wrong_host_key_is_waited_out_only_before_the_first_success() {
    let (network, wrong) = (FakeNetwork::default(), json!({"hostKey": key(9)}));
    assert_eq!(log_in(&network, &wrong, &Pins::default()).await.unwrap_err().cause, Cause::Rejected);
    let pins = log_in(&network, &json!({}), &Pins::default()).await.unwrap();
    assert_eq!(log_in(&network, &wrong, &pins).await.unwrap_err().cause, Cause::Fatal);
}

#[tokio::test(start_paused = true)]
async fn a_shared_jump_host_login_is_not_lent_to_an_attempt_that_distrusts_its_key() {
    let (dialer, pins) = (FakeNetwork::default().dialer(), Pins::default());
    let behind = |gate: Json| connection("vm", &json!({"jumpHosts": [gate]}));
    assert!(dialer.dial(&attempt(&behind(json!({"host": "gate"})), &pins)).await.is_ok());
    assert!(dialer.dial(&attempt(&behind(json!({"host": "gate", "hostKey": key(9)})), &pins)).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn every_edit_of_known_hosts_counts_at_the_next_login() {
    let (dialer, file) = (FakeNetwork::default().dialer(), NamedTempFile::new().unwrap());
    let strict = connection("vm", &json!({"hostKeyChecking": "strict", "knownHostsPath": file.path()}));
    for (text, problem) in [
        (format!("vm {}", key(0)), None),
        (format!("vm {}", key(1)), Some("does not match")),
        (format!("db {}", key(0)), Some("not a known one")),
        (format!("vm {0}\n@revoked * {0}", key(0)), Some("revoked")),
        (format!("v? {}", key(0)), None),
    ] {
        std::fs::write(file.path(), &text).unwrap();
        let summary =
            dialer.dial(&attempt(&strict, &Pins::default())).await.err().map(|failure| failure.summary.plain());
        assert_eq!(summary.is_some(), problem.is_some(), "{text}");
        assert!(summary.unwrap_or_default().contains(problem.unwrap_or_default()), "{text}");
    }
}
