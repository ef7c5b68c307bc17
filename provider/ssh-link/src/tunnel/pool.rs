//! A tunnel's SSH connections: which one a new stream goes on, and when another is dialled.

use std::{
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Settings, TunnelReporter,
    member::{Lease, Member, Seat},
    redial::{Dialed, Redial},
};
use crate::{
    Cause, Dialer, Failure, Stage,
    docker::Daemon,
    session::{OpenError, Request},
    sync::lock,
    target::Kind,
    wait::Checks,
};

/// Reached only under a low `MaxSessions`, or with many clients that do not read.
const MAX_CONNECTIONS: usize = 32;
const CLOSE_SPARES_AFTER: Duration = Duration::from_secs(30);
/// How often a waiting client looks again, for changes that nothing announces.
const RECHECK: Duration = Duration::from_millis(100);
/// A connection that is lost as soon as it is made must not be dialled in a tight loop.
const AFTER_REPEATED_LOSS: Duration = Duration::from_secs(1);
/// The least time for which a client waits for a place on connections that work.
const MIN_PATIENCE: Duration = Duration::from_secs(15);

pub enum Refusal {
    Gone {
        api_version: String,
    },
    /// The cause has been reported. This is the text for the client.
    Failed(String),
}

#[derive(Default)]
#[allow(clippy::struct_excessive_bools)]
struct State {
    members: Vec<Arc<Member>>,
    /// The way to the target. For Docker, `None` from any sign of trouble until it has answered a ping again.
    request: Option<Request>,
    dialing: Option<AbortOnDropHandle<()>>,
    seeking_direct_path: Option<AbortOnDropHandle<()>>,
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
    pub reporter: Arc<dyn TunnelReporter>,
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
        let mut setbacks = 0;
        loop {
            let Some((seat, request)) = self.find_seat(arrived)? else {
                let _ = timeout(RECHECK, changed.changed()).await;
                continue;
            };
            let error = match seat.open(&request).await {
                Some(Ok(stream)) => {
                    let mut state = lock(&self.state);
                    (state.has_served, state.reported) = (true, None);
                    return Ok(Lease { stream, runs_command: matches!(request, Request::Exec(_)), seat });
                }
                Some(Err(error)) => error,
                None => continue,
            };
            let docker_may_be_restarting = self.settings.target.is_docker() && matches!(request, Request::Socket(_));
            let worth_holding = docker_may_be_restarting || matches!(error, OpenError::Lost(_));
            if !worth_holding || (setbacks > 0 && arrived.elapsed() > self.settings.reconnect) {
                return Err(self.refuse(&mut lock(&self.state), &seat.session().explain(&request, &error)));
            }
            self.doubt_docker();
            drop(seat);
            sleep(AFTER_REPEATED_LOSS * setbacks).await;
            setbacks += 1;
        }
    }

    /// `None` means wait: a dial is under way, or the pool is full.
    fn find_seat(self: &Arc<Self>, arrived: Instant) -> Result<Option<(Seat, Request)>, Refusal> {
        let mut state = lock(&self.state);
        if let Some(api_version) = self.settings.api_version_if_gone.clone().filter(|_| state.gone) {
            return Err(Refusal::Gone { api_version });
        }
        state.members.retain(|member| !member.session.transport.is_closed());
        match &self.settings.target.0 {
            Kind::Plain(request) if state.request.is_none() => state.request = Some(request.clone()),
            // The host may have rebooted, and sshd comes up before Docker does.
            Kind::Docker(_) if state.members.is_empty() => state.request = None,
            _ => {}
        }
        if let Some(request) = &state.request
            && let Some(member) = state.members.iter().find(|member| member.can_take(request))
        {
            return Ok(Some((member.seat(&self.changed), request.clone())));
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
            if state.request.is_none() {
                state.members.retain(|member| member.idle_for().is_none());
            }
            if state.members.len() < MAX_CONNECTIONS {
                // Once a tunnel that never worked has had its full wait, later clients get one attempt each.
                let timeout = if state.failed.is_some() && !state.has_served { Duration::ZERO } else { left };
                state.dialing = Some(AbortOnDropHandle::new(tokio::spawn(self.clone().dial(timeout))));
            } else if left.is_zero() && arrived.elapsed() > MIN_PATIENCE {
                let failure = Failure::new(Stage::Session, Cause::NotReady, "all 32 SSH connections are full")
                    .hint("raise `MaxSessions` in sshd_config, or lower Pulumi's `--parallel`");
                return Err(self.refuse(&mut state, &failure));
            }
        }
        Ok(None)
    }

    async fn dial(self: Arc<Self>, timeout: Duration) {
        let (in_doubt, mut answered) = {
            let state = lock(&self.state);
            (state.request.is_none(), state.host_answered)
        };
        let to_ping = match &self.settings.target.0 {
            Kind::Docker(daemon) if in_doubt => Some(daemon),
            _ => None,
        };
        let checks = to_ping.map(Checks::docker).unwrap_or_default();
        let redial = Redial { settings: &self.settings, dialer: &self.dialer, reporter: &*self.reporter, checks };
        let dialed = redial.run(timeout, &mut answered).await;

        let mut state = lock(&self.state);
        (state.dialing, state.host_answered) = (None, answered);
        match dialed {
            Dialed::Connected(connected) => {
                let (session, findings) = *connected;
                let member = Member::new(session);
                if let Some(daemon) = to_ping {
                    state.request = findings.docker_request;
                    let seek = self.clone().seek_direct_path(daemon.clone(), member.seat(&self.changed));
                    state.seeking_direct_path = Some(AbortOnDropHandle::new(tokio::spawn(seek)));
                }
                state.failed = None;
                state.members.push(member);
            }
            Dialed::Gone(failure) => {
                state.gone = true;
                self.reporter.presumed_gone(&failure);
            }
            Dialed::Failed(failure) => state.failed = Some((failure, Instant::now())),
        }
        self.changed.send_replace(());
    }

    /// Clients are served by dial-stdio meanwhile, so none waits for the proof.
    async fn seek_direct_path(self: Arc<Self>, daemon: Daemon, seat: Seat) {
        if let Some(direct) = daemon.find_direct_path(seat.session()).await
            && let Some(request) = &mut lock(&self.state).request
        {
            *request = direct;
            self.reporter.debug("forwarding Docker's socket directly");
        }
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
        if self.settings.target.is_docker() {
            lock(&self.state).request = None;
        }
    }

    pub fn cancel(&self) {
        lock(&self.state).cancelled = true;
        self.changed.send_replace(());
    }

    pub fn close(&self) {
        let mut state = lock(&self.state);
        state.members.clear();
        (state.dialing, state.seeking_direct_path) = (None, None);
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
            std::mem::take(&mut is_first) || member.idle_for().is_none_or(|idle| idle < CLOSE_SPARES_AFTER)
        });
    }
}
