//! What went wrong, where, the evidence for it and what to change.

use std::{fmt, ops, sync::Arc};

use serde::Serialize;

use super::{Text, own, quote, text};

/// The steps of one attempt, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    Input,
    Resolve,
    Connect,
    Banner,
    KeyExchange,
    HostKey,
    Login,
    Session,
    Check,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Input => "input",
            Self::Resolve => "resolve",
            Self::Connect => "connect",
            Self::Banner => "banner",
            Self::KeyExchange => "key exchange",
            Self::HostKey => "host key",
            Self::Login => "login",
            Self::Session => "session",
            Self::Check => "check",
        })
    }
}

/// The kinds of failure that the retry policy tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// This machine could not make the attempt, for want of descriptors or of a turn. It says nothing about the host.
    Local,
    /// Silence, no route, or a name that is not found yet.
    NoAnswer,
    /// Refused, or cut off before a login was tried.
    Refused,
    /// A login was begun and did not succeed, or we turned the host key down. Servers count these against us.
    Rejected,
    /// Logged in, but a check has not passed yet.
    NotReady,
    /// Waiting cannot help.
    Fatal,
}

/// The hop at which something failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// `user@host:port`
    Target(Arc<Text>),
    /// A jump host or a proxy, described in full.
    OnTheWay(Arc<Text>),
}

impl From<&Place> for Text {
    fn from(place: &Place) -> Self {
        let (Place::Target(name) | Place::OnTheWay(name)) = place;
        Self::clone(name)
    }
}

impl From<Stage> for Text {
    fn from(stage: Stage) -> Self {
        own(stage)
    }
}

#[derive(Clone, Debug)]
pub struct Details {
    pub stage: Stage,
    pub cause: Cause,
    pub place: Option<Place>,
    pub summary: Text,
    pub evidence: Vec<Text>,
    pub hints: Vec<Text>,
    /// Set once a wait has given up: "gave up after 600 s".
    pub outcome: Option<Text>,
    /// The host showed a key other than the one in state.
    pub pin_changed: bool,
}

#[derive(Clone, Debug)]
pub struct Failure(Box<Details>);

impl Failure {
    pub fn new(stage: Stage, cause: Cause, summary: impl Into<Text>) -> Self {
        Self(Box::new(Details {
            stage,
            cause,
            place: None,
            summary: summary.into(),
            evidence: Vec::new(),
            hints: Vec::new(),
            outcome: None,
            pin_changed: false,
        }))
    }

    /// Bad input. `problem` completes a sentence that starts with the field's name.
    pub fn input(field: &str, problem: impl Into<Text>) -> Self {
        Self::new(Stage::Input, Cause::Fatal, text!("`{}` {}", own(field), problem.into()))
    }

    #[must_use]
    pub fn evidence(mut self, line: impl Into<Text>) -> Self {
        self.evidence.push(line.into());
        self
    }

    /// Adds text from the other side as evidence, unless it is blank.
    #[must_use]
    pub fn quoting(self, label: impl Into<Text>, said: &str) -> Self {
        if said.trim().is_empty() { self } else { self.evidence(text!("{}: {}", label.into(), quote(said))) }
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<Text>) -> Self {
        self.hints.push(hint.into());
        self
    }

    /// Names the hop, unless one further in has been named already.
    #[must_use]
    pub fn at(mut self, place: &Place) -> Self {
        self.place.get_or_insert_with(|| place.clone());
        self
    }

    pub fn is_at_target(&self) -> bool {
        matches!(self.place, Some(Place::Target(_)))
    }

    /// The way to the target is in order, and nothing there takes a connection.
    pub fn is_silence(&self) -> bool {
        self.is_at_target() && self.stage <= Stage::Connect && !matches!(self.cause, Cause::Fatal | Cause::Local)
    }

    /// What failed and where, in one line.
    pub fn headline(&self) -> Text {
        match &self.place {
            Some(place) => text!("{} ({}): {}", place, self.stage, &self.summary),
            None => self.summary.clone(),
        }
    }
}

impl ops::Deref for Failure {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl ops::DerefMut for Failure {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

/// The whole message: the headline, then the evidence, then the hints.
impl From<&Failure> for Text {
    fn from(failure: &Failure) -> Self {
        let headline = Self::join(failure.outcome.iter().cloned().chain([failure.headline()]), ": ");
        let evidence = failure.evidence.iter().map(|line| text!("  {}", line));
        let hints = failure.hints.iter().map(|hint| text!("hint: {}", hint));
        Self::join([headline].into_iter().chain(evidence).chain(hints), "\n")
    }
}
