//! A client on a named pipe, made to behave like one on a Unix socket.
#![allow(unsafe_code)]

use std::{
    io,
    os::windows::io::AsRawHandle,
    pin::Pin,
    task::{Context, Poll},
};

use futures_util::future::BoxFuture;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::windows::named_pipe::NamedPipeServer,
};
use windows_sys::{
    Wdk::Storage::FileSystem::{
        FILE_PIPE_CONNECTED_STATE, FILE_PIPE_LOCAL_INFORMATION, FilePipeLocalInformation, NtQueryInformationFile,
    },
    Win32::System::IO::IO_STATUS_BLOCK,
};

use crate::tunnel::client::Client;

pub struct PipeClient(pub NamedPipeServer);

/// What Windows knows about one instance of a pipe.
pub fn pipe_state(instance: &impl AsRawHandle) -> Option<FILE_PIPE_LOCAL_INFORMATION> {
    let (mut status, mut state) = (IO_STATUS_BLOCK::default(), FILE_PIPE_LOCAL_INFORMATION::default());
    let (handle, length) = (instance.as_raw_handle(), u32::try_from(size_of_val(&state)).ok()?);
    // SAFETY: the handle is open, `state` is the structure for this query, and the query ends before the call does.
    let outcome = unsafe {
        NtQueryInformationFile(handle, &raw mut status, (&raw mut state).cast(), length, FilePipeLocalInformation)
    };
    (outcome == 0).then_some(state)
}

impl PipeClient {
    /// Unlike a read, this sees a close behind bytes that we have not taken yet.
    fn is_closed(&self) -> bool {
        pipe_state(&self.0).is_some_and(|state| state.NamedPipeState != FILE_PIPE_CONNECTED_STATE)
    }
}

impl Client for PipeClient {
    fn can_half_close(&self) -> bool {
        false
    }

    fn has_left(&mut self) -> BoxFuture<'_, bool> {
        Box::pin(async { self.is_closed() })
    }

    /// A pipe's input ends only when it is closed, or after a message of no bytes.
    fn hang_up(&self) -> BoxFuture<'static, ()> {
        if self.is_closed() { Box::pin(async {}) } else { Box::pin(std::future::pending()) }
    }
}

impl AsyncRead for PipeClient {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

impl AsyncWrite for PipeClient {
    /// An empty write would end the client's read with no bytes, which Docker's client takes for the end of the stream.
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        match bytes {
            [] => Poll::Ready(Ok(0)),
            _ => Pin::new(&mut self.0).poll_write(cx, bytes),
        }
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
