//! What a wait's attempts have come to so far. The status line and the deadline watch it.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use tokio::{sync::Notify, time::Instant};

use super::history::History;
use crate::base::{Activity, Failure, Reporter, STALLED_AFTER, Text, Trace, lock, sleep_until_some, text};

/// A slow check that is only being repeated says less than how it ended last time.
const REPEATED_CHECK_STALLED_AFTER: Duration = Duration::from_secs(30);
const REPEAT_STATUS_AFTER: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Progress {
    history: Mutex<History>,
    trace: Mutex<Arc<Trace>>,
    changed: Notify,
}

impl Progress {
    pub fn history(&self) -> MutexGuard<'_, History> {
        lock(&self.history)
    }

    /// Of the attempt that is running, or else of the last one.
    pub(super) fn trace(&self) -> Arc<Trace> {
        lock(&self.trace).clone()
    }

    pub(super) fn begin(&self, trace: Arc<Trace>) {
        *lock(&self.trace) = trace;
        self.history().begin_attempt();
        self.changed.notify_waiters();
    }

    pub(super) fn record(&self, failure: &Failure) {
        self.history().record(failure, &self.trace());
        self.changed.notify_waiters();
    }

    /// Resolves once the moment that `due` names has come. It is asked again after every change.
    pub(super) async fn until(&self, due: impl Fn() -> Option<Instant>) {
        loop {
            let trace = self.trace();
            let (changed, moved_on) = (self.changed.notified(), trace.changed());
            let due = due();
            if due.is_some_and(|due| due <= Instant::now()) {
                return;
            }
            tokio::select! {
                () = changed => {}
                () = moved_on => {}
                () = sleep_until_some(due) => {}
            }
        }
    }

    /// When the running attempt counts as stalled, if it stays where it is.
    pub(super) fn stalls_at(&self) -> Option<Instant> {
        let trace = self.trace();
        if trace.activity() == Activity::SigningIn {
            return Some(trace.since());
        }
        let is_repeat = (1..=self.history().last_check).contains(&trace.check());
        let patience = if is_repeat { REPEATED_CHECK_STALLED_AFTER } else { STALLED_AFTER };
        (trace.activity() == Activity::Working && trace.stage().is_some()).then(|| trace.since() + patience)
    }

    fn stall(&self) -> Option<Failure> {
        self.stalls_at().filter(|at| *at <= Instant::now()).map(|_| self.trace().stalled())
    }

    /// The failure to report when the time has run out.
    pub(super) fn timed_out(&self) -> Failure {
        let (stall, last) = (self.stall(), self.history().last().cloned());
        if let (None, Some(last)) = (&stall, last) {
            return last;
        }
        let failure = stall.unwrap_or_else(|| self.trace().cut_short());
        self.record(&failure);
        failure
    }

    fn obstacle(&self) -> Option<Failure> {
        self.stall().or_else(|| self.history().last().cloned())
    }

    /// Without a terminal the engine prints every status as a line, so only news is shown at once.
    pub(super) async fn show(&self, started: Instant, reporter: &dyn Reporter) -> Infallible {
        let mut shown: Option<(Text, Instant)> = None;
        loop {
            let is_news = |failure: &Failure| shown.as_ref().is_none_or(|(reason, _)| *reason != failure.headline());
            self.until(|| {
                if self.obstacle().is_some_and(|failure| is_news(&failure)) {
                    return Some(started);
                }
                let repeat =
                    shown.as_ref().filter(|_| self.obstacle().is_some()).map(|(_, at)| *at + REPEAT_STATUS_AFTER);
                repeat.into_iter().chain(self.stalls_at().filter(|at| *at > Instant::now())).min()
            })
            .await;
            let Some(failure) = self.obstacle() else { continue };
            if is_news(&failure) && self.trace().activity() == Activity::SigningIn {
                // A status line may be cut to the width of the terminal, and the link with it.
                reporter.warn(&Text::from(&failure));
            } else if is_news(&failure) {
                reporter.debug(&Text::from(&failure));
            }
            reporter.status(&text!("waiting {} s for {}", started.elapsed().as_secs(), failure.headline()));
            shown = Some((failure.headline(), Instant::now()));
        }
    }
}
