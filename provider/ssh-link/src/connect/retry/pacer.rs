//! Applies one hop's policy to every wait in the process.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use tokio::{
    sync::{MutexGuard, Notify, Semaphore, SemaphorePermit},
    time::{Instant, sleep_until},
};

use super::policy::{Outcome, Pace, Policy, Standing};
use crate::base::{Activity, Cause, Failure, Place, STALLED_AFTER, Stage, Trace, lock};

/// Well under sshd's default `MaxStartups` of 10, which other clients share.
const HANDSHAKES_AT_ONCE: usize = 4;

pub struct Pacer {
    record: Mutex<Record>,
    handshakes: Semaphore,
    /// A login that has not worked here yet may count against us, so only one of those runs at a time.
    trial: tokio::sync::Mutex<()>,
    /// The few that are next for it. Only they watch it closely enough to take its stall for their own.
    next_for_trial: Semaphore,
    /// Logins that have been rejected here share a slow pace, and take turns in this queue.
    rejected_queue: tokio::sync::Mutex<()>,
    turn_ended: Notify,
}

/// A failure, with the number of the turn that met it.
type Finding = Option<(u64, Failure)>;

#[derive(Default)]
struct Record {
    policy: Policy,
    logins: HashMap<String, (Standing, Finding)>,
    turns_given: u64,
    /// The last connection's failure, if it would have been anybody's.
    hop_is_down: Finding,
    on_trial: Option<Arc<Trace>>,
    /// Where a trial was stuck when its wait ended, until another has come to an end.
    abandoned: Option<Failure>,
}

impl Default for Pacer {
    fn default() -> Self {
        Self {
            record: Mutex::default(),
            handshakes: Semaphore::new(HANDSHAKES_AT_ONCE),
            trial: tokio::sync::Mutex::default(),
            next_for_trial: Semaphore::new(HANDSHAKES_AT_ONCE - 1),
            rejected_queue: tokio::sync::Mutex::default(),
            turn_ended: Notify::new(),
        }
    }
}

impl Record {
    fn standing(&self, login: &str) -> Standing {
        self.logins.get(login).map_or(Standing::Untried, |(standing, _)| *standing)
    }

    /// What a connection after turn `number` has found, that this login would find too.
    fn found_after(&self, number: u64, login: &str) -> Option<Failure> {
        let findings = self.hop_is_down.iter().chain(self.logins.get(login).and_then(|(_, finding)| finding.as_ref()));
        findings.filter(|(found_in, _)| *found_in > number).map(|(_, failure)| failure.clone()).next()
    }

    /// What is known about the hop, for an attempt whose time ran out after it had been next in line `since` then.
    fn obstacle(&self, login: &str, since: Instant) -> Option<Failure> {
        let stall = self.on_trial.as_deref().and_then(stall_of_anyone).or_else(|| self.abandoned.clone());
        let earlier = || {
            self.found_after(0, login)
                .map(|failure| failure.evidence("that was an earlier attempt; the next was not due yet"))
        };
        stall.filter(|_| since.elapsed() >= STALLED_AFTER).or_else(earlier)
    }
}

/// The stall of an attempt, if any other would stall there too.
fn stall_of_anyone(trace: &Trace) -> Option<Failure> {
    let is_stuck = trace.activity() == Activity::Working && trace.since().elapsed() >= STALLED_AFTER;
    let is_anyones = is_stuck && trace.stage() <= Some(Stage::Banner) || trace.activity() == Activity::SigningIn;
    let mut stall = is_anyones.then(|| trace.stalled())?;
    // The other attempt may know this server under another user.
    stall.place.take_if(|place| matches!(place, Place::Target(_)));
    Some(stall.evidence("that was another wait's attempt, which this one was queued behind"))
}

