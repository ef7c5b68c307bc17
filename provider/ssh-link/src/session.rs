//! A logged-in connection and the streams that it carries, whichever client made it.

use std::{
    io,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll},
    time::Duration,
};

use futures_util::future::BoxFuture;
use tokio::{
    io::{AsyncBufRead, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf},
    sync::watch,
};

use crate::{Cause, Failure, Place, Stage, cleanup, keys, known_hosts::Presented, route::Hop};

/// How much of a command's stdout is kept. The rest is read and dropped.
pub const MAX_STDOUT_BYTES: u64 = 64 * 1024;

/// Begins the reason why we cut a stream whose client stopped reading.
pub const STALLED: &str = "its client read nothing";
pub const SLOT_RETRIES: u32 = 6;
const SLOT_LAG: Duration = Duration::from_millis(25);
const SWEEP_LIMIT: Duration = Duration::from_secs(2);

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// A host that we logged in to, with its settings resolved.
#[derive(Clone, Debug)]
pub struct Peer {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub server_version: String,
    pub(crate) presented: Presented,
}

impl Peer {
    pub fn host_key(&self) -> String {
        keys::bare(&self.presented.key)
    }

    pub fn host_key_fingerprint(&self) -> String {
        keys::fingerprint(&self.presented.key)
    }
}

/// What a stream is connected to on the far side.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    Exec(String),
    Tcp { host: String, port: u16 },
    Socket(String),
}

#[derive(Debug)]
pub enum OpenError {
    /// The server's policy does not allow it.
    Forbidden(String),
    /// The server tried and failed. For a command, this is how it says that `MaxSessions` is reached.
    Refused(String),
    Lost(String),
}

pub trait Transport: Send + Sync {
    fn open<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Stream, OpenError>>;
    fn is_closed(&self) -> bool;
    /// Whether a new stream would be held up: by a client that is not reading, or by a link that has gone quiet.
    fn is_congested(&self) -> bool;
}

pub struct Session {
    pub transport: Arc<dyn Transport>,
    pub place: Place,
    pub peer: Peer,
    /// The jump hosts on the way, outermost first.
    pub via: Vec<Peer>,
    /// A user's command may still be running on the host.
    unfinished: AtomicBool,
}

/// Ends the commands of this connection alone, on Linux. sshd leaves a command running when its channel closes, and
/// ignores a request to signal it for root.
const SWEEP: &str = r#"for p in $(cat /proc/$PPID/task/*/children); do [ $p != $$ ] && [ -n "$SSH_CONNECTION" ] && tr '\0' '\n' </proc/$p/environ | grep -qxF "SSH_CONNECTION=$SSH_CONNECTION" && kill -TERM -$p; done 2>/dev/null"#;

impl Drop for Session {
    fn drop(&mut self) {
        if self.unfinished.load(Ordering::Relaxed) && !self.transport.is_closed() {
            let transport = self.transport.clone();
            cleanup::spawn(async move {
                let sweep = async {
                    let mut stream = transport.open(&Request::Exec(SWEEP.into())).await.ok()?;
                    Some(stream.ending.wait().await)
                };
                let _ = tokio::time::timeout(SWEEP_LIMIT, sweep).await;
            });
        }
    }
}

impl Session {
    pub fn new(transport: Box<dyn Transport>, hop: &Hop, server_version: String, presented: Presented) -> Self {
        let peer = Peer { host: hop.host.clone(), port: hop.port, user: hop.user.clone(), server_version, presented };
        Self {
            transport: transport.into(),
            place: hop.place.clone(),
            peer,
            via: Vec::new(),
            unfinished: AtomicBool::new(false),
        }
    }

    /// Call this before starting a user's command that may never end by itself.
    pub fn sweep_on_close(&self) {
        self.unfinished.store(true, Ordering::Relaxed);
    }

    /// Runs `command` to its end with nothing on its stdin.
    pub async fn run(&self, command: &str) -> Result<(String, End), Failure> {
        let mut stream = self.open(&Request::Exec(command.to_owned())).await?;
        let others_unfinished = self.unfinished.swap(true, Ordering::Relaxed);
        let _ = stream.writer.shutdown().await;
        let mut stdout = Vec::new();
        // A lost connection shows in the ending, so read errors add nothing.
        let _ = (&mut stream.reader).take(MAX_STDOUT_BYTES).read_to_end(&mut stdout).await;
        let _ = tokio::io::copy_buf(&mut stream.reader, &mut tokio::io::sink()).await;
        let end = stream.ending.wait().await;
        self.unfinished.store(others_unfinished, Ordering::Relaxed);
        match &end.lost {
            Some(reason) => Err(self.lost(reason)),
            None => Ok((String::from_utf8_lossy(&stdout).into_owned(), end)),
        }
    }

