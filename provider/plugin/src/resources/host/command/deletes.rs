//! Running one `delete` for the instances of one resource.
//!
//! After a replacement in an update that failed, the state has the old instance and the new, and `destroy` deletes both at once.

use ssh_link::{base::ByName, host::HostId};
use tokio::sync::{Mutex, OwnedMutexGuard};

/// By URN, the deletes that have run since the resource last did any work.
#[derive(Default)]
pub struct Deletes(ByName<String, Mutex<Vec<(HostId, String)>>>);

/// While this lives, the resource's other instances wait.
pub struct Turn(OwnedMutexGuard<Vec<(HostId, String)>>);

impl Deletes {
    pub async fn turn(&self, urn: &str) -> Turn {
        Turn(self.0.get(urn.to_owned()).lock_owned().await)
    }
}

impl Turn {
    pub fn has_run(&self, host: &HostId, delete: &str) -> bool {
        self.0.iter().any(|ran| ran.0.may_be(host) && ran.1 == delete)
    }

    pub fn note(mut self, host: HostId, delete: String) {
        self.0.push((host, delete));
    }

    pub fn forget(mut self) {
        self.0.clear();
    }
}
