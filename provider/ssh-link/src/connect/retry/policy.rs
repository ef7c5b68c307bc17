//! When the next connection to one hop may start. A pure value: the caller brings the clock.

use std::time::Duration;

use tokio::time::Instant;

use crate::base::Cause;

/// A connect that has had no answer for this long gets a second one beside it.
pub const HEDGE_AFTER: Duration = Duration::from_millis(950);
/// A wait gives up this long after its first rejected login.
pub const REJECTION_PATIENCE: Duration = Duration::from_secs(180);

/// OpenSSH 9.8 adds a 5 s penalty for each failed login, and blocks the source once they pile up.
const AFTER_REJECTION: Duration = Duration::from_secs(6);
const WHILE_REFUSED: Duration = Duration::from_millis(220);
const MAX_JITTER: Duration = Duration::from_millis(60);
/// `ufw limit` refuses just like a closed port while it has seen 6 connections in this window.
const LIMITER_WINDOW: Duration = Duration::from_secs(30);
/// Four connections to a window, which leaves room for the tunnel's own after the wait.
const UNDER_LIMITER: Duration = Duration::from_secs(8);
/// iptables' `recent` module can count a refused connection twice. Three to a window get through that too.
const UNDER_STRICT_LIMITER: Duration = Duration::from_millis(10_500);
const STRICT_LIMITER_AFTER: Duration = Duration::from_secs(75);

#[derive(Clone, Debug, Default)]
pub struct Policy {
    last_start: Option<Instant>,
    /// How the last connection ended; `None` after a success.
    last_cause: Option<Cause>,
    refused_since: Option<Instant>,
    rejected_at: Option<Instant>,
    jitter: Duration,
}

impl Policy {
    /// `None` means at once. `poll` is the user's fixed cadence. A login that has never been rejected does not wait
    /// for those that have.
    pub fn next_start(&self, poll: Option<Duration>, was_rejected: bool) -> Option<Instant> {
        let paced = self.last_start.zip(self.last_cause).and_then(|(start, cause)| {
            let gap = match cause {
                Cause::NoAnswer => poll.unwrap_or(HEDGE_AFTER),
                Cause::Refused => poll.unwrap_or_else(|| self.gap_while_refused(start)),
                Cause::Rejected if was_rejected => poll.unwrap_or_default().max(AFTER_REJECTION),
                Cause::Rejected | Cause::NotReady | Cause::Fatal | Cause::Local => return None,
            };
            Some(start + gap)
        });
        paced.max(self.rejected_at.filter(|_| was_rejected).map(|at| at + AFTER_REJECTION))
    }

    fn gap_while_refused(&self, start: Instant) -> Duration {
        match self.refused_since.map_or(Duration::ZERO, |since| start.saturating_duration_since(since)) {
            refused if refused < LIMITER_WINDOW => WHILE_REFUSED + self.jitter,
            refused if refused < STRICT_LIMITER_AFTER => UNDER_LIMITER,
            _ => UNDER_STRICT_LIMITER,
        }
    }

    /// `jitter` is a random number from 0 to 1.
    pub fn started(&mut self, now: Instant, jitter: f64) {
        // Any limiter has let go after a window with no connection from us.
        if self.last_start.is_some_and(|last| now - last > LIMITER_WINDOW) {
            self.refused_since = None;
        }
        self.last_start = Some(now);
        self.jitter = MAX_JITTER.mul_f64(jitter);
    }

    pub fn ended(&mut self, now: Instant, cause: Option<Cause>) {
        self.last_cause = cause;
        self.refused_since = (cause == Some(Cause::Refused)).then(|| self.refused_since.unwrap_or(now));
        if cause == Some(Cause::Rejected) {
            self.rejected_at = Some(now);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection, prelude::*, sample, test_runner::RngSeed};

    use super::*;

    /// The start times, in seconds, of connections that end as `causes` say.
    fn starts(causes: impl IntoIterator<Item = Option<Cause>>, poll: Option<Duration>) -> Vec<f64> {
        let (zero, mut policy, mut random) = (Instant::now(), Policy::default(), fastrand::Rng::with_seed(5));
        let mut now = zero;
        let connect = |cause| {
            now = policy.next_start(poll, true).map_or(now, |due| due.max(now));
            policy.started(now, random.f64());
            policy.ended(now, cause);
            (now - zero).as_secs_f64()
        };
        causes.into_iter().map(connect).collect()
    }

    #[test]
    fn refusals_are_retried_fast_and_then_under_the_limit() {
        let starts = starts([Some(Cause::Refused); 200], None);
        let (fast, slow) = starts.split_at(starts.partition_point(|at| *at < 30.0));
        assert!(fast.windows(2).all(|pair| (0.2..0.3).contains(&(pair[1] - pair[0]))));
        assert!(slow.len() > 50 && slow.windows(6).all(|six| six[5] - six[0] > 30.0));
    }

    #[test]
    fn silence_is_retried_every_second_for_ever() {
        assert!(starts([Some(Cause::NoAnswer); 200], None).windows(2).all(|pair| pair[1] - pair[0] <= 1.0));
    }

    #[test]
    fn a_fixed_cadence_stays_fixed() {
        let starts = starts([Some(Cause::Refused); 50], Some(Duration::from_secs(2)));
        assert!(starts.windows(2).all(|pair| (pair[1] - pair[0] - 2.0).abs() < 1e-6));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..ProptestConfig::default() })]

        #[test]
        fn nothing_follows_a_rejection_within_six_seconds(
            causes in collection::vec(
                sample::select(vec![None, Some(Cause::NoAnswer), Some(Cause::Refused), Some(Cause::Rejected)]),
                2..40,
            ),
            poll in proptest::option::of((10u64..9000).prop_map(Duration::from_millis)),
        ) {
            for (pair, cause) in starts(causes.clone(), poll).windows(2).zip(causes) {
                prop_assert!(cause != Some(Cause::Rejected) || pair[1] - pair[0] > 5.999);
            }
        }
    }
}
