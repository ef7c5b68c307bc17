//! One login as the answer to many equal attempts.
//!
//! An attempt joins only a login that has not started yet. So its answer, good or bad, is never older than its question.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared, WeakShared},
};
use tokio::time::{Instant, sleep_until};

use super::Attempt;
use crate::{
    base::{Activity, Failure, Trace, digest, lock},
    session::Session,
};

/// While equal attempts keep arriving, their logins start this far apart. An attempt on its own starts at once.
const GATHER_FOR: Duration = Duration::from_millis(125);

pub(super) type Dialing = BoxFuture<'static, Result<Arc<Session>, Failure>>;

/// The attempts with equal inputs have one schedule, which lives while one of their logins runs or is about to.
#[derive(Default)]
pub struct BatchedLogins(Mutex<HashMap<String, Weak<Mutex<Schedule>>>>);

pub struct PendingLogin {
    pub trace: Arc<Trace>,
    /// The login is given up when the last attempt drops this.
    pub outcome: Shared<Dialing>,
}

#[derive(Default)]
struct Schedule {
    last_start: Option<Instant>,
    /// The login that can still be joined.
    next: Option<(Arc<Trace>, WeakShared<Dialing>)>,
}

impl BatchedLogins {
    pub fn join<F>(&self, attempt: Attempt, dial: impl FnOnce(Attempt) -> F + Send + 'static) -> PendingLogin
    where
        F: Future<Output = Result<Session, Failure>> + Send,
    {
        let manner = format!("{:?} {:?}", attempt.poll, attempt.purpose);
        let name = digest([attempt.connection.digest(), attempt.pins.digest(), manner]);
        let group = self.schedule_of(name);
        let mut schedule = lock(&group);
        if let Some((trace, next)) = &schedule.next
            && let Some(outcome) = next.upgrade()
        {
            return PendingLogin { trace: trace.clone(), outcome };
        }

        let gap = attempt.poll.unwrap_or(GATHER_FOR).min(GATHER_FOR);
        let start = schedule.last_start.map(|last| last + gap).filter(|start| *start > Instant::now());
        let (trace, group) = (attempt.trace.clone(), group.clone());
        let dialing = async move {
            if let Some(start) = start {
                attempt.trace.delayed(Activity::Paced, sleep_until(start)).await;
            }
            *lock(&group) = Schedule { last_start: Some(Instant::now()), next: None };
            dial(attempt).await.map(Arc::new)
        };
        let outcome = dialing.boxed().shared();
        schedule.next = outcome.downgrade().map(|next| (trace.clone(), next));
        PendingLogin { trace, outcome }
    }

    fn schedule_of(&self, name: String) -> Arc<Mutex<Schedule>> {
        let mut schedules = lock(&self.0);
        // Only when the map would grow, since thousands of waits each come here for every attempt.
        if schedules.len() == schedules.capacity() {
            schedules.retain(|_, schedule| schedule.strong_count() > 0);
        }
        let schedule = schedules.get(&name).and_then(Weak::upgrade).unwrap_or_default();
        schedules.insert(name, Arc::downgrade(&schedule));
        schedule
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finished_schedules_are_forgotten_and_a_live_one_is_kept() {
        let logins = BatchedLogins::default();
        let live = logins.schedule_of("live".into());
        (0..1000).for_each(|number| drop(logins.schedule_of(number.to_string())));
        assert!(lock(&logins.0).len() < 10);
        assert!(Arc::ptr_eq(&live, &logins.schedule_of("live".into())));
    }
}
