//! Goodbyes that must reach the server before the process ends: signals to remote commands, and disconnects.

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio_util::task::TaskTracker;

static GOODBYES: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// Says that work which is dropped from now on is dropped for the process's sake. Nobody has asked to end it on the host.
pub fn begin() {
    IS_EXITING.store(true, Ordering::Relaxed);
}

pub(crate) fn is_exiting() -> bool {
    IS_EXITING.load(Ordering::Relaxed)
}

/// Runs `goodbye` in the background. Safe to call from `Drop`, even once the runtime is gone.
pub(crate) fn spawn(goodbye: impl Future<Output = ()> + Send + 'static) {
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        GOODBYES.spawn_on(goodbye, &runtime);
    }
}

/// Call this last, after dropping every wait and tunnel.
pub async fn finish() {
    // Aborted tasks are dropped, and so say their goodbyes, on the runtime's next turn.
    tokio::task::yield_now().await;
    GOODBYES.close();
    let _ = tokio::time::timeout(Duration::from_secs(1), GOODBYES.wait()).await;
}
