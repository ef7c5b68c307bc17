//! Logging in with the hop's key.

use russh::{
    client::{AuthResult, Handle},
    keys::{HashAlg, PrivateKeyWithHashAlg},
};

use super::handler::{Handler, Shared};
use crate::{Cause, Failure, Stage, dialer::Attempt, keys, route::Hop};

pub async fn log_in(
    handle: &mut Handle<Handler>,
    shared: &Shared,
    hop: &Hop,
    _attempt: &Attempt<'_>,
) -> Result<(), Failure> {
    let key = &hop.credentials.key;
    let hash = if key.algorithm().is_rsa() {
        handle.best_supported_rsa_hash().await.ok().flatten().unwrap_or(Some(HashAlg::Sha256))
    } else {
        None
    };
    let answer = handle.authenticate_publickey(&hop.user, PrivateKeyWithHashAlg::new(key.clone(), hash)).await;
    if matches!(answer, Ok(AuthResult::Success)) {
        return Ok(());
    }
    let state = shared.state();
    Err(Failure::new(Stage::Login, Cause::Rejected, "the server accepted none of our credentials")
        .evidence(format!("tried: {} {} (`privateKey`)", key.algorithm(), keys::fingerprint(key.public_key())))
        .quoting("server banner", &state.banner)
        .quoting("disconnect reason", state.farewell.as_deref().unwrap_or_default())
        .hint(format!("check `user`, and that the public key is in the authorized_keys of {}", hop.user)))
}
