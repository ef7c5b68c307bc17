//! What must hold on a host beyond the login.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, Weak},
};

use futures_util::future::join_all;

use super::{
    Target, TargetKind,
    cloud_init::{self, Wanted},
    target,
};
use crate::{
    base::{Cause, Failure, Stage, Trace, hint, lock, text, value},
    connect::Dialer,
    docker::{Api, Daemon, Identity, NewestContainers},
    session::{End, Request, Session},
    spec::Until,
};

/// A check that needs more than a session, such as a shell that has become root.
#[async_trait::async_trait]
pub(crate) trait Check: Sync {
    async fn run(&self, session: &Arc<Session>, trace: &Trace) -> Result<(), Failure>;
}

/// Makes the checks as root, for a resource that has `sudo` set.
#[async_trait::async_trait]
pub(crate) trait Root: Send + Sync {
    /// As [`Session::run`].
    async fn run(&self, session: &Arc<Session>, command: &str) -> Result<(String, End), Failure>;

    async fn ping(&self, session: &Arc<Session>, daemon: &Daemon) -> Result<(), Failure>;
}

/// Runs after the others. Only this crate can set one.
#[derive(Default)]
pub struct LastCheck<'a>(pub(crate) Option<&'a dyn Check>);

#[derive(Clone, Default)]
pub struct Checks {
    pub(crate) root: Option<Arc<dyn Root>>,
    cloud_init: Option<Wanted>,
    /// The last of the shared looks at cloud-init that this wait knows of.
    seen_look: Arc<Mutex<Option<u64>>>,
    /// It is not asked again there, since the later checks may hold every session that the server allows.
    cloud_init_passed_on: Arc<Mutex<Weak<Session>>>,
    docker: Option<Daemon>,
    /// Docker is also asked which daemon it is.
    identifies_daemon: bool,
    command: Option<String>,
    plain_target: Option<Request>,
    forwards: BTreeMap<String, Request>,
    /// The targets that have answered are not asked again while another is awaited. MySQL, for one, locks out a client
    /// that keeps connecting without a word.
    answered: Arc<Mutex<Vec<Request>>>,
    /// What the command prints may be shown when it fails.
    pub quotes_stdout: bool,
}

/// What the checks learned.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// Of `until.command`.
    pub stdout: Option<String>,
    pub docker_api_version: Option<String>,
    /// Of a tunnel's target.
    pub daemon: Option<Identity>,
    /// The way by which Docker answered.
    pub(crate) docker_request: Option<Request>,
}

impl Checks {
    /// A tunnel's `target` has to answer as well.
    pub fn new(until: Option<&Until>, target: Option<&Target>) -> Self {
        let until = until.cloned().unwrap_or_default();
        let (daemon, plain_target) = match target.and_then(|target| target.main.clone()) {
            Some(TargetKind::Docker(daemon)) => (Some(daemon), None),
            Some(TargetKind::Plain(request)) => (None, Some(request)),
            None => (None, None),
        };
        Self {
            cloud_init: match until.cloud_init {
                Some(true) => Some(Wanted::Done),
                // Docker may answer now and be restarted or upgraded by cloud-init a moment later.
                None if daemon.is_some() => Some(Wanted::NotRunning),
                _ => None,
            },
            identifies_daemon: daemon.is_some(),
            docker: daemon.or_else(|| (until.docker == Some(true)).then(Daemon::default)),
            command: until.command,
            plain_target,
            forwards: target.map(|target| target.forwards.clone()).unwrap_or_default(),
            ..Self::default()
        }
    }

    pub(crate) fn docker(daemon: &Daemon) -> Self {
        Self { docker: Some(daemon.clone()), ..Self::default() }
    }

