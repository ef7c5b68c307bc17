//! A local client's connection, and what its socket can tell beyond reads and writes.

use std::{future::pending, io::ErrorKind, mem::MaybeUninit, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use socket2::SockRef;
use tokio::{
    io::{Interest, Ready},
    net::TcpStream,
};

use crate::{base::LocalUser, session::Duplex};

pub trait Client: Duplex {
    /// Nobody else can open one of our sockets or pipes.
    fn user(&self) -> LocalUser {
        LocalUser::Trusted
    }

    /// Whether it has sent a byte, or still may.
    fn has_something_to_say(&self) -> bool {
        true
    }

    /// Makes the coming close look like an error to the client, where the socket can signal one.
    fn abort(&self) {}

    /// Whether the client learns of a shutdown. If not, only a close tells it that the reply is over.
    fn can_half_close(&self) -> bool {
        true
    }

    /// Whether the client is known to be gone, even though what it sent is still unread.
    fn has_left(&mut self) -> BoxFuture<'_, bool>;

    /// For a client whose input has ended: resolves when it turns out to be gone, and not just done with sending.
    fn hang_up(&self) -> BoxFuture<'static, ()>;

    /// Resolves when all that we wrote has reached the client's side. Until then a reset would discard it, and any byte
    /// that the client sends to a closed socket draws one.
    fn drained(&self) -> BoxFuture<'static, ()> {
        Box::pin(async {})
    }

    fn unread(&self) -> Unread {
        Unread::Nothing
    }
}

/// What waits in a client's socket.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unread {
    Nothing,
    Bytes,
    /// The end of its input, perhaps behind some bytes.
    End,
}

impl Client for TcpStream {
    fn user(&self) -> LocalUser {
        LocalUser::of(self)
    }

    fn has_something_to_say(&self) -> bool {
        let peeked = SockRef::from(self).peek(&mut [MaybeUninit::uninit()]);
        peeked.map_or_else(|error| error.kind() == ErrorKind::WouldBlock, |count| count > 0)
    }

    fn abort(&self) {
        let _ = SockRef::from(self).set_linger(Some(Duration::ZERO));
    }

    #[cfg(target_os = "linux")]
    fn drained(&self) -> BoxFuture<'static, ()> {
        // From here on the socket is writable only while nothing is unsent.
        let socket = SockRef::from(self);
        let watched = socket.set_tcp_notsent_lowat(1).and_then(|()| watch(&socket));
        Box::pin(async move {
            if let Ok(watched) = watched {
                let _ = watched.writable().await;
            }
        })
    }

    fn has_left(&mut self) -> BoxFuture<'_, bool> {
        Box::pin(async { refuses_writes(&SockRef::from(&*self)) })
    }

    fn hang_up(&self) -> BoxFuture<'static, ()> {
        hang_up(&SockRef::from(self))
    }

    fn unread(&self) -> Unread {
        unread(&SockRef::from(self), self.ready(Interest::READABLE).now_or_never().and_then(Result::ok))
    }
}

#[cfg(unix)]
impl Client for tokio::net::UnixStream {
    fn has_left(&mut self) -> BoxFuture<'_, bool> {
        Box::pin(async { refuses_writes(&SockRef::from(&*self)) })
    }

    fn hang_up(&self) -> BoxFuture<'static, ()> {
        hang_up(&SockRef::from(self))
    }

    fn unread(&self) -> Unread {
        unread(&SockRef::from(self), self.ready(Interest::READABLE).now_or_never().and_then(Result::ok))
    }
}

/// A read cannot tell a half-close from a close. An empty write can on a Unix socket, and on TCP after a reset.
fn refuses_writes(socket: &SockRef) -> bool {
    socket.send(&[]).is_err_and(|error| error.kind() != ErrorKind::WouldBlock)
}

fn unread(socket: &SockRef, readiness: Option<Ready>) -> Unread {
    match socket.peek(&mut [MaybeUninit::uninit()]) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Unread::Nothing,
        Ok(1..) if !readiness.is_some_and(Ready::is_read_closed) => Unread::Bytes,
        _ => Unread::End,
    }
}

/// A copy of either kind of socket, with a readiness of its own. Clearing that on the original would block real writes.
#[cfg(unix)]
fn watch(socket: &SockRef) -> std::io::Result<TcpStream> {
    TcpStream::from_std(socket.try_clone()?.into())
}

#[cfg(unix)]
fn hang_up(socket: &SockRef) -> BoxFuture<'static, ()> {
    let copy = watch(socket);
    Box::pin(async move {
        let Ok(copy) = copy else { return pending().await };
        while copy.ready(Interest::WRITABLE).await.is_ok_and(|ready| !ready.is_write_closed()) {
            let _ = copy.try_io(Interest::WRITABLE, || Err::<(), _>(ErrorKind::WouldBlock.into()));
        }
    })
}

/// The next write to the client shows it.
#[cfg(not(unix))]
fn hang_up(_: &SockRef) -> BoxFuture<'static, ()> {
    Box::pin(pending())
}

#[cfg(all(test, unix))]
mod tests {
    use tokio::{io::AsyncWriteExt, net::UnixStream, time::timeout};

    use super::*;

    #[tokio::test]
    async fn a_close_is_told_from_a_half_close_behind_unread_bytes() {
        let (mut ours, mut theirs) = UnixStream::pair().unwrap();
        theirs.write_all(b"request").await.unwrap();
        theirs.shutdown().await.unwrap();
        let mut hang_up = ours.hang_up();
        assert!(timeout(Duration::from_millis(20), &mut hang_up).await.is_err() && !ours.has_left().await);
        ours.write_all(b"reply").await.unwrap();
        drop(theirs);
        hang_up.await;
        assert!(ours.has_left().await);
    }
}
