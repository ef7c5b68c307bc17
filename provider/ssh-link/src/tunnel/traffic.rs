//! Whether any client of a tunnel is in the middle of something.

use std::{
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};

use super::copier::Observer;
use crate::base::lock;

const QUIET_AFTER: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Traffic {
    awaiting_reply: AtomicUsize,
    last_reply: Mutex<Option<Instant>>,
    replied: Notify,
}

impl Traffic {
    pub fn conversation(&self) -> Conversation<'_> {
        Conversation { traffic: self, awaits_reply: AtomicBool::new(false) }
    }

    /// Resolves when no client awaits a reply, and none has had one for a moment.
    pub async fn fallen_quiet(&self) {
        let started = Instant::now();
        loop {
            let replied = self.replied.notified();
            let quiet_at = lock(&self.last_reply).map_or(started, |last| last.max(started)) + QUIET_AFTER;
            if self.awaiting_reply.load(Ordering::Relaxed) > 0 {
                replied.await;
            } else if quiet_at > Instant::now() {
                sleep_until(quiet_at).await;
            } else {
                return;
            }
        }
    }
}

/// Follows who spoke last on one client's connection.
pub struct Conversation<'a> {
    traffic: &'a Traffic,
    awaits_reply: AtomicBool,
}

impl Conversation<'_> {
    pub fn awaits_reply(&self) -> bool {
        self.awaits_reply.load(Ordering::Relaxed)
    }
}

impl Observer for Conversation<'_> {
    fn client_sent(&self, _: &[u8]) {
        if !self.awaits_reply.swap(true, Ordering::Relaxed) {
            self.traffic.awaiting_reply.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn server_sent(&self) {
        *lock(&self.traffic.last_reply) = Some(Instant::now());
        if self.awaits_reply.swap(false, Ordering::Relaxed) {
            self.traffic.awaiting_reply.fetch_sub(1, Ordering::Relaxed);
            self.traffic.replied.notify_waiters();
        }
    }
}

impl Drop for Conversation<'_> {
    fn drop(&mut self) {
        self.server_sent();
    }
}
