//! Copying between a local client and its stream, in two independent halves.

use std::{
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    time::{Instant, sleep, timeout},
};

use super::{listener::Client, member::Lease};
use crate::{
    docker::http::RequestLine,
    session::{End, Stream},
    sync::lock,
};

const SMALL_BUFFER: usize = 16 * 1024;
const LARGE_BUFFER: usize = 128 * 1024;
const QUIET_AFTER: Duration = Duration::from_millis(100);
const HANG_UP_POLL: Duration = Duration::from_secs(1);
/// A command's exit status can arrive after its output has ended.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);
const FINISH_LIMIT: Duration = Duration::from_secs(600);
/// A command that only closed its stdout delays its half-close by this much.
const EXIT_GLANCE: Duration = Duration::from_millis(250);

/// Whether any client of a tunnel is in the middle of something.
#[derive(Default)]
pub struct Traffic {
    awaiting_reply: AtomicUsize,
    last: Mutex<Option<Instant>>,
}

impl Traffic {
    pub fn touch(&self) {
        *lock(&self.last) = Some(Instant::now());
    }

    pub fn is_quiet(&self) -> bool {
        self.awaiting_reply.load(Ordering::Relaxed) == 0
            && lock(&self.last).is_none_or(|last| last.elapsed() > QUIET_AFTER)
    }
}

#[derive(Clone, Copy, Default)]
#[allow(clippy::struct_excessive_bools)]
pub struct Turn {
    client_spoke_last: bool,
    /// How many pieces the client has sent.
    pub pieces: usize,
    /// A Docker request has been sent, and no byte of its reply has come.
    pub unanswered: bool,
    /// The latest Docker request reads a network.
    pub reads_a_network: bool,
    /// It is a read, on a connection that has served before. If that closes unanswered, HTTP clients ask again.
    pub client_would_retry: bool,
}

/// Follows whose turn it is on one client's connection.
pub struct Conversation<'a> {
    traffic: &'a Traffic,
    is_docker: bool,
    turn: Mutex<Turn>,
}

impl<'a> Conversation<'a> {
    pub fn new(traffic: &'a Traffic, is_docker: bool) -> Self {
        Self { traffic, is_docker, turn: Mutex::default() }
    }

    pub fn turn(&self) -> Turn {
        *lock(&self.turn)
    }

    pub fn client_said(&self, bytes: &[u8]) {
        let mut turn = lock(&self.turn);
        turn.pieces = turn.pieces.saturating_add(1);
        if !std::mem::replace(&mut turn.client_spoke_last, true) {
            self.traffic.awaiting_reply.fetch_add(1, Ordering::Relaxed);
            if let Some(request) = RequestLine::parse(bytes).filter(|_| self.is_docker) {
                (turn.unanswered, turn.reads_a_network) = (true, request.reads_a_network());
                turn.client_would_retry = turn.pieces > 1 && matches!(request.method, "GET" | "HEAD");
            }
        }
    }

    pub fn server_replied(&self) {
        let mut turn = lock(&self.turn);
        turn.unanswered = false;
        if std::mem::take(&mut turn.client_spoke_last) {
            self.traffic.awaiting_reply.fetch_sub(1, Ordering::Relaxed);
        }
        self.traffic.touch();
    }
}

impl Drop for Conversation<'_> {
    fn drop(&mut self) {
        self.server_replied();
    }
}

pub enum Finish {
    /// Both sides said all they had to.
    Done,
    ClientLeft,
    /// The command's output was delivered whole, but it exited with an error.
    Failed(End),
    /// The stream was lost, its command was killed, or it ended with a Docker request unanswered. The client has not been told.
    Cut(End),
}

/// `opening` is what the client has sent already.
pub async fn pipe(client: &mut dyn Client, lease: &mut Lease, opening: &[u8], talk: &Conversation<'_>) -> Finish {
    let can_half_close = client.can_half_close();
    let (mut from_client, mut to_client) = tokio::io::split(client);
    let runs_command = lease.runs_command;
    let Stream { reader, writer, ending } = &mut lease.stream;
    let (mut closed, mut cut, mut exit) = (ending.clone(), ending.clone(), ending.clone());
    let client_finished = tokio::sync::Notify::new();

    // Resolves to whether the client is still there.
    let upload = async {
        let mut buffer = vec![0; SMALL_BUFFER];
        let mut open = writer.write_all(opening).await.is_ok();
        while open {
            match from_client.read(&mut buffer).await {
                Ok(0) => break,
                Ok(count) => {
                    talk.client_said(&buffer[..count]);
                    open = writer.write_all(&buffer[..count]).await.is_ok();
                    if count == SMALL_BUFFER {
                        buffer.resize(LARGE_BUFFER, 0);
                    }
                }
                Err(_) => return false,
            }
        }
        let _ = writer.shutdown().await;
        client_finished.notify_one();
        true
    };
    let upload = async {
        tokio::select! {
            client_is_there = upload => client_is_there,
            _ = closed.wait() => true,
        }
    };

    let download = async {
        let (mut half_closed, mut spoke) = (false, false);
        loop {
            let bytes = tokio::select! {
                biased;
                bytes = reader.fill_buf() => bytes,
                () = client_finished.notified() => {
                    half_closed = true;
                    continue;
                }
                () = hung_up(&mut to_client), if half_closed => return Finish::ClientLeft,
            };
            match bytes {
                Ok([]) if !talk.turn().unanswered => break,
                Ok([]) | Err(_) => return Finish::Cut(timeout(EXIT_PATIENCE, ending.wait()).await.unwrap_or_default()),
                Ok(bytes) => {
                    talk.server_replied();
                    spoke = true;
                    let count = bytes.len();
                    tokio::select! {
                        biased;
                        written = async { to_client.write_all(bytes).await.and(to_client.flush().await) } => {
                            if written.is_err() {
                                return Finish::ClientLeft;
                            }
                        }
                        end = lost(&mut cut) => return Finish::Cut(end),
                    }
                    reader.consume(count);
                }
            }
        }
        let end = if runs_command { timeout(EXIT_GLANCE, ending.wait()).await.ok() } else { None };
        match end.filter(|end| !end.succeeded()) {
            Some(end) if end.status.is_none() || !spoke => Finish::Cut(end),
            failed => {
                let _ = to_client.shutdown().await;
                failed.map_or(Finish::Done, Finish::Failed)
            }
        }
    };

    tokio::pin!(upload, download);
    let finish = tokio::select! {
        biased;
        finish = &mut download => match finish {
            Finish::Done if can_half_close && !upload.await => Finish::ClientLeft,
            finish => finish,
        },
        client_is_there = &mut upload => if client_is_there { download.await } else { Finish::ClientLeft },
    };
    if matches!(finish, Finish::Done) && runs_command {
        // A command that closed its stdout early may still be working through its input.
        let end = timeout(FINISH_LIMIT, exit.wait()).await.ok();
        return end.filter(|end| !end.succeeded()).map_or(Finish::Done, Finish::Failed);
    }
    finish
}

async fn lost(ending: &mut crate::session::Ending) -> End {
    match ending.wait().await {
        end if end.lost.is_some() => end,
        _ => std::future::pending().await,
    }
}

/// A read cannot tell a half-close from a close, but on a Unix socket an empty write can.
pub async fn has_hung_up(client: &mut (impl AsyncWrite + Unpin + ?Sized)) -> bool {
    client.write(&[]).await.is_err()
}

pub async fn hung_up(client: &mut (impl AsyncWrite + Unpin + ?Sized)) {
    loop {
        sleep(HANG_UP_POLL).await;
        if has_hung_up(client).await {
            return;
        }
    }
}
