//! Getting one more connection for a tunnel, or finding that its host is gone.

use std::time::Duration;

use tokio::time::Instant;

use super::{Settings, TunnelReporter};
use crate::{
    Cause, Dialer, Failure,
    session::Session,
    sync::lock,
    wait::{Checks, Findings, Progress, Wait},
};

const GONE_AFTER: Duration = Duration::from_secs(10);

pub enum Dialed {
    Connected(Box<(Session, Findings)>),
    Gone(Failure),
    Failed(Failure),
}

pub struct Redial<'a> {
    pub settings: &'a Settings,
    pub dialer: &'a Dialer,
    pub reporter: &'a dyn TunnelReporter,
    pub checks: Checks,
}

impl Redial<'_> {
    /// `answered` is whether the host has ever answered in this process. Such a host is never taken for gone.
    pub async fn run(&self, mut timeout: Duration, answered: &mut bool) -> Dialed {
        let progress = Progress::default();
        if self.settings.api_version_if_gone.is_some() && !*answered {
            let (started, needed) = (Instant::now(), self.settings.reconnect.min(GONE_AFTER));
            let mut left = needed;
            let failure = loop {
                let failure = match self.wait(left, &progress, answered).await {
                    Ok(connected) => return Dialed::Connected(connected),
                    Err(failure) => failure,
                };
                // Time spent on a jump host is not the target's silence.
                let silence = lock(&progress.history).unbroken_silence();
                if !*answered
                    && (silence.is_some_and(|silence| silence >= needed)
                        || (failure.pin_changed && failure.is_at_target()))
                {
                    return Dialed::Gone(failure);
                }
                match silence.filter(|_| !*answered) {
                    Some(silence) => left = needed.saturating_sub(silence),
                    None => break failure,
                }
            };
            timeout = timeout.saturating_sub(started.elapsed());
            if failure.cause == Cause::Fatal || timeout.is_zero() {
                return Dialed::Failed(failure);
            }
        }
        self.wait(timeout, &progress, answered).await.map_or_else(Dialed::Failed, Dialed::Connected)
    }

    async fn wait(
        &self,
        timeout: Duration,
        progress: &Progress,
        answered: &mut bool,
    ) -> Result<Box<(Session, Findings)>, Failure> {
        let wait = Wait {
            dialer: self.dialer,
            connection: self.settings.connection.clone(),
            pins: self.settings.pins.clone(),
            checks: self.checks.clone(),
            timeout,
            poll: self.settings.poll,
            preview: false,
            reporter: self.reporter,
        };
        let result = wait.session(progress, true).await;
        *answered |= lock(&progress.history).target_answered;
        result.map(Box::new)
    }
}
