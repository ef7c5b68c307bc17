//! Sessions to one host, kept for reuse: which one a new stream goes on, and when another is dialled.
//!
//! The pool knows nothing of what the streams carry, and leaves the logging in to a [`Connector`].

mod connection;
#[cfg(test)]
mod tests;

use std::{
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep},
};
use tokio_util::task::AbortOnDropHandle;

use self::connection::{Connection, Slot};
use crate::{
    base::{Cause, Failure, Stage, hint, lock, sleep_until_some, text},
    session::{OpenError, Request, Session, Stream},
};

/// Reached only under a low `MaxSessions`.
const MAX_CONNECTIONS: usize = 32;
const CLOSE_SPARES_AFTER: Duration = Duration::from_secs(30);
/// A connection that is lost as soon as it is made must not be dialled in a tight loop.
const AFTER_REPEATED_LOSS: Duration = Duration::from_secs(1);
/// With less time left, another dial could only replace a true cause with a timeout.
const MIN_DIAL: Duration = Duration::from_millis(100);
/// The least time for which a caller waits for room on connections that work.
const MIN_WAIT_FOR_ROOM: Duration = Duration::from_secs(15);

#[async_trait::async_trait]
pub trait Connector: Send + Sync {
    /// Logs in, trying for `patience`, or once if that is zero.
    async fn connect(&self, patience: Duration, need: Need) -> Result<Arc<Session>, Failure>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// The pool is empty, so the host may have restarted since it was last seen.
    First,
    /// The pool's connections work, and are full.
    Another,
}

/// A stream, and its place in the pool.
pub struct Lease {
    pub stream: Stream,
    slot: Slot,
}

impl Lease {
    pub fn session(&self) -> &Arc<Session> {
        self.slot.session()
    }
}

pub enum Refusal {
    Cancelled,
    /// No connection could be had in time.
    Unreachable(Failure),
    /// The server would not open this stream.
    Declined {
        failure: Failure,
        request: Request,
        session: Arc<Session>,
    },
}

pub struct Pool {
    connector: Arc<dyn Connector>,
    /// How long a caller is held while there is no connection.
    patience: Duration,
    state: Mutex<State>,
    changed: Arc<Notify>,
    _closing_spares: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct State {
    /// Oldest first.
    connections: Vec<Arc<Connection>>,
    dial: Option<Dial>,
    phase: Phase,
    is_hurried: bool,
}

struct Dial {
    failure: watch::Receiver<Option<Failure>>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
enum Phase {
    /// No stream has opened yet.
    #[default]
    Untried,
    /// Nor did a whole wait bring a connection, so later callers get one attempt each. In a hurry, they get this failure.
    NeverReached(Failure),
    /// Cancelled before any stream had opened.
    Cancelled,
    /// A stream has opened, so the host is worth waiting for.
    Proven,
}

/// What a caller does next.
enum Next {
    Open(Slot, Request),
    AwaitDial(watch::Receiver<Option<Failure>>),
    AwaitRoom { until: Instant },
}

impl Pool {
    pub fn new(connector: Arc<dyn Connector>, patience: Duration) -> Arc<Self> {
        let changed = Arc::<Notify>::default();
        Arc::new_cyclic(|pool| Self {
            _closing_spares: AbortOnDropHandle::new(tokio::spawn(close_spares(pool.clone(), changed.clone()))),
            connector,
            patience,
            state: Mutex::default(),
            changed,
        })
    }

    /// From now on, if the host has never been reached, one failed wait stands for all later callers.
    pub fn hurry(&self) {
        lock(&self.state).is_hurried = true;
    }

    /// Opens a stream, holding the caller while a connection is dialled.
    pub async fn open(self: &Arc<Self>, request: &Request) -> Result<Lease, Refusal> {
        self.open_since(Instant::now(), || request.clone()).await
    }

    /// The same for a caller that has been held since `arrived`, and whose request depends on what a dial finds.
    pub async fn open_since(
        self: &Arc<Self>,
        arrived: Instant,
        request: impl Fn() -> Request,
    ) -> Result<Lease, Refusal> {
        let mut losses = 0;
        loop {
            let (slot, request) = self.take_slot(arrived, &request).await?;
            let error = match slot.open(&request).await {
                Some(Ok(stream)) => {
                    lock(&self.state).phase = Phase::Proven;
                    return Ok(Lease { stream, slot });
                }
                Some(Err(error)) => error,
                None => continue,
            };
            let failure = slot.session().explain(&request, &error);
            if matches!(error, OpenError::Forbidden(_) | OpenError::Refused(_)) {
                let session = slot.session().clone();
                drop(slot);
                return Err(Refusal::Declined { failure: session.root_cause(failure).await, request, session });
            }
            drop(slot);
            if !self.pause_before_retry(arrived, &mut losses).await {
                return Err(Refusal::Unreachable(failure));
            }
        }
    }

    /// Returns whether a caller that has had `setbacks` may try again. The first one costs no pause.
    pub async fn pause_before_retry(&self, arrived: Instant, setbacks: &mut u32) -> bool {
        if *setbacks > 0 && arrived.elapsed() > self.patience {
            return false;
        }
        sleep(AFTER_REPEATED_LOSS * *setbacks).await;
        *setbacks += 1;
        true
    }

