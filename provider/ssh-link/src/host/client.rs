//! One resource's access to its host, from the login to the end of its work or its interruption.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::BoxFuture;
use tokio::{
    sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard},
    time::Instant,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    ConnectFailure,
    destination::{Destination, HostLogins, Shared},
    journal::{Holder, Receipts, Unconfirmed},
    login::{Login, Silent},
    shell::Shell,
};
use crate::{
    base::{Cause, Deadline, Failure, Reporter, Stage, Text, Trace, cleanup, hint, lock, text},
    pool::Lease,
    route::Pins,
    session::{Request, Session},
    spec::Sudo,
    wait::{Check, Checks, LastCheck, Progress, Wait},
};

/// Nothing has been sent at that point, so trying again is safe.
const LOSSES_BEFORE_A_SHELL: usize = 3;

pub struct HostClient {
    destination: Destination,
    shared: Arc<Shared>,
    login: Mutex<Arc<Login>>,
    started: Instant,
    /// Of the wait for the host, and for what the work needs there first.
    deadline: Deadline,
    /// Holds back other resources' reboots.
    reboot_lock: Mutex<Option<OwnedRwLockReadGuard<()>>>,
    shells: TaskTracker,
    /// Ctrl-C or a timeout has asked for the end of what runs on the host. The death of the engine does not.
    stop: CancellationToken,
    receipts: Arc<Receipts>,
    /// The script that tells the journal of a result which has not been delivered yet.
    receipt: Mutex<Option<String>>,
    /// The resource's own, which work in the background uses only for a warning.
    warnings: Arc<dyn Reporter>,
}

