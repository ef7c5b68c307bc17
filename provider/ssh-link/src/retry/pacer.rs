//! Applies one hop's policy to every wait in the process.

use std::{collections::HashSet, sync::Mutex, time::Duration};

use tokio::{
    sync::{Semaphore, SemaphorePermit, watch},
    time::{Instant, sleep_until},
};

use super::policy::Policy;
use crate::{Cause, Failure, Stage, sync::lock, trace::Trace};

/// Well under sshd's default `MaxStartups` of 10, which other clients share.
const HANDSHAKES_AT_ONCE: usize = 4;

pub struct Pacer {
    policy: Mutex<Policy>,
    handshakes: Semaphore,
    /// The logins that have been rejected here. They share a slow pace, and take turns in this queue.
    rejected: Mutex<HashSet<String>>,
    rejected_queue: tokio::sync::Mutex<()>,
    /// The last connection's failure, if it would have been anybody's.
    ended: watch::Sender<Option<Failure>>,
}

impl Default for Pacer {
    fn default() -> Self {
        Self {
            policy: Mutex::default(),
            rejected: Mutex::default(),
            rejected_queue: tokio::sync::Mutex::default(),
            handshakes: Semaphore::new(HANDSHAKES_AT_ONCE),
            ended: watch::channel(None).0,
        }
    }
}

impl Pacer {
    /// Waits for leave to connect. If another wait finds the hop down meanwhile, that failure is ours too.
    /// `login` names the user and the credentials.
    pub async fn turn(&self, login: String, poll: Option<Duration>, trace: &Trace) -> Result<Turn<'_>, Failure> {
        let mut ended = self.ended.subscribe();
        let was_rejected = || lock(&self.rejected).contains(&login);
        trace.hold_back(was_rejected());
        let _place_in_queue = if was_rejected() { Some(self.rejected_queue.lock().await) } else { None };
        loop {
            trace.hold_back(false);
            let slot = self.handshakes.acquire().await.ok();
            if ended.has_changed().unwrap_or(false)
                && let Some(failure) = ended.borrow_and_update().clone()
            {
                return Err(failure);
            }
            let (now, was_rejected) = (Instant::now(), was_rejected());
            let due = {
                let mut policy = lock(&self.policy);
                let due = policy.next_start(poll, was_rejected).filter(|due| *due > now);
                if due.is_none() {
                    policy.started(now, fastrand::f64());
                }
                due
            };
            let Some(due) = due else { return Ok(Turn { pacer: self, login, _slot: slot }) };
            drop(slot);
            trace.hold_back(true);
            tokio::select! {
                () = sleep_until(due) => {}
                _ = ended.changed() => ended.mark_changed(),
            }
        }
    }
}

pub struct Turn<'a> {
    pacer: &'a Pacer,
    login: String,
    _slot: Option<SemaphorePermit<'a>>,
}

impl Turn<'_> {
    pub fn end(self, failure: Option<&Failure>) {
        // A login that failed for good still counts against us at the server.
        let cause = failure.map(|failure| match (failure.cause, failure.stage) {
            (Cause::Fatal, Stage::Login) => Cause::Rejected,
            (cause, _) => cause,
        });
        lock(&self.pacer.policy).ended(Instant::now(), cause);
        if cause == Some(Cause::Rejected) {
            lock(&self.pacer.rejected).insert(self.login);
        } else if cause.is_none() {
            lock(&self.pacer.rejected).remove(&self.login);
        }
        let shared = failure.filter(|failure| {
            failure.stage <= Stage::Banner && matches!(failure.cause, Cause::NoAnswer | Cause::Refused)
        });
        self.pacer.ended.send_replace(shared.cloned());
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
