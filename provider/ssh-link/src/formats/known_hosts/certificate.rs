//! What a host certificate from a trusted authority must satisfy.

use std::time::SystemTime;

use russh::keys::ssh_key::{Algorithm, Certificate};

use super::matches_pattern;
use crate::base::{Text, quote, text, value};
use crate::formats::keys::check_validity;

const MAX_NAMES_SHOWN: usize = 8;

/// The error is a predicate to follow "the host certificate". `host` is in lower case.
pub(super) fn check(certificate: &Certificate, host: &str) -> Result<(), Text> {
    if matches!(certificate.signature().algorithm(), Algorithm::Rsa { hash: None } | Algorithm::Dsa) {
        return Err("is signed with SHA-1, which can be forged".into());
    }
    if certificate.verify_signature().is_err() {
        return Err("has a signature that does not verify".into());
    }
    if !certificate.cert_type().is_host() {
        return Err("is a user certificate".into());
    }
    check_validity(certificate, SystemTime::now())?;
    let principals = certificate.valid_principals();
    // OpenSSH took such a certificate for any host until 10.3, which made one careless signing a key to every host.
    if principals.is_empty() {
        return Err("names no host".into());
    }
    if !principals.iter().any(|principal| matches_pattern(principal, host)) {
        return Err(text!("is for {}, not for {}", list(principals.iter()), value(host)));
    }
    // None is defined for hosts, so any that is present is one we cannot honour.
    if !certificate.critical_options().is_empty() {
        return Err(text!("has unsupported critical options: {}", list(certificate.critical_options().keys())));
    }
    Ok(())
}

/// The names come from the server, so control characters are escaped.
fn list<'a>(names: impl ExactSizeIterator<Item = &'a String>) -> Text {
    let more = if names.len() > MAX_NAMES_SHOWN { " and more" } else { "" };
    let shown: Vec<String> = names.take(MAX_NAMES_SHOWN).map(|name| name.escape_debug().to_string()).collect();
    text!("{}{}", quote(&shown.join(", ")), more)
}
