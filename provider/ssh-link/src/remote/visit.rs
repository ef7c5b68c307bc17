//! The work of one resource on a host, from the login to its end or its interruption.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard},
    time::Instant,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    host::Host,
    login::{Destination, Hosts, Shared, Unreached, left},
    shell::{Shell, SudoRefusal},
};
use crate::{
    base::{Cause, Failure, Reporter, Stage, digest, hint, lock, sleep_until_some, text},
    pool::Lease,
    route::Pins,
    session::{Request, Session},
    spec::Sudo,
    wait::{CHECK_INTERVAL, Checks},
};

/// Nothing has been sent at that point, so trying again is safe.
const LOSSES_BEFORE_A_SHELL: usize = 3;

/// What can end the work early.
pub struct Interruption {
    pub cancelled: CancellationToken,
    /// For the wait and the work together.
    pub time_limit: Option<Duration>,
}

impl Interruption {
    async fn timed_out(&self, started: Instant, stage: Stage) -> Failure {
        sleep_until_some(self.time_limit.map(|limit| started + limit)).await;
        let seconds = self.time_limit.unwrap_or_default().as_secs();
        Failure::new(stage, Cause::Fatal, text!("timed out after {} s", seconds))
            .hint(hint!("raise this resource's `customTimeouts`"))
    }
}

pub struct Visit {
    destination: Destination,
    shared: Arc<Shared>,
    host: Mutex<Arc<Host>>,
    sudo: Sudo,
    interruption: Interruption,
    started: Instant,
    /// Holds back other resources' reboots.
    presence: Mutex<Option<OwnedRwLockReadGuard<()>>>,
    shells: TaskTracker,
}

impl Visit {
    pub async fn begin(
        hosts: &Hosts,
        mut destination: Destination,
        sudo: Sudo,
        interruption: Interruption,
    ) -> Result<Self, Unreached> {
        let (started, shared) = (Instant::now(), hosts.shared(&destination));
        if let Some(limit) = interruption.time_limit.map(|limit| limit.as_secs_f64()) {
            let own = &mut destination.waiting.timeout_seconds;
            *own = Some(own.map_or(limit, |own| own.min(limit)));
        }
        let arriving = async {
            loop {
                let host = destination.ready(&shared, destination.timeout()).await?;
                if let Ok(presence) = shared.uptime.clone().try_read_owned() {
                    return Ok::<_, Unreached>((host, presence));
                }
                // Another resource reboots the host, after which it has to become ready again.
                tokio::select! {
                    _ = shared.uptime.read() => {}
                    failure = interruption.timed_out(started, Stage::Session) => return Err(failure.into()),
                }
            }
        };
        let arrived = interruption.cancelled.run_until_cancelled(Box::pin(arriving)).await;
        let (host, presence) =
            arrived.ok_or_else(|| Failure::new(Stage::Session, Cause::Fatal, "the wait for SSH was cancelled"))??;
        // Any later login must reach the same machine.
        destination.pins = host.pins.clone();
        let (host, presence) = (Mutex::new(host), Mutex::new(Some(presence)));
        Ok(Self { destination, shared, host, sudo, interruption, started, presence, shells: TaskTracker::new() })
    }

    /// The host keys that the login saw.
    pub fn pins(&self) -> &Pins {
        &self.destination.pins
    }

    /// Finds out now whether `sudo` works, if it is set. The work that follows gets the same shell.
    pub async fn try_sudo(&self) -> Result<(), Failure> {
        if self.uses_sudo()
            && let Some(shell) = self.carry_out(Stage::Session, self.shell()).await?
        {
            self.give_back(shell);
        }
        Ok(())
    }

    pub async fn has_a_refused_password(&self) -> bool {
        self.shared.sudo_verdicts.lock().await.get(&digest(self.sudo.password())).is_some_and(Option::is_some)
    }

    pub(super) fn session(&self) -> Arc<Session> {
        lock(&self.host).session.clone()
    }

    pub(super) fn reporter(&self) -> &dyn Reporter {
        &*self.destination.reporter
    }

    pub(super) fn uses_sudo(&self) -> bool {
        self.sudo.is_on()
    }

    pub(super) fn timeout(&self) -> Duration {
        self.destination.timeout()
    }

    /// Of the time for waiting.
    pub(super) fn time_left(&self) -> Duration {
        left(self.timeout(), self.started)
    }

    pub(super) fn poll(&self) -> Duration {
        self.destination.waiting.poll().unwrap_or(CHECK_INTERVAL)
    }

    /// Runs `work` unless it is interrupted. Then it waits until the host has stopped what `work` had started.
    pub(super) async fn carry_out<T>(
        &self,
        stage: Stage,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let failure = tokio::select! {
            biased;
            () = self.interruption.cancelled.cancelled() => Failure::new(stage, Cause::Fatal, "the operation was cancelled"),
            failure = self.interruption.timed_out(self.started, stage) => failure,
            done = Box::pin(work) => match done {
                Ok(done) => return Ok(done),
                Err(failure) => failure,
            },
        };
        self.shells.close();
        self.shells.wait().await;
        Err(if failure.stage == Stage::Input { failure } else { failure.at(&self.session().place) })
    }

