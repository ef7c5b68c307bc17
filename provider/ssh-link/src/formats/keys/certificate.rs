//! OpenSSH certificates.

use std::time::{SystemTime, UNIX_EPOCH};

use russh::keys::ssh_key::Certificate;

use super::public::{find_in_words, parse_certificate, parse_public_key};
use super::text::{content, looks_like_path};
use super::{KeyError, putty};

/// Reads the text of a `-cert.pub` file. Its dates are for [`check_validity`] to judge.
pub fn load_user_certificate(text: &str) -> Result<Certificate, KeyError> {
    let text = content(text)?;
    match find_in_words(text, parse_certificate) {
        Some(certificate) if certificate.cert_type().is_host() => Err(KeyError::IsHostCertificate),
        Some(certificate) => Ok(certificate),
        None if text.contains("PRIVATE KEY") || text.contains(putty::MARKER) => Err(KeyError::IsPrivateKey),
        None if find_in_words(text, parse_public_key).is_some() => Err(KeyError::IsPublicKey),
        None if text.contains("-cert-v01@openssh.com") => Err(KeyError::Corrupt),
        None if looks_like_path(text) => Err(KeyError::IsPath),
        None => Err(KeyError::NotACertificate),
    }
}

/// Whether `now` is within the certificate's dates.
pub fn check_validity(certificate: &Certificate, now: SystemTime) -> Result<(), KeyError> {
    let now = now.duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_secs());
    if now >= certificate.valid_before() {
        Err(KeyError::Expired { at: certificate.valid_before() })
    } else if now < certificate.valid_after() {
        Err(KeyError::NotYetValid { until: certificate.valid_after() })
    } else {
        Ok(())
    }
}
