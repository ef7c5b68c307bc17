//! Waiting until a host is ready: logged in, with every check passed.

mod checks;
mod history;

use std::{
    collections::HashSet,
    convert::Infallible,
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::time::{Instant, sleep, sleep_until};

pub use self::checks::{Checks, Findings};
pub(crate) use self::history::History;
use crate::{
    Cause, Dialer, Failure, Peer, Pins, Reporter, Stage, Step, dialer::Attempt, retry::REJECTION_PATIENCE,
    session::Session, spec::Connection, sync::lock, trace::Trace,
};

const CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// A new group membership needs a new login. At this pace a connection limiter stays calm.
const LOG_IN_AFRESH_AFTER: Duration = Duration::from_secs(8);
const LOG_IN_AT_MOST_EVERY: Duration = Duration::from_secs(1);
/// How long the checks may run when there is to be one attempt and so no deadline.
const SINGLE_CHECK_LIMIT: Duration = Duration::from_secs(60);
const PREVIEW_LIMIT: Duration = Duration::from_secs(10);
const STATUS_TICK: Duration = Duration::from_millis(200);
const REPEAT_STATUS_AFTER: Duration = Duration::from_secs(5);
/// An attempt that has been in one stage for this long says more than the failure before it.
const STALLED_AFTER: Duration = Duration::from_millis(1500);
const REPEAT_STALLED_AFTER: Duration = Duration::from_secs(30);

pub struct Wait<'a> {
    pub dialer: &'a Dialer,
    pub connection: Arc<Connection>,
    pub pins: Pins,
    pub checks: Checks,
    /// Zero means one attempt.
    pub timeout: Duration,
    pub poll: Option<Duration>,
    /// Tries for 10 s at most, and spends one password attempt at most.
    pub preview: bool,
    pub reporter: &'a dyn Reporter,
}

pub struct Ready {
    pub peer: Peer,
    pub pins: Pins,
    pub findings: Findings,
}

pub struct Outcome {
    pub result: Result<Ready, Failure>,
    pub attempts: u32,
    pub elapsed: Duration,
    /// The stages of the last attempt.
    pub steps: Vec<Step>,
}

/// What the attempts have come to, shared with the status line and the deadline.
#[derive(Default)]
pub(crate) struct Progress {
    pub history: Mutex<History>,
    current: Mutex<Arc<Trace>>,
}

impl Progress {
    fn trace(&self) -> Arc<Trace> {
        lock(&self.current).clone()
    }

    fn begin(&self) -> Arc<Trace> {
        let trace = Arc::<Trace>::default();
        *lock(&self.current) = trace.clone();
        trace
    }

    /// The running attempt's trouble, if it has stalled.
    fn stall(&self) -> Option<Failure> {
        let trace = self.trace();
        // A slow check that is only being repeated says less than how it ended last time.
        let is_repeat = (1..=lock(&self.history).last_check).contains(&trace.check());
        let patience = if is_repeat { REPEAT_STALLED_AFTER } else { STALLED_AFTER };
        (!trace.is_held_back() && trace.stalled_for() > patience).then(|| trace.stalled())
    }
}