    /// A shell that is ready for a script, as root if `sudo` is set. `None` means that the host has no POSIX `sh`.
    pub(super) async fn shell(&self) -> Result<Option<Shell>, Failure> {
        self.shell_within(self.timeout()).await
    }

    pub(super) async fn shell_within(&self, limit: Duration) -> Result<Option<Shell>, Failure> {
        let mut losses = 0;
        loop {
            let host = self.host_within(limit).await?;
            match self.shell_on(&host).await {
                Ok(mut shell) => {
                    if let Some(shell) = &mut shell {
                        shell.closing = Some(self.shells.token());
                    }
                    return Ok(shell);
                }
                Err(failure) if failure.cause == Cause::Fatal || losses == LOSSES_BEFORE_A_SHELL => {
                    return Err(failure);
                }
                Err(_) => host.retire(),
            }
            losses += 1;
        }
    }

    /// A stream as the user who has logged in.
    pub(super) async fn open(&self, request: &Request) -> Result<Lease, Failure> {
        self.host_within(self.timeout()).await?.open(request).await
    }

    async fn host_within(&self, limit: Duration) -> Result<Arc<Host>, Failure> {
        let mut host = lock(&self.host).clone();
        if !host.is_usable() {
            host = self.destination.log_in(&self.shared, limit).await.map_err(|unreached| unreached.failure)?;
            lock(&self.host).clone_from(&host);
        }
        Ok(host)
    }

    /// Lets later work use the shell, if it is fit for that.
    pub(super) fn give_back(&self, mut shell: Shell) {
        shell.closing = None;
        lock(&self.host).keep(shell);
    }

    /// For a shell that has turned out to be outdated. The idle ones are likely to be so too.
    pub(super) fn discard_shells(&self) {
        lock(&self.host).close_idle_shells();
    }

    /// Waits until no other resource is at work on the host, and keeps it so.
    pub(super) async fn have_the_host_alone(&self) -> OwnedRwLockWriteGuard<()> {
        lock(&self.presence).take();
        self.shared.uptime.clone().write_owned().await
    }

    pub(super) fn log_out(&self) {
        lock(&self.host).retire();
    }

    pub(super) async fn wait_until_ready(&self, limit: Duration) -> Result<(), Failure> {
        self.destination.ready(&self.shared, limit).await.map(drop).map_err(|unreached| unreached.failure)
    }

    /// It may restart Docker. A program that sets `until.cloudInit` has said what to do about it.
    pub(super) async fn outlast_cloud_init(&self) -> Result<(), Failure> {
        if self.destination.waiting.until.as_ref().is_some_and(|until| until.cloud_init.is_some()) {
            return Ok(());
        }
        let passing = self.destination.passing(Checks::cloud_init_not_running(), &self.shared, self.time_left());
        passing.await.map(drop).map_err(|unreached| unreached.failure)
    }

    async fn shell_on(&self, host: &Host) -> Result<Option<Shell>, Failure> {
        if self.sudo.is_on()
            && let Some(shell) = host.idle_shell(Some(&digest(self.sudo.password()))).await
        {
            return Ok(Some(shell));
        }
        let shell = match host.idle_shell(None).await {
            Some(shell) => Some(shell),
            None => host.new_shell().await?,
        };
        match shell {
            Some(shell) if self.sudo.is_on() && shell.account.uid != 0 => self.elevate(shell).await.map(Some),
            shell => Ok(shell),
        }
    }

    /// One resource at a time tries a password that sudo has not judged yet, so a wrong one is sent only once.
    async fn elevate(&self, shell: Shell) -> Result<Shell, Failure> {
        let (password, verdicts) = (self.sudo.password(), self.shared.sudo_verdicts.lock().await);
        let name = digest(password);
        let mut verdicts = match verdicts.get(&name).cloned() {
            Some(Some(failure)) => return Err(failure),
            None if password.is_some() => Some(verdicts),
            _ => {
                drop(verdicts);
                None
            }
        };
        let (elevated, verdict) = match shell.elevate(password).await {
            Ok(shell) => (Ok(shell), None),
            Err(SudoRefusal { failure, has_seen_the_password: true }) => (Err(failure.clone()), Some(failure)),
            Err(SudoRefusal { failure, .. }) => return Err(failure),
        };
        if let Some(verdicts) = &mut verdicts {
            verdicts.insert(name, verdict);
        }
        elevated
    }
}

pub(super) fn needs_sh(what: &'static str) -> Failure {
    Failure::new(
        Stage::Session,
        Cause::Fatal,
        text!("{} needs a POSIX `sh`, and this account does not start one", what),
    )
    .hint(hint!(
        "log in as a user with an ordinary shell and no forced command; without one, only a plain `SshCommand` works"
    ))
}
