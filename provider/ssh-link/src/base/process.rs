//! Local helper programs, and ending them.

use std::{io, sync::Mutex};

use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::{Child, Command},
    sync::mpsc,
};

use super::lock;

const MAX_STDERR_BYTES: usize = 8 * 1024;

/// Ends a program and everything that it started, when dropped.
pub struct Group {
    #[cfg(unix)]
    leader: Option<u32>,
    #[cfg(windows)]
    _job: Option<std::os::windows::io::OwnedHandle>,
}

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        #[cfg(unix)]
        detach(command);
        let child = command.kill_on_drop(cfg!(windows)).spawn()?;
        let group = Self {
            #[cfg(unix)]
            leader: child.id(),
            #[cfg(windows)]
            _job: super::job::holding(&child),
        };
        Ok((child, group))
    }
}

/// Gives the program a process group of its own and no terminal, so that a prompt fails at once with its reason.
#[cfg(unix)]
#[allow(unsafe_code)]
pub fn detach(command: &mut Command) -> &mut Command {
    // SAFETY: `setsid` may be called between fork and exec, and the closure does nothing else.
    unsafe { command.pre_exec(|| nix::unistd::setsid().map(drop).map_err(io::Error::from)) }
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

/// The last part of a program's stderr, where the cause of a failure usually is.
#[derive(Default)]
pub struct Tail {
    kept: Mutex<Vec<u8>>,
    listener: Mutex<Option<mpsc::UnboundedSender<Vec<u8>>>>,
}

impl Tail {
    /// Gives what has been kept, and then everything that follows.
    pub fn listen(&self) -> mpsc::UnboundedReceiver<Vec<u8>> {
        let (kept, (sender, receiver)) = (lock(&self.kept), mpsc::unbounded_channel());
        let _ = sender.send(kept.clone());
        *lock(&self.listener) = Some(sender);
        receiver
    }

    pub fn push(&self, data: &[u8]) {
        let mut kept = lock(&self.kept);
        if let Some(listener) = &*lock(&self.listener) {
            let _ = listener.send(data.to_vec());
        }
        kept.extend_from_slice(data);
        let excess = kept.len().saturating_sub(MAX_STDERR_BYTES);
        kept.drain(..excess);
    }

    pub async fn follow(&self, mut stream: impl AsyncRead + Unpin) {
        let mut buffer = vec![0; 2048];
        while let Ok(count @ 1..) = stream.read(&mut buffer).await {
            self.push(&buffer[..count]);
        }
    }

    pub fn clear(&self) {
        lock(&self.kept).clear();
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&lock(&self.kept)).into_owned()
    }
}
