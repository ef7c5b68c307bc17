use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value as Json, json};
use tokio::time::{Instant, sleep};

use super::attempt;
use crate::{
    base::{Cause, Failure, Stage},
    connect::{
        Dialer,
        fake::{FakeNetwork, LOGIN_TAKES, Sshd, connection},
    },
    route::Pins,
    session::{Session, fake::Link},
};

async fn dial(dialer: &Dialer, host: &str, more: Json) -> Result<Session, Failure> {
    dialer.dial(&attempt(&connection(host, &more), &Pins::default())).await
}

fn behind(bastion: &str) -> Json {
    json!({"jumpHosts": [{"host": bastion}]})
}

#[tokio::test(start_paused = true)]
async fn hosts_behind_a_jump_host_share_its_login_unless_the_user_differs() {
    let network = FakeNetwork::default();
    let dialer = network.dialer();
    for session in join_all(["a", "b", "c"].map(|host| dial(&dialer, host, behind("gate")))).await {
        assert_eq!(session.unwrap().via[0].host, "gate");
    }
    assert_eq!(network.host("gate").logins, 1);
    dial(&dialer, "a", behind("other@gate")).await.unwrap();
    assert_eq!(network.host("gate").logins, 2);
}

#[tokio::test(start_paused = true)]
async fn a_jump_host_whose_link_has_died_is_logged_in_to_again_within_the_attempt() {
    for link in [Link::Lost, Link::LostAtNextOpen, Link::Silent] {
        let network = FakeNetwork::default();
        let dialer = network.dialer();
        dial(&dialer, "a", behind("gate")).await.unwrap();
        network.host("gate").sessions[0].script().link = link;
        dial(&dialer, "a", behind("gate")).await.unwrap();
        assert_eq!(network.host("gate").logins, 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_jump_host_that_is_clogged_with_connects_to_dead_hosts_is_logged_in_to_again() {
    let network = FakeNetwork::default();
    let dialer = network.dialer();
    dial(&dialer, "a", behind("gate")).await.unwrap();
    for (unanswered, logins) in [(700, 1), (800, 2)] {
        network.host("gate").sessions[0].script().unanswered_opens = unanswered;
        dial(&dialer, "healthy", behind("gate")).await.unwrap();
        assert_eq!(network.host("gate").logins, logins);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_names_its_hop_and_the_stage_that_stalled() {
    let network = FakeNetwork::default();
    network.set("gate", Sshd::StallingLogins);
    let started = Instant::now();
    let failure = dial(&network.dialer(), "vm", behind("gate")).await.err().unwrap();
    assert_eq!(failure.headline().plain(), "jump host root@gate:22 (login): the login did not finish in time");
    assert_eq!((started.elapsed().as_secs(), network.host("vm").connects), (15, 0));
}

#[tokio::test(start_paused = true)]
async fn one_host_gets_one_login_until_that_has_worked_and_then_four_at_a_time() {
    let network = FakeNetwork::default();
    let (dialer, started) = (network.dialer(), Instant::now());
    assert!(join_all((0..21).map(|_| dial(&dialer, "vm", json!({})))).await.iter().all(Result::is_ok));
    assert_eq!(started.elapsed(), LOGIN_TAKES * 6);
}

#[tokio::test(start_paused = true)]
async fn time_in_our_own_queue_does_not_count_against_a_host() {
    let network = FakeNetwork::default();
    let (dialer, hosts) = (network.dialer(), (0..600).map(|number| format!("vm{number}")).collect::<Vec<_>>());
    let tight = json!({"perDialTimeout": LOGIN_TAKES.as_secs_f64() * 1.5});
    let under_way = async {
        sleep(LOGIN_TAKES / 2).await;
        network.logins_under_way()
    };
    let (sessions, under_way) =
        tokio::join!(join_all(hosts.iter().map(|host| dial(&dialer, host, tight.clone()))), under_way);
    assert_eq!((sessions.iter().flatten().count(), under_way), (600, 64));
}

#[tokio::test(start_paused = true)]
async fn silent_hosts_hold_up_no_other() {
    let network = FakeNetwork::default();
    let (dialer, silent) = (network.dialer(), (0..200).map(|number| format!("vm{number}")).collect::<Vec<_>>());
    for host in &silent {
        network.set(host, Sshd::Silent);
    }
    let healthy = async {
        sleep(Duration::from_secs(1)).await;
        let started = Instant::now();
        dial(&dialer, "healthy", json!({})).await.map(|_| started.elapsed())
    };
    let (failures, took) = tokio::join!(join_all(silent.iter().map(|host| dial(&dialer, host, json!({})))), healthy);
    assert!(failures.iter().all(|dialed| dialed.as_ref().is_err_and(Failure::is_silence)));
    assert_eq!(took.unwrap(), LOGIN_TAKES);
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_not_shared_with_an_attempt_that_began_after_its_connection() {
    let network = FakeNetwork::default();
    let dialer = network.dialer();
    network.set("vm", Sshd::Silent);
    let late = async {
        sleep(Duration::from_secs(5)).await;
        network.set("vm", Sshd::Up);
        dial(&dialer, "vm", json!({})).await
    };
    let (early, late) = tokio::join!(dial(&dialer, "vm", json!({})), late);
    assert_eq!(early.err().map(|failure| (failure.stage, failure.cause)), Some((Stage::Connect, Cause::NoAnswer)));
    assert!(late.is_ok());
}