    async fn take_slot(
        self: &Arc<Self>,
        arrived: Instant,
        request: impl Fn() -> Request,
    ) -> Result<(Slot, Request), Refusal> {
        let mut last_failure = None;
        loop {
            let changed = self.changed.notified();
            let (dial, until) = match self.next(request(), arrived, last_failure.as_ref())? {
                Next::Open(slot, request) => return Ok((slot, request)),
                // A dial ends by itself, and with a cause. It is left early only by a caller that has a cause already.
                Next::AwaitDial(dial) => (Some(dial), last_failure.as_ref().map(|_| arrived + self.patience)),
                Next::AwaitRoom { until } => (None, Some(until)),
            };
            tokio::select! {
                () = changed => {}
                () = sleep_until_some(until) => {}
            }
            last_failure = dial.and_then(|dial| dial.borrow().clone()).or(last_failure);
        }
    }

    fn next(
        self: &Arc<Self>,
        request: Request,
        arrived: Instant,
        last_failure: Option<&Failure>,
    ) -> Result<Next, Refusal> {
        let mut state = lock(&self.state);
        state.connections.retain(|connection| connection.session.is_usable());
        if let Some(connection) = state.connections.iter().find(|connection| connection.full_until(&request).is_none())
        {
            return Ok(Next::Open(connection.take_slot(&self.changed), request));
        }
        match &state.phase {
            Phase::Cancelled => return Err(Refusal::Cancelled),
            Phase::NeverReached(failure) if state.is_hurried => return Err(Refusal::Unreachable(failure.clone())),
            _ => {}
        }
        let left = self.patience.saturating_sub(arrived.elapsed());
        if let Some(failure) = last_failure
            && (left < MIN_DIAL || failure.cause == Cause::Fatal || !matches!(state.phase, Phase::Proven))
        {
            return Err(Refusal::Unreachable(failure.clone()));
        }
        if state.connections.len() >= MAX_CONNECTIONS {
            let deadline = arrived + self.patience.max(MIN_WAIT_FOR_ROOM);
            if deadline <= Instant::now() {
                return Err(Refusal::Unreachable(all_full()));
            }
            let retries = state.connections.iter().filter_map(|connection| connection.full_until(&request));
            return Ok(Next::AwaitRoom { until: retries.fold(deadline, Instant::min) });
        }
        let patience = if matches!(state.phase, Phase::NeverReached(_)) { Duration::ZERO } else { left };
        let need = if state.connections.is_empty() { Need::First } else { Need::Another };
        Ok(Next::AwaitDial(state.dial.get_or_insert_with(|| self.dial(patience, need)).failure.clone()))
    }

    fn dial(self: &Arc<Self>, patience: Duration, need: Need) -> Dial {
        let (pool, connector, (report, failure)) = (Arc::downgrade(self), self.connector.clone(), watch::channel(None));
        let task = tokio::spawn(async move {
            let dialed = connector.connect(patience, need).await;
            let Some(pool) = pool.upgrade() else { return };
            let mut state = lock(&pool.state);
            state.dial = None;
            if matches!(state.phase, Phase::Untried | Phase::NeverReached(_)) {
                state.phase = dialed.as_ref().err().cloned().map_or(Phase::Untried, Phase::NeverReached);
            }
            match dialed {
                Ok(session) => state.connections.push(Connection::new(session)),
                Err(failure) => drop(report.send_replace(Some(failure))),
            }
            pool.changed.notify_waiters();
        });
        Dial { failure, _task: AbortOnDropHandle::new(task) }
    }

    /// Makes the next caller wait for a new connection, since something went wrong on `session`. Open streams go on.
    /// If `session` has been given up already, the trouble is old news and nothing happens.
    pub fn start_afresh(&self, session: &Arc<Session>) {
        let connections = &mut lock(&self.state).connections;
        if connections.iter().any(|connection| Arc::ptr_eq(&connection.session, session)) {
            connections.clear();
            self.changed.notify_waiters();
        }
    }

    /// Releases the callers that are held, unless the pool has worked.
    pub fn cancel(&self) {
        let mut state = lock(&self.state);
        if !matches!(state.phase, Phase::Proven) {
            state.phase = Phase::Cancelled;
            self.changed.notify_waiters();
        }
    }

    /// Closes the spare connections that have been idle for long enough. Returns when the next one will have been.
    fn close_idle_spares(&self) -> Option<Instant> {
        let closes_at = |spare: &Arc<Connection>| spare.idle_since().map(|since| since + CLOSE_SPARES_AFTER);
        let connections = &mut lock(&self.state).connections;
        connections.retain(|connection| connection.session.is_usable());
        let mut spares = connections.split_off(connections.len().min(1));
        spares.retain(|spare| closes_at(spare).is_none_or(|at| at > Instant::now()));
        let next = spares.iter().filter_map(closes_at).min();
        connections.append(&mut spares);
        next
    }
}

async fn close_spares(pool: Weak<Pool>, changed: Arc<Notify>) {
    loop {
        let changed = changed.notified();
        let next = pool.upgrade().and_then(|pool| pool.close_idle_spares());
        tokio::select! {
            () = changed => {}
            () = sleep_until_some(next) => {}
        }
    }
}

fn all_full() -> Failure {
    Failure::new(Stage::Session, Cause::NotReady, text!("all {} SSH connections are full", MAX_CONNECTIONS))
        .hint(hint!("raise `MaxSessions` in sshd_config, or lower Pulumi's `--parallel`"))
}
