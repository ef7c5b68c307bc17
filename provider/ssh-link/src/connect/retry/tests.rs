//! The pacer and its policy against models of limiters, on a paused clock.

use std::{cell::RefCell, collections::VecDeque, sync::Arc, time::Duration};

use futures_util::future::join_all;
use proptest::{collection, prelude::*, test_runner::RngSeed};
use tokio::time::{Instant, sleep};

use super::{Pace, Pacer};
use crate::base::{Cause, Failure, Stage};

const PACE: Pace = Pace { poll: None, quiet_spell_after: Duration::from_secs(100) };
const LOGIN_TAKES: Duration = Duration::from_millis(50);

/// Connects until `host` gives no failure. Returns the seconds that took.
async fn get_in(pacer: &Arc<Pacer>, login: &str, pace: Pace, host: impl Fn() -> Option<(Stage, Cause)>) -> f64 {
    let started = Instant::now();
    loop {
        assert!(started.elapsed().as_secs() < 900, "locked out");
        let Ok(turn) = pacer.turn(login, pace, &Arc::default()).await else { continue };
        let failure = host().map(|(stage, cause)| Failure::new(stage, cause, "no"));
        sleep(if failure.as_ref().is_some_and(|failure| failure.stage == Stage::Connect) {
            Duration::ZERO
        } else {
            LOGIN_TAKES
        })
        .await;
        turn.end(failure.as_ref());
        if failure.is_none() {
            return started.elapsed().as_secs_f64();
        }
    }
}

/// A host that refuses for `boot` seconds behind `ufw limit`, whose rejects look to us like `reject`.
fn behind_a_limiter(boot: u64, reject: Cause) -> impl Fn() -> Option<(Stage, Cause)> {
    let (zero, seen) = (Instant::now(), RefCell::new(VecDeque::new()));
    move || {
        let mut seen = seen.borrow_mut();
        seen.retain(|at: &Instant| at.elapsed() <= Duration::from_secs(30));
        let is_limited = seen.len() >= 5;
        seen.extend(vec![Instant::now(); if is_limited { 2 } else { 1 }]);
        let cause = if is_limited { Some(reject) } else { (zero.elapsed().as_secs() < boot).then_some(Cause::Refused) };
        cause.map(|cause| (Stage::Connect, cause))
    }
}

/// The seconds at which connections start that all end in one way.
async fn starts(count: usize, pace: Pace, failure: (Stage, Cause)) -> Vec<f64> {
    let (zero, starts) = (Instant::now(), RefCell::new(Vec::new()));
    get_in(&Arc::default(), "", pace, || {
        starts.borrow_mut().push(zero.elapsed().as_secs_f64());
        (starts.borrow().len() < count).then_some(failure)
    })
    .await;
    starts.into_inner()
}

fn gaps(starts: &[f64]) -> impl Iterator<Item = f64> {
    starts.windows(2).map(|pair| pair[1] - pair[0])
}

#[tokio::test(start_paused = true)]
async fn a_closed_port_is_tried_four_times_a_second_but_for_a_quiet_spell_now_and_then() {
    let starts = starts(1000, PACE, (Stage::Connect, Cause::Refused)).await;
    let slow: Vec<_> =
        starts.iter().zip(gaps(&starts)).filter(|(_, gap)| *gap > 0.3).map(|(at, _)| at.floor()).collect();
    assert_eq!(slow, [100.0, 110.0, 121.0, 230.0, 240.0, 251.0]);
}

#[tokio::test(start_paused = true)]
async fn silence_is_tried_every_second_for_ever() {
    assert!(gaps(&starts(400, PACE, (Stage::Connect, Cause::NoAnswer)).await).all(|gap| gap <= 1.0));
}

#[tokio::test(start_paused = true)]
async fn a_cut_handshake_is_not_repeated_faster_than_its_penalty_wears_off() {
    assert!(gaps(&starts(20, PACE, (Stage::KeyExchange, Cause::Refused)).await).all(|gap| gap > 1.0));
}

#[tokio::test(start_paused = true)]
async fn a_fixed_cadence_stays_fixed_unless_a_limiter_shows_itself() {
    let pace = Pace { poll: Some(Duration::from_secs(2)), ..PACE };
    assert!(gaps(&starts(100, pace, (Stage::Connect, Cause::Refused)).await).all(|gap| (gap - 2.0).abs() < 0.01));
    assert!(get_in(&Arc::default(), "", pace, behind_a_limiter(20, Cause::Limited)).await < 45.0);
}

