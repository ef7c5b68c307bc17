//! One login to a host, and the shells that wait on it for their next script.

use std::{
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use futures_util::future::BoxFuture;
use tokio::sync::OnceCell;

use super::{
    Destination,
    shell::{Launched, Shell, await_greeting, launch_request, not_started},
};
use crate::{
    base::{Cause, Deadline, Failure, Reporter, Stage, Text, lock},
    pool::{Connector, Lease, Need, Pool, Refusal},
    route::Pins,
    session::{Request, Session},
    spec::Waiting,
    wait::Progress,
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
    starts_a_shell: OnceCell<bool>,
    /// Set once the account has turned out to be usable.
    pub is_checked: OnceLock<()>,
    /// The user's groups and variables, as the first shell reported them just after the login.
    first_settings: OnceLock<String>,
}

impl Login {
    pub fn new(session: Arc<Session>, destination: &Destination) -> Arc<Self> {
        let (pins, reporter, waiting) = (Pins::of(&session), Arc::new(Silent), Waiting::default());
        let patience = destination.timeout().min(FURTHER_LOGIN_LIMIT);
        let destination = Destination { pins: pins.clone(), reporter, waiting, ..destination.clone() };
        let logins = FurtherLogins { first: session.clone(), destination };
        let pool = Pool::new(Arc::new(logins), patience);
        let (idle, starts_a_shell, is_checked, first_settings) = Default::default();
        Arc::new(Self { session, pins, pool, idle, starts_a_shell, is_checked, first_settings })
    }

    /// The first caller finds out, and leaves the shell for the work that follows.
    pub async fn starts_a_shell(&self, deadline: Deadline) -> Result<bool, Failure> {
        let starting = || async {
            match self.new_shell(deadline).await {
                Err(failure) if failure.cause == Cause::Fatal => Err(failure),
                started => Ok(started.ok().flatten().map(|shell| self.keep(shell)).is_some()),
            }
        };
        // Whoever is finding out may have more time than this caller.
        let found = deadline.run(self.starts_a_shell.get_or_try_init(starting)).await;
        found.ok_or_else(|| not_started(&self.session, deadline))?.copied()
    }

    /// Later work gets a new login. What is running goes on.
    pub fn retire(&self) {
        self.session.retire();
        self.close_idle_shells();
    }

    pub fn close_idle_shells(&self) {
        lock(&self.idle).clear();
    }

    pub fn keep(&self, shell: Shell) {
        if shell.has_outdated_groups {
            self.retire();
        } else if shell.is_idle() && self.session.is_usable() {
            let mut idle = lock(&self.idle);
            idle.push(shell);
            let surplus = idle.len().saturating_sub(MAX_IDLE_SHELLS);
            idle.drain(..surplus);
        }
    }

    pub async fn idle_shell(&self, elevated_with: Option<&str>) -> Option<Shell> {
        loop {
            let mut shell = self.take_idle(|shell| shell.elevated_with.as_deref() == elevated_with)?;
            if shell.is_alive().await {
                return Some(shell);
            }
        }
    }

    pub fn take_idle(&self, is_fit: impl Fn(&Shell) -> bool) -> Option<Shell> {
        let mut idle = lock(&self.idle);
        idle.iter().rposition(is_fit).map(|index| idle.remove(index))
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
    pub fn new_shell(&self, deadline: Deadline) -> BoxFuture<'_, Result<Option<Shell>, Failure>> {
        Box::pin(async move {
            for _ in 0..LAUNCH_TRIES {
                let (request, mark) = launch_request(&self.session.peer.user);
                match self.pool.open(&request).await {
                    Ok(lease) => match await_greeting(lease, mark, deadline).await? {
                        Launched::Shell(shell) => return self.unless_outdated(*shell).map(Some),
                        Launched::NoSh => break,
                        Launched::ClosedAtOnce => {}
                    },
                    Err(Refusal::Declined { .. }) => break,
                    Err(refusal) => return Err(self.explain(refusal)),
                }
            }
            Ok(None)
        })
    }

    fn unless_outdated(&self, shell: Shell) -> Result<Shell, Failure> {
        let now = &shell.account.login_settings;
        if self.first_settings.get_or_init(|| now.clone()) == now {
            return Ok(shell);
        }
        let summary = "the user's groups or variables have changed since the login";
        Err(Failure::new(Stage::Session, Cause::NotReady, summary))
    }
}

struct FurtherLogins {
    first: Arc<Session>,
    destination: Destination,
}

#[async_trait::async_trait]
impl Connector for FurtherLogins {
    async fn connect(&self, patience: Duration, need: Need) -> Result<Arc<Session>, Failure> {
        if need == Need::Another {
            Ok(self.destination.wait(Deadline::after(patience)).session(&Progress::default()).await?.0)
        } else if self.first.is_usable() {
            Ok(self.first.clone())
        } else {
            // Waiting for the host to come back is left to the caller, who has a timeout and a status line.
            let mut failure = self.first.lost(&Text::default());
            failure.cause = Cause::Fatal;
            Err(failure)
        }
    }
}

/// A further login belongs to no one resource, and the first has shown the warnings.
pub struct Silent;

impl Reporter for Silent {
    fn status(&self, _: &Text) {}
    fn warn(&self, _: &Text) {}
    fn debug(&self, _: &Text) {}
}
