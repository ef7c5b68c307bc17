//! What a tunnel leads to, checked and ready to open.

use std::{collections::BTreeMap, time::Duration};

use tokio::{io::AsyncBufReadExt, time::timeout};

use crate::{
    base::{Cause, Failure, Stage, Text, hint, text},
    docker::Daemon,
    session::{End, Request, Session},
    spec::{Address, Listen, Targets, filled, forward_field},
};

/// A command that has neither spoken nor failed after this long is waiting for its client.
const COMMAND_SETTLES_IN: Duration = Duration::from_millis(500);

#[derive(Clone, Debug)]
pub struct Target {
    /// `None` for a tunnel that has only forwards or a proxy.
    pub(crate) main: Option<TargetKind>,
    pub(crate) forwards: BTreeMap<String, Request>,
}

#[derive(Clone, Debug)]
pub(crate) enum TargetKind {
    Docker(Daemon),
    Plain(Request),
}

impl Target {
    pub fn new(targets: &Targets) -> Result<Self, Failure> {
        let mut forwards = BTreeMap::new();
        for (name, forward) in targets.forwards.iter().flatten() {
            let request = tcp_request(forward.host.as_ref(), forward.port, |field| forward_field(name, field))?;
            forwards.insert(name.clone(), request);
        }
        Ok(Self { main: Self::main(targets)?, forwards })
    }

    fn main(targets: &Targets) -> Result<Option<TargetKind>, Failure> {
        let Targets { docker, tcp, socket, stdio, forwards, socks } = targets;
        let given = [
            ("docker", docker.is_some()),
            ("tcp", tcp.is_some()),
            ("socket", socket.is_some()),
            ("stdio", stdio.is_some()),
        ];
        if let [first, second, ..] = given.iter().filter_map(|(name, set)| set.then_some(*name)).collect::<Vec<_>>()[..]
        {
            return Err(Failure::input(first, text!("and `{}` are both set, but a tunnel has one target", second))
                .hint(hint!("make a tunnel for each, or put TCP ports in `forwards`")));
        }
        let required =
            |field, text| filled(Some(text)).map(str::to_owned).ok_or_else(|| Failure::input(field, "is empty"));
        let request = match (tcp, socket, stdio) {
            (Some(tcp), ..) => tcp_request(tcp.host.as_ref(), tcp.port, |field| text!("tcp.{}", field))?,
            (_, Some(socket), _) => Request::Socket(required("socket.path", &socket.path)?),
            (.., Some(stdio)) => Request::Command(required("stdio.command", &stdio.command)?),
            _ if docker.is_none() && (forwards.is_some() || socks.is_some()) => return Ok(None),
            _ => return Ok(Some(TargetKind::Docker(Daemon::new(&docker.clone().unwrap_or_default())?))),
        };
        Ok(Some(TargetKind::Plain(request)))
    }

    pub fn has_main(&self) -> bool {
        self.main.is_some()
    }

    pub fn is_docker(&self) -> bool {
        matches!(self.main, Some(TargetKind::Docker(_)))
    }

    /// The same, with only those forwards whose name passes `is_kept`.
    #[must_use]
    pub fn with_forwards(mut self, is_kept: impl Fn(&str) -> bool) -> Self {
        self.forwards.retain(|name, _| is_kept(name));
        self
    }

    /// `None` for every target but Docker.
    pub(crate) fn listen(&self) -> Option<Listen> {
        match &self.main {
            Some(TargetKind::Docker(daemon)) => Some(daemon.listen),
            _ => None,
        }
    }
}

/// `path` gives the whole name of the field `host` or `port`.
fn tcp_request(host: Option<&String>, port: u16, path: impl Fn(&'static str) -> Text) -> Result<Request, Failure> {
    let bad_host = |problem: Text| Failure::new(Stage::Input, Cause::Fatal, text!("`{}` {}", path("host"), problem));
    let address = Address::parse(filled(host).unwrap_or("localhost")).map_err(|problem| bad_host(problem.into()))?;
    if address.user.is_some() || address.port.is_some_and(|other| other != port) {
        return Err(bad_host(text!("has a user in it, or a port other than `{}`", path("port"))));
    }
    Ok(Request::Tcp { host: address.host, port })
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
