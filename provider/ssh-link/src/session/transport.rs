//! What an SSH client has to offer once it has logged in.

use super::Stream;
use crate::base::{Failure, Text};

/// What a stream is connected to on the far side.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// A shell command that may run on after its stream is closed, and then has to be ended.
    Command(String),
    /// The same, for a command that must not be sent again even if the server seems not to have started it.
    CommandOnce(String),
    /// A shell command that ends with its input, such as `docker system dial-stdio`.
    Relay(String),
    Tcp {
        host: String,
        port: u16,
    },
    Socket(String),
}

impl Request {
    pub fn is_command(&self) -> bool {
        matches!(self, Self::Command(_) | Self::CommandOnce(_) | Self::Relay(_))
    }
}

#[derive(Debug)]
pub enum OpenError {
    /// The server's policy does not allow it. With the server's words.
    Forbidden(String),
    /// The server tried and failed. For a command, this is how it says that `MaxSessions` is reached.
    Refused(String),
    /// The connection is of no more use. With the reason.
    Lost(Text),
    /// The connection is sound, and this machine lacks the means.
    #[cfg_attr(windows, allow(dead_code, reason = "only the OpenSSH client needs descriptors for a stream"))]
    Local(Failure),
}

#[async_trait::async_trait]
pub trait Transport: Send + Sync {
    async fn open(&self, request: &Request) -> Result<Stream, OpenError>;

    fn can_open(&self) -> bool;

    /// How many streams the server has neither opened nor refused yet, whether or not anyone still waits for them.
    fn unanswered_opens(&self) -> usize;

    /// Resolves if the server, though prompted, says nothing at all for a few seconds from now on.
    async fn gone_silent(&self) {
        std::future::pending::<()>().await;
    }

    /// How much the server may send on one stream ahead of its reader, if the client can tell.
    fn window_bytes(&self) -> Option<u32> {
        None
    }
}