    pub(crate) fn cloud_init_not_running() -> Self {
        Self { cloud_init: Some(Wanted::NotRunning), ..Self::default() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        matches!(self, Self { cloud_init: None, docker: None, command: None, plain_target: None, .. })
            && self.forwards.is_empty()
    }

    /// Whether these could pass on an account that only shows a notice. An answer from Docker or a port could not.
    pub(super) fn could_pass_in_error(&self) -> bool {
        let runs_a_command = self.plain_target.as_ref().is_some_and(Request::is_command);
        self.is_empty() || self.cloud_init.is_some() || self.command.is_some() || runs_a_command
    }

    pub(super) async fn run(
        &self,
        dialer: &Dialer,
        session: &Arc<Session>,
        trace: &Trace,
        last: Option<&dyn Check>,
    ) -> Result<Findings, Failure> {
        let (mut findings, peer) = (Findings::default(), &session.peer);
        let has_passed = lock(&self.cloud_init_passed_on).ptr_eq(&Arc::downgrade(session));
        if let Some(wanted) = self.cloud_init.filter(|_| !has_passed) {
            trace.enter_check(&session.place, cloud_init::POSITION, "`cloud-init status`");
            let looks = dialer.cloud_init_looks.get(format!("{}:{} {}", peer.host, peer.port, peer.host_key()));
            let shared = lock(&looks).take_turn(&mut lock(&self.seen_look));
            shared.map_or(Ok(()), Err)?;
            cloud_init::check(session, self.root.as_deref(), wanted, &looks, trace).await?;
            *lock(&self.cloud_init_passed_on) = Arc::downgrade(session);
        }
        if let Some((daemon, root)) = self.docker.as_ref().zip(self.root.as_ref()) {
            trace.enter_check(&session.place, 2, "the ping to Docker");
            root.ping(session, daemon).await?;
        } else if let Some(daemon) = &self.docker {
            trace.enter_check(&session.place, 2, "the ping to Docker");
            let (api_version, request) = daemon.ping(session).await?;
            let api = Api::of(&api_version);
            if self.identifies_daemon {
                findings.daemon = daemon.identity(session, &request, &api).await;
            }
            if let Some(found) = findings.daemon.as_mut().filter(|found| !found.has_no_containers()) {
                found.newest = NewestContainers::find(session, &request, &api).await.unwrap_or_default();
            }
            (findings.docker_api_version, findings.docker_request) = (Some(api_version), Some(request));
        }
        if let Some(command) = &self.command {
            trace.enter_check(&session.place, 3, "`until.command`");
            let (stdout, end) = match &self.root {
                Some(root) => root.run(session, command).await?,
                None => session.run(command).await?,
            };
            if !end.succeeded() {
                return Err(Failure::new(Stage::Check, Cause::NotReady, text!("`until.command` {}", end.describe()))
                    .quoting("stderr", &end.stderr)
                    .quoting("stdout", if self.quotes_stdout { &stdout } else { "" })
                    .hint(hint!(
                        "run the command on the host as {}; if it only needs longer, raise `timeoutSeconds`",
                        if self.root.is_some() { "root" } else { "this user" }
                    )));
            }
            findings.stdout = Some(stdout);
        }
        if let Some(request) = &self.plain_target {
            trace.enter_check(&session.place, 4, "the connection to the tunnel's target");
            self.reach(session, request).await?;
        }
        if !self.forwards.is_empty() {
            trace.enter_check(&session.place, 5, "the connections of the tunnel's `forwards`");
            let checked = join_all(self.forwards.values().map(|request| self.reach(session, request))).await;
            let mut failed =
                self.forwards.keys().zip(checked).filter_map(|(name, checked)| Some((name, checked.err()?)));
            if let Some((name, mut failure)) = failed.next() {
                failure.evidence.push(text!("this is the forward `{}`", value(name)));
                failure.evidence.extend(
                    failed.map(|(name, other)| text!("the forward `{}` fails too: {}", value(name), &other.summary)),
                );
                return Err(failure);
            }
        }
        if let Some(check) = last {
            check.run(session, trace).await?;
        }
        Ok(findings)
    }

    async fn reach(&self, session: &Session, request: &Request) -> Result<(), Failure> {
        if !lock(&self.answered).contains(request) {
            target::check(session, request).await?;
            lock(&self.answered).push(request.clone());
        }
        Ok(())
    }
}
