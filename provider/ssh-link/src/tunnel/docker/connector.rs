//! Getting a connection on which Docker answers, or finding that its host is gone.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::{BoxFuture, FutureExt};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    base::{Cause, Failure, lock},
    pool::{Connector, Need},
    session::{Request, Session},
    tunnel::login::Login,
    wait::{Checks, Daemon, Findings, Progress},
};

const GONE_AFTER: Duration = Duration::from_secs(10);

pub struct DockerConnector {
    login: Arc<Login>,
    pub daemon: Daemon,
    host: Mutex<Host>,
    /// How the daemon is reached.
    way: Arc<Mutex<Request>>,
    inspecting: Mutex<Option<AbortOnDropHandle<()>>>,
}

#[derive(Clone)]
enum Host {
    /// The user has said that it may be gone, and it has not answered yet.
    Doubtful,
    /// Once it has answered, a host is never taken for gone.
    There,
    Gone(Failure),
}

impl DockerConnector {
    pub fn new(login: Arc<Login>, daemon: Daemon) -> Self {
        let host = Mutex::new(if login.settings.api_version_if_gone.is_some() { Host::Doubtful } else { Host::There });
        let way = Arc::new(Mutex::new(daemon.dial_stdio()));
        Self { login, daemon, host, way, inspecting: Mutex::default() }
    }

    pub fn way(&self) -> Request {
        lock(&self.way).clone()
    }

    /// If the host is gone, the API version that its daemon had.
    pub fn gone(&self) -> Option<&str> {
        self.login.settings.api_version_if_gone.as_deref().filter(|_| matches!(*lock(&self.host), Host::Gone(_)))
    }

    async fn log_in(&self, patience: Duration, need: Need) -> Result<(Arc<Session>, Findings), Failure> {
        let (host, progress, started) = (lock(&self.host).clone(), Progress::default(), Instant::now());
        let failure = match host {
            Host::Gone(failure) => return Err(failure),
            Host::There => return self.wait(patience, need, &progress).await,
            Host::Doubtful => match self.wait_for_any_answer(&progress).await {
                Ok(connected) => return Ok(connected),
                Err(failure) => failure,
            },
        };
        let left = patience.saturating_sub(started.elapsed());
        if self.gone().is_some() || failure.cause == Cause::Fatal || left.is_zero() {
            return Err(failure);
        }
        self.wait(left, need, &progress).await
    }

    /// The host is gone if it is silent for long enough, or if another machine answers at its address.
    async fn wait_for_any_answer(&self, progress: &Progress) -> Result<(Arc<Session>, Findings), Failure> {
        let needed = self.login.settings.reconnect.min(GONE_AFTER);
        let mut left = needed;
        loop {
            let failure = match self.wait(left, Need::First, progress).await {
                Err(failure) if matches!(*lock(&self.host), Host::Doubtful) => failure,
                answered => return answered,
            };
            // Time spent on a jump host is not the target's silence.
            let silence = progress.history().unbroken_silence();
            if silence.is_some_and(|silence| silence >= needed) || failure.is_another_machine() {
                self.login.reporter.presumed_gone(&failure);
                *lock(&self.host) = Host::Gone(failure.clone());
                return Err(failure);
            }
            left = needed.saturating_sub(silence.ok_or(failure)?);
        }
    }

    /// sshd comes up before Docker does, so every new connection has to bring a ping back.
    async fn wait(
        &self,
        timeout: Duration,
        need: Need,
        progress: &Progress,
    ) -> Result<(Arc<Session>, Findings), Failure> {
        let result = self.login.wait(Checks::docker(&self.daemon), timeout, need, progress).await;
        if progress.history().target_answered {
            *lock(&self.host) = Host::There;
        }
        result
    }

    /// Looks whether the daemon is still the recorded one, and for a quicker way to it. Clients are served meanwhile.
    fn inspect_daemon(&self, session: Arc<Session>) {
        let (daemon, way, reporter) = (self.daemon.clone(), self.way.clone(), self.login.reporter.clone());
        let (recorded, first_way) = (self.login.settings.daemon.clone(), self.way());
        let inspecting = tokio::spawn(async move {
            let identity = daemon.identity(&session, &first_way).shared();
            if let Some(direct) = daemon.find_direct_path(&session, identity.clone()).await {
                *lock(&way) = direct;
                reporter.debug(&"forwarding Docker's socket directly".into());
            }
            // Only an update of the tunnel renews the record. Once the daemon has containers, something has followed.
            if let Some(recorded) = recorded
                && identity.await.is_some_and(|found| found.digest() != recorded && found.has_no_containers())
            {
                reporter.reached_an_empty_daemon();
            }
        });
        *lock(&self.inspecting) = Some(AbortOnDropHandle::new(inspecting));
    }
}

impl Connector for DockerConnector {
    fn connect(&self, patience: Duration, need: Need) -> BoxFuture<'_, Result<Arc<Session>, Failure>> {
        Box::pin(async move {
            let (session, findings) = self.log_in(patience, need).await?;
            if let Some(way) = findings.docker_request.filter(|_| need == Need::First) {
                *lock(&self.way) = way;
                self.inspect_daemon(session.clone());
            }
            Ok(session)
        })
    }
}
