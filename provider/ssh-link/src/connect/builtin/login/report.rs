//! What was tried in a login, as the facts and the evidence of its failure.

use russh::{MethodKind, keys::PublicKey};

use super::Answer;
use crate::{
    base::{Failure, Text, own, text},
    connect::{
        builtin::handler::LinkState,
        verdict::{Facts, LoginEnd},
    },
    formats::keys::KeyError,
    route::Hop,
};

#[derive(Default)]
pub struct Report {
    pub facts: Facts,
    tried: Vec<Text>,
    pub keys_tried: Vec<PublicKey>,
    pub notes: Vec<Text>,
    pub instructions: String,
    pub expired: Option<(PublicKey, KeyError)>,
}

impl Report {
    pub(super) fn tried(&mut self, what: Text, answer: Answer) {
        self.facts.partly_accepted |= answer == Answer::Partly;
        let outcome = match answer {
            Answer::In | Answer::Partly => "accepted",
            Answer::No if self.facts.end == LoginEnd::Lost => "unanswered",
            Answer::No => "rejected",
        };
        self.tried.push(text!("{}: {}", outcome, what));
    }

    pub fn into_failure(self, hop: &Hop, link: &LinkState) -> Failure {
        let (credentials, banner) = (&hop.credentials, link.banner.borrow().clone());
        let farewell = link.heard().farewell.clone().unwrap_or_default();
        let takes_keys = self.facts.offered.contains(&MethodKind::PublicKey);
        // Yesterday's certificate for some other key is no reason to stop waiting for this one.
        let is_only_key = |key: &PublicKey| self.keys_tried.iter().all(|tried| tried.key_data() == key.key_data());
        let facts = Facts {
            keys_tried: self.keys_tried.len(),
            server_words: format!("{banner}\n{}\n{farewell}", self.instructions),
            expired: self.expired.filter(|(key, _)| is_only_key(key)).map(|(_, error)| error),
            unusable_key: credentials.suspect.clone().filter(|_| self.tried.is_empty() && takes_keys),
            ..self.facts
        };

        let mut failure = facts.verdict(hop);
        if !facts.offered.is_empty() {
            let offered: Vec<_> = facts.offered.iter().map(<&str>::from).collect();
            failure.evidence.push(text!("server offers: {}", own(offered.join(", "))));
        }
        failure.evidence.extend(self.tried);
        // Which files were read matters only if keys were wanted.
        let only_tried_password = facts.keys_tried == 0 && (facts.password.is_some() || facts.end == LoginEnd::Lost);
        if credentials.password.is_none() || !only_tried_password {
            failure.evidence.extend(self.notes.into_iter().chain(credentials.notes.clone()));
        }
        failure
            .quoting("server banner", &banner)
            .quoting("server says", &self.instructions)
            .quoting("disconnect reason", &farewell)
    }
}
