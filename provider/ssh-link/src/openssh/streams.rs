//! Opening streams through a running `ssh` control master.

use std::{
    io,
    path::{Path, PathBuf},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use futures_util::future::BoxFuture;
use openssh::{ForwardType, Socket, Stdio};
use tokio::{
    io::{AsyncRead, AsyncWrite, BufReader, ReadBuf},
    net::UnixStream,
    process::Child,
    sync::{Mutex, mpsc, oneshot, watch},
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    log::{ForwardEvent, Log, forward_event},
    workspace::Workspace,
};
use crate::{
    process::Tail,
    session::{End, Ending, OpenError, Request, Stream, Transport},
};

const BUFFER_BYTES: usize = 64 * 1024;
/// When the link dies, a command's end shows a moment before the master's.
const DEATH_LAG: Duration = Duration::from_millis(200);

pub struct Master(Arc<Shared>);

/// Dropping it closes the watchdog's stdin, which ends `ssh`.
struct Shared {
    session: Arc<openssh::Session>,
    workspace: Workspace,
    closed: watch::Sender<Option<End>>,
    /// Held for the whole of an open, since the log does not say which of two requests a channel belongs to.
    forwards: Mutex<Forwards>,
    _watchdog: Child,
    _tasks: [AbortOnDropHandle<()>; 2],
}

struct Forwards {
    listening: Vec<(Request, PathBuf)>,
    events: mpsc::Receiver<(u32, ForwardEvent)>,
}

impl Master {
    pub fn start(
        workspace: Workspace,
        watchdog: Child,
        relay: AbortOnDropHandle<()>,
        mut log: Log,
        closed: watch::Sender<Option<End>>,
    ) -> Self {
        let ((report, events), report_closed) = (mpsc::channel(256), closed.clone());
        let follow = tokio::spawn(async move {
            log.said.clear();
            while let Some(line) = log.next().await {
                if let Some(event) = forward_event(&line) {
                    let _ = report.try_send(event);
                }
            }
            close(&report_closed, log.said.last().map_or("`ssh` ended", String::as_str));
        });
        Self(Arc::new(Shared {
            session: Arc::new(openssh::Session::resume_mux(workspace.path("control").into(), None)),
            workspace,
            closed,
            forwards: Mutex::new(Forwards { listening: Vec::new(), events }),
            _watchdog: watchdog,
            _tasks: [relay, AbortOnDropHandle::new(follow)],
        }))
    }

    fn ending(&self) -> Ending {
        Ending(self.0.closed.subscribe())
    }

    async fn exec(&self, command: &str) -> Result<Stream, OpenError> {
        let mut remote = self.0.session.clone().arc_raw_command(command);
        remote.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = remote.spawn().await.map_err(|error| match error {
            openssh::Error::Disconnected => self.lost(),
            _ => OpenError::Refused("session open refused".into()),
        })?;
        let pipes = (child.stdin().take(), child.stdout().take(), child.stderr().take());
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else { return Err(self.lost()) };

        let ((ended, ending), mut link) = (watch::channel(None), self.ending());
        let (reading, output_ended) = oneshot::channel();
        let follow = tokio::spawn(async move {
            let tail = Tail::default();
            // The exit status can come before the last output, and taking it makes the master drop what is left.
            let exit = async {
                let _ = output_ended.await;
                child.wait().await
            };
            let (waited, ()) = tokio::join!(exit, tail.follow(stderr));
            let status = match waited {
                Ok(status) => status.code().and_then(|code| u32::try_from(code).ok()),
                Err(openssh::Error::Remote(error)) if error.kind() == io::ErrorKind::NotFound => Some(127),
                Err(_) => None,
            };
            let lost = match status {
                Some(_) => None,
                None => timeout(DEATH_LAG, link.wait()).await.ok().and_then(|end| end.lost),
            };
            ended.send_replace(Some(End { status, signal: None, stderr: tail.text(), lost }));
        });
        let writer = Box::new(Stdin(Some(stdin)));
        Ok(Stream {
            reader: self
                .reader(stdout, Some(Command { reading: Some(reading), _follow: AbortOnDropHandle::new(follow) })),
            writer,
            ending: Ending(ending),
        })
    }

    async fn forward(&self, request: &Request, target: Socket<'_>) -> Result<Stream, OpenError> {
        let mut forwards = self.0.forwards.lock().await;
        let known = forwards.listening.iter().find(|(known, _)| known == request).map(|(_, path)| path.clone());
        let path = known.clone().unwrap_or_else(|| self.0.workspace.path(&format!("forward-{}", fastrand::u32(..))));
        if known.is_none() {
            let requested = self.0.session.request_port_forward(ForwardType::Local, path.as_path(), target).await;
            requested.map_err(|error| OpenError::Forbidden(error.to_string()))?;
            forwards.listening.push((request.clone(), path.clone()));
        }
        while forwards.events.try_recv().is_ok() {}
        let stream = UnixStream::connect(&path).await.map_err(|_| self.lost())?;
        let mut ours = None;
        loop {
            match forwards.events.recv().await.ok_or_else(|| self.lost())? {
                (channel, ForwardEvent::Requested) => ours = Some(channel),
                (channel, ForwardEvent::Opened) if ours == Some(channel) => break,
                (channel, ForwardEvent::Failed(error)) if ours == Some(channel) => return Err(error),
                _ => {}
            }
        }
        let (reader, writer) = stream.into_split();
        Ok(Stream { reader: self.reader(reader, None), writer: Box::new(writer), ending: self.ending() })
    }

    fn reader<R: AsyncRead + Send + Unpin + 'static>(
        &self,
        inner: R,
        command: Option<Command>,
    ) -> Box<dyn tokio::io::AsyncBufRead + Send + Unpin> {
        Box::new(BufReader::with_capacity(BUFFER_BYTES, Reader { inner, master: self.0.clone(), command }))
    }

    fn lost(&self) -> OpenError {
        close(&self.0.closed, "`ssh` ended");
        OpenError::Lost(self.0.loss().unwrap_or_default())
    }
}

