//! Why Docker gave no answer, and which setting would bring one.

use std::io;

use tokio::{io::AsyncWriteExt, time::timeout};

use super::{Daemon, EXIT_PATIENCE, http::NotHttp};
use crate::{
    base::{Cause, Failure, Hint, Stage, Text, hint, quote, shell, text, value},
    session::{End, Session, Stream},
};

/// Prints the sockets that this user may open, of rootless Docker, Podman, Docker Desktop and Colima. Then `podman`, if
/// there is such a command.
const SURVEY: &str = "run=${XDG_RUNTIME_DIR:-/run/user/$(id -u)}; for socket in /var/run/docker.sock \"$run/docker.sock\" \
    \"$run/podman/podman.sock\" /run/podman/podman.sock ~/.docker/run/docker.sock ~/.docker/desktop/docker.sock \
    ~/.colima/default/docker.sock; do [ -S \"$socket\" ] && [ -w \"$socket\" ] && echo \"$socket\"; done; \
    type docker >/dev/null 2>&1 || { type podman >/dev/null 2>&1 && echo podman; }";
const NOT_DOCKER: &str = "something other than Docker answered";
const MAX_SOCKETS_TRIED: usize = 7;

#[derive(Debug, PartialEq, Eq)]
enum Problem {
    NoSudo,
    NoCommand,
    Sudo,
    Denied,
    PodmanDown,
    RootlessDown,
    Down,
}

impl Problem {
    fn of(end: &End) -> Self {
        let stderr = end.stderr.to_lowercase();
        // sudo warns of things that do not stop it, such as a host name that it cannot resolve.
        let mut lines = stderr.lines().filter(|line| !line.starts_with("sudo: unable to resolve host"));
        let docker_ran = stderr.contains("dial unix") || stderr.contains("raw stream");
        if ["sudo: not found", "sudo: command not found", "unknown command: sudo"]
            .iter()
            .any(|words| stderr.contains(words))
        {
            Self::NoSudo
        } else if end.status == Some(127) || stderr.contains("command not found") {
            Self::NoCommand
        } else if !docker_ran && lines.any(|line| line.contains("sudo") || line.contains("not allowed to execute")) {
            Self::Sudo
        } else if stderr.contains("permission denied") {
            Self::Denied
        } else {
            Self::of_socket_in(&stderr).unwrap_or(Self::Down)
        }
    }

    fn of_socket_in(text: &str) -> Option<Self> {
        text.contains("podman")
            .then_some(Self::PodmanDown)
            .or(text.contains("/run/user/").then_some(Self::RootlessDown))
    }
}

pub(super) fn is_not_docker(failure: &Failure) -> bool {
    failure.summary == Text::from(NOT_DOCKER)
}

/// How `stream` ended, once a request on it has met `error`. It fails if something other than Docker has answered.
pub async fn end_after(error: &io::Error, session: &Session, stream: &mut Stream) -> Result<End, Failure> {
    if let Some(NotHttp(received)) = error.get_ref().and_then(|inner| inner.downcast_ref()) {
        return Err(Failure::new(Stage::Check, Cause::NotReady, NOT_DOCKER)
            .quoting("stdout", &String::from_utf8_lossy(received))
            .hint(hint!("make sure that `docker system dial-stdio` is what runs for this user, and that no wrapper or forced command prints before it"))
            .at(&session.place));
    }
    let ending = async {
        let _ = stream.writer.shutdown().await;
        stream.ending.wait().await
    };
    Ok(timeout(EXIT_PATIENCE, ending).await.unwrap_or_default())
}

