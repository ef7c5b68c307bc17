//! A tunnel's SSH connections: which one a new stream goes on, and when another is dialled.

use std::{
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use tokio::{
    sync::watch,
    task::AbortHandle,
    time::{Instant, sleep, timeout},
};

use super::{
    Settings, TunnelReporter,
    redial::{Dialed, Redial},
};
use crate::{
    Cause, Dialer, Failure, Stage, Target,
    session::{OpenError, Request, Session, Stream},
    sync::lock,
    wait::Checks,
};

/// Reached only under a low `MaxSessions`, or with many clients that do not read.
const MAX_CONNECTIONS: usize = 32;
const CLOSE_SPARES_AFTER: Duration = Duration::from_secs(30);
/// How often a waiting client looks again, for changes that nothing announces.
const RECHECK: Duration = Duration::from_millis(100);
/// sshd frees a session slot a little after the close, so one refusal does not prove the connection full.
const SLOT_LAG: Duration = Duration::from_millis(30);
/// What we learned about `MaxSessions` may have been that lag, so it is forgotten.
const FORGET_LIMIT_AFTER: Duration = Duration::from_secs(10);
/// The least time for which a client waits for a place on connections that work.
const MIN_PATIENCE: Duration = Duration::from_secs(15);

pub enum Refusal {
    Gone {
        api_version: String,
    },
    /// The cause has been reported. This is the text for the client.
    Failed(String),
}

struct Member {
    session: Session,
    streams: AtomicUsize,
    /// The number of streams at which the server refused another command, and when.
    full_at: Mutex<Option<(usize, Instant)>>,
    last_used: Mutex<Instant>,
}

impl Member {
    fn can_take(&self, request: &Request) -> bool {
        let full = matches!(request, Request::Exec(_))
            && lock(&self.full_at).is_some_and(|(limit, at)| {
                self.streams.load(Ordering::Relaxed) >= limit && at.elapsed() < FORGET_LIMIT_AFTER
            });
        !full && !self.session.transport.is_congested()
    }
}

/// A place on one connection.
struct Seat {
    member: Arc<Member>,
    changed: watch::Sender<()>,
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.member.streams.fetch_sub(1, Ordering::Relaxed);
        *lock(&self.member.last_used) = Instant::now();
        self.changed.send_replace(());
    }
}

pub struct Lease {
    pub stream: Stream,
    seat: Seat,
}

impl Lease {
    pub fn session(&self) -> &Session {
        &self.seat.member.session
    }
}

#[derive(Default)]
#[allow(clippy::struct_excessive_bools)]
struct State {
    members: Vec<Arc<Member>>,
    /// Docker has answered since the last sign of trouble.
    target_is_up: bool,
    dialing: Option<AbortHandle>,
    /// Why the last dial gave up, and when.
    failed: Option<(Failure, Instant)>,
    host_answered: bool,
    has_served: bool,
    gone: bool,
    cancelled: bool,
    /// The last trouble reported and the text for clients, so that fifty clients do not log one cause fifty times.
    reported: Option<(String, String)>,
}

pub struct Pool {
    pub settings: Settings,
    dialer: Arc<Dialer>,
    reporter: Arc<dyn TunnelReporter>,
    state: Mutex<State>,
    changed: watch::Sender<()>,
}

impl Pool {
    pub fn new(settings: Settings, dialer: Arc<Dialer>, reporter: Arc<dyn TunnelReporter>) -> Arc<Self> {
        let pool =
            Arc::new(Self { settings, dialer, reporter, state: Mutex::default(), changed: watch::Sender::new(()) });
        tokio::spawn(close_spares(Arc::downgrade(&pool)));
        pool
    }

    /// Opens a stream to the target, holding the caller while a connection is dialled.
    pub async fn open(self: &Arc<Self>) -> Result<Lease, Refusal> {
        let arrived = Instant::now();
        let mut changed = self.changed.subscribe();
        loop {
            let request = self.request();
            match self.find_seat(&request, arrived)? {
                Some(seat) => {
                    if let Some(stream) = self.open_on(&seat, &request).await? {
                        let mut state = lock(&self.state);
                        (state.has_served, state.reported) = (true, None);
                        return Ok(Lease { stream, seat });
                    }
                }
                None => drop(timeout(RECHECK, changed.changed()).await),
            }
        }
    }

    fn request(&self) -> Request {
        let Target::Docker(daemon) = &self.settings.target;
        daemon.dial_stdio()
    }

