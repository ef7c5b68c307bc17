//! What a tunnel leads to, checked and ready to open.

use std::time::Duration;

use tokio::{io::AsyncBufReadExt, time::timeout};

use super::Daemon;
use crate::{
    base::{Cause, Failure, Stage, hint, text},
    session::{End, Request, Session},
    spec::{Address, Listen, Targets, filled},
};

/// A command that has neither spoken nor failed after this long is waiting for its client.
const COMMAND_SETTLES_IN: Duration = Duration::from_millis(500);

#[derive(Clone, Debug)]
pub struct Target(pub(crate) TargetKind);

#[derive(Clone, Debug)]
pub(crate) enum TargetKind {
    Docker(Daemon),
    Plain(Request),
}

impl Target {
    pub fn new(targets: &Targets) -> Result<Self, Failure> {
        let Targets { docker, tcp, socket, stdio } = targets;
        let given = [
            ("docker", docker.is_some()),
            ("tcp", tcp.is_some()),
            ("socket", socket.is_some()),
            ("stdio", stdio.is_some()),
        ];
        if let [first, second, ..] = given.iter().filter_map(|(name, set)| set.then_some(*name)).collect::<Vec<_>>()[..]
        {
            return Err(Failure::input(first, text!("and `{}` are both set, but a tunnel has one target", second))
                .hint(hint!("make a tunnel for each")));
        }
        let required =
            |field, text| filled(Some(text)).map(str::to_owned).ok_or_else(|| Failure::input(field, "is empty"));
        let request = match (tcp, socket, stdio) {
            (Some(tcp), ..) => {
                let address = Address::parse(filled(tcp.host.as_ref()).unwrap_or("localhost"))
                    .map_err(|problem| Failure::input("tcp.host", problem))?;
                if address.user.is_some() || address.port.is_some_and(|port| port != tcp.port) {
                    return Err(Failure::input("tcp.host", "has a user in it, or a port other than `tcp.port`"));
                }
                Request::Tcp { host: address.host, port: tcp.port }
            }
            (_, Some(socket), _) => Request::Socket(required("socket.path", &socket.path)?),
            (.., Some(stdio)) => Request::Command(required("stdio.command", &stdio.command)?),
            _ => {
                return Daemon::new(&docker.clone().unwrap_or_default()).map(|daemon| Self(TargetKind::Docker(daemon)));
            }
        };
        Ok(Self(TargetKind::Plain(request)))
    }

    pub fn is_docker(&self) -> bool {
        matches!(self.0, TargetKind::Docker(_))
    }

    /// `None` for every target but Docker.
    pub(crate) fn listen(&self) -> Option<Listen> {
        match &self.0 {
            TargetKind::Docker(daemon) => Some(daemon.listen),
            TargetKind::Plain(_) => None,
        }
    }
}

/// Passes once `request` opens and, for a command, does not fail at once.
pub(super) async fn check(session: &Session, request: &Request) -> Result<(), Failure> {
    let mut stream = session.open(request).await?;
    if !stream.is_command() {
        return Ok(());
    }
    let failed_start = async {
        let spoke = stream.reader.fill_buf().await.is_ok_and(|bytes| !bytes.is_empty());
        if spoke { None } else { Some(stream.ending.wait().await).filter(|end| !end.succeeded()) }
    };
    match timeout(COMMAND_SETTLES_IN, failed_start).await {
        Ok(Some(end)) => Err(explain_plain_end(session, &end)),
        _ => Ok(()),
    }
}

/// Why a stream to a plain target ended badly.
pub(crate) fn explain_plain_end(session: &Session, end: &End) -> Failure {
    match &end.lost {
        Some(reason) => session.lost(reason),
        None if end.is_unexplained() => {
            Failure::new(Stage::Check, Cause::NotReady, "`stdio.command` ended without an exit status")
                .quoting("stderr", &end.stderr)
                .hint(hint!(
                    "if sshd_config has a `ChannelTimeout`, raise it; if not, something on the host killed the command"
                ))
                .at(&session.place)
        }
        None => Failure::new(Stage::Check, Cause::NotReady, text!("`stdio.command` {}", end.describe()))
            .quoting("stderr", &end.stderr)
            .hint(hint!("run `stdio.command` on the host as this user, and correct what it reports"))
            .at(&session.place),
    }
}
