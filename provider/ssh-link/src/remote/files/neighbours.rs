//! Keeping the resources of one process out of each other's way.
//!
//! Pulumi creates a renamed or replaced resource before it deletes the old one, and both have the same files. So each
//! resource that is known to live claims its files, and no other removes them.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
};

use tokio::sync::Notify;

use super::{
    paths,
    record::{self, FileRecord},
};
use crate::{base::lock, host::HostId};

/// Make one for the whole process.
#[derive(Default)]
pub struct Neighbours {
    /// By each resource's token. The records are kept encoded, since they are needed only when something is removed.
    claims: Mutex<HashMap<String, (HostId, Arc<str>)>>,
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

/// Another resource on the same host.
pub(super) struct Heir {
    pub note: String,
    pub record: FileRecord,
}

impl Neighbours {
    pub fn claim(&self, host_id: HostId, record: &FileRecord, encoded: &str) {
        lock(&self.claims).insert(record.token.clone(), (host_id, encoded.into()));
    }

    pub(super) fn release(&self, record: &FileRecord) {
        lock(&self.claims).remove(&record.token);
    }

    pub(super) fn heirs(&self, host_id: &HostId, own: &FileRecord) -> impl Iterator<Item = Heir> + use<> {
        let claims = lock(&self.claims);
        let others = claims.iter().filter(|(token, (other, _))| **token != own.token && host_id.may_be(other));
        let others: Vec<_> = others.map(|(token, (_, encoded))| (record::prefix(token), encoded.clone())).collect();
        others.into_iter().filter_map(|(note, encoded)| Some(Heir { note, record: FileRecord::decode(&encoded)? }))
    }

    pub(super) fn abandon(&self, host_id: &HostId, folder: &str) {
        lock(&self.abandoned).insert((host_id.host_key.clone(), folder.to_owned()));
    }

    pub(super) fn is_abandoned(&self, host_id: &HostId, folder: &str) -> bool {
        lock(&self.abandoned).contains(&(host_id.host_key.clone(), folder.to_owned()))
    }

    /// Waits until no other change on the host is under way at, above or below any of `places`.
    pub(super) async fn turn(&self, host_id: &HostId, places: Vec<String>) -> Turn<'_> {
        let ours = Arc::new(Work { host_key: host_id.host_key.clone(), places });
        let overlap = |a: &String, b: &String| paths::below(a, b).is_some() || paths::below(b, a).is_some();
        let is_in_the_way = |other: &Arc<Work>| {
            other.host_key == ours.host_key
                && other.places.iter().any(|theirs| ours.places.iter().any(|place| overlap(place, theirs)))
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
