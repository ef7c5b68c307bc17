//! One stream on a connection, and how it ends.

use std::{io, sync::Arc};

use tokio::{
    io::{AsyncBufRead, AsyncRead, AsyncWrite},
    sync::watch,
};

use super::commands::RunningCommand;
use crate::base::{Text, process::Tail, quote, text};

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

#[derive(Clone, Debug, Default)]
pub struct End {
    pub status: Option<u32>,
    /// Empty if the client cannot tell which one it was.
    pub signal: Option<String>,
    pub stderr: String,
    /// Why the stream was cut short, if it was.
    pub lost: Option<Text>,
}

impl End {
    pub fn lost(reason: impl Into<Text>) -> Self {
        Self { lost: Some(reason.into()), ..Self::default() }
    }

    pub fn succeeded(&self) -> bool {
        self.status == Some(0)
    }

    /// The server closed the stream and told of no exit, as sshd does at a `ChannelTimeout`.
    pub fn is_unexplained(&self) -> bool {
        matches!(self, Self { status: None, signal: None, lost: None, .. })
    }

    /// Completes a sentence that starts with the command.
    pub fn describe(&self) -> Text {
        match (self.status, &self.signal) {
            (Some(status), _) => text!("exited with status {}", status),
            (None, Some(signal)) if signal.is_empty() => "was killed by a signal".into(),
            (None, Some(signal)) => text!("was killed by signal {}", quote(signal)),
            (None, None) => "ended without an exit status".into(),
        }
    }
}

/// The end of a stream can be known while its last bytes are still unread.
#[derive(Clone)]
pub struct Ending(pub watch::Receiver<Option<End>>);

impl Ending {
    pub async fn wait(&mut self) -> End {
        let end = self.0.wait_for(Option::is_some).await.ok().and_then(|end| end.clone());
        end.unwrap_or_else(|| End::lost("the connection closed"))
    }

    /// The end, if it has come.
    pub fn peek(&self) -> Option<End> {
        self.0.borrow().clone()
    }

    /// Whether the far side has closed the stream in good order.
    pub fn is_complete(&self) -> bool {
        self.0.borrow().as_ref().is_some_and(|end| end.lost.is_none())
    }
}

/// What reading a stream gives once it has been cut short. Its [`Ending`] says why.
pub fn lost_error() -> io::Error {
    io::Error::new(io::ErrorKind::ConnectionAborted, "the SSH connection was lost")
}

/// Dropping the stream closes it and ends its remote command. Shutting `writer` down sends only an EOF.
pub struct Stream {
    /// Gives all that has arrived. If the stream was cut short, it then fails instead of ending.
    pub reader: Box<dyn AsyncBufRead + Send + Unpin>,
    pub writer: Box<dyn AsyncWrite + Send + Unpin>,
    pub ending: Ending,
    pub stderr: Arc<Tail>,
    pub(super) command: Option<RunningCommand>,
}

impl Stream {
    pub fn new(
        reader: impl AsyncBufRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
        ending: Ending,
        stderr: Arc<Tail>,
    ) -> Self {
        Self { reader: Box::new(reader), writer: Box::new(writer), ending, stderr, command: None }
    }

    pub fn is_command(&self) -> bool {
        self.command.is_some()
    }
}
