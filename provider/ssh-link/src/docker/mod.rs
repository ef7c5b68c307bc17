//! The client of a Docker daemon: finding the one on a host, asking it, and saying why it gave no answer.

mod api;
mod diagnosis;
pub(crate) mod http;
mod identity;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::time::timeout;

pub(crate) use self::diagnosis::end_after;
use self::http::{Http, Reply};
pub use self::{
    api::Api,
    identity::{Identity, NewestContainers},
};
use crate::{
    base::{Cause, Deadline, Failure, Hint, Stage, hint, shell, text},
    session::{End, Request, Session, Stream},
    spec::{DockerTarget, Listen, filled},
};

const USUAL_SOCKET: &str = "/var/run/docker.sock";
/// A socket-activated daemon accepts at once and answers only when it has started.
pub const REPLY_PATIENCE: Duration = Duration::from_secs(20);
pub const EXIT_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default)]
pub struct Daemon {
    /// `docker.command`, with each word quoted.
    command: Option<String>,
    socket_path: Option<String>,
    pub listen: Listen,
    /// False for `until.docker`, which has no such settings as the two above.
    is_configurable: bool,
    /// A ping has found that the user's start-up files print something before dial-stdio runs.
    follows_noise: Arc<AtomicBool>,
}

impl Daemon {
    pub fn new(target: &DockerTarget) -> Result<Self, Failure> {
        let command = filled(target.command.as_ref()).map(|command| {
            let words = shlex::split(command).filter(|words| !words.is_empty());
            let words = words.ok_or_else(|| Failure::input("docker.command", "has a quote that is not closed"))?;
            Ok::<_, Failure>(words.iter().map(|word| shell::quote_path(word)).collect::<Vec<_>>().join(" "))
        });
        let socket_path = filled(target.socket_path.as_ref()).map(|path| path.trim_start_matches("unix://").to_owned());
        if socket_path.as_ref().is_some_and(|path| !path.starts_with('/')) {
            return Err(Failure::input("docker.socketPath", "must be an absolute path on the host"));
        }
        Ok(Self {
            command: command.transpose()?,
            socket_path,
            listen: target.listen.unwrap_or_default(),
            is_configurable: true,
            follows_noise: Arc::default(),
        })
    }

    pub fn dial_stdio_command(&self) -> String {
        let host = self.socket_path.as_ref().map(|path| format!(" -H {}", shell::quote(&format!("unix://{path}"))));
        format!("{}{} system dial-stdio", self.command.as_deref().unwrap_or("docker"), host.unwrap_or_default())
    }