impl Daemon {
    /// Why dial-stdio ended without an answer.
    pub(super) fn explain(&self, session: &Session, end: &End) -> Failure {
        if let Some(reason) = &end.lost {
            return session.lost(reason);
        }
        let user = value(&session.peer.user);
        // With `docker.socketPath` alone the command is only a fallback, so its absence is not what is wrong.
        let named_socket = self.socket_path.as_deref().filter(|_| self.command.is_none());
        let problem = match Problem::of(end) {
            Problem::NoCommand => named_socket.and_then(Problem::of_socket_in).unwrap_or(Problem::NoCommand),
            problem => problem,
        };
        let (summary, hint) = match problem {
            Problem::NoSudo => (
                "the host has no sudo",
                hint!("take sudo out of `docker.command`, and put {} in the `docker` group", user),
            ),
            Problem::NoCommand => (
                "the Docker command was not found",
                hint!(
                    "install Docker. If it is there, {}: a command run over SSH gets a shorter PATH than a login shell",
                    self.setting("docker.command", "its full path".into(), "\"/path/to/docker info\"".into())
                ),
            ),
            Problem::Sudo => (
                "sudo would not run Docker",
                hint!("give {} a NOPASSWD rule for Docker in sudoers, without `requiretty`", user),
            ),
            Problem::Denied => (
                "this user may not use Docker",
                hint!(
                    "add {} to the `docker` group, or {}",
                    user,
                    self.setting("docker.command", "\"sudo -n docker\"".into(), "\"sudo -n docker info\"".into())
                ),
            ),
            Problem::PodmanDown => (
                "Podman's socket is not listening",
                hint!("run `systemctl enable --now podman.socket` on the host, with `--user` for any user but root"),
            ),
            Problem::RootlessDown => (
                "rootless Docker is not answering",
                hint!(
                    "run `systemctl --user start docker` as this user, and `loginctl enable-linger` to keep it running"
                ),
            ),
            Problem::Down => {
                ("Docker is not answering", hint!("start the daemon: check `systemctl status docker` on the host"))
            }
        };
        let command = if self.command.is_some() { "`docker.command`" } else { "`docker system dial-stdio`" };
        let mut failure = Failure::new(Stage::Check, Cause::NotReady, summary);
        if !end.is_unexplained() {
            failure = failure.evidence(text!("{} {}", command, end.describe()));
        }
        failure.quoting("stderr", &end.stderr).hint(hint).at(&session.place)
    }

    /// Why a client's stream ended before its answer did.
    pub fn explain_cut(&self, session: &Session, end: &End) -> Failure {
        if !end.is_unexplained() || !end.stderr.is_empty() {
            return self.explain(session, end);
        }
        Failure::new(Stage::Check, Cause::NotReady, "the host closed the stream before Docker had answered")
            .hint(hint!(
                "if sshd_config has a `ChannelTimeout`, raise it above the longest request; if not, read Docker's log"
            ))
            .at(&session.place)
    }

    /// Points `failure` at another daemon, if one answers on this host. We never turn to it by ourselves, since the
    /// one that was asked for may only be late.
    pub(super) async fn with_another_daemon(&self, session: &Session, failure: Failure) -> Failure {
        let Ok((found, _)) = session.run(&shell::in_sh(SURVEY)).await else { return failure };
        let usual = self.socket_path.as_deref().unwrap_or(super::USUAL_SOCKET);
        for path in found.lines().filter(|line| line.starts_with('/') && *line != usual).take(MAX_SOCKETS_TRIED) {
            if (Self { socket_path: Some(path.into()), ..self.clone() }).ping_as_set(session).await.is_ok() {
                return failure
                    .evidence(text!("another daemon answers at {}", quote(path)))
                    .hint(self.use_socket(path));
            }
        }
        if self.command.is_none() && self.socket_path.is_none() && found.lines().any(|line| line == "podman") {
            let setting = self.setting("docker.command", "\"podman\"".into(), "\"podman info\"".into());
            return failure.hint(hint!("this host has Podman in Docker's place, so {}", setting));
        }
        failure
    }

    fn use_socket(&self, path: &str) -> Hint {
        let (quoted, test) = (text!("\"{}\"", quote(path)), text!("\"test -S {}\"", quote(&shell::quote(path))));
        hint!("to use the daemon that answers, {}", self.setting("docker.socketPath", quoted, test))
    }

    /// Advice to set a tunnel's `field`, or else to make the same check with `until.command`.
    fn setting(&self, field: &'static str, to: Text, command: Text) -> Hint {
        if self.is_configurable {
            hint!("set `{}` to {}", field, to)
        } else {
            hint!("replace `until.docker` by an `until.command` of {}", command)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sudo_is_blamed_only_where_it_did_not_run_the_command() {
        let warning = "sudo: unable to resolve host vm: Name or service not known\n";
        for (stderr, expected) in [
            ("failed to open the raw stream connection: dial unix /var/run/docker.sock: no such file", Problem::Down),
            (
                "sudo: setrlimit(RLIMIT_CORE): Operation not permitted\ndial unix /run/docker.sock: refused",
                Problem::Down,
            ),
            ("Cannot connect to the Docker daemon", Problem::Down),
            ("sudo: docker: command not found", Problem::NoCommand),
            ("sudo: a password is required", Problem::Sudo),
            ("deploy is not in the sudoers file.", Problem::Sudo),
        ] {
            let end = End { status: Some(1), stderr: format!("{warning}{stderr}"), ..End::default() };
            assert_eq!(Problem::of(&end), expected, "{stderr}");
        }
    }
}
