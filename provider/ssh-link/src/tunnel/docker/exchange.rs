//! Following one Docker client's requests, to know what it is owed if its stream is cut.

use std::sync::Mutex;

use super::{
    framing::{Found, Framing},
    request::RequestHead,
};
use crate::{
    base::lock,
    tunnel::{copier::Observer, traffic::Conversation},
};

/// The client's latest request.
#[derive(Clone, Default)]
pub enum Latest {
    /// We cannot tell, so nothing may be written in the daemon's place.
    #[default]
    Unknown,
    /// No byte of its reply has come.
    Unanswered { head: RequestHead, is_first: bool },
    /// Its reply has begun, and may be over.
    Answered(RequestHead),
}

impl Latest {
    pub fn head(&self) -> Option<&RequestHead> {
        match self {
            Self::Unknown => None,
            Self::Unanswered { head, .. } | Self::Answered(head) => Some(head),
        }
    }
}

pub struct Exchange<'a> {
    conversation: &'a Conversation<'a>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    framing: Framing,
    latest: Latest,
    requests: usize,
    writes: usize,
}

impl<'a> Exchange<'a> {
    pub fn new(conversation: &'a Conversation<'a>, opening: &[u8]) -> Self {
        let exchange = Self { conversation, state: Mutex::default() };
        exchange.client_sent(opening);
        exchange
    }

    pub fn latest(&self) -> Latest {
        lock(&self.state).latest.clone()
    }

    /// Whether the opening is all that has been taken from the client, so that it can be sent again.
    pub fn is_only_opening(&self) -> bool {
        lock(&self.state).writes == 1
    }
}

impl Observer for Exchange<'_> {
    fn client_sent(&self, bytes: &[u8]) {
        self.conversation.client_sent(bytes);
        let State { framing, latest, requests, writes } = &mut *lock(&self.state);
        *writes = writes.saturating_add(1);
        framing.read(bytes, |found| match found {
            Found::Unknown => *latest = Latest::Unknown,
            Found::Head(head) => {
                *latest = Latest::Unanswered { head, is_first: *requests == 0 };
                *requests += 1;
            }
        });
    }

    fn server_sent(&self) {
        self.conversation.server_sent();
        let latest = &mut lock(&self.state).latest;
        *latest = match std::mem::take(latest) {
            Latest::Unanswered { head, .. } => Latest::Answered(head),
            other => other,
        };
    }

    fn owes_more(&self) -> bool {
        matches!(lock(&self.state).latest, Latest::Unanswered { .. })
    }
}