/// Marks the link as lost. The first reason given is kept.
pub fn close(closed: &watch::Sender<Option<End>>, reason: &str) {
    closed.send_modify(|end| {
        end.get_or_insert_with(|| End { lost: Some(reason.into()), ..End::default() });
    });
}

impl Shared {
    fn loss(&self) -> Option<String> {
        self.closed.borrow().as_ref()?.lost.clone()
    }
}

impl Transport for Master {
    fn open<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Stream, OpenError>> {
        Box::pin(async move {
            match request {
                Request::Exec(command) => self.exec(command).await,
                Request::Tcp { host, port } => self.forward(request, Socket::new(host.as_str(), *port)).await,
                Request::Socket(path) => self.forward(request, Path::new(path).into()).await,
            }
        })
    }

    fn is_closed(&self) -> bool {
        self.0.closed.borrow().is_some()
    }

    /// `ssh` has flow control for each channel, so no stream holds up another.
    fn is_congested(&self) -> bool {
        false
    }
}

/// Turns the end of a stream into an error when it is the link that ended.
struct Reader<R> {
    inner: R,
    master: Arc<Shared>,
    command: Option<Command>,
}

struct Command {
    /// Dropped when the output has ended.
    reading: Option<oneshot::Sender<()>>,
    _follow: AbortOnDropHandle<()>,
}

impl<R: AsyncRead + Unpin> AsyncRead for Reader<R> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let before = buf.filled().len();
        ready!(Pin::new(&mut self.inner).poll_read(cx, buf))?;
        if buf.filled().len() > before {
            return Poll::Ready(Ok(()));
        }
        if let Some(command) = &mut self.command {
            command.reading = None;
        }
        let loss = self.master.loss();
        Poll::Ready(loss.map_or(Ok(()), |reason| Err(io::Error::new(io::ErrorKind::ConnectionAborted, reason))))
    }
}

/// A pipe sends its EOF by being closed.
struct Stdin(Option<openssh::ChildStdin>);

impl AsyncWrite for Stdin {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        match &mut self.0 {
            Some(stdin) => Pin::new(stdin).poll_write(cx, buf),
            None => Poll::Ready(Err(io::ErrorKind::BrokenPipe.into())),
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0 = None;
        Poll::Ready(Ok(()))
    }
}
