//! Which host keys are trusted, from a known_hosts file or from the `hostKey` input.

mod certificate;
mod entry;
mod input;
mod pattern;
#[cfg(test)]
#[cfg(unix)]
mod tests;

use russh::keys::ssh_key::{Algorithm, Certificate, HashAlg, PublicKey};

pub(super) use entry::significant_lines;
use entry::{Entry, Hosts, Role};
pub use pattern::{matches_pattern, matches_pattern_list};

use crate::base::{Text, own, text, value};

const DEFAULT_PORT: u16 = 22;

/// What a server showed.
#[derive(Clone, Debug)]
pub struct Presented {
    /// The certified key, when there is a certificate.
    pub key: PublicKey,
    pub certificate: Option<Certificate>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Trusted,
    /// Nothing is on record for the host. Keys from [`HostKeys::from_input`] never give this.
    Unknown,
    Revoked {
        line: usize,
    },
    /// Each of `expected` reads `ssh-ed25519 SHA256:… (line 3)`.
    Mismatch {
        expected: Vec<String>,
    },
    /// `reason` is a whole clause: "the host certificate expired at …".
    BadCertificate {
        reason: Text,
    },
}

#[derive(Clone, Debug, Default)]
pub struct HostKeys {
    entries: Vec<Entry>,
    /// The user gave these lines for this very host, whatever names they carry.
    is_input: bool,
}

/// The entries that bear on one host and port.
struct Record<'a> {
    entries: Vec<&'a Entry>,
    /// The host keys among them were recorded for port 22: they can vouch for a key, but another key is no mismatch.
    is_borrowed: bool,
}

impl HostKeys {
    /// Reads a known_hosts file as OpenSSH does, skipping the lines that it cannot read.
    pub fn from_known_hosts(text: &str) -> Self {
        let entries = significant_lines(text).filter_map(|(line, text)| Entry::parse(line, text)).collect();
        Self { entries, is_input: false }
    }

    /// Reads the `hostKey` input: lines of public keys, fingerprints, known_hosts entries and authorities.
    /// The error is a predicate that names the line and repeats nothing of it.
    pub fn from_input(text: &str) -> Result<Self, String> {
        Ok(Self { entries: input::parse(text)?, is_input: true })
    }

    /// The few lines of a file that can bear on this host. Finding them among many hashed names is slow, and every
    /// later question about the host gets the same answer from them as from the whole file.
    pub fn only_for(&self, host: &str, port: u16) -> Self {
        let (host, name) = names(host, port);
        let names_host = |entry: &&Entry| entry.hosts.include(&name) || (name != host && entry.hosts.include(&host));
        Self { entries: self.entries.iter().filter(names_host).cloned().collect(), is_input: self.is_input }
    }

    /// `host` is the resolved HostName, without brackets. OpenSSH looks a HostKeyAlias up with port 22.
    pub fn verify(&self, host: &str, port: u16, presented: &Presented) -> Verdict {
        let record = self.record(host, port);
        let key = presented.key.key_data();
        let certificate = presented.certificate.as_ref().filter(|certificate| certificate.public_key() == key);
        let signer = certificate.map(Certificate::signature_key);

        let is_revoked = |entry: &Entry| [key].into_iter().chain(signer).any(|key| entry.holds(Role::Revoked, key));
        if let Some(entry) = record.entries.iter().find(|entry| is_revoked(entry)) {
            return Verdict::Revoked { line: entry.line };
        }
        if record.entries.iter().any(|entry| entry.holds(Role::HostKey, key)) {
            return Verdict::Trusted;
        }
        if let Some(certificate) = certificate
            && record.entries.iter().any(|entry| entry.holds(Role::Authority, certificate.signature_key()))
        {
            return match certificate::check(certificate, &host.to_ascii_lowercase()) {
                Ok(()) => Verdict::Trusted,
                Err(fault) => Verdict::BadCertificate { reason: text!("the host certificate {}", fault) },
            };
        }
        let expected: Vec<String> = record.with_role(Role::HostKey).map(Entry::describe).collect();
        if !expected.is_empty() && !record.is_borrowed {
            Verdict::Mismatch { expected }
        } else if self.is_input {
            Verdict::BadCertificate { reason: record.why_uncertified(host, certificate) }
        } else {
            Verdict::Unknown
        }
    }

    /// The key types on record for this host, to be asked for first. RSA is `Rsa { hash: None }`.
    pub fn algorithms(&self, host: &str, port: u16) -> Vec<Algorithm> {
        let mut algorithms = Vec::new();
        for algorithm in
            self.record(host, port).with_role(Role::HostKey).filter_map(|entry| entry.key.algorithm.clone())
        {
            if !algorithms.contains(&algorithm) {
                algorithms.push(algorithm);
            }
        }
        algorithms
    }

    pub fn has_authority(&self, host: &str, port: u16) -> bool {
        self.record(host, port).with_role(Role::Authority).next().is_some()
    }

    /// True when a line gives only a fingerprint, so that the key's type is unknown.
    pub fn has_bare_fingerprint(&self) -> bool {
        self.entries.iter().any(|entry| entry.role == Role::HostKey && entry.key.algorithm.is_none())
    }

    fn record(&self, host: &str, port: u16) -> Record<'_> {
        let (host, name) = names(host, port);
        let is_named_key = |entry: &Entry| entry.role == Role::HostKey && !matches!(entry.hosts, Hosts::Any);
        // As in OpenSSH, a port with no key of its own falls back on the lines for the bare name.
        let falls_back =
            port != DEFAULT_PORT && !self.entries.iter().any(|entry| is_named_key(entry) && entry.hosts.include(&name));
        let names_host = |entry: &Entry| entry.hosts.include(&name) || (falls_back && entry.hosts.include(&host));
        let is_unnamed = self.is_input
            && !self
                .entries
                .iter()
                .any(|entry| entry.role != Role::Revoked && !matches!(entry.hosts, Hosts::Any) && names_host(entry));
        let applies = |entry: &&Entry| match entry.role {
            Role::HostKey => is_unnamed || names_host(entry),
            Role::Authority => names_host(entry),
            Role::Revoked => self.is_input || names_host(entry),
        };
        Record { entries: self.entries.iter().filter(applies).collect(), is_borrowed: falls_back && !self.is_input }
    }
}

/// The bare host, and the name under which it is recorded for this port.
fn names(host: &str, port: u16) -> (String, String) {
    let host = host.to_ascii_lowercase();
    let name = if port == DEFAULT_PORT { host.clone() } else { format!("[{host}]:{port}") };
    (host, name)
}

impl Record<'_> {
    fn with_role(&self, role: Role) -> impl Iterator<Item = &Entry> {
        self.entries.iter().copied().filter(move |entry| entry.role == role)
    }

    fn why_uncertified(&self, host: &str, certificate: Option<&Certificate>) -> Text {
        let authorities: Vec<String> = self.with_role(Role::Authority).map(Entry::describe).collect();
        if authorities.is_empty() {
            return text!("no `@cert-authority` line has a host pattern that matches {}", value(host));
        }
        let expected = own(authorities.join(" or "));
        let Some(certificate) = certificate else {
            return text!("the server showed no certificate, and one signed by {} is required", expected);
        };
        let signer = certificate.signature_key().fingerprint(HashAlg::Sha256);
        text!("the host certificate is signed by {}, not by {}", own(signer), expected)
    }
}
