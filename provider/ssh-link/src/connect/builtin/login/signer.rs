//! Signing a login request, with a key that we hold or through the agent.

use std::sync::Arc;

use russh::keys::{HashAlg, PrivateKey, agent::AgentIdentity, ssh_encoding::Encode};

use crate::{connect::verdict::Unsigned, formats::keys, route::credentials::agent::Agent};

pub enum Signer<'a> {
    Key(Arc<PrivateKey>),
    Agent(&'a mut Agent),
}

pub enum SignError {
    Unsigned(Unsigned),
    ConnectionLost,
}

impl From<russh::SendError> for SignError {
    fn from(_: russh::SendError) -> Self {
        Self::ConnectionLost
    }
}

impl russh::Signer for Signer<'_> {
    type Error = SignError;

    /// Returns `request` with its signature appended.
    async fn auth_sign(
        &mut self,
        identity: &AgentIdentity,
        hash: Option<HashAlg>,
        mut request: Vec<u8>,
    ) -> Result<Vec<u8>, SignError> {
        match self {
            Self::Agent(agent) => agent.sign(identity, hash, request).await.ok_or(SignError::Unsigned(Unsigned::Agent)),
            Self::Key(key) => {
                let (key, is_slow) = (key.clone(), key.algorithm().is_rsa());
                let sign = move || keys::sign(&key, hash, &request)?.encode(&mut request).ok().map(|()| request);
                let signed = if is_slow { tokio::task::spawn_blocking(sign).await.ok().flatten() } else { sign() };
                signed.ok_or(SignError::Unsigned(Unsigned::DamagedKey))
            }
        }
    }
}
