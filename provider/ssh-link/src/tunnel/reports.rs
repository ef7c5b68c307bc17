//! Telling the user why clients were not served, once for each cause.

use std::sync::{Arc, Mutex};

use crate::{
    base::{Failure, Reporter, Stage, Text, lock, text},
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

/// The headline last reported, so that fifty clients do not log one cause fifty times, and the text for clients.
type Last = Mutex<Option<(Text, Text)>>;

/// For the clients of one local address.
pub struct Reports {
    reporter: Arc<dyn TunnelReporter>,
    last: Last,
    /// A host that cannot be reached is the same news at every address of the tunnel.
    last_of_host: Arc<Last>,
}

impl Reports {
    pub fn new(reporter: Arc<dyn TunnelReporter>) -> Self {
        Self { reporter, last: Last::default(), last_of_host: Arc::default() }
    }

    /// For another address of the same tunnel.
    pub fn beside(&self) -> Self {
        Self { last_of_host: self.last_of_host.clone(), ..Self::new(self.reporter.clone()) }
    }

    /// After this, a cause that comes back is news again.
    pub fn served(&self) {
        *lock(&self.last) = None;
        *lock(&self.last_of_host) = None;
    }

    /// Returns the text for the client.
    pub fn refused(&self, refusal: &Refusal) -> String {
        let (last, failure) = match refusal {
            Refusal::Cancelled => return "the operation was cancelled while the SSH tunnel was connecting".into(),
            Refusal::Unreachable(failure) if failure.stage <= Stage::Login => (&*self.last_of_host, failure),
            Refusal::Unreachable(failure) | Refusal::Declined { failure, .. } => (&self.last, failure),
        };
        self.once(last, failure, || self.reporter.gave_up(failure))
    }

    /// A destination that does not answer is no error of the tunnel, since the client chose it and may try another.
    pub fn refused_by_proxy(&self, refusal: &Refusal) {
        match refusal {
            Refusal::Declined { failure, .. } => self.once(&self.last, failure, || {
                self.reporter.warn(&text!("a client of the SOCKS proxy was turned away: {}", failure));
                Text::default()
            }),
            _ => self.refused(refusal),
        };
    }

    /// Returns the text for the client.
    pub fn cut(&self, failure: &Failure) -> String {
        self.once(&self.last, failure, || {
            self.reporter.warn(&text!("a stream through the SSH tunnel was cut: {}", failure));
            text!("the SSH tunnel was cut: {}", &failure.summary)
        })
    }

    fn once(&self, last: &Last, failure: &Failure, report: impl FnOnce() -> Text) -> String {
        let (mut last, headline) = (lock(last), failure.headline());
        last.take_if(|(last, _)| *last != headline);
        self.reporter.render(&last.get_or_insert_with(|| (headline, report())).1)
    }
}
