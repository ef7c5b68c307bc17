//! What went wrong, where, the evidence for it and what to change.

use std::{fmt, ops};

use serde::Serialize;

const MAX_QUOTE_CHARS: usize = 400;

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
    /// Silence, no route, or a name that is not found yet.
    NoAnswer,
    /// Refused, or cut off before a login was tried.
    Refused,
    /// The server turned our login down, or we turned its host key down. Servers count these against us.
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
    Target(String),
    /// A jump host or a proxy, described in full.
    OnTheWay(String),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Target(name) | Self::OnTheWay(name)) = self;
        f.write_str(name)
    }
}

#[derive(Clone, Debug)]
pub struct Details {
    pub stage: Stage,
    pub cause: Cause,
    pub place: Option<Place>,
    pub summary: String,
    pub evidence: Vec<String>,
    pub hints: Vec<String>,
    /// Set once a wait has given up: "gave up after 600 s".
    pub outcome: Option<String>,
    /// The host showed a key other than the one in state.
    pub pin_changed: bool,
}

#[derive(Clone, Debug)]
pub struct Failure(Box<Details>);

impl Failure {
    pub fn new(stage: Stage, cause: Cause, summary: impl Into<String>) -> Self {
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
    pub fn input(field: &str, problem: impl fmt::Display) -> Self {
        Self::new(Stage::Input, Cause::Fatal, format!("`{field}` {problem}"))
    }

    #[must_use]
    pub fn evidence(mut self, line: impl Into<String>) -> Self {
        self.evidence.push(line.into());
        self
    }

    /// Adds text from the other side as evidence, unless it is blank.
    #[must_use]
    pub fn quoting(self, label: &str, text: &str) -> Self {
        if text.trim().is_empty() { self } else { self.evidence(format!("{label}: {}", printable(text))) }
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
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
        self.is_at_target() && self.stage <= Stage::Connect && self.cause != Cause::Fatal
    }

    /// What failed and where, in one line.
    pub fn headline(&self) -> String {
        match &self.place {
            Some(place) => format!("{place} ({}): {}", self.stage, self.summary),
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

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(outcome) = &self.outcome {
            write!(f, "{outcome}: ")?;
        }
        f.write_str(&self.headline())?;
        self.evidence.iter().try_for_each(|line| write!(f, "\n  {line}"))?;
        self.hints.iter().try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

impl std::error::Error for Failure {}

/// Remote text as one short line that cannot steer a terminal.
pub fn printable(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let joined = lines.join(" | ");
    let mut shown: String = joined
        .chars()
        .take(MAX_QUOTE_CHARS)
        .map(|c| match c {
            '\t' => ' ',
            c if c.is_control() => '?',
            c => c,
        })
        .collect();
    if joined.chars().nth(MAX_QUOTE_CHARS).is_some() {
        shown.push('…');
    }
    shown
}

/// An I/O error without its "(os error 111)".
pub fn describe(error: &std::io::Error) -> String {
    let text = error.to_string();
    let text = text.split(" (os error").next().unwrap_or_default();
    let mut chars = text.chars();
    chars.next().map(|first| first.to_lowercase().chain(chars).collect()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remote_text_is_short_and_inert() {
        assert_eq!(printable(" one\r\n\n\x1b[2Jtwo "), "one | ?[2Jtwo");
        assert_eq!(printable(&"é".repeat(9999)).chars().count(), MAX_QUOTE_CHARS + 1);
    }
}
