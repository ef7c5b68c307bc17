//! A logged-in russh connection: opening streams on it, and noticing when it has died.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::FutureExt;
use russh::{
    ChannelOpenFailure, ChannelReadHalf, ChannelWriteHalf, Disconnect, Sig,
    client::{Handle, Msg},
};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::TaskTracker;

use super::{
    channel::{ChannelState, Reader, Writer},
    handler::{Handler, LinkState},
};
use crate::{
    base::cleanup,
    connect::liveness::{CLOSED_BY_SERVER, DEAD_AFTER_INTERVALS, KEEPALIVE_INTERVAL, WENT_SILENT},
    session::{OpenError, Request, Stream, Transport},
};

/// While a new stream waits, a quiet server is sent a keepalive this soon, and has this long to answer it.
const PROMPT_AFTER: Duration = Duration::from_secs(1);
const PROMPT_PATIENCE: Duration = Duration::from_secs(2);
const GOODBYE_PATIENCE: Duration = Duration::from_secs(1);
const EXEC_TRIES: usize = 3;

pub struct Connection {
    link: Arc<Link>,
    window_bytes: u32,
    opening: TaskTracker,
}

/// Lives as long as the session or any of its streams.
struct Link {
    handle: Arc<Handle<Handler>>,
    state: Arc<LinkState>,
}

impl Drop for Link {
    fn drop(&mut self) {
        let (handle, state) = (self.handle.clone(), self.state.clone());
        cleanup::spawn(async move {
            let goodbye = async {
                let _ = handle.disconnect(Disconnect::ByApplication, "", "").await;
                let _ = state.closed.subscribe().wait_for(Option::is_some).await;
            };
            let _ = timeout(GOODBYE_PATIENCE, goodbye).await;
            state.close("we closed the connection");
        });
    }
}

impl Connection {
    pub fn start(handle: Handle<Handler>, state: Arc<LinkState>, window_bytes: u32) -> Self {
        let link = Arc::new(Link { handle: Arc::new(handle), state });
        tokio::spawn(keep_alive(Arc::downgrade(&link)));
        Self { link, window_bytes, opening: TaskTracker::new() }
    }

    /// `None` means that the server closed the channel before it answered our `exec`.
    async fn open_once(&self, request: &Request) -> Result<Option<Stream>, OpenError> {
        // In a task of its own, so that the server's answer is dealt with even if our caller has stopped waiting.
        let opening = self.opening.spawn(self.link.clone().open_channel(request.clone()));
        let (messages, mut channel) = opening.await.map_err(|_| self.link.lost())??;
        let (state, sender) = (channel.state.clone(), channel.sender.clone());
        if let Request::Command(command) | Request::CommandOnce(command) | Request::Relay(command) = request {
            channel.runs_command = true;
            sender.exec(true, command.as_str()).await.map_err(|_| self.link.lost())?;
            let (mut accepted, mut ending) = (state.accepted.subscribe(), state.ending());
            let accepted = tokio::select! {
                biased;
                accepted = accepted.wait_for(Option::is_some) => accepted.is_ok_and(|accepted| *accepted == Some(true)),
                end = ending.wait() => return end.lost.map_or(Ok(None), |reason| Err(OpenError::Lost(reason))),
            };
            if !accepted {
                return Err(OpenError::Forbidden(String::new()));
            }
        }
        let writer = Writer(Box::pin(sender.make_writer()), state.clone());
        Ok(Some(Stream::new(Reader::new(messages, channel), writer, state.ending(), state.stderr.clone())))
    }
}

#[async_trait::async_trait]
impl Transport for Connection {
    async fn open(&self, request: &Request) -> Result<Stream, OpenError> {
        // Dropbear now and then closes a new channel, before its command starts, while another one ends.
        let tries = if matches!(request, Request::CommandOnce(_)) { 1 } else { EXEC_TRIES };
        for _ in 0..tries {
            if let Some(stream) = self.open_once(request).await? {
                return Ok(stream);
            }
        }
        Err(OpenError::Forbidden("the channel was closed at once".into()))
    }

