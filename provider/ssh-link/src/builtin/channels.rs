//! A logged-in russh connection: opening streams on it, and noticing when it has died.

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use russh::{
    ChannelOpenFailure, ChannelWriteHalf, Disconnect, Sig,
    client::{Handle, Msg},
};
use tokio::time::{Instant, sleep, timeout};

use super::{
    handler::{Handler, Shared},
    inbox::{Inbox, Reader, Writer},
};
use crate::{
    cleanup,
    session::{OpenError, Request, Stream, Transport},
};

const KEEPALIVE_AFTER: Duration = Duration::from_secs(5);
const DEAD_AFTER: Duration = Duration::from_secs(20);
/// An open that has had no answer for this long sends a keepalive; after three times this, the link is suspect.
const OPEN_PATIENCE: Duration = Duration::from_secs(1);
const GOODBYE_PATIENCE: Duration = Duration::from_secs(1);
const EXEC_TRIES: usize = 3;

pub struct Connection(Arc<Link>);

/// Lives as long as the session or any of its streams.
struct Link {
    handle: Arc<Handle<Handler>>,
    shared: Arc<Shared>,
    is_jump_host: bool,
    suspect: AtomicBool,
}

impl Drop for Link {
    fn drop(&mut self) {
        let (handle, shared) = (self.handle.clone(), self.shared.clone());
        cleanup::spawn(async move {
            let goodbye = async {
                let _ = handle.disconnect(Disconnect::ByApplication, "", "").await;
                while !handle.is_closed() {
                    sleep(Duration::from_millis(2)).await;
                }
            };
            let _ = timeout(GOODBYE_PATIENCE, goodbye).await;
            shared.close("we closed the connection");
        });
    }
}

impl Connection {
    pub fn start(handle: Handle<Handler>, shared: Arc<Shared>, is_jump_host: bool) -> Self {
        let link = Arc::new(Link { handle: Arc::new(handle), shared, is_jump_host, suspect: AtomicBool::new(false) });
        tokio::spawn(watch(Arc::downgrade(&link)));
        Self(link)
    }

    async fn open_once(&self, request: &Request) -> Result<Option<Stream>, OpenError> {
        // In a task of its own, so that a channel confirmed after we stopped waiting is still closed.
        let mut opening = tokio::spawn(self.0.clone().open_channel(request.clone()));
        let mut waited = Duration::ZERO;
        let mut channel = loop {
            if let Ok(opened) = timeout(OPEN_PATIENCE, &mut opening).await {
                break opened.map_err(|_| self.0.lost())??;
            }
            waited += OPEN_PATIENCE;
            self.0.send_keepalive();
            if self.0.shared.vitals.silent_for().min(waited) >= OPEN_PATIENCE * 3 {
                self.0.suspect.store(true, Ordering::Relaxed);
            }
        };
        let (inbox, sender) = (channel.inbox.clone(), channel.sender.clone());
        if let Request::Exec(command) = request {
            channel.runs_command = true;
            sender.exec(true, command.as_str()).await.map_err(|_| self.0.lost())?;
            let (mut accepted, mut ending) = (inbox.accepted.subscribe(), inbox.ending());
            let accepted = tokio::select! {
                biased;
                accepted = accepted.wait_for(Option::is_some) => accepted.is_ok_and(|accepted| *accepted == Some(true)),
                end = ending.wait() => return end.lost.map_or(Ok(None), |reason| Err(OpenError::Lost(reason))),
            };
            if !accepted {
                return Err(OpenError::Forbidden(String::new()));
            }
        }
        Ok(Some(Stream {
            writer: Box::new(Writer(Box::pin(sender.make_writer()), inbox.clone())),
            ending: inbox.ending(),
            reader: Box::new(Reader::new(inbox, channel)),
        }))
    }
}

