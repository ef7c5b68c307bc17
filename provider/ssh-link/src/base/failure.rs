//! What went wrong, where, the evidence for it and what to change.

use std::{fmt, ops, sync::Arc};

use serde::Serialize;

use super::{Hint, Text, own, quote, text};

/// The steps of one attempt, in order, and then the work that is done on the host.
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
    Command,
    Files,
    Image,
    Release,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&serde_json::json!(self).as_str().unwrap_or_default().replace('-', " "))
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
    /// A firewall sent the connection back, as a rate limiter does. A closed port answers in another way.
    Limited,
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
    /// The words of the host, or of a program on the way. They come first, since our own reading may be wrong.
    pub said: Vec<Text>,
    /// What we saw and did.
    pub evidence: Vec<Text>,
    pub hint: Option<Hint>,
    /// Set once a wait has given up: "gave up after 600 s".
    pub outcome: Option<Text>,
    /// The host showed a key other than the one in state.
    pub pin_changed: bool,
    /// A rejection that is borne until the timeout, since it has nothing to do with the credentials.
    pub ends_by_itself: bool,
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
            said: Vec::new(),
            evidence: Vec::new(),
            hint: None,
            outcome: None,
            pin_changed: false,
            ends_by_itself: false,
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

    /// Adds text from the other side, unless it is blank.
    #[must_use]
    pub fn quoting(mut self, label: impl Into<Text>, said: &str) -> Self {
        if !said.trim().is_empty() {
            self.said.push(text!("{}: {}", label.into(), quote(said)));
        }
        self
    }

    /// A failure has one hint, so this replaces any earlier one.
    #[must_use]
    pub fn hint(mut self, hint: Hint) -> Self {
        self.hint = Some(hint);
        self
    }

    /// Continues the hint with `more`, after `separator`.
    #[must_use]
    pub fn extend_hint(mut self, separator: &'static str, more: Hint) -> Self {
        let parts = self.hint.take().into_iter().chain([more]).map(Text::from);
        self.hint(Hint(Text::join(parts, separator)))
    }

    /// The lines between the headline and the hint.
    pub fn grounds(&self) -> impl Iterator<Item = &Text> {
        self.said.iter().chain(&self.evidence)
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

    /// The target itself, and not a jump host, showed a key other than the one in state.
    pub fn is_another_machine(&self) -> bool {
        self.pin_changed && self.is_at_target()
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

/// The whole message: the headline, what the other side said, what we saw, and the hint.
impl From<&Failure> for Text {
    fn from(failure: &Failure) -> Self {
        let headline = Self::join(failure.outcome.iter().cloned().chain([failure.headline()]), ": ");
        let evidence = failure.grounds().map(|line| text!("  {}", line));
        let message = Self::join([headline].into_iter().chain(evidence), "\n");
        failure.hint.clone().into_iter().fold(message, |message, hint| hint.below(message))
    }
}
