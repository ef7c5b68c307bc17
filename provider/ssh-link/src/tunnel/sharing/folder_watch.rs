//! Noticing that something has cleaned /tmp under a running tunnel.

use std::{
    path::PathBuf,
    sync::{LazyLock, Mutex},
    time::Duration,
};

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::{sync::Notify, time::sleep};

use crate::base::lock;

/// `rm -r` removes a folder's files before the folder, and would fail on one that we made again too soon.
const DELETION_SETTLES_IN: Duration = Duration::from_millis(100);

/// Linux allows a user only 128 watchers, and editors use many of them.
const UNWATCHED_CHECK: Duration = Duration::from_secs(1);

static CHANGED: Notify = Notify::const_new();
/// One serves all the folders of the process.
static WATCHER: LazyLock<Mutex<notify::Result<RecommendedWatcher>>> =
    LazyLock::new(|| Mutex::new(notify::recommended_watcher(|_: notify::Result<Event>| CHANGED.notify_waiters())));

/// Resolves once any of `files` is missing from `folder`.
pub async fn until_any_is_missing(folder: PathBuf, files: [PathBuf; 2]) {
    let is_watched =
        lock(&WATCHER).as_mut().is_ok_and(|watcher| watcher.watch(&folder, RecursiveMode::NonRecursive).is_ok());
    loop {
        let changed = CHANGED.notified();
        if files.iter().any(|file| folder.join(file).symlink_metadata().is_err()) {
            return sleep(DELETION_SETTLES_IN).await;
        } else if is_watched {
            changed.await;
        } else {
            sleep(UNWATCHED_CHECK).await;
        }
    }
}
