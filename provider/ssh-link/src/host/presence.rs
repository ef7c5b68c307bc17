//! The verdict on whether a host is gone, for tunnels and resources alike.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use crate::{
    base::{Cause, Failure, Stage},
    wait::Progress,
};

pub const GONE_AFTER: Duration = Duration::from_secs(10);

pub struct ConnectFailure {
    pub failure: Failure,
    /// The host has been silent in this process, for 10 s on end, or another machine has answered in its place.
    pub seems_gone: bool,
}

impl ConnectFailure {
    /// Whether nothing there could be asked for a login, as opposed to a login that failed.
    pub fn is_down(&self) -> bool {
        let failure = &self.failure;
        let is_silent = (Stage::Resolve..=Stage::Banner).contains(&failure.stage) && failure.cause != Cause::Local;
        is_silent || failure.pin_changed
    }
}

impl From<Failure> for ConnectFailure {
    fn from(failure: Failure) -> Self {
        Self { failure, seems_gone: false }
    }
}

/// What one process has seen of a host.
#[derive(Default)]
pub struct Presence {
    has_answered: AtomicBool,
}

impl Presence {
    pub fn has_answered(&self) -> bool {
        self.has_answered.load(Ordering::Relaxed)
    }

    /// Call this after each wait for the host.
    pub fn note(&self, progress: &Progress) {
        self.has_answered.fetch_or(progress.history().target_answered, Ordering::Relaxed);
    }

    /// Waits just long enough for a verdict, and no longer than `timeout` for a silent host. `wait` is given the time for
    /// which to bear silence, and reports to `progress`.
    pub async fn probe<T, F>(
        &self,
        timeout: Duration,
        progress: &Progress,
        wait: impl Fn(Duration) -> F,
    ) -> Result<T, ConnectFailure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let needed = timeout.min(GONE_AFTER);
        let (mut left, mut first_silence) = (needed, None);
        loop {
            let waited = wait(left).await;
            self.note(progress);
            let Err(failure) = waited else { return Ok(waited?) };
            // Time spent on a jump host is not the target's silence.
            let Some(silence) = progress.history().unbroken_silence().filter(|_| !self.has_answered()) else {
                return Err(ConnectFailure { seems_gone: failure.is_another_machine(), failure });
            };
            let failure = first_silence.get_or_insert(failure).clone();
            left = needed.saturating_sub(silence);
            if left.is_zero() {
                return Err(ConnectFailure { failure, seems_gone: true });
            }
        }
    }
}
