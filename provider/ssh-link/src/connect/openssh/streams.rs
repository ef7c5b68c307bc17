//! Opening streams through a running `ssh` control master.

use std::{
    error::Error,
    io,
    path::PathBuf,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use openssh::{ForwardType, Socket, Stdio};
use tokio::{
    io::{AsyncRead, AsyncWrite, BufReader, ReadBuf},
    net::UnixStream,
    process::Child,
    sync::{Mutex, oneshot, watch},
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    BUFFER_BYTES,
    forwards::{Answer, Forwards},
    log::Log,
    workspace::Workspace,
};
use crate::{
    base::{Stage, Text, descriptors, process::Tail, quote},
    session::{End, Ending, OpenError, Request, Stream, Transport, lost_error},
};

/// When the link dies, a command's end shows a moment before the master's.
const DEATH_LAG: Duration = Duration::from_millis(200);
/// A proxy's clients can ask for any number of destinations, and each takes one of `ssh`'s descriptors.
const MAX_SOCKETS: usize = 128;

pub struct Master(Arc<Process>);

/// Lives as long as the session or any of its streams. Dropping it closes the watchdog's stdin, which ends `ssh`.
struct Process {
    session: Arc<openssh::Session>,
    workspace: Workspace,
    /// Set when the link has ended, and every stream with it.
    closed: watch::Sender<Option<End>>,
    /// Set when we can no longer reach `ssh` to open streams, as when its folder was deleted. The open ones go on.
    out_of_reach: AtomicBool,
    forwards: Arc<Forwards>,
    /// How many commands a signal has ended. `ssh` says so only in its log, and names neither command nor signal.
    killed: Arc<AtomicUsize>,
    /// The sockets on which `ssh` listens for us. The lock also keeps to one new forwarded stream at a time.
    sockets: Mutex<Vec<(Socket<'static>, PathBuf)>>,
    _watchdog: Child,
    _tasks: [AbortOnDropHandle<()>; 2],
}

impl Master {
    pub fn start(
        workspace: Workspace,
        watchdog: Child,
        relay: AbortOnDropHandle<()>,
        mut log: Log,
        closed: watch::Sender<Option<End>>,
    ) -> Self {
        let (forwards, killed) = (Arc::<Forwards>::default(), Arc::<AtomicUsize>::default());
        let (log_reader, count_killed, report_closed) = (forwards.clone(), killed.clone(), closed.clone());
        let follow = tokio::spawn(async move {
            log.said.clear();
            while let Some(line) = log.next().await {
                log_reader.read(&line);
                count_killed.fetch_add(line.contains("rtype exit-signal").into(), Ordering::Relaxed);
            }
            close(&report_closed, log.said.last().map_or_else(|| "`ssh` ended".into(), |said| quote(said)));
        });
        Self(Arc::new(Process {
            session: Arc::new(openssh::Session::resume_mux(workspace.path("control").into(), None)),
            workspace,
            closed,
            out_of_reach: AtomicBool::new(false),
            forwards,
            killed,
            sockets: Mutex::default(),
            _watchdog: watchdog,
            _tasks: [relay, AbortOnDropHandle::new(follow)],
        }))
    }

    async fn exec(&self, command: &str) -> Result<Stream, OpenError> {
        let (killed, killed_before) = (self.0.killed.clone(), self.0.killed.load(Ordering::Relaxed));
        let mut remote = self.0.session.clone().arc_raw_command(command);
        remote.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = remote
            .spawn()
            .await
            .map_err(|error| self.0.explain(&error, OpenError::Refused("session open refused".into())))?;
        let pipes = (child.stdin().take(), child.stdout().take(), child.stderr().take());
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else { return Err(self.0.give_up()) };

        let ((ended, ending), mut link) = (watch::channel(None), self.0.ending());
        let (reading, output_ended) = oneshot::channel();
        let heard = Arc::<Tail>::default();
        let tail = heard.clone();
        let follow = tokio::spawn(async move {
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
            let signal = (status.is_none() && killed.load(Ordering::Relaxed) > killed_before).then(String::new);
            ended.send_replace(Some(End { status, signal, stderr: tail.text(), lost }));
        });
        let command = Command { reading: Some(reading), _follow: AbortOnDropHandle::new(follow) };
        Ok(Stream::new(self.reader(stdout, Some(command)), Stdin(Some(stdin)), Ending(ending), heard))
    }

    async fn forward(&self, target: Socket<'static>) -> Result<Stream, OpenError> {
        // In a task of its own: a connection that is left without its number would take the next one's.
        let connecting = tokio::spawn(self.0.clone().connect(target));
        let (stream, answer) = connecting.await.map_err(|_| self.0.give_up())??;
        self.0.while_linked(answer).await??;
        let (reader, writer) = stream.into_split();
        Ok(Stream::new(self.reader(reader, None), writer, self.0.ending(), Arc::default()))
    }

    fn reader<R: AsyncRead + Unpin>(&self, inner: R, command: Option<Command>) -> BufReader<Reader<R>> {
        BufReader::with_capacity(BUFFER_BYTES, Reader { inner, master: self.0.clone(), command })
    }
}

/// Marks the link as lost. The first reason given is kept.
pub fn close(closed: &watch::Sender<Option<End>>, reason: Text) {
    closed.send_modify(|end| {
        end.get_or_insert_with(|| End::lost(reason));
    });
}

impl Process {
    fn ending(&self) -> Ending {
        Ending(self.closed.subscribe())
    }

    fn loss(&self) -> Option<Text> {
        self.closed.borrow().as_ref()?.lost.clone()
    }

    async fn connect(self: Arc<Self>, target: Socket<'static>) -> Result<(UnixStream, Answer), OpenError> {
        let mut sockets = self.sockets.lock().await;
        let known = sockets.iter().find(|(known, _)| *known == target).map(|(_, path)| path.clone());
        let path = known.clone().unwrap_or_else(|| self.workspace.path(&format!("forward-{}", fastrand::u32(..))));
        if known.is_none() {
            if sockets.len() == MAX_SOCKETS {
                // Its open streams go on.
                let (oldest, path) = sockets.remove(0);
                let _ = self.session.close_port_forward(ForwardType::Local, path.as_path(), oldest).await;
                let _ = std::fs::remove_file(path);
            }
            let requested = self.session.request_port_forward(ForwardType::Local, path.as_path(), target.clone()).await;
            requested.map_err(|error| self.explain(&error, OpenError::Forbidden(error.to_string())))?;
            sockets.push((target, path.clone()));
        }
        let numbered = self.forwards.expect();
        let stream = UnixStream::connect(&path).await;
        let stream = stream.map_err(|error| lack_of_descriptors(&error).unwrap_or_else(|| self.give_up()))?;
        Ok((stream, self.while_linked(numbered).await?))
    }

    async fn while_linked<T>(&self, news: oneshot::Receiver<T>) -> Result<T, OpenError> {
        let mut link = self.ending();
        tokio::select! {
            biased;
            Ok(news) = news => Ok(news),
            _ = link.wait() => Err(self.give_up()),
        }
    }

    /// `refusal` is what `error` means if it came from the server.
    fn explain(&self, error: &openssh::Error, refusal: OpenError) -> OpenError {
        if matches!(error, openssh::Error::Disconnected) {
            return self.give_up();
        }
        lack_of_descriptors(error).unwrap_or(refusal)
    }

    fn give_up(&self) -> OpenError {
        self.out_of_reach.store(true, Ordering::Relaxed);
        OpenError::Lost(self.loss().unwrap_or_else(|| "`ssh` ended, or its folder under /tmp was deleted".into()))
    }
}

fn lack_of_descriptors(error: &(dyn Error + 'static)) -> Option<OpenError> {
    let mut causes = std::iter::successors(Some(error), |error| (*error).source());
    let ran_out = causes.any(|cause| cause.downcast_ref().is_some_and(descriptors::ran_out));
    ran_out.then(|| OpenError::Local(descriptors::failure(Stage::Session)))
}

#[async_trait::async_trait]
impl Transport for Master {
    async fn open(&self, request: &Request) -> Result<Stream, OpenError> {
        match request {
            Request::Command(command) | Request::CommandOnce(command) | Request::Relay(command) => {
                self.exec(command).await
            }
            Request::Tcp { host, port } => self.forward(Socket::new(host.clone(), *port)).await,
            Request::Socket(path) => self.forward(PathBuf::from(path).into()).await,
        }
    }

    fn unanswered_opens(&self) -> usize {
        self.0.forwards.unanswered()
    }

    fn can_open(&self) -> bool {
        self.0.closed.borrow().is_none() && !self.0.out_of_reach.load(Ordering::Relaxed)
    }
}

/// Turns the end of a stream into an error when it is the link that ended.
struct Reader<R> {
    inner: R,
    master: Arc<Process>,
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
        Poll::Ready(self.master.loss().map_or(Ok(()), |_| Err(lost_error())))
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
