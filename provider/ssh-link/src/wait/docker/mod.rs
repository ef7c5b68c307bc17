//! Reaching the Docker daemon on a host.

mod diagnosis;
mod identity;

use std::time::Duration;

use tokio::{io::AsyncWriteExt, time::timeout};

pub use self::identity::Identity;
use crate::{
    base::{Cause, Failure, Hint, Stage, Text, hint, shell, text},
    formats::http::{self, Reply},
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
        })
    }

    pub fn dial_stdio(&self) -> Request {
        Request::Relay(self.dial_stdio_command())
    }

    pub fn dial_stdio_command(&self) -> String {
        let host = self.socket_path.as_ref().map(|path| format!(" -H {}", shell::quote(&format!("unix://{path}"))));
        format!("{}{} system dial-stdio", self.command.as_deref().unwrap_or("docker"), host.unwrap_or_default())
    }

    /// The way to try before dial-stdio.
    pub fn named_socket(&self) -> Option<Request> {
        self.socket_path.clone().filter(|_| self.command.is_none()).map(Request::Socket)
    }

    /// Returns the daemon's API version, and the way by which it answered.
    pub async fn ping(&self, session: &Session) -> Result<(String, Request), Failure> {
        match self.ping_as_set(session).await {
            Err(failure) if failure.stage == Stage::Check => Err(self.with_another_daemon(session, failure).await),
            answered => answered,
        }
    }

    async fn ping_as_set(&self, session: &Session) -> Result<(String, Request), Failure> {
        let mut note = None;
        if let Some(request) = self.named_socket() {
            match session.open(&request).await {
                Ok(stream) => {
                    return Ok((
                        self.get(session, stream, "/_ping").await?.head.api_version.unwrap_or_default(),
                        request,
                    ));
                }
                Err(failure) => note = Some(text!("before that: {}", &failure.summary)),
            }
        }
        let request = self.dial_stdio();
        let reply = self.get(session, session.open(&request).await?, "/_ping").await.map_err(|mut failure| {
            failure.evidence.extend(note);
            failure
        })?;
        Ok((reply.head.api_version.unwrap_or_default(), request))
    }

    /// `None` if the daemon will not say, as behind a proxy that allows only some requests.
    pub async fn identity(&self, session: &Session, way: &Request) -> Option<Identity> {
        let reply = self.get(session, session.open(way).await.ok()?, "/info").await.ok()?;
        serde_json::from_slice(&reply.body).ok()
    }

    /// A socket that sshd will forward and that leads to the very daemon that dial-stdio reaches, which is `wanted`.
    /// A context, `DOCKER_HOST`, rootless mode or a forced command can all make that another one than the usual.
    pub async fn find_direct_path(
        &self,
        session: &Session,
        wanted: impl Future<Output = Option<Identity>>,
    ) -> Option<Request> {
        if self.command.is_some() || self.socket_path.is_some() {
            return None;
        }
        let usual = Request::Socket(USUAL_SOCKET.into());
        let (wanted, at_usual) = tokio::join!(wanted, self.identity(session, &usual));
        let wanted = wanted?;
        if at_usual.is_some_and(|found| found.is_same_as(&wanted)) {
            return Some(usual);
        }
        let ask = session.run("docker context inspect --format '{{.Endpoints.docker.Host}}'");
        let (endpoint, _) = timeout(REPLY_PATIENCE, ask).await.ok()?.ok()?;
        let other =
            Request::Socket(endpoint.trim().strip_prefix("unix://").filter(|path| *path != USUAL_SOCKET)?.into());
        self.identity(session, &other).await?.is_same_as(&wanted).then_some(other)
    }

    async fn get(&self, session: &Session, mut stream: Stream, path: &str) -> Result<Reply, Failure> {
        let not_ready = |summary: Text| Failure::new(Stage::Check, Cause::NotReady, summary).at(&session.place);
        let exchange = async {
            // A command that has failed already cannot be written to, and its ending says why.
            let _ = stream.writer.write_all(format!("GET {path} HTTP/1.0\r\nHost: docker\r\n\r\n").as_bytes()).await;
            http::read_reply(&mut stream.reader).await
        };
        match timeout(REPLY_PATIENCE, exchange).await {
            Ok(Ok(reply)) if reply.head.status == 200 => Ok(reply),
            Ok(Ok(reply)) => Err(not_ready(text!("Docker answered with HTTP {}", u32::from(reply.head.status)))
                .quoting("reply", &String::from_utf8_lossy(&reply.body))
                .hint(read_the_log())),
            Ok(Err(received)) if received.is_empty() => {
                let _ = stream.writer.shutdown().await;
                Err(self.explain(session, &timeout(EXIT_PATIENCE, stream.ending.wait()).await.unwrap_or_default()))
            }
            Ok(Err(received)) => Err(not_ready("something other than Docker answered".into())
                .quoting("stdout", &String::from_utf8_lossy(&received))
                .hint(hint!("make this user's shell start-up files print nothing when there is no terminal"))),
            Err(_) => Err(Self::too_slow(session)),
        }
    }

    pub fn too_slow(session: &Session) -> Failure {
        Failure::new(Stage::Check, Cause::NotReady, "Docker did not answer within 20 s")
            .hint(read_the_log())
            .at(&session.place)
    }

    /// Whether dial-stdio says that it could not connect to the daemon.
    pub fn was_never_reached(end: &End) -> bool {
        end.status.is_some_and(|status| status != 0) && end.stderr.contains("failed to open the raw stream connection")
    }
}

fn read_the_log() -> Hint {
    hint!("check `systemctl status docker` and the daemon's log on the host")
}
