//! The end of the time that a user has given, for the steps that have limits of their own.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::{Text, own, text};

/// A step that begins as the time runs out is not blamed for that.
const LEAST_FOR_A_STEP: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct Deadline {
    started: Instant,
    /// Zero means one attempt, which only a step's own limit ends.
    limit: Duration,
}

impl Deadline {
    pub fn after(limit: Duration) -> Self {
        Self { started: Instant::now(), limit }
    }

    pub fn spent(self) -> Duration {
        self.started.elapsed()
    }

    pub fn has_passed(self) -> bool {
        self.spent() >= self.limit
    }

    /// For the next step. Zero means one attempt.
    pub fn left(self) -> Duration {
        if self.limit.is_zero() { self.limit } else { self.limit.saturating_sub(self.spent()).max(LEAST_FOR_A_STEP) }
    }

    /// For a step that begins now, and has `own_limit`.
    #[must_use]
    pub fn at_most(self, own_limit: Duration) -> Self {
        if self.limit.is_zero() || own_limit < self.left() { Self::after(own_limit) } else { self }
    }

    /// `None` if the time has run out first.
    pub async fn run<T>(self, step: impl Future<Output = T>) -> Option<T> {
        if self.limit.is_zero() {
            return Some(step.await);
        }
        timeout(self.left(), step).await.ok()
    }

    pub fn describe(self) -> Text {
        text!("{} s", own(self.limit.as_secs_f64()))
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_step_ends_at_the_earlier_limit_and_names_it() {
        for (users, spent, ends_at, named) in
            [(5, 2, 5, "5 s"), (600, 2, 62, "60 s"), (600, 590, 600, "600 s"), (0, 2, 62, "60 s"), (5, 5, 6, "5 s")]
        {
            let whole = Deadline::after(Duration::from_secs(users));
            tokio::time::sleep(Duration::from_secs(spent)).await;
            let step = whole.at_most(Duration::from_secs(60));
            assert_eq!(step.run(pending::<()>()).await, None);
            assert_eq!((whole.spent().as_secs(), step.describe().plain().as_str()), (ends_at, named));
        }
    }
}
