//! Waiting for a host, so that all the work on it shares one login.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    sync::RwLock,
    time::{Instant, timeout},
};

use super::host::Host;
use crate::{
    base::{ByName, Cause, Failure, Reporter, Stage, digest, lock},
    connect::{Dialer, Purpose},
    route::Pins,
    session::Session,
    spec::{Connection, Waiting},
    wait::{Checks, Progress, Wait},
};

const DOWN_AFTER: Duration = Duration::from_secs(10);
const BRIEF_LIMIT: Duration = Duration::from_secs(60);

/// Make one for the whole process.
#[derive(Default)]
pub struct Hosts(ByName<String, Shared>);

/// What all the work with one connection and machine has in common.
#[derive(Default)]
pub(super) struct Shared {
    host: Mutex<Option<Arc<Host>>>,
    /// Held during a login, so that others wait for it. It keeps the last one's failure for them.
    dialling: tokio::sync::Mutex<Option<FailedLogin>>,
    /// Work holds this for reading, and a reboot for writing.
    pub uptime: Arc<RwLock<()>>,
    /// What sudo made of each password, by its digest. `None` is acceptance.
    pub sudo_verdicts: tokio::sync::Mutex<HashMap<String, Option<Failure>>>,
}

struct FailedLogin {
    unreached: Unreached,
    ended: Instant,
    manner: (Pins, Patience, Duration),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    /// Wait for the host to boot, and for the checks in `until`.
    Full,
    /// The host should be up already. It is given 10 s to answer, and `until` is not asked.
    Brief,
}

#[derive(Clone)]
pub struct Unreached {
    pub failure: Failure,
    /// It never answered in this process, or another machine did in its place.
    pub seems_gone: bool,
}

impl Unreached {
    /// Whether nothing there could be asked for a login, as opposed to a login that failed.
    pub fn is_down(&self) -> bool {
        let failure = &self.failure;
        let is_silent = (Stage::Resolve..=Stage::Banner).contains(&failure.stage) && failure.cause != Cause::Local;
        is_silent || failure.pin_changed
    }
}

impl From<Failure> for Unreached {
    fn from(failure: Failure) -> Self {
        Self { failure, seems_gone: false }
    }
}

/// A host as one resource knows it.
pub struct Destination {
    pub dialer: Arc<Dialer>,
    pub connection: Arc<Connection>,
    /// A new VM can have the address of the old one, and must not get its login.
    pub machine: Option<String>,
    pub pins: Pins,
    pub waiting: Waiting,
    pub patience: Patience,
    pub reporter: Arc<dyn Reporter>,
}

impl Hosts {
    pub(super) fn shared(&self, destination: &Destination) -> Arc<Shared> {
        self.0.get(digest([destination.connection.digest(), destination.machine.clone().unwrap_or_default()]))
    }
}

impl Destination {
    pub(super) fn timeout(&self) -> Duration {
        match self.patience {
            Patience::Full => self.waiting.timeout(),
            Patience::Brief => self.waiting.timeout().min(BRIEF_LIMIT),
        }
    }

    /// Logs in, and waits until the checks pass.
    pub(super) async fn ready(&self, shared: &Shared, limit: Duration) -> Result<Arc<Host>, Unreached> {
        let checks = Checks::new(self.waiting.until.as_ref().filter(|_| self.patience == Patience::Full), None);
        self.passing(checks, shared, limit).await
    }

    pub(super) async fn passing(
        &self,
        checks: Checks,
        shared: &Shared,
        limit: Duration,
    ) -> Result<Arc<Host>, Unreached> {
        let started = Instant::now();
        let host = self.log_in(shared, limit).await?;
        if checks.is_empty() {
            return Ok(host);
        }
        // The checks need a place of the server's `MaxSessions`.
        host.close_idle_shells();
        let wait = Wait { pins: host.pins.clone(), checks, ..self.wait(Purpose::Work, left(limit, started)) };
        let (session, _) = wait.session_starting_on(Some(host.session.clone()), &Progress::default()).await?;
        if Arc::ptr_eq(&session, &host.session) {
            return Ok(host);
        }
        // The checks may have passed only on a new login, as when they waited for a new group. Work gets yet another,
        // since nobody has noted what that one started with.
        host.retire();
        drop(session);
        self.log_in(shared, left(limit, started)).await
    }

    pub(super) async fn log_in(&self, shared: &Shared, limit: Duration) -> Result<Arc<Host>, Unreached> {
        let (arrived, manner) = (Instant::now(), (self.pins.clone(), self.patience, limit));
        let current = || lock(&shared.host).clone().filter(|host| host.is_usable() && self.pins.admits(&host.pins));
        if let Some(host) = current() {
            return Ok(host);
        }
        // The login ahead of us may have a longer timeout than ours. Then we make one attempt beside it.
        let mut turn = timeout(limit + DOWN_AFTER, shared.dialling.lock()).await.ok();
        if let Some(host) = current() {
            return Ok(host);
        }
        if let Some(last) = turn.as_ref().and_then(|turn| turn.as_ref()).filter(|last| last.manner == manner)
            && (last.ended >= arrived || self.patience == Patience::Brief)
        {
            return Err(last.unreached.clone());
        }
        let progress = Progress::default();
        let dialled = self.dial(left(limit, arrived), &progress).await.map_err(|failure| {
            let has_answered = progress.history().target_answered || lock(&shared.host).is_some();
            let seems_gone =
                failure.is_another_machine() || (!has_answered && progress.history().unbroken_silence().is_some());
            Unreached { failure, seems_gone }
        });
        if let Some(turn) = &mut turn {
            **turn = dialled.clone().err().map(|unreached| FailedLogin { unreached, ended: Instant::now(), manner });
        }
        Ok(lock(&shared.host).insert(dialled?).clone())
    }

    /// A shell that starts proves that the account can be used, and saves the round trips of asking.
    async fn dial(&self, limit: Duration, progress: &Progress) -> Result<Arc<Host>, Failure> {
        let (started, wait) = (Instant::now(), self.wait(Purpose::Work, limit));
        let (session, _) = match self.patience {
            Patience::Full => wait.session(progress).await?,
            Patience::Brief => wait.session_unless_down(DOWN_AFTER, progress).await?,
        };
        let host = self.host(session.clone());
        match host.new_shell().await {
            Ok(Some(shell)) => {
                host.keep(shell);
                Ok(host)
            }
            Err(failure) if failure.cause == Cause::Fatal => Err(failure),
            Ok(None) | Err(_) => {
                let wait = self.wait(Purpose::Wait, left(limit, started));
                let open = Some(session).filter(|session| session.is_usable());
                Ok(self.host(wait.session_starting_on(open, progress).await?.0))
            }
        }
    }

    fn host(&self, session: Arc<Session>) -> Arc<Host> {
        Host::new(session, self.dialer.clone(), self.connection.clone())
    }

    fn wait(&self, purpose: Purpose, timeout: Duration) -> Wait<'_> {
        Wait {
            dialer: &self.dialer,
            connection: self.connection.clone(),
            pins: self.pins.clone(),
            checks: Checks::default(),
            timeout,
            poll: self.waiting.poll(),
            purpose,
            reporter: &*self.reporter,
            common: None,
        }
    }
}

/// Zero, once the time is up, gives a wait one attempt.
pub(super) fn left(limit: Duration, since: Instant) -> Duration {
    limit.saturating_sub(since.elapsed())
}
