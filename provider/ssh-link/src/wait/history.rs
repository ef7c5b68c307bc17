//! The tally of a wait's attempts.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::Instant;

use crate::base::{Cause, Failure, Stage, Text, Trace, own, text};

#[derive(Default)]
pub struct History {
    failures: BTreeMap<Stage, u32>,
    successful: u32,
    /// Of the running attempt's extra connects.
    connects_counted: u32,
    last: Option<Failure>,
    /// The position of the check at which `last` happened, or 0.
    pub last_check: u8,
    /// The failure that came furthest, which may explain more than the last: a ban after rejected logins, say.
    furthest: Option<Failure>,
    /// Something other than the target's silence was seen.
    eventful: bool,
    silent_since: Option<Instant>,
    /// The target took a connection, and did not show a changed key.
    pub target_answered: bool,
}

impl History {
    pub fn begin_attempt(&mut self) {
        self.connects_counted = 0;
    }

    pub fn record(&mut self, failure: &Failure, trace: &Trace) {
        self.count_extra_connects(trace);
        self.count(failure.stage, 1);
        self.eventful |= !failure.is_silence();
        self.target_answered |= failure.is_at_target() && failure.stage >= Stage::Banner && !failure.pin_changed;
        if failure.is_silence() && self.silent_since.is_none() {
            self.silent_since = Some(trace.since());
        }
        let rank = |failure: &Failure| (failure.is_at_target(), failure.stage);
        if self.furthest.as_ref().is_none_or(|furthest| rank(furthest) <= rank(failure)) {
            self.furthest = Some(failure.clone());
        }
        (self.last, self.last_check) = (Some(failure.clone()), trace.check());
    }

    pub fn record_success(&mut self, trace: &Trace) {
        self.count_extra_connects(trace);
        self.successful += 1;
        self.target_answered = true;
    }

    fn count_extra_connects(&mut self, trace: &Trace) {
        let counted = std::mem::replace(&mut self.connects_counted, trace.extra_connects());
        self.count(Stage::Connect, self.connects_counted - counted);
    }

    fn count(&mut self, stage: Stage, count: u32) {
        if count > 0 {
            *self.failures.entry(stage).or_default() += count;
        }
    }

    /// How long the target has been silent, if nothing else has been seen.
    pub fn unbroken_silence(&self) -> Option<Duration> {
        self.silent_since.filter(|_| !self.eventful).map(|since| since.elapsed())
    }

    /// Whether the target has shown itself to be a running SSH server. A proxy can take a connection for one that is not.
    pub fn has_met_the_target(&self) -> bool {
        self.furthest.as_ref().is_some_and(|failure| failure.is_at_target() && failure.stage > Stage::Banner)
    }

    pub fn last(&self) -> Option<&Failure> {
        self.last.as_ref()
    }

    pub fn attempts(&self) -> u32 {
        self.failures.values().sum::<u32>() + self.successful
    }

    /// Adds the tally to the failure that ended a wait.
    pub fn sum_up(&self, mut failure: Failure, elapsed: Duration, timeout: Duration) -> Failure {
        if timeout.is_zero() || (failure.cause == Cause::Fatal && self.attempts() <= 1) {
            return failure;
        }
        let verb = if elapsed >= timeout { "timed out" } else { "gave up" };
        failure.outcome = Some(text!("{} after {} s", verb, own(elapsed.as_secs_f64().round())));
        if let Some(furthest) = self.furthest.as_ref().filter(|furthest| furthest.stage > failure.stage) {
            failure.evidence.push(text!("earlier: {}", furthest.headline()));
        }
        let tally = self.failures.iter().map(|(stage, count)| text!("{} at {}", *count, *stage));
        failure.evidence(text!("failed attempts: {}", Text::join(tally, ", ")))
    }
}
