//! Keeping the copies and deletes of one process out of each other's way, which saves them from starting over.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use tokio::sync::Notify;

use super::paths;
use crate::{base::lock, host::HostId};

/// Make one for the whole process.
#[derive(Default)]
pub struct Neighbours {
    /// Folders that their maker has tried to remove, each with its host's key. The last to leave one tries again.
    abandoned: Mutex<HashSet<(String, String)>>,
    busy: Mutex<Vec<Arc<Work>>>,
    freed: Notify,
}

/// A change that is under way.
struct Work {
    host_key: String,
    places: Vec<String>,
}

impl Neighbours {
    pub(super) fn abandon(&self, host_id: &HostId, folder: &str) {
        lock(&self.abandoned).insert((host_id.host_key.clone(), folder.to_owned()));
    }

    pub(super) fn is_abandoned(&self, host_id: &HostId, folder: &str) -> bool {
        lock(&self.abandoned).contains(&(host_id.host_key.clone(), folder.to_owned()))
    }

    /// Waits until no other change on the host is under way at, above or below any of `places`.
    pub(super) async fn turn(&self, host_id: &HostId, places: Vec<String>) -> Turn<'_> {
        let ours = Arc::new(Work { host_key: host_id.host_key.clone(), places });
        let is_in_the_way = |other: &Arc<Work>| {
            other.host_key == ours.host_key
                && other.places.iter().any(|theirs| ours.places.iter().any(|place| paths::overlap(place, theirs)))
        };
        loop {
            let freed = self.freed.notified();
            {
                let mut busy = lock(&self.busy);
                if !busy.iter().any(is_in_the_way) {
                    busy.push(ours.clone());
                    return Turn { neighbours: self, ours };
                }
            }
            freed.await;
        }
    }
}

pub(super) struct Turn<'a> {
    neighbours: &'a Neighbours,
    ours: Arc<Work>,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        lock(&self.neighbours.busy).retain(|other| !Arc::ptr_eq(other, &self.ours));
        self.neighbours.freed.notify_waiters();
    }
}
