//! The `hostKey` input. Unlike in a known_hosts file, a line that cannot be read is an error.

use russh::keys::ssh_key::{Algorithm, EcdsaCurve, Fingerprint};

use super::entry::{Entry, Hosts, RecordedKey, Role, significant_lines};
use crate::formats::keys::unquote;

const FORMS: &str = "a public key (`ssh-ed25519 AAAA…`), a `SHA256:` fingerprint or a known_hosts line";

/// The error is a predicate, and repeats nothing of the text.
pub(super) fn parse(text: &str) -> Result<Vec<Entry>, String> {
    if let Some((line, _)) =
        significant_lines(text).find(|(_, text)| text.contains("PRIVATE KEY--") || text.contains("PuTTY-User-Key-File"))
    {
        return Err(format!("has a private key on line {line}; it takes the server's public key"));
    }
    let entries = significant_lines(&unescape_line_breaks(text))
        .map(|(line, text)| (line, unquote(text)))
        .filter(|(_, text)| !text.is_empty() && !text.starts_with('#'))
        .map(|(line, text)| parse_line(line, text))
        .collect::<Result<Vec<Entry>, String>>()?;
    if entries.iter().all(|entry| entry.role == Role::Revoked) {
        return Err(format!("has no key to trust; it takes {FORMS}"));
    }
    Ok(entries)
}

/// Turns each literal `\n` into a line break, except in a key's comment such as `CORP\nina@laptop`.
fn unescape_line_breaks(text: &str) -> String {
    let text = text.replace("\\r\\n", "\\n");
    let mut pieces = text.split("\\n");
    let mut unescaped = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let next_line = unquote(piece.lines().next().unwrap_or_default());
        let continues_comment =
            next_line.starts_with(char::is_alphabetic) && !next_line.contains("AAAA") && !next_line.contains(':');
        unescaped.push_str(if continues_comment { "\\n" } else { "\n" });
        unescaped.push_str(piece);
    }
    unescaped
}

fn parse_line(line: usize, text: &str) -> Result<Entry, String> {
    let words: Vec<&str> = text.split_whitespace().collect();
    let (role, words) = match words.as_slice() {
        // The spelling of authorized_keys, which would otherwise pass for a host's name.
        ["cert-authority", rest @ ..] => (Role::Authority, rest),
        words => Role::split_off(words)
            .ok_or_else(|| format!("has a marker on line {line} other than one `@cert-authority` or `@revoked`"))?,
    };
    let key_at = |index: usize| RecordedKey::parse_key_or_certificate(words.get(index)?, words.get(index + 1)?);
    let (hosts, key) = if let Some(key) = key_at(0) {
        (Hosts::Any, key)
    } else if let Some(key) = key_at(1) {
        (Hosts::parse(words[0]).ok_or_else(|| format!("has a damaged hashed host name on line {line}"))?, key)
    } else {
        // Words before a fingerprint are ignored, which must not widen an authority's host pattern.
        let candidates = if role == Role::Authority { words.get(..1).unwrap_or_default() } else { words };
        let fingerprint = candidates.iter().copied().find_map(parse_fingerprint).ok_or_else(|| explain(line, text))?;
        (Hosts::Any, RecordedKey { fingerprint, algorithm: listed_algorithm(words) })
    };
    Ok(Entry { line, role, hosts, key })
}

fn parse_fingerprint(word: &str) -> Option<Fingerprint> {
    let (_, digest) = word.split_once(':').filter(|(hash, _)| hash.eq_ignore_ascii_case("SHA256"))?;
    // ssh's prompt ends it with a full stop, and some tools pad it.
    format!("SHA256:{}", digest.trim_end_matches(['.', '='])).parse().ok()
}

/// The key's type in a line of `ssh-keygen -l`: `256 SHA256:… comment (ED25519)`.
fn listed_algorithm(words: &[&str]) -> Option<Algorithm> {
    match words {
        [.., "(ED25519)"] => Some(Algorithm::Ed25519),
        [.., "(RSA)"] => Some(Algorithm::Rsa { hash: None }),
        ["256", .., "(ECDSA)"] => Some(Algorithm::Ecdsa { curve: EcdsaCurve::NistP256 }),
        ["384", .., "(ECDSA)"] => Some(Algorithm::Ecdsa { curve: EcdsaCurve::NistP384 }),
        ["521", .., "(ECDSA)"] => Some(Algorithm::Ecdsa { curve: EcdsaCurve::NistP521 }),
        _ => None,
    }
}

fn explain(line: usize, text: &str) -> String {
    if text.contains("MD5:") || text.split(':').filter(|pair| pair.len() == 2).count() >= 14 {
        format!("has an MD5 fingerprint on line {line}; it takes the `SHA256:` one that `ssh-keygen -l` prints")
    } else if text.starts_with("@cert-authority") && text.contains("SHA256:") {
        format!("needs the authority's whole public key on line {line}")
    } else if text.contains("SHA256:") {
        format!("has a damaged fingerprint on line {line}: 43 characters of base64 must follow `SHA256:`")
    } else if text.starts_with("AAAA") {
        format!("lacks the key's type, such as `ssh-ed25519`, at the start of line {line}")
    } else if text.contains("AAAA") {
        format!("has a key on line {line} that is cut off, damaged or of an unknown type")
    } else if text.starts_with(['/', '~']) || text.starts_with("./") {
        format!("has a path on line {line}; it takes the file's contents, and `knownHostsPath` takes a path")
    } else {
        format!("cannot be read on line {line}; it takes {FORMS}")
    }
}
