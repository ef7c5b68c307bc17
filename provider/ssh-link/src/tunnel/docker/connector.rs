//! Getting a connection on which Docker answers, or finding that its host is gone.

use std::{
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use futures_util::FutureExt;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::listed::ListedObjects;
use crate::{
    base::{Cause, Failure, lock},
    docker::{Api, Daemon},
    host::Presence,
    pool::{Connector, Need},
    session::{Request, Session},
    tunnel::{Role, login::Login},
    wait::{Checks, Findings, Progress},
};

pub struct DockerConnector {
    login: Arc<Login>,
    pub daemon: Daemon,
    pub listed: ListedObjects,
    presence: Presence,
    /// What showed that the host is gone. The empty daemon then answers for it until the operation ends.
    gone: OnceLock<Failure>,
    /// How the daemon is reached.
    way: Arc<Mutex<Request>>,
    inspecting: Mutex<Option<AbortOnDropHandle<()>>>,
}

impl DockerConnector {
    pub fn new(login: Arc<Login>, daemon: Daemon) -> Self {
        let way = Arc::new(Mutex::new(Request::Relay(daemon.dial_stdio_command())));
        Self {
            login,
            daemon,
            listed: ListedObjects::default(),
            presence: Presence::default(),
            gone: OnceLock::new(),
            way,
            inspecting: Mutex::default(),
        }
    }

    pub fn way(&self) -> Request {
        lock(&self.way).clone()
    }

    pub fn is_gone(&self) -> bool {
        self.gone.get().is_some()
    }

    async fn log_in(&self, patience: Duration, need: Need) -> Result<(Arc<Session>, Findings), Failure> {
        let (progress, started) = (&Progress::default(), Instant::now());
        if let Some(failure) = self.gone.get() {
            return Err(failure.clone());
        }
        // sshd comes up before Docker does, so every new connection has to bring a ping back.
        let wait = |timeout| self.login.wait(Checks::docker(&self.daemon), timeout, need, progress);
        let mut left = patience;
        if self.login.settings.may_be_gone && !self.presence.has_answered() {
            let failed = match self.presence.probe(self.login.settings.reconnect, progress, wait).await {
                Ok(connected) => return Ok(connected),
                Err(failed) => failed,
            };
            let is_gone = failed.seems_gone && !self.presence.has_answered();
            if is_gone {
                self.login.reporter.presumed_gone(self.gone.get_or_init(|| failed.failure.clone()));
            }
            left = patience.saturating_sub(started.elapsed());
            if is_gone || failed.failure.cause == Cause::Fatal || left.is_zero() {
                return Err(failed.failure);
            }
        }
        let waited = wait(left).await;
        self.presence.note(progress);
        waited
    }

    /// Looks whether the daemon is still the recorded one, and for a quicker way to it. Clients are served meanwhile.
    fn inspect_daemon(&self, session: Arc<Session>, api: Api) {
        let (daemon, way, reporter) = (self.daemon.clone(), self.way.clone(), self.login.reporter.clone());
        let (recorded, first_way) = (self.login.settings.daemon.clone(), self.way());
        let inspecting = tokio::spawn(async move {
            let identity = daemon.identity(&session, &first_way, &api).shared();
            if let Some(direct) = daemon.find_direct_path(&session, &api, identity.clone()).await {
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

#[async_trait::async_trait]
impl Connector for DockerConnector {
    async fn connect(&self, patience: Duration, need: Need) -> Result<Arc<Session>, Failure> {
        let (session, findings) = self.log_in(patience, need).await?;
        if let Some(way) = findings.docker_request.filter(|_| need == Need::First) {
            let api = Api::of(&findings.docker_api_version.unwrap_or_default());
            // Before any client is served, since the link may go down right after the provider's ping.
            if self.login.settings.role == Role::Operation {
                self.listed.fetch_once(&session, &way, &api).await;
            }
            *lock(&self.way) = way;
            self.inspect_daemon(session.clone(), api);
        }
        Ok(session)
    }
}
