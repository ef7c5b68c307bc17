//! Waiting for a host, so that all the work on it shares one login.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::BoxFuture;
use tokio::{sync::RwLock, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{
    ConnectFailure, Presence,
    elevation::RootChecks,
    journal::{Receipts, Unconfirmed},
    login::Login,
    presence::GONE_AFTER,
};
use crate::{
    base::{
        ByName, Cause, Deadline, Failure, Reporter, STALLED_AFTER, Stage, digest, hint, lock, sleep_until_some, text,
    },
    connect::{Dialer, Purpose, SharedLogin},
    route::Pins,
    session::Session,
    spec::{Connection, Sudo, Waiting},
    wait::{Checks, Progress, Wait},
};

const BRIEF_LIMIT: Duration = Duration::from_secs(60);

/// Make one for the whole process.
#[derive(Default)]
pub struct HostLogins {
    by_destination: ByName<String, Shared>,
    pub(super) receipts: Arc<Receipts>,
}

/// What all the work with one connection and machine has in common.
#[derive(Default)]
pub(super) struct Shared {
    pub dialing: Arc<SharedLogin>,
    newest: Mutex<Option<Arc<Login>>>,
    presence: Presence,
    /// The kind of call that last found the host gone. Later ones of that kind make one brief attempt, and do not wait.
    found_gone_by: Mutex<Option<Patience>>,
    /// Work holds this for reading, and a reboot for writing.
    pub reboot_lock: Arc<RwLock<()>>,
    /// What sudo made of each password, by its digest. `None` is acceptance.
    pub sudo_verdicts: tokio::sync::Mutex<HashMap<String, Option<Failure>>>,
    pub unconfirmed: Unconfirmed,
}

/// For a refresh or a delete the host should be up already. It is given 10 s to answer, and `until` is not asked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    /// Wait for the host to boot, and for the checks in `until`.
    Full,
    Refresh,
    Delete,
}

/// A host as one resource knows it.
#[derive(Clone)]
pub struct Destination {
    pub dialer: Arc<Dialer>,
    pub connection: Arc<Connection>,
    /// A new VM can have the address of the old one, and must not get its login.
    pub machine: Option<String>,
    pub pins: Pins,
    pub waiting: Waiting,
    pub patience: Patience,
    pub reporter: Arc<dyn Reporter>,
    pub sudo: Sudo,
    pub cancelled: CancellationToken,
    /// For the wait and the work together.
    pub time_limit: Option<Duration>,
}

impl HostLogins {
    pub(super) fn shared(&self, destination: &Destination) -> Arc<Shared> {
        self.by_destination
            .get(digest([destination.connection.digest(), destination.machine.clone().unwrap_or_default()]))
    }

    /// Waits, briefly, until the hosts know which results have been delivered.
    pub async fn finish_receipts(&self) {
        self.receipts.finish().await;
    }

    pub fn log_out(&self) {
        self.by_destination.clear();
    }
}

impl Destination {
    pub(super) async fn timed_out(&self, started: Instant, stage: Stage) -> Failure {
        sleep_until_some(self.time_limit.map(|limit| started + limit)).await;
        let summary = text!("timed out after {} s", self.time_limit.unwrap_or_default().as_secs());
        Failure::new(stage, Cause::Fatal, summary).hint(hint!("raise this resource's `customTimeouts`"))
    }

    pub(super) fn timeout(&self) -> Duration {
        if self.patience == Patience::Full { self.waiting.timeout() } else { self.waiting.timeout().min(BRIEF_LIMIT) }
    }

    /// Logs in, and waits until the checks pass.
    pub(super) async fn ready(&self, shared: &Arc<Shared>, deadline: Deadline) -> Result<Arc<Login>, ConnectFailure> {
        let checks = Checks::new(self.waiting.until.as_ref().filter(|_| self.patience == Patience::Full), None);
        self.passing(checks, shared, deadline).await
    }

