//! Telling the user why clients were not served, once for each cause.

use std::sync::{Arc, Mutex};

use crate::{
    base::{Failure, Reporter, Text, lock, text},
    pool::Refusal,
};

pub trait TunnelReporter: Reporter {
    /// Clients could not be served. Returns what a client may be told.
    fn gave_up(&self, failure: &Failure) -> Text;
    /// The host is now treated as an empty Docker daemon.
    fn presumed_gone(&self, failure: &Failure);
    /// The Docker daemon is not the recorded one, and has no containers.
    fn reached_an_empty_daemon(&self);
    /// For text that goes to a client and not to the log.
    fn render(&self, text: &Text) -> String;
}

pub struct Reports {
    reporter: Arc<dyn TunnelReporter>,
    /// The headline last reported, so that fifty clients do not log one cause fifty times, and the text for clients.
    last: Mutex<Option<(Text, Text)>>,
}

impl Reports {
    pub fn new(reporter: Arc<dyn TunnelReporter>) -> Self {
        Self { reporter, last: Mutex::default() }
    }

    /// After this, a cause that comes back is news again.
    pub fn served(&self) {
        *lock(&self.last) = None;
    }

    /// Returns the text for the client.
    pub fn refused(&self, refusal: &Refusal) -> String {
        match refusal {
            Refusal::Cancelled => "the operation was cancelled while the SSH tunnel was connecting".into(),
            Refusal::Unreachable(failure) | Refusal::Declined { failure, .. } => {
                self.once(failure, || self.reporter.gave_up(failure))
            }
        }
    }

    /// Returns the text for the client.
    pub fn cut(&self, failure: &Failure) -> String {
        self.once(failure, || {
            self.reporter.warn(&text!("a stream through the SSH tunnel was cut: {}", failure));
            text!("the SSH tunnel was cut: {}", &failure.summary)
        })
    }

    fn once(&self, failure: &Failure, report: impl FnOnce() -> Text) -> String {
        let (mut last, headline) = (lock(&self.last), failure.headline());
        last.take_if(|(last, _)| *last != headline);
        self.reporter.render(&last.get_or_insert_with(|| (headline, report())).1)
    }
}
