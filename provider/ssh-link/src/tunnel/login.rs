//! Logging in for a tunnel's pool.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use super::{Settings, TunnelReporter};
use crate::{
    base::{Failure, text},
    connect::{Dialer, Purpose, SharedLogin},
    pool::{Connector, Need},
    session::Session,
    wait::{Checks, Findings, Progress, Wait},
};

pub struct Login {
    pub settings: Settings,
    pub dialer: Arc<Dialer>,
    pub reporter: Arc<dyn TunnelReporter>,
    /// Set once the operation has turned out to be a preview: how long a host that is down is waited for.
    pub limit_in_preview: Arc<OnceLock<Duration>>,
    /// Set where two pools use this.
    pub shared: Option<Arc<SharedLogin>>,
}

impl Login {
    pub async fn wait(
        &self,
        checks: Checks,
        timeout: Duration,
        need: Need,
        progress: &Progress,
    ) -> Result<(Arc<Session>, Findings), Failure> {
        let wait = Wait {
            pins: self.settings.pins.clone(),
            checks,
            timeout,
            poll: self.settings.poll,
            shared_login: self.shared.as_ref().filter(|_| need == Need::First),
            ..Wait::new(&self.dialer, self.settings.connection.clone(), Purpose::Tunnel, &*self.reporter)
        };
        let (session, findings) = match self.limit_in_preview.get() {
            Some(limit) => wait.session_unless_down(*limit, progress).await?,
            None => wait.session(progress).await?,
        };
        if let Some(bytes) = session.transport.window_bytes() {
            self.reporter.debug(&text!("logged in; each stream has a window of {} MiB", bytes >> 20));
        }
        Ok((session, findings))
    }
}

#[async_trait::async_trait]
impl Connector for Login {
    async fn connect(&self, patience: Duration, need: Need) -> Result<Arc<Session>, Failure> {
        Ok(self.wait(Checks::default(), patience, need, &Progress::default()).await?.0)
    }
}
