//! Local helper programs, and ending them.

use std::io;

use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::{Child, Command},
};

use crate::session::MAX_STDERR_BYTES;

/// Ends a program and everything that it started, when dropped.
pub struct Group {
    #[cfg(unix)]
    leader: Option<u32>,
}

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        #[cfg(unix)]
        command.process_group(0);
        let child = command.kill_on_drop(cfg!(windows)).spawn()?;
        let group = Self {
            #[cfg(unix)]
            leader: child.id(),
        };
        Ok((child, group))
    }
}

#[cfg(unix)]
impl Drop for Group {
    fn drop(&mut self) {
        use nix::{sys::signal, unistd::Pid};
        if let Some(leader) = self.leader.and_then(|id| i32::try_from(id).ok()) {
            let _ = signal::killpg(Pid::from_raw(leader), signal::SIGTERM);
        }
    }
}

/// Reads to the end, and keeps the last part.
pub async fn read_tail(mut stream: impl AsyncRead + Unpin) -> String {
    let mut tail = Vec::new();
    while stream.read_buf(&mut tail).await.is_ok_and(|count| count > 0) {
        tail.drain(..tail.len().saturating_sub(MAX_STDERR_BYTES));
    }
    String::from_utf8_lossy(&tail).into_owned()
}
