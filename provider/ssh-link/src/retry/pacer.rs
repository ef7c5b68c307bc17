//! Applies one hop's policy to every wait in the process.

use std::{sync::Mutex, time::Duration};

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
    /// The last connection's failure, if it would have been anybody's.
    ended: watch::Sender<Option<Failure>>,
}

impl Default for Pacer {
    fn default() -> Self {
        Self { policy: Mutex::default(), handshakes: Semaphore::new(HANDSHAKES_AT_ONCE), ended: watch::channel(None).0 }
    }
}

impl Pacer {
    /// Waits for leave to connect. If another wait finds the hop down meanwhile, that failure is ours too.
    pub async fn turn(&self, poll: Option<Duration>, trace: &Trace) -> Result<Turn<'_>, Failure> {
        let mut ended = self.ended.subscribe();
        let slot = self.handshakes.acquire().await.ok();
        loop {
            if ended.has_changed().unwrap_or(false)
                && let Some(failure) = ended.borrow_and_update().clone()
            {
                return Err(failure);
            }
            let now = Instant::now();
            let due = {
                let mut policy = lock(&self.policy);
                let due = policy.next_start(poll).filter(|due| *due > now);
                if due.is_none() {
                    policy.started(now, fastrand::f64());
                }
                due
            };
            trace.hold_back(due.is_some());
            let Some(due) = due else { return Ok(Turn { pacer: self, _slot: slot }) };
            tokio::select! {
                () = sleep_until(due) => {}
                _ = ended.changed() => ended.mark_changed(),
            }
        }
    }
}

pub struct Turn<'a> {
    pacer: &'a Pacer,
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
        let shared = failure.filter(|failure| failure.stage <= Stage::Banner && failure.cause != Cause::Fatal);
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
                let Ok(turn) = pacer.turn(None, &Trace::default()).await else { continue };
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
}
