//! One login for all who wait for a host at once and then keep using it: a tunnel's pools, or the resources on a host.

use std::sync::{Arc, Mutex, Weak};

use futures_util::{FutureExt, future::WeakShared};

use super::{
    Attempt, Dialer,
    batched_logins::{Dialing, PendingLogin},
};
use crate::{
    base::{Trace, lock},
    route::Pins,
    session::Session,
};

/// It keeps no failure: a caller that comes after one makes a new attempt.
#[derive(Default)]
pub struct SharedLogin(Mutex<State>);

/// The latest session and the running login, each with the host keys that its attempt demanded.
#[derive(Default)]
struct State {
    latest: (Weak<Session>, Pins),
    running: Option<(Arc<Trace>, WeakShared<Dialing>, Pins)>,
}

impl SharedLogin {
    /// Gives the latest session, unless the caller has `tried` it. Otherwise it joins or starts a login. Also returns
    /// whether that login demands other host keys than `attempt`, so that the caller has to judge its outcome.
    pub(crate) fn join(
        self: &Arc<Self>,
        dialer: &Arc<Dialer>,
        attempt: Attempt,
        tried: &Weak<Session>,
    ) -> (PendingLogin, bool) {
        let mut state = lock(&self.0);
        let (latest, demanded) = &state.latest;
        if let Some(session) = latest.upgrade().filter(|open| open.is_usable() && !latest.ptr_eq(tried))
            && (*demanded == attempt.pins || attempt.pins.admits(&Pins::of(&session)))
        {
            return (PendingLogin { trace: attempt.trace, outcome: async { Ok(session) }.boxed().shared() }, false);
        }
        if let Some((trace, running, demanded)) = &state.running
            && let Some(outcome) = running.upgrade()
        {
            return (PendingLogin { trace: trace.clone(), outcome }, *demanded != attempt.pins);
        }
        let (shared, dialer, trace, pins) = (self.clone(), dialer.clone(), attempt.trace.clone(), attempt.pins.clone());
        let dialing = async move {
            let result = dialer.dial(&attempt).await.map(Arc::new);
            let mut state = lock(&shared.0);
            state.running = None;
            result.inspect(|session| state.latest = (Arc::downgrade(session), attempt.pins))
        };
        let outcome = dialing.boxed().shared();
        state.running = outcome.downgrade().map(|running| (trace.clone(), running, pins));
        (PendingLogin { trace, outcome }, false)
    }
}
