//! Small helpers for locks and timers.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::time::{Instant, sleep_until};

/// Our locks guard plain values that stay valid if a holder panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One shared value for each name, made when it is first asked for.
#[derive(Default)]
pub struct ByName<Name, T>(Mutex<HashMap<Name, Arc<T>>>);

impl<Name: Eq + Hash, T: Default> ByName<Name, T> {
    pub fn get(&self, name: Name) -> Arc<T> {
        lock(&self.0).entry(name).or_default().clone()
    }

    pub fn clear(&self) {
        lock(&self.0).clear();
    }
}

/// Sleeps until `moment`, or for ever if there is none.
pub async fn sleep_until_some(moment: Option<Instant>) {
    match moment {
        Some(moment) => sleep_until(moment).await,
        None => std::future::pending().await,
    }
}
