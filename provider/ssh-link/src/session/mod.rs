//! A logged-in connection and the streams that it carries, whichever client made it.

mod account;
mod commands;
mod explain;
#[cfg(test)]
pub(crate) mod fake;
mod noise;
mod stream;
#[cfg(test)]
mod tests;
mod transport;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    sync::OnceCell,
};

use self::commands::Commands;
pub(crate) use self::{
    account::{PASSWORD_EXPIRED, change_the_password},
    stream::{Duplex, End, Ending, Stream, lost_error},
    transport::{OpenError, Request, Transport},
};
use crate::{
    base::{Failure, Place},
    formats::{keys, known_hosts::Presented},
};

/// How much of a command's stdout is kept. The rest is read and dropped.
const MAX_STDOUT_BYTES: u64 = 64 * 1024;
/// sshd frees a command's place a little after its close, so a refusal is tried again, each time more slowly.
pub(crate) const REFUSAL_RETRIES: u32 = 6;
const FIRST_RETRY_AFTER: Duration = Duration::from_millis(25);

/// A host that we logged in to, with its settings resolved.
#[derive(Clone, Debug)]
pub struct Peer {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub server_version: String,
    pub(crate) presented: Presented,
    /// Neither `hostKey` nor a mode such as `strict` has judged its key.
    pub(crate) goes_by_records: bool,
}

impl Peer {
    pub fn host_key(&self) -> String {
        keys::bare(&self.presented.key)
    }

    pub fn host_key_fingerprint(&self) -> String {
        keys::fingerprint(&self.presented.key)
    }
}

pub(crate) struct Session {
    pub transport: Arc<dyn Transport>,
    commands: Arc<Commands>,
    retired: AtomicBool,
    /// What is wrong with the account, once we have asked.
    account: OnceCell<Option<Failure>>,
    pub place: Place,
    pub peer: Peer,
    /// The jump hosts on the way, outermost first.
    pub via: Vec<Peer>,
}

impl Session {
    pub fn new(transport: Arc<dyn Transport>, place: Place, peer: Peer) -> Self {
        let commands = Arc::new(Commands::new(transport.clone()));
        Self {
            transport,
            commands,
            retired: AtomicBool::new(false),
            account: OnceCell::new(),
            place,
            peer,
            via: Vec::new(),
        }
    }

    /// Whether a new stream is worth trying here. Those that are open may go on either way.
    pub fn is_usable(&self) -> bool {
        !self.retired.load(Ordering::Relaxed) && self.transport.can_open()
    }

    /// Later work has to log in again.
    pub fn retire(&self) {
        self.retired.store(true, Ordering::Relaxed);
    }

    /// How many commands are open or opening. sshd allows `MaxSessions` of them.
    pub fn running_commands(&self) -> usize {
        self.commands.running()
    }

    /// Runs `command` to its end with nothing on its stdin.
    pub async fn run(&self, command: &str) -> Result<(String, End), Failure> {
        let mut stream = self.open(&Request::Command(command.to_owned())).await?;
        let _ = stream.writer.shutdown().await;
        let mut stdout = Vec::new();
        // A lost connection shows in the ending, so read errors add nothing.
        let _ = (&mut stream.reader).take(MAX_STDOUT_BYTES).read_to_end(&mut stdout).await;
        let _ = tokio::io::copy_buf(&mut stream.reader, &mut tokio::io::sink()).await;
        let end = stream.ending.wait().await;
        match &end.lost {
            Some(reason) => Err(self.lost(reason)),
            None => Ok((String::from_utf8_lossy(&stdout).into_owned(), end)),
        }
    }

    pub async fn open(&self, request: &Request) -> Result<Stream, Failure> {
        self.try_open(request, REFUSAL_RETRIES).await.map_err(|error| self.explain(request, &error))
    }

    /// For a caller that can log in again. A link that has gone silent is given up long before it counts as lost.
    pub async fn open_or_retire(&self, request: &Request, retries: u32) -> Result<Stream, OpenError> {
        tokio::select! {
            biased;
            opened = self.try_open(request, retries) => opened,
            () = self.transport.gone_silent() => {
                self.retire();
                Err(OpenError::Lost("the server stopped answering".into()))
            }
        }
    }

    async fn try_open(&self, request: &Request, retries: u32) -> Result<Stream, OpenError> {
        let mut command = self.commands.start(request);
        let mut pauses = (0..retries).map(|retry| FIRST_RETRY_AFTER * 2u32.pow(retry));
        let opened = loop {
            match (self.transport.open(request).await, pauses.next()) {
                (Err(OpenError::Refused(_)), Some(pause)) if command.is_some() => tokio::time::sleep(pause).await,
                (opened, _) => break opened,
            }
        };
        if let Some(command) = &mut command {
            command.opened(opened.as_ref().ok());
        }
        let mut stream = Stream { command, ..opened? };
        noise::skip(request, &mut stream).await;
        Ok(stream)
    }
}
