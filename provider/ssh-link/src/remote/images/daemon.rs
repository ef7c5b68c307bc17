//! The Docker daemon on the host: waiting for it, and sending it requests.

use std::{
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::Stream;
use tokio::time::timeout;

use super::inspected::Platform;
use crate::{
    base::{Cause, Failure, Stage, Trace, hint, lock, text},
    docker::{
        Daemon, REPLY_PATIENCE, end_after,
        http::{Http, Reply},
    },
    host::{HostClient, needs_sh},
    pool::Lease,
    session::Session,
    spec::DockerDaemon,
    wait::Check,
};

pub struct HostDaemon<'a> {
    host: &'a HostClient,
    way: Daemon,
    /// Between requests, and only while it is in good order.
    kept: Option<Lease>,
    pub platform: Platform,
}

/// Keeps the daemon that has answered.
struct DaemonAnswers<'a> {
    host: &'a HostClient,
    way: Daemon,
    answered: Mutex<Option<HostDaemon<'a>>>,
}

#[async_trait::async_trait]
impl Check for DaemonAnswers<'_> {
    async fn run(&self, session: &Arc<Session>, trace: &Trace) -> Result<(), Failure> {
        trace.enter_check(&session.place, 2, "the ping to Docker");
        match HostDaemon::open(self.host, &self.way).await {
            // A ping finds out more, such as another daemon that does answer. It cannot become root.
            Err(failure) if failure.stage == Stage::Check && !self.host.uses_sudo() => {
                Err(self.way.ping(session).await.err().filter(|other| other.stage == Stage::Check).unwrap_or(failure))
            }
            opened => opened.map(|daemon| *lock(&self.answered) = Some(daemon)),
        }
    }
}

impl<'a> HostDaemon<'a> {
    pub async fn wait_for(host: &'a HostClient, docker: &DockerDaemon, limit: Duration) -> Result<Self, Failure> {
        let check = DaemonAnswers { host, way: Daemon::new(&docker.as_target()?)?, answered: Mutex::default() };
        match Self::open(host, &check.way).await {
            Err(failure) if failure.cause != Cause::Fatal => host.wait_until(&check, limit).await?,
            opened => return opened,
        }
        lock(&check.answered).take().ok_or_else(|| Daemon::too_slow(&host.session()))
    }

    async fn open(host: &'a HostClient, way: &Daemon) -> Result<Self, Failure> {
        let mut daemon = Self { host, way: way.clone(), kept: None, platform: Platform::default() };
        let asked = timeout(REPLY_PATIENCE, daemon.ask("GET /version".into())).await;
        let reply = asked.map_err(|_| Daemon::too_slow(&host.session()))??;
        Ok(Self { platform: reply.json().ok_or_else(|| refused("say what it is", &reply))?, ..daemon })
    }

    pub async fn ask(&mut self, request: String) -> Result<Reply, Failure> {
        Ok(self.ask_all(&[request], |reply| reply).await?.remove(0))
    }

    /// The requests may be sent twice, since a daemon or sshd can close a stream that has been idle.
    pub async fn ask_all<T>(&mut self, requests: &[String], read: impl Fn(Reply) -> T) -> Result<Vec<T>, Failure> {
        loop {
            let (was_idle, mut lease) = (self.kept.is_some(), self.lease().await?);
            match Http::on(&mut lease.stream).ask_all(requests, &read).await {
                Ok(replies) => {
                    self.kept = Some(lease);
                    return Ok(replies);
                }
                Err(_) if was_idle => {}
                Err(error) => return Err(explain(&self.way, &error, lease).await),
            }
        }
    }

    pub async fn upload(
        &mut self,
        request: &str,
        body: impl Stream<Item = Result<Vec<u8>, Failure>>,
    ) -> Result<Reply, Failure> {
        let mut lease = self.lease().await?;
        match Http::on(&mut lease.stream).upload(request, body).await? {
            Ok((reply, is_sent)) => {
                self.kept = is_sent.then_some(lease);
                Ok(reply)
            }
            Err(error) => Err(explain(&self.way, &error, lease).await),
        }
    }

    async fn lease(&mut self) -> Result<Lease, Failure> {
        if let Some(lease) = self.kept.take() {
            return Ok(lease);
        }
        if self.host.uses_sudo() {
            let shell = self.host.shell().await?.ok_or_else(|| needs_sh("`sudo`"))?;
            return shell.become_relay(&self.way.dial_stdio_command()).await;
        }
        let host = self.host;
        Ok(self.way.open(|request| async move { host.open(&request).await }).await?.0)
    }
}

async fn explain(way: &Daemon, error: &io::Error, mut lease: Lease) -> Failure {
    let session = lease.session().clone();
    end_after(error, &session, &mut lease.stream)
        .await
        .map_or_else(|not_docker| not_docker, |end| way.explain_cut(&session, &end))
}

/// `deed` completes "Docker would not".
pub fn refused(deed: &'static str, reply: &Reply) -> Failure {
    failed(deed, &reply.message())
}

pub fn failed(deed: &'static str, said: &str) -> Failure {
    Failure::new(Stage::Image, Cause::Fatal, text!("Docker on the host would not {}", deed)).quoting("it says", said).hint(hint!(
        "if its disk is full, make room: `docker system df` on the host shows what takes it. Otherwise read the daemon's \
         log there. Then run Pulumi again"
    ))
}
