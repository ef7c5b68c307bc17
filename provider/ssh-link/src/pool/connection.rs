//! One connection of a pool, and how much of it is in use.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{sync::Notify, time::Instant};

use crate::{
    base::lock,
    session::{OpenError, REFUSAL_RETRIES, Request, Session, Stream},
};

/// What looked like `MaxSessions` may have been only a command that was slow to end, so the limit is forgotten.
const FORGET_LIMIT_AFTER: Duration = Duration::from_secs(10);

pub struct Connection {
    pub session: Arc<Session>,
    usage: Mutex<Usage>,
    limit: Mutex<Option<CommandLimit>>,
}

struct Usage {
    streams: usize,
    last_freed: Instant,
}

/// The server refused a command while this many others ran.
#[derive(Clone, Copy)]
struct CommandLimit {
    commands: usize,
    until: Instant,
}

impl Connection {
    pub fn new(session: Arc<Session>) -> Arc<Self> {
        Arc::new(Self {
            session,
            usage: Mutex::new(Usage { streams: 0, last_freed: Instant::now() }),
            limit: Mutex::default(),
        })
    }

    fn limit(&self) -> Option<CommandLimit> {
        lock(&self.limit).filter(|limit| limit.until > Instant::now())
    }

    /// If it has no room for `request` now, the moment at which it is worth another try.
    pub fn full_until(&self, request: &Request) -> Option<Instant> {
        let limit = self.limit().filter(|_| request.is_command())?;
        (self.session.running_commands() >= limit.commands).then_some(limit.until)
    }

    pub fn idle_since(&self) -> Option<Instant> {
        Some(lock(&self.usage)).filter(|usage| usage.streams == 0).map(|usage| usage.last_freed)
    }

    /// `freed` is signalled when the slot is dropped.
    pub fn take_slot(self: &Arc<Self>, freed: &Arc<Notify>) -> Slot {
        lock(&self.usage).streams += 1;
        Slot { connection: self.clone(), freed: freed.clone() }
    }
}

/// The place of one stream on a connection.
pub struct Slot {
    connection: Arc<Connection>,
    freed: Arc<Notify>,
}

impl Slot {
    pub fn session(&self) -> &Arc<Session> {
        &self.connection.session
    }

    /// `None` means that this connection runs as many commands as the server allows.
    pub async fn open(&self, request: &Request) -> Option<Result<Stream, OpenError>> {
        let session = self.session();
        let may_be_full = request.is_command() && session.running_commands() > 0;
        match session.open_or_retire(request, if may_be_full { 1 } else { REFUSAL_RETRIES }).await {
            Err(OpenError::Refused(_) | OpenError::Forbidden(_)) if may_be_full => {
                let known = self.connection.limit().map_or(usize::MAX, |limit| limit.commands);
                let commands = session.running_commands().clamp(1, known);
                *lock(&self.connection.limit) =
                    Some(CommandLimit { commands, until: Instant::now() + FORGET_LIMIT_AFTER });
                None
            }
            opened => Some(opened),
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut usage = lock(&self.connection.usage);
        *usage = Usage { streams: usage.streams - 1, last_freed: Instant::now() };
        self.freed.notify_waiters();
    }
}
