//! Reaching a host through a proxy command's stdin and stdout.

use std::{
    io,
    pin::{Pin, pin},
    process::Stdio,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, Join, ReadBuf, join},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    time::{Instant, sleep_until, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    base::{
        Cause, Failure, Place, Stage, Trace, describe, descriptors, hint, own,
        process::{Group, Tail},
        text,
    },
    route::Hop,
    spec::Secret,
};

/// Each run may be a login to a bastion or a call to a cloud API, so it is not repeated as fast as a connect.
const LEAST_RUN_INTERVAL: Duration = Duration::from_secs(1);
const EXIT_PATIENCE: Duration = Duration::from_secs(1);

/// A proxy command that has been started. Dropping it ends the command.
pub struct Running {
    /// Resolves to an account of why it ended.
    pub ending: AbortOnDropHandle<Failure>,
    pub group: Group,
}

pub fn spawn(line: &Secret, hop: &Hop, trace: &Trace) -> Result<Join<Output, ChildStdin>, Failure> {
    let (pipes, running) = start(line, [Stdio::piped(), Stdio::piped()], hop, trace)?;
    let (stdin, stdout) = pipes.ok_or_else(|| cannot_start(&io::ErrorKind::BrokenPipe.into()))?;
    Ok(join(Output { stdout, ending: Some(running.ending), _group: running.group }, stdin))
}

/// Returns the command's stdin and stdout too, if they are piped.
pub fn start(
    line: &Secret,
    [stdin, stdout]: [Stdio; 2],
    hop: &Hop,
    trace: &Trace,
) -> Result<(Option<(ChildStdin, ChildStdout)>, Running), Failure> {
    let place = Place::OnTheWay(text!("the proxy command for {}", &hop.place).into());
    let mut command = shell();
    // The command may hold a secret, so the shell gets it from the environment and not as an argument.
    command.env("PULUMI_SSH_PROXY_COMMAND", line.expose()).stdin(stdin).stdout(stdout).stderr(Stdio::piped());
    let (mut child, group) = Group::spawn(&mut command).map_err(|error| cannot_start(&error))?;
    let stderr = child.stderr.take().ok_or_else(|| cannot_start(&io::ErrorKind::BrokenPipe.into()))?;
    let (pipes, tail) = (child.stdin.take().zip(child.stdout.take()), Arc::<Tail>::default());
    trace.through_proxy_command(tail.clone());
    let ending = AbortOnDropHandle::new(tokio::spawn(explain_ending(child, stderr, tail, place)));
    Ok((pipes, Running { ending, group }))
}

pub fn cannot_start(error: &io::Error) -> Failure {
    let summary = text!("this machine could not start the proxy command: {}", describe(error));
    let hint = hint!("check that this machine has a shell, and can start more processes");
    descriptors::failure_or(error, Stage::Connect, Failure::new(Stage::Connect, Cause::Fatal, summary).hint(hint))
}

#[cfg(unix)]
fn shell() -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", "set -- \"$PULUMI_SSH_PROXY_COMMAND\"; unset PULUMI_SSH_PROXY_COMMAND; eval \"$1\""]);
    command
}

#[cfg(windows)]
fn shell() -> Command {
    let mut command = Command::new("cmd.exe");
    command.raw_arg("/d /s /c \"%PULUMI_SSH_PROXY_COMMAND%\"");
    command
}

async fn explain_ending(mut child: Child, stderr: ChildStderr, tail: Arc<Tail>, place: Place) -> Failure {
    let started = Instant::now();
    let mut following = pin!(tail.follow(stderr));
    let waited = tokio::select! {
        () = &mut following => child.wait().await,
        waited = child.wait() => {
            // A process that it left behind may keep stderr open.
            let _ = timeout(EXIT_PATIENCE, following).await;
            waited
        }
    };
    let status = waited.ok().and_then(|status| status.code());
    let stderr = tail.text().to_lowercase();
    let was_rejected = stderr.contains("permission denied") || stderr.contains("authentication fail");
    let (cause, hint) = match status {
        Some(126 | 127) => (Cause::Fatal, hint!("install the program that it runs, or give its full path")),
        _ if was_rejected => (Cause::Rejected, hint!("check the credentials that the command itself logs in with")),
        _ => (
            Cause::Refused,
            hint!(
                "run the `proxyCommand`, or ssh_config's `ProxyCommand`, by hand: it should print the host's SSH version line"
            ),
        ),
    };
    if cause == Cause::Refused {
        sleep_until(started + LEAST_RUN_INTERVAL).await;
    }
    let summary =
        status.map_or_else(|| "it was killed".into(), |status| text!("it exited with status {}", own(status)));
    Failure::new(Stage::Connect, cause, summary).quoting("stderr", &tail.text()).hint(hint).at(&place)
}

/// The command's own account of why it ended, carried in an I/O error.
#[derive(Debug, thiserror::Error)]
#[error("the proxy command ended")]
pub struct CommandEnded(pub Failure);

/// The command's stdout, whose end is an error that holds a [`CommandEnded`].
pub struct Output {
    stdout: ChildStdout,
    ending: Option<AbortOnDropHandle<Failure>>,
    _group: Group,
}

impl AsyncRead for Output {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let room = buf.remaining();
        ready!(Pin::new(&mut self.stdout).poll_read(cx, buf))?;
        let Some(ending) = self.ending.as_mut().filter(|_| room > 0 && buf.remaining() == room) else {
            return Poll::Ready(Ok(()));
        };
        let failure = ready!(Pin::new(ending).poll(cx));
        self.ending = None;
        Poll::Ready(failure.map_or(Ok(()), |failure| Err(io::Error::other(CommandEnded(failure)))))
    }
}
