//! The credentials of one hop.

use std::sync::Arc;

use russh::keys::PrivateKey;

use crate::{Failure, keys, spec::SshHost};

pub struct Credentials {
    pub key: Arc<PrivateKey>,
}

impl Credentials {
    pub fn load(host: &SshHost, field: &str) -> Result<Self, Failure> {
        let text = host.private_key.as_ref().map_or("", |key| key.expose());
        keys::load_private_key(text, host.passphrase())
            .map(|key| Self { key: Arc::new(key) })
            .map_err(|error| Failure::input(&format!("{field}.privateKey"), &error).hint(error.hint()))
    }
}
