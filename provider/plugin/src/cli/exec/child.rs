//! Running the user's command with the terminal, signals and exit status passed through.

use std::{
    io::{self, ErrorKind, Write},
    process::{ExitCode, ExitStatus},
};

use tokio::process::{Child, Command};

pub async fn run(command: &mut Command, mut signals: Signals) -> ExitCode {
    #[cfg(unix)]
    if signals.has_own_group {
        command.process_group(0);
    }
    let waited = match command.spawn() {
        Ok(mut child) => signals.forward_until_exit(&mut child).await,
        Err(error) => Err(error),
    };
    waited.map_or_else(
        |error| {
            let program = command.as_std().get_program().display();
            let _ = writeln!(io::stderr(), "error: `{program}` could not be run: {error}");
            if error.kind() == ErrorKind::NotFound { 127 } else { 126 }.into()
        },
        exit_code,
    )
}

fn exit_code(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    let code =
        status.code().or_else(|| std::os::unix::process::ExitStatusExt::signal(&status).map(|signal| 128 + signal));
    #[cfg(not(unix))]
    let code = status.code();
    code.and_then(|code| u8::try_from(code).ok()).unwrap_or(u8::MAX).into()
}

/// The signals that another process sent us. Those from the terminal reach the command by themselves, and to Pulumi a
/// second Ctrl-C means "stop without saving".
#[cfg(unix)]
pub struct Signals {
    received: tokio::sync::mpsc::UnboundedReceiver<i32>,
    /// Without a terminal the command gets a process group of its own, so that a signal to ours reaches it once.
    has_own_group: bool,
}

/// `timeout` signals its child and then its whole group.
#[cfg(unix)]
const SAME_SIGNAL_WITHIN: std::time::Duration = std::time::Duration::from_millis(100);

/// A signal that we were started ignoring, as under `nohup`, stays ignored for the command too.
#[cfg(unix)]
#[allow(unsafe_code)]
fn is_ignored(signal: i32) -> bool {
    use nix::libc;
    // SAFETY: all zeroes is a valid `sigaction`, and with a null action the call only reads the current one.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(unix)]
impl Signals {
    pub fn catch() -> io::Result<Self> {
        use signal_hook::{
            consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2},
            iterator::{SignalsInfo, exfiltrator::WithOrigin},
        };
        let mut caught = SignalsInfo::<WithOrigin>::new(
            [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2].into_iter().filter(|signal| !is_ignored(*signal)),
        )?;
        let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
        std::thread::spawn(move || {
            for origin in &mut caught {
                // A hang-up goes only to the session's leader, which may be us.
                if origin.signal == SIGHUP || origin.process.is_some_and(|process| process.pid != 0) {
                    let _ = sender.send(origin.signal);
                }
            }
        });
        Ok(Self { received: receiver, has_own_group: std::fs::File::open("/dev/tty").is_err() })
    }

    async fn forward_until_exit(&mut self, child: &mut Child) -> io::Result<ExitStatus> {
        use nix::{sys::signal, unistd::Pid};
        let mut last: Option<(i32, std::time::Instant)> = None;
        loop {
            tokio::select! {
                status = child.wait() => return status,
                Some(number) = self.received.recv() => {
                    let is_echo = last.is_some_and(|(last, at)| last == number && at.elapsed() < SAME_SIGNAL_WITHIN);
                    if let Some(id) = child.id().map(u32::cast_signed).filter(|_| !is_echo) {
                        let target = Pid::from_raw(if self.has_own_group { -id } else { id });
                        let _ = signal::kill(target, signal::Signal::try_from(number).ok());
                        last = Some((number, std::time::Instant::now()));
                    }
                }
            }
        }
    }
}

/// The console gives Ctrl-C to the command too, so we only have to outlive it.
#[cfg(windows)]
pub struct Signals(tokio::signal::windows::CtrlC, tokio::signal::windows::CtrlBreak);

#[cfg(windows)]
impl Signals {
    pub fn catch() -> io::Result<Self> {
        Ok(Self(tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_break()?))
    }

    async fn forward_until_exit(&mut self, child: &mut Child) -> io::Result<ExitStatus> {
        loop {
            tokio::select! {
                status = child.wait() => return status,
                _ = self.0.recv() => {}
                _ = self.1.recv() => {}
            }
        }
    }
}
