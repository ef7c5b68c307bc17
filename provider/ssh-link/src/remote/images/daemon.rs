//! The Docker daemon on the host: waiting for it, and sending it requests.

use std::{
    io,
    sync::{Arc, Mutex},
};

use futures_util::Stream;

use super::inspected::Platform;
use crate::{
    base::{Cause, Deadline, Failure, Stage, Trace, hint, lock, text},
    docker::{
        Api, Daemon, REPLY_PATIENCE, end_after,
        http::{Http, Reply},
    },
    host::{HostClient, needs_sh},
    pool::Lease,
    remote::upload::Format,
    session::Session,
    spec::DockerDaemon,
    wait::Check,
};

/// That of Docker 23.
const API_WITH_ZSTD: (u32, u32) = (1, 42);

pub struct HostDaemon<'a> {
    host: &'a HostClient,
    way: Daemon,
    /// Between requests, and only while it is in good order.
    kept: Option<Lease>,
    api: Api,
    pub platform: Platform,
    /// The best that it can load.
    pub format: Format,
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
        let open = || HostDaemon::open(self.host, &self.way, Deadline::after(REPLY_PATIENCE));
        let daemon = match open().await {
            // A ping finds out more, such as another daemon that does answer, or a way past a noisy login. It cannot become root.
            Err(failure) if failure.stage == Stage::Check && !self.host.uses_sudo() => {
                match self.way.ping(session).await {
                    Ok(_) => open().await?,
                    Err(other) => return Err(if other.stage == Stage::Check { other } else { failure }),
                }
            }
            opened => opened?,
        };
        *lock(&self.answered) = Some(daemon);
        Ok(())
    }
}

impl<'a> HostDaemon<'a> {
    /// The first try may take what is left of the user's time, and the wait after that goes by `deadline`.
    pub async fn wait_for(host: &'a HostClient, docker: &DockerDaemon, deadline: Deadline) -> Result<Self, Failure> {
        let check = DaemonAnswers { host, way: Daemon::new(&docker.as_target()?)?, answered: Mutex::default() };
        let first_try = host.deadline().at_most(REPLY_PATIENCE);
        match Self::open(host, &check.way, first_try).await {
            Err(failure) if first_try.has_passed() && deadline.has_passed() => return Err(failure),
            Err(failure) if failure.cause != Cause::Fatal => Box::pin(host.wait_until(&check, deadline)).await?,
            opened => return opened,
        }
        lock(&check.answered).take().ok_or_else(|| Daemon::too_slow(&host.session(), deadline))
    }

    async fn open(host: &'a HostClient, way: &Daemon, deadline: Deadline) -> Result<Self, Failure> {
        let (api, platform) = Default::default();
        let mut daemon = Self { host, way: way.clone(), kept: None, api, platform, format: Format::Gzip };
        let described = deadline.run(Box::pin(daemon.learn_what_it_is())).await;
        described.ok_or_else(|| Daemon::too_slow(&host.session(), deadline))?.map(|()| daemon)
    }

    async fn learn_what_it_is(&mut self) -> Result<(), Failure> {
        let reply = self.ask("GET /version".into()).await?;
        self.platform = reply.json().ok_or_else(|| refused("say what it is", &reply))?;
        let is_docker = reply.json::<serde_json::Value>().is_some_and(|all| all["Components"][0]["Name"] == "Engine");
        self.api = Api::of(&reply.api_version.unwrap_or_default());
        if is_docker && self.api.is_at_least(API_WITH_ZSTD) {
            self.format = Format::Zstd;
        }
        if self.platform.architecture() == "arm" {
            let info: serde_json::Value = self.ask("GET /info".into()).await?.json().unwrap_or_default();
            self.platform.take_variant_from(info["Architecture"].as_str().unwrap_or_default());
        }
        Ok(())
    }

    pub async fn ask(&mut self, request: String) -> Result<Reply, Failure> {
        Ok(self.ask_all(&[request], |reply| reply).await?.remove(0))
    }

    /// The requests may be sent twice, since a daemon or sshd can close a stream that has been idle.
    pub async fn ask_all<T>(&mut self, requests: &[String], read: impl Fn(Reply) -> T) -> Result<Vec<T>, Failure> {
        let requests: &Vec<_> = &requests.iter().map(|request| self.api.versioned(request)).collect();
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

    pub async fn upload(&mut self, request: &str, body: impl Stream<Item = Vec<u8>>) -> Result<Reply, Failure> {
        let mut lease = self.lease().await?;
        match Http::on(&mut lease.stream).upload(&self.api.versioned(request), body).await {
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
