//! The status line of an upload.

use std::{
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use tokio::time::{Instant, sleep};

use crate::base::{Reporter, Text, own, text};

const REPORT_EVERY: Duration = Duration::from_secs(1);

/// It counts bytes as they are before compression, since only their total is known.
pub struct Progress<'a> {
    reporter: &'a dyn Reporter,
    /// Such as "3 files".
    what: Text,
    total: OnceLock<u64>,
    /// By an earlier attempt.
    sent_before: u64,
    sent: AtomicU64,
}

impl<'a> Progress<'a> {
    pub fn begin(reporter: &'a dyn Reporter, what: Text, sent_before: u64) -> Self {
        reporter.status(&text!("sending {}", &what));
        Self { reporter, what, total: OnceLock::new(), sent_before, sent: AtomicU64::new(0) }
    }

    pub fn set_total(&self, bytes: u64) {
        self.total.get_or_init(|| bytes);
    }

    pub(super) fn advance(&self, bytes: u64) {
        self.sent.fetch_add(bytes, Ordering::Relaxed);
    }

    /// Shows the figures for as long as `work` runs.
    pub async fn shown_during<T>(&self, work: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let showing = async {
            loop {
                sleep(REPORT_EVERY).await;
                self.reporter.status(&self.line(began.elapsed()));
            }
        };
        tokio::select! {
            done = work => done,
            never = showing => never,
        }
    }

    pub fn finish(&self) {
        self.reporter.status(&text!("sent {}", &self.what));
    }

    fn line(&self, elapsed: Duration) -> Text {
        let sent = self.sent.load(Ordering::Relaxed);
        let rate = u64::try_from(u128::from(sent) * 1000 / elapsed.as_millis().max(1)).unwrap_or_default();
        let total = self.total.get().map(|total| text!(" of {}", megabytes(*total))).unwrap_or_default();
        text!("sending {}: {}{}, {}/s", &self.what, megabytes(self.sent_before + sent), total, megabytes(rate))
    }
}

pub fn megabytes(bytes: u64) -> Text {
    let tenths = bytes.saturating_add(50_000) / 100_000;
    own(format!("{}.{} MB", tenths / 10, tenths % 10))
}
