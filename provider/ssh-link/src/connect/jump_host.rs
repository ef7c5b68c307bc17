//! The one login to a jump host that all hosts behind it share.

use std::sync::{Arc, Mutex};

use tokio::sync::MutexGuard;

use crate::{
    base::{Activity, Failure, Stage, Trace, lock},
    session::Session,
};

/// A connect through a jump host cannot be called off. It holds one of sshd's descriptors, of which there are usually
/// 1,024, until it times out after two minutes. With this many pending, a silent host gets no extra connects.
pub const HEDGE_BELOW_UNANSWERED: usize = 512;
/// With this many, further hosts get a new login, and so a new sshd process.
const REUSE_BELOW_UNANSWERED: usize = 768;

#[derive(Default)]
pub struct JumpHost {
    session: tokio::sync::Mutex<Option<Arc<Session>>>,
    latest: Mutex<Latest>,
}

/// Since the last success.
#[derive(Default)]
struct Latest {
    login: Option<Arc<Trace>>,
    failure: Option<Failure>,
}

impl JumpHost {
    /// Waits while another attempt logs in. The guard holds the session, if there is one that is worth using.
    pub async fn session(self: &Arc<Self>, trace: &Trace) -> MutexGuard<'_, Option<Arc<Session>>> {
        let jump_host = Arc::downgrade(self);
        trace.explain_queue_with(Arc::new(move || jump_host.upgrade()?.obstacle()));
        let mut session = trace.delayed(Activity::Queued, self.session.lock()).await;
        session
            .take_if(|session| !session.is_usable() || session.transport.unanswered_opens() >= REUSE_BELOW_UNANSWERED);
        session
    }

    /// Runs `login` where those who are queued behind it can see how it goes.
    pub async fn log_in(
        &self,
        trace: &Arc<Trace>,
        login: impl Future<Output = Result<Session, Failure>>,
    ) -> Result<Session, Failure> {
        lock(&self.latest).login = Some(trace.clone());
        let result = login.await;
        // Another attempt may well trust a host key that this one did not.
        let failure = result.as_ref().err().filter(|failure| failure.stage != Stage::HostKey).cloned();
        *lock(&self.latest) = Latest { login: None, failure };
        result
    }

    fn obstacle(&self) -> Option<Failure> {
        let latest = lock(&self.latest);
        let running = latest.login.as_ref().filter(|login| login.activity() == Activity::Working);
        running.map(|login| login.stalled()).or_else(|| latest.failure.clone())
    }
}
