//! Decrypting a key is slow on purpose, and a wait dials four times a second.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use russh::keys::PrivateKey;

use crate::{
    base::{digest, lock},
    formats::keys::{self, KeyError},
};

#[derive(Default)]
pub struct KeyCache(Mutex<HashMap<String, Result<Arc<PrivateKey>, KeyError>>>);

impl KeyCache {
    /// The lock is held while loading, so that many waits with one key decrypt it once.
    pub fn load(&self, text: &str, passphrase: Option<&str>) -> Result<Arc<PrivateKey>, KeyError> {
        let digest = digest([text, passphrase.unwrap_or_default()]);
        lock(&self.0).entry(digest).or_insert_with(|| keys::load_private_key(text, passphrase).map(Arc::new)).clone()
    }
}