impl Transport for Connection {
    fn open<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Stream, OpenError>> {
        Box::pin(async move {
            // Dropbear now and then closes a new channel, before its command starts, while another one ends.
            for _ in 0..EXEC_TRIES {
                if let Some(stream) = self.open_once(request).await? {
                    return Ok(stream);
                }
            }
            Err(OpenError::Forbidden("the channel was closed at once".into()))
        })
    }

    fn is_closed(&self) -> bool {
        self.0.shared.state().closed.is_some()
    }

    fn is_congested(&self) -> bool {
        if self.0.shared.vitals.silent_for() < OPEN_PATIENCE {
            self.0.suspect.store(false, Ordering::Relaxed);
        }
        self.0.suspect.load(Ordering::Relaxed) || self.0.shared.state().is_held_up()
    }
}

impl Link {
    async fn open_channel(self: Arc<Self>, request: Request) -> Result<Channel, OpenError> {
        let opened = match request {
            Request::Exec(_) => self.handle.channel_open_session().await,
            Request::Tcp { host, port } => {
                self.handle.channel_open_direct_tcpip(host, port.into(), "127.0.0.1", 0).await
            }
            Request::Socket(path) => self.handle.channel_open_direct_streamlocal(path).await,
        };
        let channel = opened.map_err(|error| {
            let said = self.shared.state().last_open_failure.clone();
            match error {
                russh::Error::ChannelOpenFailure(
                    ChannelOpenFailure::ConnectFailed | ChannelOpenFailure::ResourceShortage,
                ) => OpenError::Refused(said),
                russh::Error::ChannelOpenFailure(_) => OpenError::Forbidden(said),
                _ => self.lost(),
            }
        })?;
        // Messages reach the inbox through the handler, so russh's own queue for them is dropped.
        let (_, sender) = channel.split();
        let inbox = {
            let mut state = self.shared.state();
            let inbox = state.inboxes.entry(sender.id()).or_default().clone();
            if let Some(reason) = &state.closed {
                inbox.finish(Some(reason));
            }
            inbox
        };
        if self.is_jump_host {
            inbox.carry_a_connection();
        }
        Ok(Channel { link: self, sender: Arc::new(sender), inbox, runs_command: false })
    }

    fn lost(&self) -> OpenError {
        self.shared.close("the server closed the connection");
        OpenError::Lost(self.shared.state().closed.clone().unwrap_or_default())
    }

    /// Skipped when russh's queue is full: the link is busy or stuck, and one more packet would not tell which.
    fn send_keepalive(&self) {
        let _ = self.handle.send_keepalive(true).now_or_never();
    }
}

/// russh's own keepalive is not polled during a blocked write, and would count our back-pressure as silence.
async fn watch(link: Weak<Link>) {
    let (mut unanswered, mut tick) = (Duration::ZERO, Instant::now());
    loop {
        sleep(KEEPALIVE_AFTER).await;
        let Some(link) = link.upgrade().filter(|link| link.shared.state().closed.is_none()) else { return };
        // Not the length of the silence: a sleep can overshoot by more than a near server takes to answer.
        let last_tick = std::mem::replace(&mut tick, Instant::now());
        if link.shared.vitals.has_heard_since(last_tick) || link.shared.state().is_stalled() {
            unanswered = Duration::ZERO;
            continue;
        }
        // Counted in ticks, so that a suspended process does not wake to find every link dead.
        unanswered += KEEPALIVE_AFTER;
        if unanswered >= DEAD_AFTER {
            return link.shared.close("the server did not answer keepalives for 20 s");
        }
        link.send_keepalive();
    }
}

/// Closes its channel when dropped, which russh does not.
struct Channel {
    link: Arc<Link>,
    sender: Arc<ChannelWriteHalf<Msg>>,
    inbox: Arc<Inbox>,
    runs_command: bool,
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.link.shared.state().inboxes.remove(&self.sender.id());
        if self.inbox.ending().0.borrow().as_ref().is_some_and(|end| end.lost.is_none()) {
            return;
        }
        self.inbox.finish(Some("we closed the stream"));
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