    /// `None` means wait: a dial is under way, or the pool is full.
    fn find_seat(self: &Arc<Self>, request: &Request, arrived: Instant) -> Result<Option<Seat>, Refusal> {
        let mut state = lock(&self.state);
        if let Some(api_version) = self.settings.api_version_if_gone.clone().filter(|_| state.gone) {
            return Err(Refusal::Gone { api_version });
        }
        state.members.retain(|member| !member.session.transport.is_closed());
        // The host may have rebooted, and sshd comes up before Docker does.
        state.target_is_up &= !state.members.is_empty();
        if let Some(member) = state.members.iter().find(|member| state.target_is_up && member.can_take(request)) {
            member.streams.fetch_add(1, Ordering::Relaxed);
            return Ok(Some(Seat { member: member.clone(), changed: self.changed.clone() }));
        }

        if state.cancelled && !state.has_served {
            return Err(Refusal::Failed("the operation was cancelled while the SSH tunnel was connecting".into()));
        }
        let left = self.settings.reconnect.saturating_sub(arrived.elapsed());
        if let Some((failure, _)) = state.failed.clone().filter(|(_, at)| *at >= arrived)
            && (left < RECHECK || failure.cause == Cause::Fatal || !state.has_served)
        {
            return Err(self.refuse(&mut state, &failure));
        }
        if state.dialing.is_none() {
            if !state.target_is_up {
                state.members.retain(|member| member.streams.load(Ordering::Relaxed) > 0);
            }
            if state.members.len() < MAX_CONNECTIONS {
                // Once a tunnel that never worked has had its full wait, later clients get one attempt each.
                let timeout = if state.failed.is_some() && !state.has_served { Duration::ZERO } else { left };
                state.dialing = Some(tokio::spawn(self.clone().dial(timeout)).abort_handle());
            } else if left.is_zero() && arrived.elapsed() > MIN_PATIENCE {
                let failure = Failure::new(Stage::Session, Cause::NotReady, "all 32 SSH connections are full")
                    .hint("raise `MaxSessions` in sshd_config, or lower Pulumi's `--parallel`");
                return Err(self.refuse(&mut state, &failure));
            }
        }
        Ok(None)
    }

    /// `None` means try again, perhaps on another connection.
    async fn open_on(&self, seat: &Seat, request: &Request) -> Result<Option<Stream>, Refusal> {
        let member = &seat.member;
        let transport = &member.session.transport;
        let open = async {
            match transport.open(request).await {
                Err(OpenError::Refused(_)) if matches!(request, Request::Exec(_)) => {
                    sleep(SLOT_LAG).await;
                    transport.open(request).await
                }
                opened => opened,
            }
        };
        let congested = async {
            while !transport.is_congested() {
                sleep(RECHECK).await;
            }
        };
        let opened = tokio::select! {
            biased;
            opened = open => opened,
            () = congested => return Ok(None),
        };
        let others = member.streams.load(Ordering::Relaxed) - 1;
        match opened {
            Ok(stream) => Ok(Some(stream)),
            Err(OpenError::Lost(_)) => Ok(None),
            Err(_) if matches!(request, Request::Exec(_)) && others > 0 => {
                let mut full_at = lock(&member.full_at);
                let known = full_at.filter(|(_, at)| at.elapsed() < FORGET_LIMIT_AFTER);
                *full_at = Some((known.map_or(others, |(limit, _)| limit.min(others)), Instant::now()));
                Ok(None)
            }
            Err(error) => Err(self.refuse(&mut lock(&self.state), &member.session.explain(request, &error))),
        }
    }

    async fn dial(self: Arc<Self>, timeout: Duration) {
        let (target_is_up, mut answered) = {
            let state = lock(&self.state);
            (state.target_is_up, state.host_answered)
        };
        let checks = match &self.settings.target {
            Target::Docker(daemon) if !target_is_up => Checks::docker(daemon),
            Target::Docker(_) => Checks::default(),
        };
        let redial = Redial { settings: &self.settings, dialer: &self.dialer, reporter: &*self.reporter, checks };
        let dialed = redial.run(timeout, &mut answered).await;

        let mut state = lock(&self.state);
        (state.dialing, state.host_answered) = (None, answered);
        match dialed {
            Dialed::Connected(session) => {
                state.failed = None;
                state.target_is_up |= !target_is_up;
                state.members.push(Arc::new(Member {
                    session,
                    streams: AtomicUsize::new(0),
                    full_at: Mutex::default(),
                    last_used: Mutex::new(Instant::now()),
                }));
            }
            Dialed::Gone(failure) => {
                state.gone = true;
                self.reporter.presumed_gone(&failure);
            }
            Dialed::Failed(failure) => state.failed = Some((failure, Instant::now())),
        }
        self.changed.send_replace(());
    }

    fn refuse(&self, state: &mut State, failure: &Failure) -> Refusal {
        Refusal::Failed(report_once(state, failure, || self.reporter.gave_up(failure)))
    }

    /// Logs why a stream was cut, and returns the text for its client.
    pub fn report_cut(&self, failure: &Failure) -> String {
        report_once(&mut lock(&self.state), failure, || {
            self.reporter.warn(&format!("a stream through the SSH tunnel was cut: {failure}"));
            format!("the SSH tunnel was cut: {}", failure.summary)
        })
    }

    /// Holds the next clients until Docker has answered a ping again.
    pub fn doubt_docker(&self) {
        lock(&self.state).target_is_up = false;
    }

    pub fn cancel(&self) {
        lock(&self.state).cancelled = true;
        self.changed.send_replace(());
    }

    pub fn close(&self) {
        let mut state = lock(&self.state);
        state.members.clear();
        if let Some(dialing) = state.dialing.take() {
            dialing.abort();
        }
    }
}

fn report_once(state: &mut State, failure: &Failure, report: impl FnOnce() -> String) -> String {
    let headline = failure.headline();
    state.reported.take_if(|(last, _)| *last != headline);
    state.reported.get_or_insert_with(|| (headline, report())).1.clone()
}

async fn close_spares(pool: Weak<Pool>) {
    loop {
        sleep(CLOSE_SPARES_AFTER).await;
        let Some(pool) = pool.upgrade() else { return };
        let mut is_first = true;
        lock(&pool.state).members.retain(|member| {
            std::mem::take(&mut is_first)
                || member.streams.load(Ordering::Relaxed) > 0
                || lock(&member.last_used).elapsed() < CLOSE_SPARES_AFTER
        });
    }
}