    /// Opens the socket that the inputs name, or else dial-stdio. Also returns which, and why it was not the socket.
    pub async fn open<T, F>(&self, open: impl Fn(Request) -> F) -> Result<(T, Request, Option<Failure>), Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let mut refusal = None;
        if let Some(socket) = self.socket_path.clone().filter(|_| self.command.is_none()).map(Request::Socket) {
            match open(socket.clone()).await {
                Ok(stream) => return Ok((stream, socket, None)),
                Err(failure) => refusal = Some(failure),
            }
        }
        let (command, follows_noise) = (self.dial_stdio_command(), self.follows_noise.load(Ordering::Relaxed));
        let relay = if follows_noise { Request::relay_after_noise(&command) } else { Request::Relay(command) };
        Ok((open(relay.clone()).await?, relay, refusal))
    }

    /// Returns the daemon's API version, and the way by which it answered.
    pub async fn ping(&self, session: &Session) -> Result<(String, Request), Failure> {
        let pinged = match self.ping_as_set(session).await {
            Err(failure) if diagnosis::is_not_docker(&failure) => self.ping_after_noise(session, failure).await,
            pinged => pinged,
        };
        match pinged {
            Err(failure) if failure.stage == Stage::Check => Err(self.with_another_daemon(session, failure).await),
            answered => answered,
        }
    }

    /// This way comes second, since a key's forced command may allow only the very words that Docker's own client sends.
    async fn ping_after_noise(&self, session: &Session, first: Failure) -> Result<(String, Request), Failure> {
        if !session.runs_commands().await || self.follows_noise.swap(true, Ordering::Relaxed) {
            return Err(first);
        }
        self.ping_as_set(session).await
    }

    async fn ping_as_set(&self, session: &Session) -> Result<(String, Request), Failure> {
        let (mut stream, request, refusal) = self.open(|request| async move { session.open(&request).await }).await?;
        let reply = self.get(session, &mut stream, "/_ping").await.map_err(|mut failure| {
            failure.evidence.extend(refusal.map(|refusal| text!("before that: {}", &refusal.summary)));
            failure
        })?;
        Ok((reply.api_version.unwrap_or_default(), request))
    }

    /// `None` if the daemon will not say, as behind a proxy that allows only some requests.
    pub async fn identity(&self, session: &Session, way: &Request, api: &Api) -> Option<Identity> {
        let reply = self.get(session, &mut session.open(way).await.ok()?, &api.versioned("/info")).await.ok()?;
        serde_json::from_slice(&reply.body).ok()
    }

    /// A socket that sshd will forward and that leads to the very daemon that dial-stdio reaches, which is `wanted`.
    /// A context, `DOCKER_HOST`, rootless mode or a forced command can all make that another one than the usual.
    pub async fn find_direct_path(
        &self,
        session: &Session,
        api: &Api,
        wanted: impl Future<Output = Option<Identity>>,
    ) -> Option<Request> {
        if self.command.is_some() || self.socket_path.is_some() {
            return None;
        }
        let usual = Request::Socket(USUAL_SOCKET.into());
        let (wanted, at_usual) = tokio::join!(wanted, self.identity(session, &usual, api));
        let wanted = wanted?;
        if at_usual.is_some_and(|found| found.is_same_as(&wanted)) {
            return Some(usual);
        }
        let ask = session.run("docker context inspect --format '{{.Endpoints.docker.Host}}'");
        let (endpoint, _) = timeout(REPLY_PATIENCE, ask).await.ok()?.ok()?;
        let path = endpoint.lines().last()?.strip_prefix("unix://");
        let other = Request::Socket(path.filter(|path| *path != USUAL_SOCKET)?.into());
        self.identity(session, &other, api).await?.is_same_as(&wanted).then_some(other)
    }

    pub(crate) async fn get(&self, session: &Session, stream: &mut Stream, path: &str) -> Result<Reply, Failure> {
        match timeout(REPLY_PATIENCE, Http::on(stream).ask_last(&format!("GET {path}"))).await {
            Ok(Ok(reply)) if reply.is_ok() => Ok(reply),
            Ok(Ok(Reply { status, body, .. })) => {
                let failure = Failure::new(
                    Stage::Check,
                    Cause::NotReady,
                    text!("Docker answered with HTTP {}", u32::from(status)),
                );
                Err(failure.quoting("reply", &String::from_utf8_lossy(&body)).hint(read_the_log()).at(&session.place))
            }
            Ok(Err(error)) => Err(match end_after(&error, session, stream).await {
                Ok(end) => self.explain(session, &end),
                Err(not_docker) => not_docker,
            }),
            Err(_) => Err(Self::too_slow(session, Deadline::after(REPLY_PATIENCE))),
        }
    }

    pub fn too_slow(session: &Session, deadline: Deadline) -> Failure {
        Failure::new(Stage::Check, Cause::NotReady, text!("Docker did not answer within {}", deadline.describe()))
            .hint(read_the_log())
            .at(&session.place)
    }

    /// Whether dial-stdio says that it could not connect to the daemon.
    pub fn was_never_reached(end: &End) -> bool {
        end.status.is_some_and(|status| status != 0) && end.stderr.contains("failed to open the raw stream connection")
    }
}

/// For questions that we can do without. They take one round trip together.
pub(crate) async fn ask_all(session: &Session, way: &Request, api: &Api, requests: &[String]) -> Option<Vec<Reply>> {
    let requests: &Vec<_> = &requests.iter().map(|request| api.versioned(request)).collect();
    let mut stream = session.open(way).await.ok()?;
    timeout(REPLY_PATIENCE, Http::on(&mut stream).ask_all(requests, |reply| reply)).await.ok()?.ok()
}

fn read_the_log() -> Hint {
    hint!("check `systemctl status docker` and the daemon's log on the host")
}