impl Wait<'_> {
    pub async fn run(&self) -> Outcome {
        let (started, progress) = (Instant::now(), Progress::default());
        let result = self.session(&progress, false).await.map(|(session, findings)| Ready {
            peer: session.peer.clone(),
            pins: Pins::of(&session),
            findings,
        });
        let attempts = lock(&progress.history).attempts();
        Outcome { result, attempts, elapsed: started.elapsed(), steps: progress.trace().steps() }
    }

    /// Waits, and hands over the connection on which the checks passed.
    pub(crate) async fn session(&self, progress: &Progress, bulk: bool) -> Result<(Session, Findings), Failure> {
        let started = Instant::now();
        let mut attempts = pin!(self.attempt_until_ready(progress, bulk));
        let ended = tokio::select! {
            biased;
            ended = &mut attempts => ended,
            () = self.deadline(started, progress) => {
                let (trace, stall) = (progress.trace(), progress.stall());
                let mut history = lock(&progress.history);
                if let Some(stall) = stall.or_else(|| history.last().is_none().then(|| trace.stalled())) {
                    history.record(&stall, &trace);
                }
                Err(history.last().cloned().unwrap_or_else(|| trace.stalled()))
            }
            never = self.show_status(started, progress) => match never {},
        };
        ended.map_err(|failure| lock(&progress.history).sum_up(failure, started.elapsed(), self.timeout))
    }

    async fn deadline(&self, started: Instant, progress: &Progress) {
        if self.preview {
            return sleep(if self.timeout.is_zero() { PREVIEW_LIMIT } else { self.timeout.min(PREVIEW_LIMIT) }).await;
        }
        if self.timeout.is_zero() {
            // `perDialTimeout` bounds the login, which leaves only the checks to bound.
            while progress.stall().is_none_or(|stall| stall.stage < Stage::Session)
                || progress.trace().stalled_for() < SINGLE_CHECK_LIMIT
            {
                sleep(STALLED_AFTER).await;
            }
            return;
        }
        sleep_until(started + self.timeout).await;
        // Every wait really dials, even if an earlier one left the host on a slow pace.
        if progress.trace().is_held_back() {
            while lock(&progress.history).last().is_none() && progress.stall().is_none() {
                sleep(STATUS_TICK).await;
            }
        }
    }

    async fn attempt_until_ready(&self, progress: &Progress, bulk: bool) -> Result<(Session, Findings), Failure> {
        let (mut first_rejection, mut warned) = (None, HashSet::new());
        loop {
            let trace = progress.begin();
            // A tunnel's password has worked before, and each tunnel is a process with a budget of its own.
            let attempt = Attempt { trace: &trace, poll: self.poll, password_only_once: self.preview || bulk, bulk };
            let dialed = Box::pin(self.dialer.dial(&self.connection, &self.pins, &attempt)).await;
            for warning in trace.take_warnings() {
                if warned.insert(warning.clone()) {
                    self.reporter.warn(&warning);
                }
            }
            let failure = match dialed {
                Ok(session) => {
                    let logged_in = Instant::now();
                    first_rejection = None;
                    match Box::pin(self.check(&session, progress, &trace)).await {
                        Ok(findings) => {
                            lock(&progress.history).record_success(&trace);
                            return Ok((session, findings));
                        }
                        Err(failure) if failure.cause == Cause::Fatal || self.timeout.is_zero() => return Err(failure),
                        Err(_) => {
                            sleep_until(logged_in + self.poll.unwrap_or(LOG_IN_AT_MOST_EVERY)).await;
                            continue;
                        }
                    }
                }
                Err(failure) => failure,
            };
            lock(&progress.history).record(&failure, &trace);
            let out_of_patience = failure.cause == Cause::Rejected
                && first_rejection.get_or_insert_with(Instant::now).elapsed() >= REJECTION_PATIENCE;
            if failure.cause == Cause::Fatal || out_of_patience || self.timeout.is_zero() {
                return Err(failure);
            }
        }
    }

    /// Repeats the checks on one connection, until they pass or it is time for a new one.
    async fn check(&self, session: &Session, progress: &Progress, trace: &Trace) -> Result<Findings, Failure> {
        let logged_in = Instant::now();
        loop {
            let failure = match self.checks.run(session, trace).await {
                Ok(findings) => return Ok(findings),
                Err(failure) => failure.at(&session.place),
            };
            lock(&progress.history).record(&failure, trace);
            if failure.cause == Cause::Fatal || self.timeout.is_zero() || session.transport.is_closed() {
                return Err(failure);
            }
            trace.hold_back(true);
            sleep(self.poll.unwrap_or(CHECK_INTERVAL)).await;
            if logged_in.elapsed() >= LOG_IN_AFRESH_AFTER {
                return Err(failure);
            }
            trace.hold_back(false);
        }
    }

    async fn show_status(&self, started: Instant, progress: &Progress) -> Infallible {
        let mut shown = (String::new(), started);
        loop {
            sleep(STATUS_TICK).await;
            let failure = progress.stall().or_else(|| lock(&progress.history).last().cloned());
            let Some(failure) = failure else { continue };
            let reason = failure.headline();
            if reason != shown.0 {
                self.reporter.debug(&failure.to_string());
            }
            // Without a terminal the engine prints every status as a line, so only news is worth one.
            if reason != shown.0 || shown.1.elapsed() >= REPEAT_STATUS_AFTER {
                self.reporter.status(&format!("waiting {} s for {reason}", started.elapsed().as_secs()));
                shown = (reason, Instant::now());
            }
        }
    }
}
