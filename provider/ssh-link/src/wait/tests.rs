use std::sync::Mutex;

use futures_util::future::join_all;
use serde_json::{Value as Json, json};

use super::*;
use crate::{
    base::{Stage, Text, lock},
    connect::fake::{FakeNetwork, LOGIN_TAKES, Sshd, connection},
};

struct Rig {
    network: FakeNetwork,
    dialer: Arc<Dialer>,
    statuses: Mutex<Vec<String>>,
}

impl Reporter for Rig {
    fn status(&self, text: &Text) {
        lock(&self.statuses).push(text.plain());
    }

    fn warn(&self, _: &Text) {}

    fn debug(&self, _: &Text) {}
}

impl Rig {
    fn new(sshd: Sshd) -> Self {
        let network = FakeNetwork::default();
        network.set("vm", sshd);
        Self { dialer: network.dialer(), network, statuses: Mutex::default() }
    }

    async fn wait_with(&self, more: Json, until: Json, seconds: f64) -> WaitReport {
        let wait = Wait {
            dialer: &self.dialer,
            connection: connection("vm", &more),
            pins: Pins::default(),
            checks: Checks::new(serde_json::from_value(until).ok().as_ref(), None),
            timeout: Duration::from_secs_f64(seconds),
            spent: Duration::ZERO,
            poll: None,
            purpose: Purpose::Wait,
            reporter: self,
            shared_login: None,
            last_check: LastCheck::default(),
        };
        Box::pin(wait.run()).await
    }

    async fn wait(&self, seconds: f64) -> WaitReport {
        self.wait_with(json!({}), Json::Null, seconds).await
    }

    async fn after(&self, pause: Duration, sshd: Sshd) {
        sleep(pause).await;
        self.network.set("vm", sshd);
    }
}

fn message(outcome: WaitReport) -> String {
    Text::from(&outcome.result.err().unwrap()).plain()
}

#[tokio::test(start_paused = true)]
async fn a_booting_host_is_noticed_at_once_and_the_wait_is_shown_meanwhile() {
    let rig = Rig::new(Sshd::Refusing);
    let (outcome, ()) = tokio::join!(rig.wait(600.0), rig.after(Duration::from_secs(12), Sshd::Up));
    assert!(outcome.result.is_ok() && outcome.elapsed < Duration::from_millis(12_400), "{:?}", outcome.elapsed);
    assert_eq!(
        *lock(&rig.statuses),
        [0, 5, 10].map(|at| format!("waiting {at} s for root@vm:22 (connect): connection refused"))
    );
}

#[tokio::test(start_paused = true)]
async fn a_timeout_names_the_stall_or_else_the_last_failure() {
    for (sshd, cause) in [(Sshd::Silent, "nothing answered"), (Sshd::RejectingLogins, "accepted none of our keys")] {
        let message = message(Rig::new(sshd).wait(8.0).await);
        assert!(message.starts_with("timed out after 8 s") && message.contains(cause), "{message}");
    }
}

#[tokio::test(start_paused = true)]
async fn rejected_logins_are_slow_and_end_the_wait_early() {
    let rig = Rig::new(Sshd::RejectingLogins);
    assert!(message(rig.wait(600.0).await).starts_with("gave up after 18"));
    assert_eq!(rig.network.host("vm").logins, 12);
}

