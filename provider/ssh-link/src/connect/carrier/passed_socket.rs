//! Reaching a host through the socket that a proxy command hands over, with `ProxyUseFdpass`.

use std::{
    io::{self, IoSliceMut},
    os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd},
    pin::Pin,
    task::{Context, Poll},
};

use nix::{
    fcntl::{FcntlArg, FdFlag, fcntl},
    sys::socket::{ControlMessageOwned, MsgFlags, recvmsg},
};
use tokio::{
    io::{AsyncRead, Interest, Join, ReadBuf, join},
    net::{
        UnixStream,
        unix::{OwnedReadHalf, OwnedWriteHalf},
    },
};

use super::command::{self, Running};
use crate::{
    base::{Failure, Stage, Trace, hint},
    route::Hop,
    spec::Secret,
};

/// The socket may be a TCP one. Reading and writing are the same for both kinds.
pub struct Reader {
    socket: OwnedReadHalf,
    /// The command may have left a process behind that serves the socket.
    _command: Running,
}

pub async fn receive(line: &Secret, hop: &Hop, trace: &Trace) -> Result<Join<Reader, OwnedWriteHalf>, Failure> {
    let local = |error: io::Error| command::cannot_start(&error);
    let (ours, theirs) = std::os::unix::net::UnixStream::pair().map_err(local)?;
    let stdio = [theirs.try_clone().map_err(local)?, theirs].map(|socket| OwnedFd::from(socket).into());
    let (_, mut command) = command::start(line, stdio, hop, trace)?;
    trace.enter(&hop.place, Stage::Banner);
    let ours = register(ours.into()).map_err(local)?;
    let Some(passed) = ours.async_io(Interest::READABLE, || read_descriptor(&ours)).await.map_err(local)? else {
        drop(ours);
        let failure = (&mut command.ending).await.map_err(|error| local(error.into()))?;
        return Err(failure
            .evidence("`ProxyUseFdpass` is on, and it passed no socket")
            .extend_hint(". ", hint!("If it does, turn `ProxyUseFdpass` off")));
    };
    let (socket, writer) = register(passed).map_err(local)?.into_split();
    Ok(join(Reader { socket, _command: command }, writer))
}

fn register(socket: OwnedFd) -> io::Result<UnixStream> {
    let socket = socket2::Socket::from(socket);
    let _ = socket.set_tcp_nodelay(true);
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket.into())
}

#[allow(unsafe_code)]
fn read_descriptor(from: &UnixStream) -> io::Result<Option<OwnedFd>> {
    let (mut byte, mut space) = ([0], nix::cmsg_space!(RawFd));
    let mut buffers = [IoSliceMut::new(&mut byte)];
    let message = recvmsg::<()>(from.as_raw_fd(), &mut buffers, Some(&mut space), MsgFlags::empty())?;
    let passed = message.cmsgs()?.flat_map(|control| match control {
        ControlMessageOwned::ScmRights(descriptors) => descriptors,
        _ => Vec::new(),
    });
    // SAFETY: the kernel has just made these descriptors for us, and nothing else knows of them.
    let mut passed: Vec<_> = passed.map(|descriptor| unsafe { OwnedFd::from_raw_fd(descriptor) }).collect();
    passed.iter().try_for_each(|socket| fcntl(socket, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).map(drop))?;
    Ok(passed.pop())
}

impl AsyncRead for Reader {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(cx, buf)
    }
}
