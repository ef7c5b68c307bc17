//! Telling the journal that a result has been delivered, without making the resource wait for that.
//!
//! A result that stayed would be taken for that of the next `up --replace`, which would then run nothing. So a receipt is
//! sent until the host has confirmed it, and the process waits for that before it exits.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    sync::oneshot,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    base::{hint, lock},
    host::{HostClient, shell::Shell},
};

/// The next script on the same shell confirms a receipt at no cost. This is how long we hope for one.
const ASK_AFTER: Duration = Duration::from_millis(250);
/// The engine kills a plugin 5 s after it has asked it to stop.
const EXIT_LIMIT: Duration = Duration::from_secs(3);
const TRIES: usize = 3;

/// Those of the whole process.
#[derive(Default)]
pub struct Receipts {
    sending: TaskTracker,
    exiting: CancellationToken,
    too_late: CancellationToken,
}

impl Receipts {
    pub async fn finish(&self) {
        self.exiting.cancel();
        self.sending.close();
        if timeout(EXIT_LIMIT, self.sending.wait()).await.is_err() {
            self.too_late.cancel();
            self.sending.wait().await;
        }
    }
}

/// The scripts of one login's receipts. Each can run twice, and does nothing in another user's journal.
#[derive(Default)]
pub struct Unconfirmed(Mutex<Vec<Arc<str>>>);

impl Unconfirmed {
    pub fn script(&self) -> String {
        lock(&self.0).iter().flat_map(|script| ["(", script, ")\n"]).collect()
    }
}

impl HostClient {
    /// Call this just before the engine gets the result. A process that is killed between the two runs the command again.
    pub async fn send_receipt(&self) {
        let Some(script) = self.take_receipt().map(Arc::<str>::from) else { return };
        lock(&self.unconfirmed().0).push(script.clone());
        let (confirm, confirmed) = oneshot::channel();
        if let Some(mut shell) = self.idle_shell(Shell::has_a_journal) {
            shell.post(&script, confirm).await;
            self.give_back(shell);
        }
        let (host, receipts) = (self.in_background(), self.receipts());
        receipts.clone().sending.spawn(async move {
            let confirming = async { is_confirmed(&host, confirmed, &receipts).await || resend(&host, &script).await };
            if receipts.too_late.run_until_cancelled(Box::pin(confirming)).await == Some(true) {
                lock(&host.unconfirmed().0).retain(|other| !Arc::ptr_eq(other, &script));
            } else {
                let hint = hint!("if the next `up --replace` of this command runs nothing, run it once more");
                host.warn_in_background(
                    &hint.below("the host could not be told that the command's result has arrived"),
                );
            }
        });
    }
}

async fn is_confirmed(host: &HostClient, mut confirmed: oneshot::Receiver<()>, receipts: &Receipts) -> bool {
    loop {
        tokio::select! {
            biased;
            confirmed = &mut confirmed => return confirmed.is_ok(),
            _ = receipts.exiting.run_until_cancelled(sleep(ASK_AFTER)) => {}
        }
        if let Some(mut shell) = host.idle_shell(Shell::has_posted) {
            let _ = shell.ask(":").await;
            host.give_back(shell);
        } else if receipts.exiting.is_cancelled() {
            return false;
        }
    }
}

async fn resend(host: &HostClient, script: &str) -> bool {
    for _ in 0..TRIES {
        let Ok(Some(mut shell)) = host.shell().await else { return false };
        if shell.ask_in_journal(script).await.is_ok() {
            host.give_back(shell);
            return true;
        }
    }
    false
}
