//! Running the user's command with the terminal, signals and exit status passed through.

use std::{
    io::{self, ErrorKind, Write},
    process::{ExitCode, ExitStatus},
};

use tokio::process::{Child, Command};

pub async fn run(command: &mut Command, mut signals: Signals) -> ExitCode {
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
pub struct Signals(tokio::sync::mpsc::UnboundedReceiver<i32>);

#[cfg(unix)]
impl Signals {
    pub fn catch() -> io::Result<Self> {
        use signal_hook::{
            consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2},
            iterator::{SignalsInfo, exfiltrator::WithOrigin},
        };
        let mut caught = SignalsInfo::<WithOrigin>::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])?;
        let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
        std::thread::spawn(move || {
            for origin in &mut caught {
                // A hang-up goes only to the session's leader, which may be us.
                if origin.signal == SIGHUP || origin.process.is_some_and(|process| process.pid != 0) {
                    let _ = sender.send(origin.signal);
                }
            }
        });
        Ok(Self(receiver))
    }

    async fn forward_until_exit(&mut self, child: &mut Child) -> io::Result<ExitStatus> {
        use nix::{sys::signal, unistd::Pid};
        loop {
            tokio::select! {
                status = child.wait() => return status,
                Some(number) = self.0.recv() => {
                    if let Some(id) = child.id() {
                        let _ = signal::kill(Pid::from_raw(id.cast_signed()), signal::Signal::try_from(number).ok());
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
