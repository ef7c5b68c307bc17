//! PuTTY key files, versions 2 and 3. The library reads only the exact layout, so the fields are picked out
//! by name and written afresh.

use russh::keys::ssh_key::{self, PrivateKey, PublicKey};

use super::KeyError;
use super::text::{decode_base64, encode_base64, unescape};

pub(super) const MARKER: &str = "PuTTY-User-Key-File-";

const MAX_ARGON2_KIB: u64 = 1 << 20;
const MAX_ARGON2_PASSES: u64 = 1 << 10;
/// Memory times passes. PuTTY's default is about a hundredth of this.
const MAX_ARGON2_WORK: u64 = 1 << 24;

pub(super) struct PuttyKey {
    pub public: PublicKey,
    pub is_encrypted: bool,
    /// The lines above the comment.
    head: String,
    /// The rest of the comment's line, as found.
    comment: String,
    /// The lines below the comment.
    tail: String,
    argon2: Option<Argon2>,
}

struct Argon2 {
    kib: u64,
    passes: u64,
    lines: String,
}

impl PuttyKey {
    pub fn parse(text: &str) -> Result<Self, KeyError> {
        let (_, text) = text.split_once(MARKER).ok_or(KeyError::NotAKey)?;
        let (head, rest) = text.split_once("Comment:").ok_or(KeyError::Truncated)?;
        let (comment, tail) = rest.rsplit_once("Public-Lines:").ok_or(KeyError::Truncated)?;
        let (head, tail) = (unescape(head), unescape(tail));

        let version = head.split(':').next().filter(|v| matches!(*v, "2" | "3")).ok_or(KeyError::UnsupportedFormat)?;
        let (algorithm, encryption) = (word_after(&head, ":")?, word_after(&head, "Encryption:")?);
        if !matches!(encryption, "none" | "aes256-cbc") {
            return Err(KeyError::UnsupportedCipher);
        }
        let mac = word_after(&tail, "Private-MAC:").map_err(|_| KeyError::Truncated)?;
        let mac: String = mac.chars().take_while(char::is_ascii_hexdigit).collect();
        if mac.len() < if version == "2" { 40 } else { 64 } {
            return Err(KeyError::Corrupt);
        }
        let is_encrypted = encryption != "none";
        let argon2 = (is_encrypted && version == "3").then(|| Argon2::parse(&tail)).transpose()?;
        let public = counted_lines(&tail)?;
        let private = counted_lines(tail.split_once("Private-Lines:").ok_or(KeyError::Corrupt)?.1)?;

        Ok(Self {
            public: PublicKey::from_bytes(&public).map_err(|error| match error {
                ssh_key::Error::AlgorithmUnknown => KeyError::UnsupportedAlgorithm,
                _ if algorithm == "ssh-ed448" => KeyError::UnsupportedAlgorithm,
                _ => KeyError::Corrupt,
            })?,
            is_encrypted,
            head: format!("{MARKER}{version}: {algorithm}\nEncryption: {encryption}"),
            comment: comment.strip_prefix(' ').unwrap_or(comment).lines().next().unwrap_or_default().to_owned(),
            tail: format!(
                "Public-Lines: 1\n{}\n{}Private-Lines: 1\n{}\nPrivate-MAC: {mac}\n",
                encode_base64(&public),
                argon2.as_ref().map_or("", |argon2| &argon2.lines),
                encode_base64(&private),
            ),
            argon2,
        })
    }

    pub fn is_too_costly(&self) -> bool {
        self.argon2.as_ref().is_some_and(|Argon2 { kib, passes, .. }| {
            *kib > MAX_ARGON2_KIB || *passes > MAX_ARGON2_PASSES || kib * passes > MAX_ARGON2_WORK
        })
    }

    /// `None` when the MAC does not hold: the passphrase is wrong, or the file was changed.
    pub fn open(&self, passphrase: Option<&str>) -> Option<PrivateKey> {
        let open_with = |comment: &str| {
            let file = format!("{}\nComment: {comment}\n{}", self.head, self.tail);
            PrivateKey::from_ppk(file, passphrase.map(str::to_owned)).ok()
        };
        // The MAC covers the comment, and space at its end may be the comment's own or an editor's.
        let trimmed = self.comment.trim_end().trim_end_matches("\\n").trim_end_matches("\\r").trim_end();
        open_with(trimmed).or_else(|| (trimmed != self.comment).then(|| open_with(&self.comment))?)
    }
}

impl Argon2 {
    fn parse(text: &str) -> Result<Self, KeyError> {
        const FIELDS: [&str; 5] =
            ["Key-Derivation:", "Argon2-Memory:", "Argon2-Passes:", "Argon2-Parallelism:", "Argon2-Salt:"];
        let number = |name: &str| word_after(text, name)?.parse().map_err(|_| KeyError::Corrupt);
        let line = |name: &str| word_after(text, name).map(|value| format!("{name} {value}\n"));
        let lines = FIELDS.into_iter().map(line).collect::<Result<String, KeyError>>()?;
        Ok(Self { kib: number("Argon2-Memory:")?, passes: number("Argon2-Passes:")?, lines })
    }
}

fn word_after<'a>(text: &'a str, name: &str) -> Result<&'a str, KeyError> {
    text.split_once(name).and_then(|(_, rest)| rest.split_whitespace().next()).ok_or(KeyError::Corrupt)
}

/// Decodes the base64 between a count of lines and the next field's name.
fn counted_lines(text: &str) -> Result<Vec<u8>, KeyError> {
    let base64: String = text.split_whitespace().skip(1).take_while(|word| !word.contains(':')).collect();
    decode_base64(&base64).ok_or(KeyError::Corrupt)
}