impl Pacer {
    /// Waits for leave to connect. If a connection that starts meanwhile finds the hop down, or is turned away with
    /// the same `login`, that failure is ours too.
    pub async fn turn<'a>(
        self: &'a Arc<Self>,
        login: &'a str,
        pace: Pace,
        trace: &Arc<Trace>,
    ) -> Result<Turn<'a>, Failure> {
        let given_before = lock(&self.record).turns_given;
        let standing = || lock(&self.record).standing(login);
        let mut unexplained = true;
        let mut explain_with_what_is_known = || {
            if std::mem::take(&mut unexplained) {
                let (pacer, login, since) = (Arc::downgrade(self), login.to_owned(), Instant::now());
                trace.explain_queue_with(Arc::new(move || lock(&pacer.upgrade()?.record).obstacle(&login, since)));
            }
        };
        if standing() == Standing::Rejected {
            explain_with_what_is_known();
        }
        let _place_in_queue = trace.delayed(Activity::Paced, self.queue_while_rejected(login, given_before)).await;
        loop {
            let mut trial = None;
            if standing() != Standing::Proven {
                let _next = trace.delayed(Activity::Queued, self.next_for_trial.acquire()).await;
                explain_with_what_is_known();
                trial = Some(trace.delayed(Activity::Queued, self.trial.lock()).await);
            }
            let permit = trace.delayed(Activity::Queued, self.handshakes.acquire()).await.ok();
            let turn_ended = self.turn_ended.notified();
            let due = {
                let (mut record, now) = (lock(&self.record), Instant::now());
                if let Some(failure) = record.found_after(given_before, login) {
                    return Err(failure);
                }
                let standing = record.standing(login);
                let Some(due) = record.policy.next_start(pace, standing).filter(|due| *due > now) else {
                    record.policy.started(now, fastrand::f64());
                    record.turns_given += 1;
                    let trial = trial.filter(|_| standing != Standing::Proven);
                    if trial.is_some() {
                        record.on_trial = Some(trace.clone());
                    }
                    return Ok(Turn { pacer: self, number: record.turns_given, login, trial, _permit: permit });
                };
                due
            };
            drop((trial, permit));
            let pause = async {
                tokio::select! {
                    () = sleep_until(due) => {}
                    () = turn_ended => {}
                }
            };
            trace.delayed(Activity::Paced, pause).await;
        }
    }

    /// Resolves at the head of the queue, or as soon as there is no need for a place in it.
    async fn queue_while_rejected(&self, login: &str, given_before: u64) -> Option<MutexGuard<'_, ()>> {
        let must_queue = || {
            let record = lock(&self.record);
            record.standing(login) == Standing::Rejected && record.found_after(given_before, login).is_none()
        };
        let answered = async {
            while let Some(turn_ended) = Some(self.turn_ended.notified()).filter(|_| must_queue()) {
                turn_ended.await;
            }
        };
        tokio::select! {
            biased;
            () = answered => None,
            place = self.rejected_queue.lock() => Some(place),
        }
    }
}

pub struct Turn<'a> {
    pacer: &'a Pacer,
    number: u64,
    login: &'a str,
    trial: Option<MutexGuard<'a, ()>>,
    _permit: Option<SemaphorePermit<'a>>,
}

impl Turn<'_> {
    pub fn end(self, failure: Option<&Failure>) {
        let outcome = match failure.map(|failure| (failure.cause, failure.stage)) {
            None => Outcome::LoggedIn,
            // A login that failed for good still counts against us at the server.
            Some((Cause::Rejected, _) | (Cause::Fatal, Stage::Login)) => Outcome::Rejection,
            Some((Cause::Fatal | Cause::Refused, Stage::KeyExchange | Stage::HostKey)) => Outcome::CutHandshake,
            Some((Cause::Refused, _)) => Outcome::Refusal,
            Some((Cause::Limited, _)) => Outcome::Limiter,
            Some((Cause::NoAnswer, _)) => Outcome::Silence,
            Some((Cause::Local | Cause::Fatal | Cause::NotReady, _)) => return,
        };
        let (mut record, finding) = (lock(&self.pacer.record), failure.map(|failure| (self.number, failure.clone())));
        let standing = record.standing(self.login);
        record.policy.ended(Instant::now(), outcome, standing);
        let (standing, is_anybodys) = match outcome {
            Outcome::LoggedIn => (Standing::Proven, false),
            Outcome::Rejection => (Standing::Rejected, false),
            Outcome::CutHandshake => (standing, false),
            Outcome::Silence | Outcome::Refusal | Outcome::Limiter => {
                // The host that comes back may be another one, or may have lost our key.
                let standing = if standing == Standing::Proven { Standing::Untried } else { standing };
                (standing, failure.is_some_and(|failure| failure.stage <= Stage::Banner))
            }
        };
        record.abandoned = None;
        record.on_trial.take_if(|_| self.trial.is_some());
        record.hop_is_down = finding.clone().filter(|_| is_anybodys);
        record.logins.insert(self.login.to_owned(), (standing, finding));
        self.pacer.turn_ended.notify_waiters();
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if self.trial.is_some() {
            let mut record = lock(&self.pacer.record);
            let stall = record.on_trial.take().as_deref().and_then(stall_of_anyone);
            record.abandoned = stall.or(record.abandoned.take());
        }
    }
}
