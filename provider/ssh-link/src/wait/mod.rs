//! Waiting until a host is ready: logged in, with every check passed.

mod checks;
mod cloud_init;
mod history;
mod progress;
mod target;
#[cfg(test)]
#[cfg(unix)]
mod tests;

use std::{
    collections::HashSet,
    pin::pin,
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep, sleep_until, timeout};

pub(crate) use self::checks::{Check, Root};
pub use self::{
    checks::{Checks, Findings, LastCheck},
    target::Target,
};
pub(crate) use self::{
    progress::Progress,
    target::{TargetKind, explain_plain_end},
};
use crate::{
    base::{Activity, Cause, Failure, Reporter, Stage, Step, Trace},
    connect::{AFTER_REJECTION, Attempt, Dialer, Purpose, REJECTION_PATIENCE, SharedLogin},
    route::Pins,
    session::{Peer, Session},
    spec::Connection,
};

const CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// A new group membership needs a new login, though cloud-init's state does not. At this pace a connection limiter stays calm.
const LOG_IN_AFRESH_AFTER: Duration = Duration::from_secs(8);
const LOG_IN_AT_MOST_EVERY: Duration = Duration::from_secs(1);
/// How long a check or a sign-in may take when there is to be one attempt and so no deadline.
const SINGLE_CHECK_LIMIT: Duration = Duration::from_secs(60);
/// A little more than the pace under a connection limiter.
const MAX_OVERRUN: Duration = Duration::from_secs(12);
const PREVIEW_LIMIT: Duration = Duration::from_secs(10);

pub struct Wait<'a> {
    pub dialer: &'a Arc<Dialer>,
    pub connection: Arc<Connection>,
    pub pins: Pins,
    pub checks: Checks,
    /// Zero means one attempt. A preview tries for 10 s at most.
    pub timeout: Duration,
    /// Of the user's time, by the steps before this wait. It counts in the message.
    pub spent: Duration,
    pub poll: Option<Duration>,
    pub purpose: Purpose,
    pub reporter: &'a dyn Reporter,
    /// With this, the wait uses a login that another has made or is making.
    pub shared_login: Option<&'a Arc<SharedLogin>>,
    /// It runs after `checks`.
    pub last_check: LastCheck<'a>,
}

pub struct Ready {
    pub peer: Peer,
    pub pins: Pins,
    pub findings: Findings,
}

pub struct WaitReport {
    pub result: Result<Box<Ready>, Failure>,
    pub attempts: u32,
    pub elapsed: Duration,
    /// The stages of the last attempt.
    pub steps: Vec<Step>,
}

impl<'a> Wait<'a> {
    /// One attempt to log in, with no check.
    pub fn new(
        dialer: &'a Arc<Dialer>,
        connection: Arc<Connection>,
        purpose: Purpose,
        reporter: &'a dyn Reporter,
    ) -> Self {
        let (pins, checks, timeout, spent, poll, shared_login, last_check) = Default::default();
        Self { dialer, connection, pins, checks, timeout, spent, poll, purpose, reporter, shared_login, last_check }
    }

    pub async fn run(&self) -> WaitReport {
        let (started, progress) = (Instant::now(), Progress::default());
        let result = self.session(&progress).await.map(|(session, findings)| {
            Box::new(Ready { peer: session.peer.clone(), pins: Pins::of(&session), findings })
        });
        let attempts = progress.history().attempts();
        WaitReport { result, attempts, elapsed: started.elapsed(), steps: progress.trace().steps() }
    }

    /// Waits, and hands over the connection on which the checks passed.
    pub(crate) async fn session(&self, progress: &Progress) -> Result<(Arc<Session>, Findings), Failure> {
        self.session_starting_on(None, progress).await
    }

