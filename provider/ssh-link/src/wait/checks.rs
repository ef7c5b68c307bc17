//! What must hold on a host beyond the login.

use super::{Daemon, Target, TargetKind, target};
use crate::{
    base::{Cause, Failure, Stage, Text, Trace, text},
    session::{Request, Session},
    spec::Until,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum CloudInit {
    #[default]
    Ignore,
    /// Passes unless an installed cloud-init says that it is running.
    NotRunning,
    Done,
}

#[derive(Clone, Debug, Default)]
pub struct Checks {
    cloud_init: CloudInit,
    docker: Option<Daemon>,
    command: Option<String>,
    plain_target: Option<Request>,
}

/// What the checks learned.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// Of `until.command`.
    pub stdout: Option<String>,
    pub docker_api_version: Option<String>,
    /// The way by which Docker answered.
    pub(crate) docker_request: Option<Request>,
}

impl Checks {
    /// A tunnel's `target` has to answer as well.
    pub fn new(until: Option<&Until>, target: Option<&Target>) -> Self {
        let until = until.cloned().unwrap_or_default();
        let (daemon, plain_target) = match target.map(|target| target.0.clone()) {
            Some(TargetKind::Docker(daemon)) => (Some(daemon), None),
            Some(TargetKind::Plain(request)) => (None, Some(request)),
            None => (None, None),
        };
        Self {
            cloud_init: match until.cloud_init {
                Some(true) => CloudInit::Done,
                // Docker may answer now and be restarted or upgraded by cloud-init a moment later.
                None if daemon.is_some() => CloudInit::NotRunning,
                _ => CloudInit::Ignore,
            },
            docker: daemon.or_else(|| (until.docker == Some(true)).then(Daemon::default)),
            command: until.command,
            plain_target,
        }
    }

    pub(crate) fn docker(daemon: &Daemon) -> Self {
        Self { docker: Some(daemon.clone()), ..Self::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        matches!(self, Self { cloud_init: CloudInit::Ignore, docker: None, command: None, plain_target: None })
    }

    pub(super) async fn run(&self, session: &Session, trace: &Trace) -> Result<Findings, Failure> {
        let mut findings = Findings::default();
        if self.cloud_init != CloudInit::Ignore {
            trace.enter_check(&session.place, 1, "`cloud-init status`");
            check_cloud_init(session, self.cloud_init).await?;
        }
        if let Some(daemon) = &self.docker {
            trace.enter_check(&session.place, 2, "the ping to Docker");
            let (api_version, request) = daemon.ping(session).await?;
            (findings.docker_api_version, findings.docker_request) = (Some(api_version), Some(request));
        }
        if let Some(command) = &self.command {
            trace.enter_check(&session.place, 3, "`until.command`");
            let (stdout, end) = session.run(command).await?;
            if !end.succeeded() {
                return Err(Failure::new(Stage::Check, Cause::NotReady, text!("`until.command` {}", end.describe()))
                    .quoting("stderr", &end.stderr)
                    .hint(
                        "run the command on the host as this user; if it only needs longer, raise `timeoutSeconds`",
                    ));
            }
            findings.stdout = Some(stdout);
        }
        if let Some(request) = &self.plain_target {
            trace.enter_check(&session.place, 4, "the connection to the tunnel's target");
            target::check(session, request).await?;
        }
        Ok(findings)
    }
}

async fn check_cloud_init(session: &Session, wanted: CloudInit) -> Result<(), Failure> {
    let (stdout, end) = session.run("cloud-init status").await?;
    let status = stdout.lines().find_map(|line| line.trim().strip_prefix("status:")).unwrap_or_default().trim();
    let failure = |cause, summary: Text| Failure::new(Stage::Check, cause, summary).quoting("stderr", &end.stderr);
    let read_the_log = "run `cloud-init status --long` and read /var/log/cloud-init-output.log on the host";
    match (status, end.status) {
        // It exits 0 while it runs, and 2 when it is done with warnings.
        (status, _) if status.ends_with("running") => {
            Err(failure(Cause::NotReady, "cloud-init is still running".into())
                .hint("raise `timeoutSeconds`, or set `until.cloudInit` to false to go on without it"))
        }
        (_, None) => Err(failure(Cause::NotReady, text!("`cloud-init status` {}", end.describe())).hint(read_the_log)),
        _ if wanted == CloudInit::NotRunning => Ok(()),
        ("done" | "degraded done" | "disabled", Some(0 | 2)) => Ok(()),
        ("error", _) => Err(failure(Cause::Fatal, "cloud-init finished with an error".into()).hint(read_the_log)),
        (_, Some(127)) => Err(failure(Cause::Fatal, "cloud-init is not installed".into())
            .hint("remove `until.cloudInit`, or wait for something else with `until.command`")),
        _ => Err(failure(Cause::NotReady, "cloud-init has not finished".into())
            .evidence(text!("`cloud-init status` {}", end.describe()))
            .quoting("stdout", &stdout)
            .hint(read_the_log)),
    }
}
