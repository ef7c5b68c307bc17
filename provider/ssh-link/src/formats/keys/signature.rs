//! Signing with a private key.

use russh::keys::{Algorithm, HashAlg, PrivateKey, signature::Signer, ssh_encoding::Encode};

use super::rsa;

/// The signature as SSH sends it. `hash` is for an RSA key, where `None` is SHA-1. A damaged key gives none.
pub fn sign(key: &PrivateKey, hash: Option<HashAlg>, message: &[u8]) -> Option<Vec<u8>> {
    let Some(pair) = key.key_data().rsa() else { return key.try_sign(message).ok()?.encode_vec().ok() };
    // The library is several times as fast, on the keys that it takes.
    let signature = (pair, hash).try_sign(message).map(|signature| signature.as_bytes().to_vec()).ok();
    let mut encoded = Algorithm::Rsa { hash }.as_str().encode_vec().ok()?;
    signature.or_else(|| rsa::sign(pair, hash, message))?.encode(&mut encoded).ok()?;
    Some(encoded)
}