#[tokio::test(start_paused = true)]
async fn a_short_wait_still_dials_when_an_earlier_one_left_a_slow_pace() {
    let rig = Rig::new(Sshd::RejectingLogins);
    assert_eq!(rig.wait(0.0).await.attempts, 1);
    rig.network.set("vm", Sshd::Up);
    assert!(rig.wait(1.0).await.result.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_slow_pace_overruns_a_timeout_by_one_step_however_many_wait() {
    let rig = Rig::new(Sshd::RejectingLogins);
    rig.wait(600.0).await;
    let outcomes = join_all((0..10).map(|_| rig.wait_with(json!({}), json!({"command": "true"}), 2.0))).await;
    assert_eq!(outcomes.iter().map(|outcome| outcome.elapsed.as_secs()).max(), Some(14));
    assert!(outcomes.into_iter().map(message).all(|message| message.contains("that was an earlier attempt")));
}

#[tokio::test(start_paused = true)]
async fn waits_behind_a_broken_jump_host_all_say_what_is_wrong_with_it() {
    for (sshd, cause) in [(Sshd::Silent, "(connect): nothing answered"), (Sshd::RejectingLogins, "(login): the server")]
    {
        let rig = Rig::new(Sshd::Up);
        rig.network.set("gate", sshd);
        let behind = |number| json!({"user": format!("u{number}"), "jumpHosts": [{"host": "gate"}]});
        for message in
            join_all((0..6).map(|number| rig.wait_with(behind(number), Json::Null, 5.0))).await.into_iter().map(message)
        {
            assert!(message.contains(&format!("jump host root@gate:22 {cause}")), "{message}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_failing_check_is_repeated_on_one_login_and_then_on_a_new_one() {
    let rig = Rig::new(Sshd::Up);
    rig.network.change("vm", |host| host.exit_status = 1);
    let joins_a_group = async {
        sleep(Duration::from_secs(2)).await;
        rig.network.change("vm", |host| host.exit_status = 0);
    };
    let (outcome, ()) = tokio::join!(rig.wait_with(json!({}), json!({"command": "id"}), 60.0), joins_a_group);
    assert!(outcome.result.is_ok());
    assert_eq!((outcome.elapsed.as_secs(), rig.network.host("vm").logins), (8, 2));
}

#[tokio::test(start_paused = true)]
async fn equal_waits_share_logins_and_others_do_not() {
    let rig = Rig::new(Sshd::Up);
    let arriving = (0..500).map(async |number| {
        sleep(Duration::from_millis(number)).await;
        rig.wait(5.0).await
    });
    assert!(join_all(arriving).await.iter().all(|outcome| outcome.result.is_ok()));
    assert_eq!(rig.network.host("vm").logins, 5);

    join_all((0..5).map(|number| rig.wait_with(json!({"user": format!("u{number}")}), Json::Null, 5.0))).await;
    join_all((0..5).map(|number| rig.wait_with(json!({"password": format!("p{number}")}), Json::Null, 5.0))).await;
    join_all((0..5).map(|_| rig.wait_with(json!({}), json!({"command": "true"}), 5.0))).await;
    assert_eq!(rig.network.host("vm").logins, 20);
}

#[tokio::test(start_paused = true)]
async fn a_wait_on_its_own_is_not_delayed_for_company() {
    let rig = Rig::new(Sshd::Up);
    for _ in 0..3 {
        assert_eq!(rig.wait(5.0).await.elapsed, LOGIN_TAKES);
    }
}

#[tokio::test(start_paused = true)]
async fn no_wait_takes_the_answer_of_a_login_that_began_before_it() {
    for (before, after) in [(Sshd::Up, Sshd::RejectingLogins), (Sshd::RejectingLogins, Sshd::Up)] {
        let rig = Rig::new(before);
        let late = async {
            rig.after(LOGIN_TAKES / 2, after).await;
            rig.wait(0.0).await
        };
        let (early, late) = tokio::join!(rig.wait(0.0), late);
        assert_eq!([early.result.is_ok(), late.result.is_ok()], [before == Sshd::Up, after == Sshd::Up]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_shared_login_outlives_the_wait_that_asked_for_it() {
    let rig = Rig::new(Sshd::Up);
    let cancelled = tokio::time::timeout(Duration::from_millis(150), rig.wait(5.0));
    let (_, cancelled, joined) = tokio::join!(biased; rig.wait(5.0), cancelled, rig.wait(5.0));
    assert!(cancelled.is_err() && joined.result.is_ok());
    assert_eq!(rig.network.host("vm").logins, 2);
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_sat_in_our_queue_does_not_blame_the_host() {
    let rig = Rig::new(Sshd::Silent);
    let waits = (0..20).map(|number| rig.wait_with(json!({"user": format!("u{number}")}), Json::Null, 5.0));
    let failures: Vec<_> = join_all(waits).await.into_iter().map(|outcome| outcome.result.err().unwrap()).collect();
    let (dialled, queued): (Vec<_>, Vec<_>) = failures.iter().partition(|failure| failure.is_silence());
    assert_eq!((dialled.len(), queued.len()), (4, 16));
    for failure in queued {
        assert!(failure.stage == Stage::Connect && failure.summary.plain().contains("never got a turn"));
    }
}
