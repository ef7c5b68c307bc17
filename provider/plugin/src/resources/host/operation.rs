//! What the engine's requests show of the operation, which no single request says.

use std::{
    collections::HashMap,
    sync::{Mutex, OnceLock},
};

use ssh_link::base::lock;

#[derive(Default)]
pub struct Operation {
    provider_id: OnceLock<String>,
    /// By URN, whether the last request for the resource was a `Check`.
    checked: Mutex<HashMap<String, bool>>,
}

impl Operation {
    pub fn note_provider_id(&self, id: String) {
        self.provider_id.get_or_init(|| id);
    }

    /// The engine stores it before any resource, and a `destroy` deletes it. So it tells a retry from a new start.
    pub fn provider_id(&self) -> Option<&String> {
        self.provider_id.get()
    }

    pub(super) fn note_check(&self, urn: &str) {
        lock(&self.checked).insert(urn.to_owned(), true);
    }

    /// Whether this request follows a `Check`, and so comes from the program. A refresh asks for diffs too, even of the
    /// resources that are about to be deleted.
    pub(super) fn take_check(&self, urn: &str) -> bool {
        lock(&self.checked).get_mut(urn).is_some_and(std::mem::take)
    }

    pub(super) fn is_in_the_program(&self, urn: &str) -> bool {
        lock(&self.checked).contains_key(urn)
    }
}
