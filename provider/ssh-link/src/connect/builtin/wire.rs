//! The byte stream as russh sees it: one that we can watch and cut from outside its task.

use std::{
    io,
    pin::Pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, ready},
};

use futures_util::task::AtomicWaker;
use tokio::{
    io::{AsyncBufRead, AsyncRead, AsyncWrite, BufReader, ReadBuf},
    time::Instant,
};

use crate::{base::lock, connect::banner::OUR_VERSION, session::Duplex};

#[derive(Default)]
pub struct Vitals {
    last_heard: Mutex<Option<Instant>>,
    cut: AtomicBool,
    waker: AtomicWaker,
}

impl Vitals {
    fn heard(&self) {
        *lock(&self.last_heard) = Some(Instant::now());
    }

    pub fn has_heard_since(&self, moment: Instant) -> bool {
        *lock(&self.last_heard) >= Some(moment)
    }

    /// Fails the read or write that russh is waiting on, which ends its task and closes the stream.
    pub fn cut(&self) {
        self.cut.store(true, Ordering::Release);
        self.waker.wake();
    }

    fn check(&self, cx: &Context<'_>) -> io::Result<()> {
        self.waker.register(cx.waker());
        if self.cut.load(Ordering::Acquire) { Err(io::ErrorKind::ConnectionAborted.into()) } else { Ok(()) }
    }
}

pub struct Wire {
    stream: BufReader<Box<dyn Duplex>>,
    vitals: Arc<Vitals>,
    /// The version lines have been exchanged already. russh gets the server's from here, and its own is dropped.
    replay: Vec<u8>,
    swallow: usize,
    write_blocked: bool,
}

impl Wire {
    pub fn new(stream: BufReader<Box<dyn Duplex>>, server_version: &[u8], vitals: Arc<Vitals>) -> Self {
        let replay = [server_version, b"\r\n"].concat();
        Self { stream, vitals, replay, swallow: OUR_VERSION.len() + 2, write_blocked: false }
    }
}

impl AsyncRead for Wire {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let wire = self.get_mut();
        if !wire.replay.is_empty() {
            let count = wire.replay.len().min(buf.remaining());
            buf.put_slice(wire.replay.drain(..count).as_slice());
            return Poll::Ready(Ok(()));
        }
        if wire.stream.buffer().is_empty() {
            wire.vitals.check(cx)?;
            // A read as large as the buffer goes past it.
            ready!(Pin::new(&mut wire.stream).poll_read(cx, buf))?;
            wire.vitals.heard();
            return Poll::Ready(Ok(()));
        }
        let count = wire.stream.buffer().len().min(buf.remaining());
        buf.put_slice(&wire.stream.buffer()[..count]);
        Pin::new(&mut wire.stream).consume(count);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Wire {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        let wire = self.get_mut();
        if wire.swallow > 0 {
            let count = wire.swallow.min(buf.len());
            wire.swallow -= count;
            return Poll::Ready(Ok(count));
        }
        wire.vitals.check(cx)?;
        let written = Pin::new(&mut wire.stream).poll_write(cx, buf);
        // russh reads nothing while it writes. A full buffer that drains shows that the other side is there.
        if std::mem::replace(&mut wire.write_blocked, written.is_pending()) && written.is_ready() {
            wire.vitals.heard();
        }
        written
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.vitals.check(cx)?;
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    /// Dropping closes the stream. An error here would make russh lose the server's reason for disconnecting.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
