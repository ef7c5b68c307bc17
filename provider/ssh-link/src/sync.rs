//! Locking without the poison check.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Our locks guard plain values that stay valid if a holder panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
