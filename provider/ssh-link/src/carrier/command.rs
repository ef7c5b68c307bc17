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
    io::{AsyncRead, AsyncWrite, ReadBuf},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    time::{Instant, sleep_until, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Cause, Failure, Place, Stage,
    failure::describe,
    process::{Group, Tail},
    route::Hop,
    shell,
    spec::Secret,
    trace::Trace,
};

/// Each run may be a login to a bastion or a call to a cloud API, so it is not repeated as fast as a connect.
const LEAST_RUN_INTERVAL: Duration = Duration::from_secs(1);
const EXIT_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct ProxyCommand(Secret);

impl ProxyCommand {
    /// Fills in `tokens`, such as `('h', host)`. The error completes a sentence about the command.
    pub fn new(template: &str, tokens: &[(char, &str)]) -> Result<Self, String> {
        let (mut command, mut open_quote, mut characters) = (String::new(), None, template.chars());
        while let Some(character) = characters.next() {
            match (character, open_quote) {
                ('%', _) => {
                    let token = characters.next().unwrap_or(' ');
                    let found = tokens.iter().chain(&[('%', "%")]).find(|(name, _)| *name == token);
                    let (_, value) = found.ok_or("has a `%` that is not one of %h, %p, %r, %n, %k and %%")?;
                    let quoted = shell::quote(value);
                    // Inside quotes the text is likely to be read by a second shell, for which we cannot quote.
                    if value.starts_with('-') || (quoted != *value && (open_quote.is_some() || cfg!(windows))) {
                        let what = if token == 'r' { "user" } else { "host" };
                        return Err(format!("uses %{token}, and this {what} would not stay plain text there"));
                    }
                    command.push_str(&quoted);
                    continue;
                }
                ('\'' | '"', None) => open_quote = Some(character),
                (_, Some(quote)) if character == quote => open_quote = None,
                ('\\', None | Some('"')) if characters.as_str().starts_with(['\'', '"', '\\']) => {
                    command.push('\\');
                    command.extend(characters.next());
                    continue;
                }
                _ => {}
            }
            command.push(character);
        }
        Ok(Self(command.into()))
    }

    pub fn digest(&self) -> String {
        crate::digest([self.0.expose()])
    }

    pub fn spawn(&self, hop: &Hop, trace: &Trace) -> Result<Pipes, Failure> {
        let place = Place::OnTheWay(format!("the proxy command for {}", hop.place));
        let mut command = self.shell();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let cannot_start = |error: io::Error| {
            let summary = format!("it could not be started: {}", describe(&error));
            Failure::new(Stage::Connect, Cause::Fatal, summary).hint("check the command").at(&place)
        };
        let (mut child, group) = Group::spawn(&mut command).map_err(cannot_start)?;
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(cannot_start(io::ErrorKind::BrokenPipe.into()));
        };
        let tail = Arc::<Tail>::default();
        trace.through_proxy_command(tail.clone());
        let ending = AbortOnDropHandle::new(tokio::spawn(explain_ending(child, stderr, tail, place)));
        Ok(Pipes { stdin, stdout, ending: Some(ending), _group: group })
    }

    /// The command may hold a secret, so the shell gets it from the environment and not as an argument.
    #[cfg(unix)]
    fn shell(&self) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "set -- \"$PULUMI_SSH_PROXY_COMMAND\"; unset PULUMI_SSH_PROXY_COMMAND; eval \"$1\""]);
        command.env("PULUMI_SSH_PROXY_COMMAND", self.0.expose());
        command
    }

    #[cfg(windows)]
    fn shell(&self) -> Command {
        let mut command = Command::new("cmd.exe");
        command.raw_arg("/d /s /c \"%PULUMI_SSH_PROXY_COMMAND%\"").env("PULUMI_SSH_PROXY_COMMAND", self.0.expose());
        command
    }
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
        Some(126 | 127) => (Cause::Fatal, "install the program that it runs, or give its full path"),
        _ if was_rejected => (Cause::Rejected, "check the credentials that the command itself logs in with"),
        _ => (
            Cause::Refused,
            "run the `proxyCommand`, or ssh_config's `ProxyCommand`, by hand: it should print the host's SSH version line",
        ),
    };
    if cause == Cause::Refused {
        sleep_until(started + LEAST_RUN_INTERVAL).await;
    }
    let summary = status.map_or_else(|| "it was killed".to_owned(), |status| format!("it exited with status {status}"));
    Failure::new(Stage::Connect, cause, summary).quoting("stderr", &tail.text()).hint(hint).at(&place)
}

/// The end of its output is an error that holds the command's [`Failure`].
pub struct Pipes {
    stdin: ChildStdin,
    stdout: ChildStdout,
    ending: Option<AbortOnDropHandle<Failure>>,
    _group: Group,
}

impl AsyncRead for Pipes {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let room = buf.remaining();
        ready!(Pin::new(&mut self.stdout).poll_read(cx, buf))?;
        let Some(ending) = self.ending.as_mut().filter(|_| room > 0 && buf.remaining() == room) else {
            return Poll::Ready(Ok(()));
        };
        let failure = ready!(Pin::new(ending).poll(cx));
        self.ending = None;
        Poll::Ready(failure.map_or(Ok(()), |failure| Err(io::Error::other(failure))))
    }
}

impl AsyncWrite for Pipes {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stdin).poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stdin).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stdin).poll_shutdown(cx)
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn expand(template: &str, user: &str) -> Result<String, String> {
        ProxyCommand::new(template, &[('h', "vm"), ('r', user)]).map(|command| command.0.expose().to_owned())
    }

    #[test]
    fn values_stay_text_or_are_refused() {
        assert_eq!(expand("nc %h 100%% \"%h\"", "").unwrap(), "nc vm 100% \"vm\"");
        assert_eq!(expand(r#"x "a" \" %r"#, "$(id) b").unwrap(), r#"x "a" \" '$(id) b'"#);
        for (template, user) in
            [("sh -c \"x %r\"", "$(id)"), ("x '%r'", "a'b"), ("x %r", "-oX"), ("x %z", ""), ("x %", "")]
        {
            assert!(expand(template, user).is_err(), "{template}");
        }
    }
}
