//! What has arrived for one channel and has not been read yet.

use std::{
    collections::VecDeque,
    io,
    pin::Pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    task::{Context, Poll, Waker, ready},
};

use tokio::{
    io::{AsyncBufRead, AsyncRead, AsyncWrite, ReadBuf},
    sync::{Notify, watch},
    time::Instant,
};

use super::stall::Activity;
use crate::{
    process::Tail,
    session::{End, Ending},
    sync::lock,
};

/// Every inbox may hold this much.
const GUARANTEED_BYTES: usize = 64 * 1024;
/// It may grow to this while all inboxes together are within their limit.
const MAX_BYTES: usize = 4 * 1024 * 1024;
const MAX_BYTES_IN_ALL: usize = 32 * 1024 * 1024;
/// The same for a channel to the next hop. This holds the window of a stalled stream in there, so that the jump host's
/// other channels go on.
const MAX_CARRIER_BYTES: usize = 16 * 1024 * 1024;
const MAX_BYTES_WITH_CARRIERS: usize = 56 * 1024 * 1024;
/// Packets are gathered into chunks, so that the reader can pass several on in one write.
const SMALL_CHUNK: usize = 8 * 1024;
const LARGE_CHUNK: usize = 124 * 1024;

static BYTES_IN_ALL: AtomicUsize = AtomicUsize::new(0);

pub struct Inbox {
    activity: Mutex<Activity>,
    state: Mutex<State>,
    /// Signalled when there may be room again.
    pub drained: Notify,
    /// The server's answer to our `exec` request.
    pub accepted: watch::Sender<Option<bool>>,
    pub stderr: Tail,
    ended: watch::Sender<Option<End>>,
}

impl Default for Inbox {
    fn default() -> Self {
        Self {
            activity: Mutex::new(Activity::new()),
            state: Mutex::default(),
            drained: Notify::new(),
            accepted: watch::Sender::default(),
            stderr: Tail::default(),
            ended: watch::Sender::default(),
        }
    }
}

#[derive(Default)]
struct State {
    chunks: VecDeque<Vec<u8>>,
    bytes: usize,
    eof: bool,
    carries_a_connection: bool,
    reader: Option<Waker>,
    end: End,
}

impl State {
    fn wake(&mut self) {
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }

    fn limits(&self) -> (usize, usize) {
        if self.carries_a_connection {
            (MAX_CARRIER_BYTES, MAX_BYTES_WITH_CARRIERS)
        } else {
            (MAX_BYTES, MAX_BYTES_IN_ALL)
        }
    }

    fn pop(&mut self) -> Option<Vec<u8>> {
        let chunk = self.chunks.pop_front()?;
        self.bytes -= chunk.capacity();
        BYTES_IN_ALL.fetch_sub(chunk.capacity(), Ordering::Relaxed);
        Some(chunk)
    }
}

impl Drop for State {
    fn drop(&mut self) {
        BYTES_IN_ALL.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

impl Inbox {
    /// Returns how much memory the inbox now holds.
    pub fn push(&self, data: &[u8]) -> usize {
        let mut state = lock(&self.state);
        let mut activity = lock(&self.activity);
        activity.receive(data.len());
        if state.chunks.is_empty() {
            activity.drained = Instant::now();
        }
        match state.chunks.back_mut() {
            _ if data.is_empty() => {}
            Some(last) if last.capacity() - last.len() >= data.len() => last.extend_from_slice(data),
            _ => {
                let size = if data.len() > SMALL_CHUNK { LARGE_CHUNK } else { SMALL_CHUNK };
                let mut chunk = Vec::with_capacity(size.max(data.len()));
                chunk.extend_from_slice(data);
                state.bytes += chunk.capacity();
                BYTES_IN_ALL.fetch_add(chunk.capacity(), Ordering::Relaxed);
                state.chunks.push_back(chunk);
            }
        }
        state.wake();
        state.bytes
    }

    pub fn has_room(&self) -> bool {
        let state = lock(&self.state);
        let (limit, limit_in_all) = state.limits();
        state.bytes < GUARANTEED_BYTES
            || (state.bytes < limit && BYTES_IN_ALL.load(Ordering::Relaxed) < limit_in_all)
            || self.has_ended()
    }

    pub fn activity(&self) -> Activity {
        let state = lock(&self.state);
        let mut activity = *lock(&self.activity);
        activity.backed_up = state.bytes > state.limits().0 - MAX_BYTES * 3 / 4;
        activity
    }

    pub fn carry_a_connection(&self) {
        lock(&self.state).carries_a_connection = true;
    }

    pub fn record(&self, change: impl FnOnce(&mut End)) {
        change(&mut lock(&self.state).end);
    }

    pub fn push_eof(&self) {
        let mut state = lock(&self.state);
        state.eof = true;
        state.wake();
    }

    /// `lost` is why the stream was cut short, if it was.
    pub fn finish(&self, lost: Option<&str>) {
        if self.has_ended() {
            return;
        }
        let mut state = lock(&self.state);
        state.eof |= lost.is_none();
        state.end.lost = lost.map(str::to_owned);
        state.end.stderr = self.stderr.text();
        state.wake();
        self.ended.send_replace(Some(state.end.clone()));
        self.drained.notify_one();
    }

    pub fn has_ended(&self) -> bool {
        self.ended.borrow().is_some()
    }

    pub fn ending(&self) -> Ending {
        Ending(self.ended.subscribe())
    }
}

/// Reads an inbox. `_guard` lives as long as the reader does.
pub struct Reader<G> {
    inbox: Arc<Inbox>,
    chunk: Vec<u8>,
    position: usize,
    _guard: G,
}

impl<G> Reader<G> {
    pub fn new(inbox: Arc<Inbox>, guard: G) -> Self {
        Self { inbox, chunk: Vec::new(), position: 0, _guard: guard }
    }
}

impl<G: Unpin> AsyncBufRead for Reader<G> {
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        let reader = self.get_mut();
        if reader.position == reader.chunk.len() {
            let mut state = lock(&reader.inbox.state);
            (reader.chunk, reader.position) = (state.pop().unwrap_or_default(), 0);
            if !reader.chunk.is_empty() {
                lock(&reader.inbox.activity).drained = Instant::now();
                reader.inbox.drained.notify_one();
            } else if !state.eof {
                if let Some(reason) = &state.end.lost {
                    return Poll::Ready(Err(io::Error::new(io::ErrorKind::ConnectionAborted, reason.clone())));
                }
                state.reader = Some(cx.waker().clone());
                return Poll::Pending;
            }
        }
        Poll::Ready(Ok(&reader.chunk[reader.position..]))
    }

    fn consume(self: Pin<&mut Self>, count: usize) {
        self.get_mut().position += count;
    }
}

impl<G: Unpin> AsyncRead for Reader<G> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let available = ready!(self.as_mut().poll_fill_buf(cx))?;
        let count = available.len().min(buf.remaining());
        buf.put_slice(&available[..count]);
        self.consume(count);
        Poll::Ready(Ok(()))
    }
}

/// Writes to a channel, and notes in its inbox that a reply may be due.
pub struct Writer<W>(pub Pin<Box<W>>, pub Arc<Inbox>);

impl<W: AsyncWrite> AsyncWrite for Writer<W> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        lock(&self.1.activity).send();
        self.0.as_mut().poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_shutdown(cx)
    }
}
