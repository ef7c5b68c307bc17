//! Applies one hop's policy to every wait in the process.

use std::{collections::HashSet, sync::Mutex, time::Duration};

use tokio::{
    sync::{Notify, Semaphore, SemaphorePermit},
    time::{Instant, sleep_until},
};

use super::policy::Policy;
use crate::base::{Activity, Cause, Failure, Stage, Trace, lock};

/// Well under sshd's default `MaxStartups` of 10, which other clients share.
const HANDSHAKES_AT_ONCE: usize = 4;

pub struct Pacer {
    record: Mutex<Record>,
    handshakes: Semaphore,
    /// Logins that have been rejected here share a slow pace, and take turns in this queue.
    rejected_queue: tokio::sync::Mutex<()>,
    turn_ended: Notify,
}

#[derive(Default)]
struct Record {
    policy: Policy,
    rejected: HashSet<String>,
    turns_given: u64,
    /// The last connection's failure if it would have been anybody's, with the number of its turn.
    hop_is_down: Option<(u64, Failure)>,
}

impl Default for Pacer {
    fn default() -> Self {
        Self {
            record: Mutex::default(),
            handshakes: Semaphore::new(HANDSHAKES_AT_ONCE),
            rejected_queue: tokio::sync::Mutex::default(),
            turn_ended: Notify::new(),
        }
    }
}

impl Pacer {
    /// Waits for leave to connect. If a connection that starts meanwhile finds the hop down, that failure is ours too.
    /// `login` names the user and the credentials.
    pub async fn turn(&self, login: String, poll: Option<Duration>, trace: &Trace) -> Result<Turn<'_>, Failure> {
        let given_before = lock(&self.record).turns_given;
        let was_rejected = lock(&self.record).rejected.contains(&login);
        let _place_in_queue =
            if was_rejected { Some(trace.delayed(Activity::Paced, self.rejected_queue.lock()).await) } else { None };
        loop {
            let permit = trace.delayed(Activity::Queued, self.handshakes.acquire()).await.ok();
            let turn_ended = self.turn_ended.notified();
            let due = {
                let (mut record, now) = (lock(&self.record), Instant::now());
                if let Some((_, failure)) = record.hop_is_down.as_ref().filter(|(number, _)| *number > given_before) {
                    return Err(failure.clone());
                }
                let due = record.policy.next_start(poll, record.rejected.contains(&login));
                let Some(due) = due.filter(|due| *due > now) else {
                    record.policy.started(now, fastrand::f64());
                    record.turns_given += 1;
                    return Ok(Turn { pacer: self, number: record.turns_given, login, _permit: permit });
                };
                due
            };
            drop(permit);
            let pause = async {
                tokio::select! {
                    () = sleep_until(due) => {}
                    () = turn_ended => {}
                }
            };
            trace.delayed(Activity::Paced, pause).await;
        }
    }
}

pub struct Turn<'a> {
    pacer: &'a Pacer,
    number: u64,
    login: String,
    _permit: Option<SemaphorePermit<'a>>,
}

impl Turn<'_> {
    pub fn end(self, failure: Option<&Failure>) {
        let cause = match failure.map(|failure| (failure.cause, failure.stage)) {
            Some((Cause::Local, _)) => return,
            // A login that failed for good still counts against us at the server.
            Some((Cause::Fatal, Stage::Login)) => Some(Cause::Rejected),
            other => other.map(|(cause, _)| cause),
        };
        let mut record = lock(&self.pacer.record);
        record.policy.ended(Instant::now(), cause);
        if cause == Some(Cause::Rejected) {
            record.rejected.insert(self.login);
        } else if cause.is_none() {
            record.rejected.remove(&self.login);
        }
        let is_anybodys = |failure: &&Failure| {
            failure.stage <= Stage::Banner && matches!(failure.cause, Cause::NoAnswer | Cause::Refused)
        };
        record.hop_is_down = failure.filter(is_anybodys).map(|failure| (self.number, failure.clone()));
        self.pacer.turn_ended.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use std::{cell::RefCell, collections::VecDeque};

    use futures_util::future::join_all;

    use super::*;

    /// A host that boots for `boot` seconds behind `ufw limit`, which notes each refusal `weight` times.
    async fn seconds_to_get_in(waits: usize, boot: u64, weight: usize) -> u64 {
        let (pacer, zero, seen) = (Pacer::default(), Instant::now(), RefCell::new(VecDeque::new()));
        let admits = || {
            let mut seen = seen.borrow_mut();
            seen.retain(|at: &Instant| at.elapsed() <= Duration::from_secs(30));
            let limited = seen.len() >= 5;
            seen.extend(vec![Instant::now(); if limited { weight } else { 1 }]);
            !limited && zero.elapsed().as_secs() >= boot
        };
        let wait = || async {
            loop {
                assert!(zero.elapsed().as_secs() < 600, "locked out");
                let Ok(turn) = pacer.turn(String::new(), None, &Trace::default()).await else { continue };
                if admits() {
                    return turn.end(None);
                }
                turn.end(Some(&Failure::new(Stage::Connect, Cause::Refused, "refused")));
            }
        };
        join_all((0..waits).map(|_| wait())).await;
        zero.elapsed().as_secs()
    }

    #[tokio::test(start_paused = true)]
    async fn one_wait_gets_through_a_connection_limiter() {
        assert!(seconds_to_get_in(1, 10, 1).await < 70);
        assert!(seconds_to_get_in(1, 200, 1).await < 211);
    }

    #[tokio::test(start_paused = true)]
    async fn it_also_gets_through_one_that_counts_refusals_twice() {
        assert!(seconds_to_get_in(1, 10, 2).await < 120);
    }

    #[tokio::test(start_paused = true)]
    async fn several_waits_share_one_allowance() {
        assert!(seconds_to_get_in(3, 10, 1).await < 300);
    }

    #[tokio::test(start_paused = true)]
    async fn rejected_logins_take_turns_and_do_not_delay_a_good_one() {
        let (pacer, zero, log) = (Pacer::default(), Instant::now(), RefCell::new(Vec::new()));
        let connect = async |login: &'static str| {
            let turn = pacer.turn(login.into(), None, &Trace::default()).await.ok().unwrap();
            log.borrow_mut().push((zero.elapsed().as_secs(), login));
            turn.end((login != "good").then(|| Failure::new(Stage::Login, Cause::Rejected, "no")).as_ref());
        };
        let bad = async |login| {
            for _ in 0..3 {
                connect(login).await;
            }
        };
        let good = async {
            tokio::time::sleep(Duration::from_secs(1)).await;
            connect("good").await;
        };
        tokio::join!(biased; bad("a"), bad("b"), good);
        assert_eq!(log.into_inner(), [(0, "a"), (0, "b"), (1, "good"), (6, "a"), (12, "b"), (18, "a"), (24, "b")]);
    }
}