    pub(super) async fn passing(
        &self,
        mut checks: Checks,
        shared: &Arc<Shared>,
        deadline: Deadline,
    ) -> Result<Arc<Login>, ConnectFailure> {
        let login = self.log_in(shared, deadline).await?;
        if checks.is_empty() {
            return Ok(login);
        }
        // The checks need a place of the server's `MaxSessions`.
        login.close_idle_shells();
        if self.sudo.is_on() && login.session.peer.user != self.sudo.user().unwrap_or("root") {
            checks.root = Some(Arc::new(RootChecks::new(self, shared, deadline)));
        }
        let wait = Wait { pins: login.pins.clone(), checks, ..self.wait(deadline) };
        let (session, _) = wait.session_starting_on(Some(login.session.clone()), &Progress::default()).await?;
        if Arc::ptr_eq(&session, &login.session) {
            return Ok(login);
        }
        // The checks may have passed only on a new login, as when they waited for a new group. Work gets yet another,
        // since nobody has noted what that one started with.
        login.retire();
        drop(session);
        self.log_in(shared, deadline).await
    }

    pub(super) async fn log_in(&self, shared: &Shared, deadline: Deadline) -> Result<Arc<Login>, ConnectFailure> {
        let newest = lock(&shared.newest).clone();
        if let Some(login) = newest.filter(|login| {
            login.is_checked.get().is_some() && login.session.is_usable() && self.pins.admits(&login.pins)
        }) {
            return Ok(login);
        }
        let progress = &Progress::default();
        let was_gone = *lock(&shared.found_gone_by) == Some(self.patience);
        let timeout = if was_gone { Duration::ZERO } else { deadline.left() };
        let wait = &Wait { shared_login: Some(&shared.dialing), timeout, ..self.wait(deadline) };
        let waited = if self.patience == Patience::Full {
            wait.session(progress).await.map_err(ConnectFailure::from)
        } else {
            let one_attempt = if was_gone { STALLED_AFTER } else { GONE_AFTER };
            let unless_down =
                |left| wait.session_unless_down(if timeout.is_zero() { one_attempt } else { left }, progress);
            shared.presence.probe(timeout, progress, unless_down).await
        };
        shared.presence.note(progress);
        *lock(&shared.found_gone_by) = waited.as_ref().is_err_and(|failed| failed.seems_gone).then_some(self.patience);
        Ok(self.check_account(shared, waited?.0, deadline).await?)
    }

    /// A shell that starts proves that the account can be used, and saves the round trips of asking.
    pub(super) fn check_account<'f>(
        &'f self,
        shared: &'f Shared,
        session: Arc<Session>,
        deadline: Deadline,
    ) -> BoxFuture<'f, Result<Arc<Login>, Failure>> {
        Box::pin(async move {
            let mut login = self.login_on(shared, session);
            if !login.starts_a_shell(deadline).await.inspect_err(|_| login.retire())? {
                let wait = Wait { purpose: Purpose::Wait, shared_login: Some(&shared.dialing), ..self.wait(deadline) };
                let open = Some(login.session.clone()).filter(|session| session.is_usable());
                login = self.login_on(shared, wait.session_starting_on(open, &Progress::default()).await?.0);
            }
            let _ = login.is_checked.set(());
            Ok(login)
        })
    }

    /// All who have waited for one session get the same login.
    fn login_on(&self, shared: &Shared, session: Arc<Session>) -> Arc<Login> {
        let mut newest = lock(&shared.newest);
        newest.take_if(|login| !Arc::ptr_eq(&login.session, &session));
        newest.get_or_insert_with(|| Login::new(session, self)).clone()
    }

    pub(super) fn wait(&self, deadline: Deadline) -> Wait<'_> {
        let wait = Wait::new(&self.dialer, self.connection.clone(), Purpose::Work, &*self.reporter);
        let (timeout, spent) = (deadline.left(), deadline.spent());
        Wait { pins: self.pins.clone(), timeout, spent, poll: self.waiting.poll(), ..wait }
    }
}
