//! A transport with no SSH in it, whose far side the test plays.

use std::{
    collections::VecDeque,
    future::pending,
    io,
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard},
    task::{Context, Poll, ready},
    time::Duration,
};

use russh::keys::{PublicKey, ssh_key::public::Ed25519PublicKey};
use tokio::{
    io::{AsyncRead, BufReader, DuplexStream, ReadBuf, duplex},
    sync::{Notify, watch},
    time::sleep,
};

use super::{End, Ending, OpenError, Peer, Request, Session, Stream, Transport, lost_error};
use crate::{
    base::{Place, Text, lock},
    formats::known_hosts::Presented,
};

/// How much each direction of a stream holds unread.
pub const WINDOW_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Link {
    #[default]
    Up,
    Silent,
    Lost,
    /// It looks sound until a stream is asked for.
    LostAtNextOpen,
}

#[derive(Default)]
pub struct FakeTransport {
    script: Mutex<Script>,
    /// Each open command holds a clone.
    commands: Arc<()>,
    opened: Notify,
}

#[derive(Default)]
pub struct Script {
    pub link: Link,
    pub max_sessions: Option<usize>,
    pub refuses_forwards: bool,
    /// Every command ends at once with this status.
    pub exit_status: Option<u32>,
    pub unanswered_opens: usize,
    pub requests: Vec<Request>,
    far_ends: VecDeque<FarEnd>,
}

pub struct FarEnd {
    pub io: DuplexStream,
    ended: watch::Sender<Option<End>>,
}

impl FarEnd {
    pub fn end(self, end: End) {
        self.ended.send_replace(Some(end));
    }

    pub fn exit(self, status: u32) {
        self.end(End { status: Some(status), ..End::default() });
    }
}

pub fn host_key(number: u8) -> Presented {
    Presented { key: PublicKey::new(Ed25519PublicKey([number; 32]).into(), ""), certificate: None }
}

impl FakeTransport {
    pub fn script(&self) -> MutexGuard<'_, Script> {
        lock(&self.script)
    }

    pub fn session(self: &Arc<Self>) -> Arc<Session> {
        let (host, user) = ("vm".into(), "root".into());
        let peer =
            Peer { host, port: 22, user, server_version: String::new(), presented: host_key(1), goes_by_records: true };
        Arc::new(Session::new(self.clone(), Place::Target(Text::from("vm").into()), peer))
    }

    /// The far end of the oldest stream that the test has not taken yet.
    pub async fn accept(&self) -> FarEnd {
        loop {
            if let Some(far_end) = self.script().far_ends.pop_front() {
                return far_end;
            }
            self.opened.notified().await;
        }
    }

    fn start(&self, request: &Request) -> Result<Stream, OpenError> {
        let mut script = self.script();
        let is_full = script.max_sessions.is_some_and(|max| Arc::strong_count(&self.commands) > max);
        if if request.is_command() { is_full } else { script.refuses_forwards } {
            return Err(OpenError::Refused("open failed".into()));
        }
        script.requests.push(request.clone());
        let ((near, io), (ended, ending)) = (duplex(WINDOW_BYTES), watch::channel(None));
        match script.exit_status.filter(|_| request.is_command()) {
            Some(status) => FarEnd { io, ended }.exit(status),
            None => script.far_ends.push_back(FarEnd { io, ended }),
        }
        self.opened.notify_one();
        let ((inner, writer), ending) = (tokio::io::split(near), Ending(ending));
        let reader =
            Reader { inner, ending: ending.clone(), _place: request.is_command().then(|| self.commands.clone()) };
        Ok(Stream::new(BufReader::new(reader), writer, ending, Arc::default()))
    }
}

#[async_trait::async_trait]
impl Transport for FakeTransport {
    async fn open(&self, request: &Request) -> Result<Stream, OpenError> {
        let link = self.script().link;
        match link {
            Link::Up => self.start(request),
            Link::Silent => pending().await,
            Link::Lost | Link::LostAtNextOpen => {
                self.script().link = Link::Lost;
                Err(OpenError::Lost("the link was cut".into()))
            }
        }
    }

    fn can_open(&self) -> bool {
        self.script().link != Link::Lost
    }

    fn unanswered_opens(&self) -> usize {
        self.script().unanswered_opens
    }

    async fn gone_silent(&self) {
        if self.script().link == Link::Silent { sleep(Duration::from_secs(3)).await } else { pending().await }
    }
}

struct Reader<R> {
    inner: R,
    ending: Ending,
    _place: Option<Arc<()>>,
}

impl<R: AsyncRead + Unpin> AsyncRead for Reader<R> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.inner).poll_read(cx, buf))?;
        let is_cut = buf.filled().is_empty() && self.ending.peek().is_some_and(|end| end.lost.is_some());
        Poll::Ready(if is_cut { Err(lost_error()) } else { Ok(()) })
    }
}
