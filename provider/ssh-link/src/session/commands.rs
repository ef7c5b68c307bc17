//! Counting a connection's commands, and ending those that we walked away from.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use super::{Ending, Request, Stream, Transport};
use crate::base::{cleanup, shell};

/// Ends the commands of this connection alone, on Linux. sshd leaves a command running when its channel closes, and
/// ignores a request to signal it for root.
pub(super) const SWEEP: &str = r#"for p in $(cat /proc/$PPID/task/*/children); do [ $p != $$ ] && [ -n "$SSH_CONNECTION" ] && tr '\0' '\n' </proc/$p/environ | grep -qxF "SSH_CONNECTION=$SSH_CONNECTION" && kill -TERM -$p; done 2>/dev/null"#;
const SWEEP_LIMIT: Duration = Duration::from_secs(2);

/// Lives as long as the session or any of its commands, so the sweep never ends a command that is still wanted.
pub struct Commands {
    transport: Arc<dyn Transport>,
    running: AtomicUsize,
    any_abandoned: AtomicBool,
}

impl Commands {
    pub fn new(transport: Arc<dyn Transport>) -> Self {
        Self { transport, running: AtomicUsize::new(0), any_abandoned: AtomicBool::new(false) }
    }

    pub fn running(&self) -> usize {
        self.running.load(Ordering::Relaxed)
    }

    /// `None` if `request` is no command.
    pub fn start(self: &Arc<Self>, request: &Request) -> Option<RunningCommand> {
        let state = match request {
            Request::Command(_) | Request::CommandOnce(_) => State::Requested,
            Request::Relay(_) => State::NeedsNoSweep,
            Request::Tcp { .. } | Request::Socket(_) => return None,
        };
        self.running.fetch_add(1, Ordering::Relaxed);
        Some(RunningCommand { commands: self.clone(), state })
    }
}

impl Drop for Commands {
    fn drop(&mut self) {
        if self.any_abandoned.load(Ordering::Relaxed) && self.transport.can_open() {
            let transport = self.transport.clone();
            cleanup::spawn(async move {
                let sweep = async {
                    let mut stream = transport.open(&Request::Command(shell::in_sh(SWEEP))).await.ok()?;
                    let _ = tokio::io::copy_buf(&mut stream.reader, &mut tokio::io::sink()).await;
                    Some(stream.ending.wait().await)
                };
                let _ = tokio::time::timeout(SWEEP_LIMIT, sweep).await;
            });
        }
    }
}

pub struct RunningCommand {
    commands: Arc<Commands>,
    state: State,
}

enum State {
    /// The server may have started it already.
    Requested,
    Started(Ending),
    NeedsNoSweep,
}

impl RunningCommand {
    /// `None` means that the server did not start it.
    pub(super) fn opened(&mut self, stream: Option<&Stream>) {
        if matches!(self.state, State::Requested) {
            self.state = stream.map_or(State::NeedsNoSweep, |stream| State::Started(stream.ending.clone()));
        }
    }
}

impl Drop for RunningCommand {
    fn drop(&mut self) {
        let is_abandoned = match &self.state {
            State::Requested => true,
            State::Started(ending) => !ending.is_complete(),
            State::NeedsNoSweep => false,
        };
        self.commands.any_abandoned.fetch_or(is_abandoned, Ordering::Relaxed);
        self.commands.running.fetch_sub(1, Ordering::Relaxed);
    }
}