impl HostClient {
    pub fn connect(logins: &HostLogins, mut destination: Destination) -> BoxFuture<'_, Result<Self, ConnectFailure>> {
        Box::pin(async move {
            let (started, shared) = (Instant::now(), logins.shared(&destination));
            if let Some(limit) = destination.time_limit.map(|limit| limit.as_secs_f64()) {
                let own = &mut destination.waiting.timeout_seconds;
                *own = Some(own.map_or(limit, |own| own.min(limit)));
            }
            let connecting = async {
                loop {
                    let deadline = Deadline::after(destination.timeout());
                    let login = destination.ready(&shared, deadline).await?;
                    if let Ok(reboot_lock) = shared.reboot_lock.clone().try_read_owned() {
                        return Ok::<_, ConnectFailure>((login, reboot_lock, deadline));
                    }
                    // Another resource reboots the host, after which it has to become ready again.
                    tokio::select! {
                        _ = shared.reboot_lock.read() => {}
                        failure = destination.timed_out(started, Stage::Session) => return Err(failure.into()),
                    }
                }
            };
            let connected = destination.cancelled.run_until_cancelled(Box::pin(connecting)).await;
            let (login, reboot_lock, deadline) = connected
                .ok_or_else(|| Failure::new(Stage::Session, Cause::Fatal, "the wait for SSH was cancelled"))??;
            // Any later login must reach the same machine.
            destination.pins = login.pins.clone();
            let (login, reboot_lock) = (Mutex::new(login), Mutex::new(Some(reboot_lock)));
            let (shells, stop, receipt) = Default::default();
            let (receipts, warnings) = (logins.receipts.clone(), destination.reporter.clone());
            Ok(Self {
                destination,
                shared,
                login,
                started,
                deadline,
                reboot_lock,
                shells,
                stop,
                receipts,
                receipt,
                warnings,
            })
        })
    }

    /// For work that outlasts the resource's request. Nothing interrupts it, and it holds back no reboot.
    pub(super) fn in_background(&self) -> Self {
        let (cancelled, reporter) = (CancellationToken::new(), Arc::new(Silent));
        let (reboot_lock, shells, stop, receipt) = Default::default();
        Self {
            destination: Destination { cancelled, reporter, time_limit: None, ..self.destination.clone() },
            shared: self.shared.clone(),
            login: Mutex::new(lock(&self.login).clone()),
            started: Instant::now(),
            deadline: Deadline::after(self.timeout()),
            receipts: self.receipts(),
            warnings: self.warnings.clone(),
            reboot_lock,
            shells,
            stop,
            receipt,
        }
    }

    /// Drops a claim from the journal of the user whom `sudo` leads to, or else of the one who logs in.
    pub async fn drop_claim_of_other_user(&self, sudo: Sudo, holder: &Holder) -> Result<(), Failure> {
        let mut other = self.in_background();
        other.destination.sudo = sudo;
        let dropping = async {
            // Root has one journal, with `sudo` or without.
            let Some(own) = self.shell().await? else { return Ok(()) };
            let uid = own.account.uid;
            self.give_back(own);
            if let Some(mut shell) = other.shell().await?.filter(|shell| shell.account.uid != uid) {
                shell.ask_in_journal(&holder.releasing()).await?;
                other.give_back(shell);
            }
            Ok(())
        };
        self.run_unless_interrupted(Stage::Session, dropping).await
    }

    pub(super) fn warn_in_background(&self, text: &Text) {
        self.warnings.warn(text);
    }

    /// [`Self::send_receipt`] sends it.
    pub(crate) fn owe_receipt(&self, script: String) {
        *lock(&self.receipt) = Some(script);
    }

    pub(crate) fn add_to_receipt(&self, script: &str) {
        lock(&self.receipt).get_or_insert_default().insert_str(0, &format!("{script}\n"));
    }

    /// Has the host end what the shells that are dropped from now on are running.
    pub(crate) fn stop(&self) {
        self.stop.cancel();
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.stop.is_cancelled()
    }

    pub(super) fn take_receipt(&self) -> Option<String> {
        lock(&self.receipt).take()
    }

    pub(super) fn receipts(&self) -> Arc<Receipts> {
        self.receipts.clone()
    }

    pub(crate) fn unconfirmed(&self) -> &Unconfirmed {
        &self.shared.unconfirmed
    }

    /// One that works as our user, without a word to the host.
    pub(super) fn idle_shell(&self, is_fit: fn(&Shell) -> bool) -> Option<Shell> {
        lock(&self.login).take_idle(|shell| self.destination.works_as(shell) && is_fit(shell))
    }

    /// The host keys that the login saw.
    pub fn pins(&self) -> &Pins {
        &self.destination.pins
    }

    /// Finds out now whether `sudo` works, if it is set. The work that follows gets the same shell.
    pub async fn try_sudo(&self) -> Result<(), Failure> {
        if self.uses_sudo()
            && let Some(shell) = self.run_unless_interrupted(Stage::Session, self.shell()).await?
        {
            self.give_back(shell);
        }
        Ok(())
    }

    pub async fn has_a_refused_password(&self) -> bool {
        self.destination.has_a_refused_password(&self.shared).await
    }

    pub(crate) fn session(&self) -> Arc<Session> {
        lock(&self.login).session.clone()
    }

    pub(crate) fn reporter(&self) -> &dyn Reporter {
        &*self.destination.reporter
    }

    pub(crate) fn uses_sudo(&self) -> bool {
        self.destination.sudo.is_on()
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.destination.timeout()
    }

    pub(crate) fn deadline(&self) -> Deadline {
        self.deadline
    }

    /// Runs `work` unless it is interrupted. Then it waits until the host has stopped what `work` had started.
    pub(crate) async fn run_unless_interrupted<T>(
        &self,
        stage: Stage,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let interruption = async {
            let failure = tokio::select! {
                biased;
                () = self.destination.cancelled.cancelled() => Failure::new(stage, Cause::Fatal, "the operation was cancelled"),
                failure = self.destination.timed_out(self.started, stage) => failure,
            };
            if !cleanup::is_exiting() {
                self.stop.cancel();
            }
            failure
        };
        let failure = tokio::select! {
            biased;
            failure = interruption => failure,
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
    pub(crate) async fn shell(&self) -> Result<Option<Shell>, Failure> {
        self.shell_within(Deadline::after(self.timeout())).await
    }

    pub(crate) fn shell_within(&self, deadline: Deadline) -> BoxFuture<'_, Result<Option<Shell>, Failure>> {
        Box::pin(async move {
            let mut losses = 0;
            loop {
                let login = self.login_within(deadline).await?;
                match Box::pin(self.destination.shell_on(&login, &self.shared, deadline)).await {
                    Ok(mut shell) => {
                        if let Some(shell) = &mut shell {
                            (shell.closing, shell.stop) = (Some(self.shells.token()), self.stop.clone());
                        }
                        return Ok(shell);
                    }
                    Err(failure) if failure.cause == Cause::Fatal || losses == LOSSES_BEFORE_A_SHELL => {
                        return Err(failure);
                    }
                    Err(_) => login.retire(),
                }
                losses += 1;
            }
        })
    }

    /// A stream as the user who has logged in.
    pub(crate) async fn open(&self, request: &Request) -> Result<Lease, Failure> {
        self.login_within(Deadline::after(self.timeout())).await?.open(request).await
    }

    fn login_within(&self, deadline: Deadline) -> BoxFuture<'_, Result<Arc<Login>, Failure>> {
        Box::pin(async move {
            let mut login = lock(&self.login).clone();
            if !login.session.is_usable() {
                login =
                    Box::pin(self.destination.log_in(&self.shared, deadline)).await.map_err(|failed| failed.failure)?;
                lock(&self.login).clone_from(&login);
            }
            Ok(login)
        })
    }

    /// Lets later work use the shell, if it is fit for that.
    pub(crate) fn give_back(&self, mut shell: Shell) {
        shell.closing = None;
        lock(&self.login).keep(shell);
    }

    /// For a shell that has turned out to be outdated. The idle ones are likely to be so too.
    pub(crate) fn discard_shells(&self) {
        lock(&self.login).close_idle_shells();
    }

    /// Waits until no other resource is at work on the host, and keeps it so.
    pub(crate) async fn have_the_host_alone(&self) -> OwnedRwLockWriteGuard<()> {
        lock(&self.reboot_lock).take();
        self.shared.reboot_lock.clone().write_owned().await
    }

    pub(crate) fn log_out(&self) {
        lock(&self.login).retire();
    }

    pub(crate) async fn wait_until_ready(&self, deadline: Deadline) -> Result<(), Failure> {
        self.destination.ready(&self.shared, deadline).await.map(drop).map_err(|failed| failed.failure)
    }

    /// Repeats `check` as any wait would, with a new login now and then. Later work uses the login on which it passed.
    pub(crate) async fn wait_until(&self, check: &dyn Check, deadline: Deadline) -> Result<(), Failure> {
        let check = OnEachLogin { host: self, check, session: Mutex::new(self.session()) };
        let wait = Wait {
            shared_login: Some(&self.shared.dialing),
            last_check: LastCheck(Some(&check)),
            ..self.destination.wait(deadline)
        };
        wait.session_starting_on(Some(self.session()), &Progress::default()).await.map(drop)
    }

    /// It may restart Docker. A program that sets `until.cloudInit` has said what to do about it.
    pub async fn wait_for_cloud_init(&self) -> Result<(), Failure> {
        if self.destination.waiting.until.as_ref().is_some_and(|until| until.cloud_init.is_some()) {
            return Ok(());
        }
        let passing = self.destination.passing(Checks::cloud_init_not_running(), &self.shared, self.deadline);
        passing.await.map(drop).map_err(|failed| failed.failure)
    }
}

/// Moves `host` to each session that a wait opens, before `check` runs.
struct OnEachLogin<'a> {
    host: &'a HostClient,
    check: &'a dyn Check,
    session: Mutex<Arc<Session>>,
}

#[async_trait::async_trait]
impl Check for OnEachLogin<'_> {
    async fn run(&self, session: &Arc<Session>, trace: &Trace) -> Result<(), Failure> {
        let (host, before) = (self.host, std::mem::replace(&mut *lock(&self.session), session.clone()));
        if !Arc::ptr_eq(&before, session) {
            let one_attempt = Deadline::after(Duration::ZERO);
            *lock(&host.login) = host.destination.check_account(&host.shared, session.clone(), one_attempt).await?;
        }
        self.check.run(session, trace).await
    }
}

pub fn needs_sh(what: &'static str) -> Failure {
    let summary = text!("{} needs a POSIX `sh`, and this account does not start one", what);
    Failure::new(Stage::Session, Cause::Fatal, summary).hint(hint!(
        "log in as a user with an ordinary shell and no forced command; without one, only a plain `SshCommand` works"
    ))
}
