//! The one-line form of public keys and certificates: a type, then base64.

use russh::keys::ssh_key::{Algorithm, Certificate, HashAlg, PublicKey};

use super::text::{decode_base64, unescape, unquote};

/// `SHA256:…`, as `ssh-keygen -l` prints it.
pub fn fingerprint(key: &PublicKey) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}

/// `ssh-ed25519 AAAA…`, with no comment.
pub fn bare(key: &PublicKey) -> String {
    // Encoding fails only for a field of over 4 GiB, which no decoded key has.
    PublicKey::from(key.key_data().clone()).to_openssh().unwrap_or_default()
}

pub(crate) fn parse_public_key(kind: &str, base64: &str) -> Option<PublicKey> {
    let kind = match Algorithm::new(kind).ok()? {
        Algorithm::Other(_) => return None,
        // OpenSSH also takes the names of RSA's signature schemes for the key's type.
        Algorithm::Rsa { .. } => Algorithm::Rsa { hash: None },
        kind => kind,
    };
    PublicKey::from_bytes(&decode_base64(base64)?).ok().filter(|key| key.algorithm() == kind)
}

pub(crate) fn parse_certificate(kind: &str, base64: &str) -> Option<Certificate> {
    kind.contains("-cert").then(|| Certificate::from_bytes(&decode_base64(base64)?).ok())?
}

/// The first pair of neighbouring words that `parse` accepts.
pub(super) fn find_in_words<T>(text: &str, parse: fn(&str, &str) -> Option<T>) -> Option<T> {
    let text = unescape(unquote(text));
    let words: Vec<&str> = text.split_whitespace().collect();
    words.windows(2).find_map(|pair| parse(pair[0], pair[1]))
}
