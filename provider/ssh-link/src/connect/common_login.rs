//! One login for the waits of several pools, such as those of a tunnel's Docker daemon and of its ports.

use std::sync::{Arc, Mutex, Weak};

use futures_util::{FutureExt, future::WeakShared};

use super::{
    Attempt, Dialer,
    shared_login::{Dialing, SharedLogin},
};
use crate::{
    base::{Trace, lock},
    session::Session,
};

#[derive(Default)]
pub struct CommonLogin(Mutex<State>);

#[derive(Default)]
struct State {
    latest: Weak<Session>,
    running: Option<(Arc<Trace>, WeakShared<Dialing>)>,
}

impl CommonLogin {
    /// Gives the latest session, unless it is one that the caller has `tried`. Otherwise it joins or starts a login.
    pub(crate) fn join(self: &Arc<Self>, dialer: &Arc<Dialer>, attempt: Attempt, tried: &Weak<Session>) -> SharedLogin {
        let mut state = lock(&self.0);
        if let Some(session) = state.latest.upgrade().filter(|open| open.is_usable() && !state.latest.ptr_eq(tried)) {
            return SharedLogin { trace: attempt.trace, outcome: async { Ok(session) }.boxed().shared() };
        }
        if let Some((trace, running)) = &state.running
            && let Some(outcome) = running.upgrade()
        {
            return SharedLogin { trace: trace.clone(), outcome };
        }
        let (common, dialer, trace) = (self.clone(), dialer.clone(), attempt.trace.clone());
        let dialing = async move {
            let result = dialer.dial(&attempt).await.map(Arc::new);
            let mut state = lock(&common.0);
            state.running = None;
            result.inspect(|session| state.latest = Arc::downgrade(session))
        };
        let outcome = dialing.boxed().shared();
        state.running = outcome.downgrade().map(|running| (trace.clone(), running));
        SharedLogin { trace, outcome }
    }
}
