//! One login to a host, and the shells that wait on it for their next script.

use std::{
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::future::BoxFuture;
use tokio::sync::OnceCell;

use super::{
    Destination,
    shell::{Launch, Launched, Shell},
};
use crate::{
    base::{Cause, Failure, Reporter, Stage, Text, lock},
    connect::{Dialer, Purpose, SharedLogin},
    pool::{Connector, Lease, Need, Pool, Refusal},
    route::Pins,
    session::{Request, Session},
    spec::Connection,
    wait::{Progress, Wait},
};

/// Each one takes up a place of the server's `MaxSessions`.
const MAX_IDLE_SHELLS: usize = 4;
const LAUNCH_TRIES: usize = 5;
const FURTHER_LOGIN_LIMIT: Duration = Duration::from_secs(60);

pub struct Login {
    pub session: Arc<Session>,
    pub pins: Pins,
    /// Logs in again when `MaxSessions` demands it.
    pool: Arc<Pool>,
    /// The last one has answered most recently.
    idle: Mutex<Vec<Shell>>,
    dialing: Arc<SharedLogin>,
    starts_a_shell: OnceCell<bool>,
    /// The account has turned out to be usable.
    is_proven: AtomicBool,
    is_retired: AtomicBool,
    /// What the first shell said of them, just after the login.
    first_settings: OnceLock<String>,
}

impl Login {
    pub fn new(session: Arc<Session>, destination: &Destination, dialing: Arc<SharedLogin>) -> Arc<Self> {
        let (pins, dialer, connection) =
            (Pins::of(&session), destination.dialer.clone(), destination.connection.clone());
        let logins = FurtherLogins { first: session.clone(), dialer, connection, pins: pins.clone() };
        let pool = Pool::new(Arc::new(logins), FURTHER_LOGIN_LIMIT);
        let (idle, starts_a_shell, is_proven, is_retired, first_settings) = Default::default();
        Arc::new(Self { session, pins, pool, idle, dialing, starts_a_shell, is_proven, is_retired, first_settings })
    }

    /// The first caller finds out, and leaves the shell for the work that follows.
    pub async fn starts_a_shell(&self) -> Result<bool, Failure> {
        let starting = || async {
            match self.new_shell().await {
                Err(failure) if failure.cause == Cause::Fatal => Err(failure),
                started => Ok(started.ok().flatten().map(|shell| self.keep(shell)).is_some()),
            }
        };
        self.starts_a_shell.get_or_try_init(starting).await.copied()
    }

    pub fn is_proven(&self) -> bool {
        self.is_proven.load(Ordering::Relaxed)
    }

    pub fn set_proven(&self) {
        self.is_proven.store(true, Ordering::Relaxed);
    }

    pub fn is_usable(&self) -> bool {
        !self.is_retired.load(Ordering::Relaxed) && self.session.is_usable()
    }

    /// Later work gets a new login. What is running goes on.
    pub fn retire(&self) {
        self.dialing.retire(&self.session);
        self.is_retired.store(true, Ordering::Relaxed);
        self.close_idle_shells();
    }

    pub fn close_idle_shells(&self) {
        lock(&self.idle).clear();
    }

    pub fn keep(&self, shell: Shell) {
        if shell.has_outdated_groups {
            self.retire();
        } else if shell.is_idle() && self.is_usable() {
            let mut idle = lock(&self.idle);
            idle.push(shell);
            let surplus = idle.len().saturating_sub(MAX_IDLE_SHELLS);
            idle.drain(..surplus);
        }
    }

    pub async fn idle_shell(&self, elevated_with: Option<&str>) -> Option<Shell> {
        let take = || {
            let mut idle = lock(&self.idle);
            idle.iter()
                .rposition(|shell| shell.elevated_with.as_deref() == elevated_with)
                .map(|index| idle.remove(index))
        };
        loop {
            let mut shell = take()?;
            if shell.is_alive().await {
                return Some(shell);
            }
        }
    }

    pub async fn open(&self, request: &Request) -> Result<Lease, Failure> {
        self.pool.open(request).await.map_err(|refusal| self.explain(refusal))
    }

    fn explain(&self, refusal: Refusal) -> Failure {
        match refusal {
            Refusal::Declined { failure, .. } => failure,
            Refusal::Unreachable(failure) if self.session.is_usable() => failure,
            _ => self.session.lost(&"the server closed the connection".into()),
        }
    }

    /// `Ok(None)` means that the account does not start a POSIX `sh`. A failure that is not fatal calls for a new login.
    pub async fn new_shell(&self) -> Result<Option<Shell>, Failure> {
        for _ in 0..LAUNCH_TRIES {
            let launch = Launch::new();
            match self.pool.open(&launch.request(&self.session.peer.user)).await {
                Ok(lease) => match launch.finish(lease).await? {
                    Launched::Shell(shell) => return self.unless_outdated(*shell).map(Some),
                    Launched::NoSh => break,
                    Launched::ClosedAtOnce => {}
                },
                Err(Refusal::Declined { .. }) => break,
                Err(refusal) => return Err(self.explain(refusal)),
            }
        }
        Ok(None)
    }

    fn unless_outdated(&self, shell: Shell) -> Result<Shell, Failure> {
        let now = &shell.account.login_settings;
        if self.first_settings.get_or_init(|| now.clone()) == now {
            return Ok(shell);
        }
        Err(Failure::new(
            Stage::Session,
            Cause::NotReady,
            "the user's groups or variables have changed since the login",
        ))
    }
}

struct FurtherLogins {
    first: Arc<Session>,
    dialer: Arc<Dialer>,
    connection: Arc<Connection>,
    pins: Pins,
}

impl Connector for FurtherLogins {
    fn connect(&self, patience: Duration, need: Need) -> BoxFuture<'_, Result<Arc<Session>, Failure>> {
        Box::pin(async move {
            if need == Need::Another {
                let wait = Wait::new(&self.dialer, self.connection.clone(), Purpose::Work, &Unheard);
                let wait = Wait { pins: self.pins.clone(), timeout: patience, ..wait };
                Ok(wait.session(&Progress::default()).await?.0)
            } else if self.first.is_usable() {
                Ok(self.first.clone())
            } else {
                // Waiting for the host to come back is left to the caller, who has a timeout and a status line.
                let mut failure = self.first.lost(&Text::default());
                failure.cause = Cause::Fatal;
                Err(failure)
            }
        })
    }
}

/// A further login belongs to no one resource, and the first has shown the warnings.
pub struct Unheard;

impl Reporter for Unheard {
    fn status(&self, _: &Text) {}
    fn warn(&self, _: &Text) {}
    fn debug(&self, _: &Text) {}
}
