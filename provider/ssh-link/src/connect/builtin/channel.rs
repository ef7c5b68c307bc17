//! One SSH channel as a reader and a writer.
//!
//! russh returns a channel's window to the server only as its data is read. So a slow reader slows its own sender and
//! nobody else, and holds two windows at most: the piece that it is working through, and one more in russh's queue.

use std::{
    io,
    pin::{Pin, pin},
    sync::{Arc, Mutex},
    task::{Context, Poll, ready},
};

use bytes::{Buf, Bytes};
use futures_util::task::AtomicWaker;
use russh::{ChannelMsg, ChannelReadHalf};
use tokio::{
    io::{AsyncBufRead, AsyncRead, AsyncWrite, ReadBuf},
    sync::watch,
};

use crate::{
    base::{Text, lock, process::Tail},
    session::{End, Ending, lost_error},
};

/// What the server has said about a channel. It comes through russh's callbacks, which do not queue behind unread data.
#[derive(Default)]
pub struct ChannelState {
    /// The server's answer to our `exec` request.
    pub accepted: watch::Sender<Option<bool>>,
    pub stderr: Arc<Tail>,
    exit: Mutex<End>,
    ended: watch::Sender<Option<End>>,
    blocked_writer: AtomicWaker,
}

impl ChannelState {
    pub fn record_exit(&self, change: impl FnOnce(&mut End)) {
        change(&mut lock(&self.exit));
    }

    /// `lost` is why the stream was cut short, if it was. Only the first call counts.
    pub fn finish(&self, lost: Option<&Text>) {
        if !self.has_ended() {
            let end = End { lost: lost.cloned(), stderr: self.stderr.text(), ..lock(&self.exit).clone() };
            self.ended.send_replace(Some(end));
            self.blocked_writer.wake();
        }
    }

    fn has_ended(&self) -> bool {
        self.ended.borrow().is_some()
    }

    pub fn ending(&self) -> Ending {
        Ending(self.ended.subscribe())
    }
}

/// `G` lives as long as the reader does.
pub struct Reader<G> {
    /// `None` after the EOF.
    messages: Option<ChannelReadHalf>,
    unread: Bytes,
    _guard: G,
}

impl<G> Reader<G> {
    pub fn new(messages: ChannelReadHalf, guard: G) -> Self {
        Self { messages: Some(messages), unread: Bytes::new(), _guard: guard }
    }
}

impl<G: Unpin> AsyncBufRead for Reader<G> {
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        let reader = self.get_mut();
        while let Some(messages) = reader.messages.as_mut().filter(|_| reader.unread.is_empty()) {
            let message = ready!(pin!(messages.wait()).poll(cx));
            match message {
                Some(ChannelMsg::Data { data }) => reader.unread = data,
                Some(ChannelMsg::Eof | ChannelMsg::Close) => reader.messages = None,
                Some(_) => {}
                None => return Poll::Ready(Err(lost_error())),
            }
        }
        Poll::Ready(Ok(&reader.unread))
    }

    fn consume(self: Pin<&mut Self>, count: usize) {
        let unread = &mut self.get_mut().unread;
        unread.advance(count);
        if unread.is_empty() {
            // An empty slice would keep the whole buffer alive.
            *unread = Bytes::new();
        }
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

/// Fails once the channel has ended. russh's own writer would wait for ever for more window.
pub struct Writer<W>(pub Pin<Box<W>>, pub Arc<ChannelState>);

impl<W: AsyncWrite> AsyncWrite for Writer<W> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.1.blocked_writer.register(cx.waker());
        if self.1.has_ended() {
            return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
        }
        self.0.as_mut().poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_shutdown(cx)
    }
}
