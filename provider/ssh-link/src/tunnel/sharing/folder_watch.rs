//! Noticing that something has cleaned /tmp under a running tunnel.

use std::{path::PathBuf, sync::Arc, time::Duration};

use notify::{Event, RecursiveMode, Watcher};
use tokio::{sync::Notify, time::sleep};

/// `rm -r` removes a folder's files before the folder, and would fail on one that we made again too soon.
const DELETION_SETTLES_IN: Duration = Duration::from_millis(100);

/// Linux allows a user only 128 watchers, and editors use many of them.
const UNWATCHED_CHECK: Duration = Duration::from_secs(1);

/// Resolves once any of `files` is missing from `folder`.
pub async fn until_any_is_missing(folder: PathBuf, files: [PathBuf; 2]) {
    let changed = Arc::new(Notify::new());
    let signal = changed.clone();
    let watcher = notify::recommended_watcher(move |_: notify::Result<Event>| signal.notify_one());
    let watcher = watcher.and_then(|mut watcher| watcher.watch(&folder, RecursiveMode::NonRecursive).map(|()| watcher));
    while files.iter().all(|file| folder.join(file).symlink_metadata().is_ok()) {
        if watcher.is_ok() {
            changed.notified().await;
        } else {
            sleep(UNWATCHED_CHECK).await;
        }
    }
    sleep(DELETION_SETTLES_IN).await;
}
