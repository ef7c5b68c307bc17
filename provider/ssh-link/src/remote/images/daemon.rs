//! The Docker daemon on the host: waiting for it, and sending it requests.

use std::time::Duration;

use futures_util::Stream;
use tokio::{
    io::AsyncWriteExt,
    time::{Instant, sleep, timeout},
};

use super::{
    http::{Http, Reply},
    inspected::Platform,
};
use crate::{
    base::{Cause, Failure, Stage, hint, text},
    pool::Lease,
    remote::{Visit, visit::needs_sh},
    wait::{Daemon, EXIT_PATIENCE, LOG_IN_AFRESH_AFTER, REPLY_PATIENCE},
};

pub struct HostDaemon<'a> {
    visit: &'a Visit,
    way: &'a Daemon,
    /// Between requests, and only while it is in good order.
    kept: Option<Lease>,
    pub platform: Platform,
}

impl<'a> HostDaemon<'a> {
    pub async fn wait_for(visit: &'a Visit, way: &'a Daemon, limit: Duration) -> Result<Self, Failure> {
        let mut daemon = Self { visit, way, kept: None, platform: Platform::default() };
        let (started, mut logged_in) = (Instant::now(), Instant::now());
        loop {
            let mut failure = match daemon.greet().await {
                Ok(platform) => return Ok(Self { platform, ..daemon }),
                Err(failure) if failure.cause == Cause::Fatal => return Err(failure),
                Err(failure) => failure,
            };
            let waited = started.elapsed();
            if waited >= limit {
                failure.outcome = Some(text!("gave up after {} s", waited.as_secs()));
                return Err(failure);
            }
            visit.reporter().status(&text!("waiting for Docker ({} s): {}", waited.as_secs(), &failure.summary));
            sleep(visit.poll()).await;
            if logged_in.elapsed() >= LOG_IN_AFRESH_AFTER {
                visit.log_out();
                logged_in = Instant::now();
            }
        }
    }

    async fn greet(&mut self) -> Result<Platform, Failure> {
        let failure = match timeout(REPLY_PATIENCE, self.ask("GET /version".into())).await {
            Ok(Ok(reply)) => return reply.json().ok_or_else(|| refused("say what it is", &reply)),
            Ok(Err(failure)) => failure,
            Err(_) => Daemon::too_slow(&self.visit.session()),
        };
        if failure.stage != Stage::Check || self.visit.uses_sudo() {
            return Err(failure);
        }
        // The check that a tunnel makes finds out more, such as another daemon that does answer.
        Err(self.way.ping(&self.visit.session()).await.err().unwrap_or(failure))
    }

    pub async fn ask(&mut self, request: String) -> Result<Reply, Failure> {
        Ok(self.ask_all(&[request], |reply| reply).await?.remove(0))
    }

    /// The requests may be sent twice, since a daemon or sshd can close a stream that has been idle.
    pub async fn ask_all<T>(&mut self, requests: &[String], read: impl Fn(Reply) -> T) -> Result<Vec<T>, Failure> {
        loop {
            let (was_idle, mut lease) = (self.kept.is_some(), self.lease().await?);
            match http(&mut lease).ask_all(requests, &read).await {
                Ok(replies) => {
                    self.kept = Some(lease);
                    return Ok(replies);
                }
                Err(_) if was_idle => {}
                Err(_) => return Err(self.explain(lease).await),
            }
        }
    }

    pub async fn upload(
        &mut self,
        request: &str,
        body: impl Stream<Item = Result<Vec<u8>, Failure>>,
    ) -> Result<Reply, Failure> {
        let mut lease = self.lease().await?;
        match http(&mut lease).upload(request, body).await? {
            Ok((reply, is_sent)) => {
                self.kept = is_sent.then_some(lease);
                Ok(reply)
            }
            Err(_) => Err(self.explain(lease).await),
        }
    }

    async fn lease(&mut self) -> Result<Lease, Failure> {
        if let Some(lease) = self.kept.take() {
            return Ok(lease);
        }
        if self.visit.uses_sudo() {
            let shell = self.visit.shell().await?.ok_or_else(|| needs_sh("`sudo`"))?;
            return shell.become_relay(&self.way.dial_stdio_command()).await.map_err(|cut| cut.0);
        }
        if let Some(socket) = self.way.named_socket()
            && let Ok(lease) = self.visit.open(&socket).await
        {
            return Ok(lease);
        }
        self.visit.open(&self.way.dial_stdio()).await
    }

    async fn explain(&mut self, mut lease: Lease) -> Failure {
        let stream = &mut lease.stream;
        let ending = async {
            let _ = stream.writer.shutdown().await;
            stream.ending.wait().await
        };
        let end = timeout(EXIT_PATIENCE, ending).await.unwrap_or_default();
        self.way.explain_cut(lease.session(), &end)
    }
}

fn http(lease: &mut Lease) -> Http<'_> {
    Http { reader: &mut *lease.stream.reader, writer: &mut *lease.stream.writer }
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