#[tokio::test(start_paused = true)]
async fn a_wait_gets_through_a_limiter_however_that_rejects() {
    for (boot, reject, within) in [
        (10, Cause::Limited, 34.0),
        (200, Cause::Limited, 211.0),
        (10, Cause::Refused, 133.0),
        (10, Cause::NoAnswer, 133.0),
    ] {
        let took = get_in(&Arc::default(), "", PACE, behind_a_limiter(boot, reject)).await;
        assert!(took < within, "{reject:?}: {took}");
    }
}

#[tokio::test(start_paused = true)]
async fn so_do_many_waits_in_one_process_or_in_several() {
    let (pacer, host) = (Arc::default(), behind_a_limiter(10, Cause::Limited));
    join_all((0..20).map(|_| get_in(&pacer, "", PACE, &host))).await;
    let host = behind_a_limiter(10, Cause::Limited);
    join_all((0..4).map(async |_| get_in(&Arc::default(), "", PACE, &host).await)).await;
}

#[tokio::test(start_paused = true)]
async fn a_plain_reject_that_is_lifted_in_the_first_minute_is_noticed_within_one_gap() {
    let zero = Instant::now();
    let host = || (zero.elapsed().as_secs() < 45).then_some((Stage::Connect, Cause::Limited));
    assert!(get_in(&Arc::default(), "", PACE, host).await < 56.0);
}

#[tokio::test(start_paused = true)]
async fn a_login_that_has_worked_is_not_held_up_by_those_on_trial() {
    let pacer = Arc::<Pacer>::default();
    get_in(&pacer, "good", PACE, || None).await;
    let stuck = join_all((0..9).map(async |_| {
        let _turn = pacer.turn("stuck", PACE, &Arc::default()).await;
        sleep(Duration::from_secs(60)).await;
    }));
    assert!(tokio::join!(biased; stuck, get_in(&pacer, "good", PACE, || None)).1 < 0.1);
}

#[tokio::test(start_paused = true)]
async fn a_rejected_login_is_tried_twelve_times_in_three_minutes_and_most_often_at_first() {
    let starts = starts(13, PACE, (Stage::Login, Cause::Rejected)).await;
    let gaps: Vec<_> = gaps(&starts).map(f64::round).collect();
    assert!(starts[12] > 183.0 && gaps[..2] == [6.0, 6.0] && gaps.is_sorted(), "{starts:?}");
}

#[tokio::test(start_paused = true)]
async fn a_good_login_does_not_wait_for_the_pace_of_a_rejected_one() {
    let (pacer, zero) = (Arc::default(), Instant::now());
    let bad =
        get_in(&pacer, "bad", PACE, || (zero.elapsed().as_secs() < 100).then_some((Stage::Login, Cause::Rejected)));
    let good = async {
        sleep(Duration::from_secs(1)).await;
        get_in(&pacer, "good", PACE, || None).await
    };
    assert!(tokio::join!(bad, good).1 < 0.1);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(5), ..ProptestConfig::default() })]

    /// Each wait has one of a few logins, a start, and perhaps a cadence. sshd shuts us out above 15 s of penalty.
    #[test]
    fn no_mix_of_waits_for_late_keys_holds_more_than_two_penalties(
        waits in collection::vec((0u8..20, 0u64..20_000, proptest::option::of(10u64..9000)), 1..25),
        keys_come in 1u64..90,
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        runtime.block_on(async {
            let (pacer, zero, penalty_ends) = (Arc::default(), Instant::now(), RefCell::new(Instant::now()));
            let sshd = || {
                (zero.elapsed().as_secs() < keys_come).then_some(())?;
                let ends = (*penalty_ends.borrow()).max(Instant::now()) + Duration::from_secs(5);
                assert!(ends - Instant::now() <= Duration::from_secs(10));
                penalty_ends.replace(ends);
                Some((Stage::Login, Cause::Rejected))
            };
            join_all(waits.iter().map(async |(login, start, poll)| {
                sleep(Duration::from_millis(*start)).await;
                get_in(&pacer, &login.to_string(), Pace { poll: poll.map(Duration::from_millis), ..PACE }, &sshd).await
            }))
            .await;
        });
    }
}
