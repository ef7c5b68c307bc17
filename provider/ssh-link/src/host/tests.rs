//! The shared login and the verdict on a gone host, on a fake network and a paused clock.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use serde_json::json;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{login::Silent, *};
use crate::{
    connect::{
        Dialer,
        fake::{FakeNetwork, Sshd, connection},
    },
    route::Pins,
    session::fake::host_key,
    spec::{Sudo, Waiting},
};

struct Rig {
    network: FakeNetwork,
    dialer: Arc<Dialer>,
    logins: HostLogins,
}

impl Rig {
    fn new(sshd: Sshd) -> Self {
        let network = FakeNetwork::default();
        network.set("vm", sshd);
        Self { dialer: network.dialer(), network, logins: HostLogins::default() }
    }

    /// The host's own key is number 0.
    async fn connect(
        &self,
        patience: Patience,
        recorded_key: Option<u8>,
        seconds: f64,
    ) -> Result<HostClient, ConnectFailure> {
        let key = recorded_key.map(|number| host_key(number).key.to_openssh().unwrap());
        let destination = Destination {
            dialer: self.dialer.clone(),
            connection: connection("vm", &json!({})),
            machine: None,
            pins: serde_json::from_value::<Pins>(json!({"target": key})).unwrap(),
            waiting: Waiting { timeout_seconds: Some(seconds), ..Waiting::default() },
            patience,
            reporter: Arc::new(Silent),
            sudo: Sudo::default(),
            cancelled: CancellationToken::new(),
            time_limit: None,
        };
        HostClient::connect(&self.logins, destination).await
    }

    /// Whether the host seemed gone, and the whole seconds that took.
    async fn verdict(&self, patience: Patience) -> (bool, u64) {
        let started = Instant::now();
        (self.connect(patience, Some(0), 600.0).await.err().unwrap().seems_gone, started.elapsed().as_secs())
    }

    async fn start_after(&self, seconds: u64) {
        sleep(Duration::from_secs(seconds)).await;
        self.network.set("vm", Sshd::Up);
    }
}

#[tokio::test(start_paused = true)]
async fn all_who_wait_for_a_booting_host_get_one_login_and_each_keeps_its_own_timeout() {
    let rig = Rig::new(Sshd::Refusing);
    let waits = [(None, 600.0), (Some(0), 600.0), (None, 30.0), (Some(0), 5.0)];
    let waits = join_all(waits.map(|(key, seconds)| rig.connect(Patience::Full, key, seconds)));
    let (connected, ()) = tokio::join!(waits, rig.start_after(20));
    assert_eq!(connected.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, true, true, false]);
    assert!(rig.connect(Patience::Delete, Some(0), 600.0).await.is_ok());
    assert_eq!(rig.network.host("vm").logins, 1);
}

#[tokio::test(start_paused = true)]
async fn a_shared_login_neither_passes_nor_fails_a_resource_that_demands_another_key() {
    for keys in [[None, Some(7)], [Some(7), None], [Some(7), Some(0)]] {
        let rig = Rig::new(Sshd::Up);
        let connected = join_all(keys.map(|key| rig.connect(Patience::Delete, key, 600.0))).await;
        for (key, connected) in keys.iter().zip(connected) {
            assert_eq!(connected.err().map(|failed| failed.seems_gone), (*key == Some(7)).then_some(true), "{keys:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_host_is_gone_after_ten_seconds_of_silence_and_not_when_it_turns_us_away() {
    for sshd in [Sshd::Refusing, Sshd::Silent] {
        assert_eq!(Rig::new(sshd).verdict(Patience::Delete).await, (true, 10));
    }
    assert_eq!(Rig::new(Sshd::RejectingLogins).verdict(Patience::Delete).await, (false, 60));
}

#[tokio::test(start_paused = true)]
async fn a_host_that_has_answered_is_never_gone() {
    let rig = Rig::new(Sshd::Up);
    rig.connect(Patience::Full, None, 600.0).await.ok().unwrap().log_out();
    rig.network.set("vm", Sshd::Refusing);
    assert_eq!(rig.verdict(Patience::Delete).await, (false, 10));
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_never_kept_for_a_later_call() {
    for (later, sshd, seconds) in [
        (Patience::Refresh, Sshd::Refusing, 0),
        (Patience::Delete, Sshd::Refusing, 0),
        (Patience::Refresh, Sshd::Silent, 1),
    ] {
        let rig = Rig::new(sshd);
        assert_eq!(rig.verdict(Patience::Refresh).await, (true, 10));
        assert_eq!(rig.verdict(Patience::Refresh).await, (true, seconds), "a stack waits once, not once per resource");
        rig.network.set("vm", Sshd::Up);
        assert!(rig.connect(later, Some(0), 600.0).await.is_ok());
    }
}

#[tokio::test(start_paused = true)]
async fn a_delete_waits_for_a_host_that_the_refresh_before_it_found_stopped() {
    let rig = Rig::new(Sshd::Refusing);
    rig.verdict(Patience::Refresh).await;
    assert!(tokio::join!(rig.connect(Patience::Delete, Some(0), 600.0), rig.start_after(5)).0.is_ok());
}
