//! One line of a known_hosts file.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use russh::keys::ssh_key::public::KeyData;
use russh::keys::ssh_key::{Algorithm, Fingerprint, HashAlg};
use sha1::Sha1;

use super::matches_pattern_list;
use crate::formats::keys::{parse_certificate, parse_public_key};

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub line: usize,
    pub role: Role,
    pub hosts: Hosts,
    pub key: RecordedKey,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    HostKey,
    Authority,
    Revoked,
}

#[derive(Clone, Debug)]
pub(super) enum Hosts {
    Any,
    /// A comma-separated list, in lower case.
    Patterns(String),
    Hashed {
        salt: Vec<u8>,
        hash: Vec<u8>,
    },
}

#[derive(Clone, Debug)]
pub(super) struct RecordedKey {
    pub fingerprint: Fingerprint,
    /// Unknown for a fingerprint that came alone.
    pub algorithm: Option<Algorithm>,
}

impl Entry {
    /// `None` for a line that OpenSSH would skip.
    pub fn parse(line: usize, text: &str) -> Option<Self> {
        let words: Vec<&str> = text.split_whitespace().collect();
        let (role, [hosts, kind, base64, ..]) = Role::split_off(&words)? else { return None };
        let key = match role {
            Role::Revoked => RecordedKey::parse_key_or_certificate(kind, base64),
            Role::HostKey | Role::Authority => RecordedKey::parse(kind, base64),
        }?;
        Some(Self { line, role, hosts: Hosts::parse(hosts)?, key })
    }

    pub fn holds(&self, role: Role, key: &KeyData) -> bool {
        self.role == role && self.key.fingerprint == key.fingerprint(HashAlg::Sha256)
    }

    /// `ssh-ed25519 SHA256:… (line 3)`
    pub fn describe(&self) -> String {
        let kind = self.key.algorithm.as_ref().map(|algorithm| format!("{algorithm} ")).unwrap_or_default();
        format!("{kind}{} (line {})", self.key.fingerprint, self.line)
    }
}

impl Role {
    /// The role that a line's marker gives it, and the words after the marker. `None` for an unknown marker.
    pub fn split_off<'a, 'b>(words: &'a [&'b str]) -> Option<(Self, &'a [&'b str])> {
        let (role, rest) = match words {
            ["@cert-authority", rest @ ..] => (Self::Authority, rest),
            ["@revoked", rest @ ..] => (Self::Revoked, rest),
            rest => (Self::HostKey, rest),
        };
        (!rest.first().is_some_and(|word| word.starts_with('@'))).then_some((role, rest))
    }
}

impl Hosts {
    pub fn parse(word: &str) -> Option<Self> {
        if !word.starts_with('|') {
            return Some(Self::Patterns(word.to_ascii_lowercase()));
        }
        let (salt, hash) = word.strip_prefix("|1|")?.split_once('|')?;
        Some(Self::Hashed { salt: STANDARD.decode(salt).ok()?, hash: STANDARD.decode(hash).ok()? })
    }

    /// `name` is `host` or `[host]:port`, in lower case.
    pub fn include(&self, name: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Patterns(list) => matches_pattern_list(list.split(','), name),
            Self::Hashed { salt, hash } => {
                Hmac::<Sha1>::new_from_slice(salt).is_ok_and(|mac| mac.chain_update(name).verify_slice(hash).is_ok())
            }
        }
    }
}

impl RecordedKey {
    fn of(key: &KeyData) -> Self {
        Self { fingerprint: key.fingerprint(HashAlg::Sha256), algorithm: Some(key.algorithm()) }
    }

    fn parse(kind: &str, base64: &str) -> Option<Self> {
        parse_public_key(kind, base64).map(|key| Self::of(key.key_data()))
    }

    /// A certificate stands for the key that it certifies.
    pub fn parse_key_or_certificate(kind: &str, base64: &str) -> Option<Self> {
        Self::parse(kind, base64).or_else(|| Some(Self::of(parse_certificate(kind, base64)?.public_key())))
    }
}

/// The lines that are neither blank nor comments, trimmed, with their numbers.
pub fn significant_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'));
    // Files that were joined have a BOM in the middle.
    let trimmed = lines.map(|line| line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}'));
    (1..).zip(trimmed).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}