    pub async fn open(&self, request: &Request) -> Result<Stream, Failure> {
        self.open_patiently(request, SLOT_RETRIES).await.map_err(|error| self.explain(request, &error))
    }

    /// sshd frees a command's slot a little after its close, so a refusal is tried again, each time more slowly.
    pub async fn open_patiently(&self, request: &Request, retries: u32) -> Result<Stream, OpenError> {
        for retry in 0..retries {
            match self.transport.open(request).await {
                Err(OpenError::Refused(_)) if matches!(request, Request::Exec(_)) => {
                    tokio::time::sleep(SLOT_LAG * 2u32.pow(retry)).await;
                }
                opened => return opened,
            }
        }
        self.transport.open(request).await
    }

    pub fn lost(&self, reason: &str) -> Failure {
        if reason.starts_with(STALLED) {
            return Failure::new(
                Stage::Session,
                Cause::NotReady,
                format!("{reason}, which held up the other streams on its connection"),
            )
            .hint("write the output to a file before paging through it, or set `client: \"openssh\"`, which never cuts")
            .at(&self.place);
        }
        Failure::new(Stage::Session, Cause::NotReady, "the connection was lost")
            .quoting("cause", reason)
            .hint("the host may be rebooting; if it keeps happening, read sshd's log there")
            .at(&self.place)
    }

    pub fn explain(&self, request: &Request, error: &OpenError) -> Failure {
        let failure = |cause, summary: String, said: &str| {
            Failure::new(Stage::Session, cause, summary).quoting("server says", said).at(&self.place)
        };
        match (request, error) {
            (_, OpenError::Lost(reason)) => self.lost(reason),
            (Request::Exec(_), OpenError::Forbidden(said) | OpenError::Refused(said)) => {
                failure(Cause::NotReady, "the server would not run a command".into(), said)
                    .hint("check `MaxSessions` in sshd_config, and that this account may run commands")
            }
            (Request::Tcp { host, port }, OpenError::Forbidden(said)) => {
                failure(Cause::Fatal, format!("the server forbids forwarding to {host}:{port}"), said).hint(
                    "allow it with `AllowTcpForwarding` and `PermitOpen` in sshd_config, and take `restrict` or \
                     `no-port-forwarding` off the key in authorized_keys",
                )
            }
            (Request::Tcp { host, port }, OpenError::Refused(said)) => {
                failure(Cause::NotReady, format!("the server could not connect to {host}:{port}"), said)
                    .hint("check that the service is running and listens there; the address is as seen from the server")
            }
            (Request::Socket(path), OpenError::Forbidden(said)) => {
                failure(Cause::Fatal, format!("the server does not forward Unix sockets such as {path}"), said)
                    .hint("use a `stdio` target with a relay such as `socat - UNIX-CONNECT:<path>`")
            }
            (Request::Socket(path), OpenError::Refused(said)) => {
                failure(Cause::NotReady, format!("the server could not connect to the socket {path}"), said).hint(
                    "check that the socket exists, that this user may open it, and that sshd_config allows both \
                     `AllowStreamLocalForwarding` and `AllowTcpForwarding`; sshd does not say which it is",
                )
            }
        }
    }
}

/// How a stream ended.
#[derive(Clone, Debug, Default)]
pub struct End {
    pub status: Option<u32>,
    pub signal: Option<String>,
    pub stderr: String,
    /// Why it was cut short, if it was.
    pub lost: Option<String>,
}

impl End {
    pub fn succeeded(&self) -> bool {
        self.status == Some(0)
    }

    /// Completes a sentence that starts with the command.
    pub fn describe(&self) -> String {
        match (self.status, &self.signal) {
            (Some(status), _) => format!("exited with status {status}"),
            (None, Some(signal)) => format!("was killed by signal {signal}"),
            (None, None) => "ended without an exit status".to_owned(),
        }
    }
}

#[derive(Clone)]
pub struct Ending(pub watch::Receiver<Option<End>>);

impl Ending {
    pub async fn wait(&mut self) -> End {
        let end = self.0.wait_for(Option::is_some).await.ok().and_then(|end| end.clone());
        end.unwrap_or_else(|| End { lost: Some("the connection closed".into()), ..End::default() })
    }
}

/// Dropping the stream closes it and ends its remote command. Shutting `writer` down sends only an EOF.
pub struct Stream {
    /// Fails, rather than ends, when the stream is cut short.
    pub reader: Box<dyn AsyncBufRead + Send + Unpin>,
    /// A write can wait for ever once the far side has closed, so race it with `ending`.
    pub writer: Box<dyn AsyncWrite + Send + Unpin>,
    pub ending: Ending,
}

impl AsyncRead for Stream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.reader).poll_read(cx, buf)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.writer).poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.writer).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.writer).poll_shutdown(cx)
    }
}