    fn can_open(&self) -> bool {
        !self.link.state.is_closed()
    }

    fn unanswered_opens(&self) -> usize {
        self.opening.len()
    }

    async fn gone_silent(&self) {
        let vitals = &self.link.state.vitals;
        loop {
            let since = Instant::now();
            sleep(PROMPT_AFTER).await;
            if !vitals.has_heard_since(since) {
                self.link.send_keepalive();
                sleep(PROMPT_PATIENCE).await;
            }
            if !vitals.has_heard_since(since) {
                return;
            }
        }
    }

    fn window_bytes(&self) -> Option<u32> {
        Some(self.window_bytes)
    }
}

impl Link {
    async fn open_channel(self: Arc<Self>, request: Request) -> Result<(ChannelReadHalf, Channel), OpenError> {
        let opened = match request {
            Request::Command(_) | Request::CommandOnce(_) | Request::Relay(_) => {
                self.handle.channel_open_session().await
            }
            Request::Tcp { host, port } => {
                self.handle.channel_open_direct_tcpip(host, port.into(), "127.0.0.1", 0).await
            }
            Request::Socket(path) => self.handle.channel_open_direct_streamlocal(path).await,
        };
        let (messages, sender) = match opened {
            Ok(channel) => channel.split(),
            Err(russh::Error::ChannelOpenFailure(
                ChannelOpenFailure::ConnectFailed | ChannelOpenFailure::ResourceShortage,
            )) => return Err(OpenError::Refused(self.state.take_open_failure().await)),
            Err(russh::Error::ChannelOpenFailure(_)) => {
                return Err(OpenError::Forbidden(self.state.take_open_failure().await));
            }
            Err(_) => return Err(self.lost()),
        };
        let state = self.state.channel(sender.id());
        Ok((messages, Channel { link: self, sender: Arc::new(sender), state, runs_command: false }))
    }

    fn lost(&self) -> OpenError {
        OpenError::Lost(self.state.close(CLOSED_BY_SERVER))
    }

    /// Skipped when russh's queue is full: the link is busy or stuck, and one more packet would not tell which.
    fn send_keepalive(&self) {
        let _ = self.handle.send_keepalive(true).now_or_never();
    }
}

/// russh's own keepalive is not polled while a write is blocked, which is just what a dead link causes.
async fn keep_alive(link: Weak<Link>) {
    let (mut silent_intervals, mut tick) = (0, Instant::now());
    loop {
        sleep(KEEPALIVE_INTERVAL).await;
        let Some(link) = link.upgrade().filter(|link| !link.state.is_closed()) else { return };
        // Not the length of the silence: a sleep can overshoot by more than a near server takes to answer.
        let last_tick = std::mem::replace(&mut tick, Instant::now());
        if link.state.vitals.has_heard_since(last_tick) {
            silent_intervals = 0;
            continue;
        }
        silent_intervals += 1;
        if silent_intervals >= DEAD_AFTER_INTERVALS {
            link.state.close(WENT_SILENT);
            return;
        }
        link.send_keepalive();
    }
}

/// Closes its channel when dropped, which russh does not.
struct Channel {
    link: Arc<Link>,
    sender: Arc<ChannelWriteHalf<Msg>>,
    state: Arc<ChannelState>,
    runs_command: bool,
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.link.state.forget(self.sender.id());
        if self.state.ending().is_complete() {
            return;
        }
        self.state.finish(Some(&"we closed the stream".into()));
        let (link, sender, runs_command) = (self.link.clone(), self.sender.clone(), self.runs_command);
        cleanup::spawn(async move {
            // Without a terminal, sshd leaves a command running after its channel is closed.
            if runs_command {
                let _ = sender.signal(Sig::TERM).await;
            }
            let _ = sender.close().await;
            // The disconnect, if this was the last stream, goes after the close.
            drop(link);
        });
    }
}