    /// The same, with a connection that is open already in place of the first login.
    pub(crate) fn session_starting_on<'f>(
        &'f self,
        open: Option<Arc<Session>>,
        progress: &'f Progress,
    ) -> BoxFuture<'f, Result<(Arc<Session>, Findings), Failure>> {
        Box::pin(async move {
            let started = Instant::now();
            let mut attempts = pin!(self.attempt_until_ready(open, progress));
            let ended = tokio::select! {
                biased;
                ended = &mut attempts => ended,
                () = self.deadline(started, progress) => Err(progress.timed_out()),
                never = progress.show(started, self.reporter) => match never {},
            };
            let spent = if self.timeout.is_zero() { Duration::ZERO } else { self.spent };
            ended.map_err(|failure| progress.history().sum_up(failure, spent + started.elapsed(), spent + self.timeout))
        })
    }

    /// The same, but a host that has not come as far as a key exchange is given up after `limit`. One that is only slow,
    /// or that waits for a person to sign in, has the whole timeout.
    pub(crate) async fn session_unless_down(
        &self,
        limit: Duration,
        progress: &Progress,
    ) -> Result<(Arc<Session>, Findings), Failure> {
        let started = Instant::now();
        let is_down = progress.until(|| {
            let (trace, history) = (progress.trace(), progress.history());
            let since = if history.last().is_some() { started } else { trace.since() };
            (trace.stage() <= Some(Stage::Banner) && !history.has_met_the_target()).then(|| since + limit)
        });
        tokio::select! {
            biased;
            ended = self.session(progress) => ended,
            () = is_down => {
                let failure = progress.timed_out();
                Err(progress.history().sum_up(failure, started.elapsed(), limit))
            }
        }
    }

    /// `None` means one attempt.
    fn time_limit(&self) -> Option<Duration> {
        let given = Some(self.timeout).filter(|timeout| !timeout.is_zero());
        if self.purpose == Purpose::Preview { Some(given.unwrap_or(PREVIEW_LIMIT).min(PREVIEW_LIMIT)) } else { given }
    }

    async fn deadline(&self, started: Instant, progress: &Progress) {
        let Some(limit) = self.time_limit() else {
            // `perDialTimeout` bounds the rest of an attempt.
            let is_unbounded =
                |trace: &Trace| trace.stage() > Some(Stage::Login) || trace.activity() == Activity::SigningIn;
            let ends = |trace: &Trace| is_unbounded(trace).then(|| trace.since() + SINGLE_CHECK_LIMIT);
            return progress.until(|| ends(&progress.trace())).await;
        };
        sleep_until(started + limit).await;
        // Cutting that short would either fail a host that is ready or pass one that is not.
        progress.until(|| (progress.trace().activity() != Activity::Deciding).then_some(started)).await;
        // Every wait really dials, even if an earlier one left the host on a slow pace.
        if progress.trace().activity() == Activity::Paced && self.purpose != Purpose::Preview {
            let has_failed = || progress.history().last().is_some();
            let dialed = progress.until(|| if has_failed() { Some(started) } else { progress.stalls_at() });
            let _ = timeout(MAX_OVERRUN + self.poll.unwrap_or_default(), dialed).await;
        }
    }

    async fn attempt_until_ready(
        &self,
        mut open: Option<Arc<Session>>,
        progress: &Progress,
    ) -> Result<(Arc<Session>, Findings), Failure> {
        let (mut first_rejection, mut warned, mut tried) = (None, HashSet::new(), Weak::new());
        let mut show_warnings = |trace: &Trace| {
            for warning in trace.warnings().into_iter().filter(|warning| warned.insert(warning.clone())) {
                self.reporter.warn(&warning);
            }
        };
        loop {
            let dialed = match open.take() {
                Some(session) => {
                    progress.begin(Arc::default());
                    Ok(session)
                }
                None => self.dial(progress, &tried).await,
            };
            let (trace, dialed_at) = (progress.trace(), Instant::now());
            show_warnings(&trace);
            let logged_in = dialed.as_ref().inspect(|session| tried = Arc::downgrade(session)).is_ok();
            let failure = match dialed {
                Ok(session) => match Box::pin(self.check(&session, progress)).await {
                    Ok(findings) => {
                        show_warnings(&trace);
                        progress.history().record_success(&trace);
                        return Ok((session, findings));
                    }
                    Err(failure) => failure,
                },
                Err(failure) => {
                    progress.record(&failure);
                    failure
                }
            };
            let is_rejected = failure.cause == Cause::Rejected;
            first_rejection = first_rejection.filter(|_| (is_rejected || !logged_in) && !failure.ends_by_itself);
            let out_of_patience =
                is_rejected && first_rejection.get_or_insert(dialed_at).elapsed() >= REJECTION_PATIENCE;
            if failure.cause == Cause::Fatal || out_of_patience || self.timeout.is_zero() {
                return Err(failure);
            }
            // The dialer paces only the attempts that failed at the host before the login was over.
            if failure.stage > Stage::Login || logged_in || failure.cause == Cause::Local {
                let pause = if is_rejected { AFTER_REJECTION } else { LOG_IN_AT_MOST_EVERY };
                trace.delayed(Activity::Paced, sleep_until(dialed_at + self.poll.unwrap_or(pause))).await;
            }
        }
    }

    async fn dial(&self, progress: &Progress, tried: &Weak<Session>) -> Result<Arc<Session>, Failure> {
        loop {
            let (connection, pins) = (self.connection.clone(), self.pins.clone());
            let attempt = Attempt { connection, pins, poll: self.poll, purpose: self.purpose, trace: Arc::default() };
            let (login, has_other_pins) = match self.shared_login {
                Some(shared) => shared.join(self.dialer, attempt, tried),
                None if self.checks.is_empty() && !self.purpose.carries_streams() => {
                    (self.dialer.dial_with_equals(attempt), false)
                }
                None => {
                    progress.begin(attempt.trace.clone());
                    return Box::pin(self.dialer.dial(&attempt)).await.map(Arc::new);
                }
            };
            progress.begin(login.trace);
            match login.outcome.await {
                Ok(session) if has_other_pins && !self.pins.admits(&Pins::of(&session)) => {}
                Err(failure) if has_other_pins && failure.stage == Stage::HostKey => {}
                outcome => return outcome,
            }
        }
    }

    /// Repeats the checks on one connection, until they pass or it is time for a new one.
    async fn check(&self, session: &Arc<Session>, progress: &Progress) -> Result<Findings, Failure> {
        let (logged_in, trace) = (Instant::now(), progress.trace());
        // Whoever has streams to open learns of a bad account when that fails.
        if !self.purpose.carries_streams() && self.checks.could_pass_in_error() {
            trace.enter(&session.place, Stage::Session);
            session.check_account(&trace).await.inspect_err(|failure| progress.record(failure))?;
        }
        loop {
            let failure = match self.checks.run(self.dialer, session, &trace, self.last_check.0).await {
                Ok(findings) => return Ok(findings),
                Err(failure) => session.root_cause(failure.at(&session.place)).await,
            };
            progress.record(&failure);
            if matches!(failure.cause, Cause::Fatal | Cause::Rejected) || self.timeout.is_zero() || !session.is_usable()
            {
                return Err(failure);
            }
            trace.delayed(Activity::Paced, sleep(self.poll.unwrap_or(CHECK_INTERVAL))).await;
            let awaits_cloud_init = trace.check() == cloud_init::POSITION && failure.stage == Stage::Check;
            if logged_in.elapsed() >= LOG_IN_AFRESH_AFTER && !awaits_cloud_init {
                return Err(failure);
            }
        }
    }
}
