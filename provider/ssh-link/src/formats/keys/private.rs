//! Private keys, in two steps: a cheap reading of the text, then the key derivation if it is encrypted.

use pkcs8::EncryptedPrivateKeyInfoRef;
use pkcs8::pkcs5::{EncryptionScheme, pbes2};
use russh::keys::ssh_key::{Algorithm, Cipher, Kdf, PrivateKey, PublicKey};

use super::KeyError;
use super::der::{decode_der, is_whole_der};
use super::pem::{Block, find_private_block};
use super::pem_cipher::PemCipher;
use super::public::{find_in_words, parse_certificate, parse_public_key};
use super::putty::{self, PuttyKey};
use super::text::{content, decode_base64, looks_like_path, unescape};
use crate::base::files;

// Each limit is far above any tool's default, and stands for some tens of seconds of work.
const MAX_BCRYPT_ROUNDS: u32 = 4096;
const MAX_PBKDF2_ROUNDS: u32 = 20_000_000;
const MAX_SCRYPT_WORK: u128 = 1 << 23;

const OPENSSH_MAGIC: &[u8] = b"openssh-key-v1\0";
const PKCS8_LABEL: &str = "PRIVATE KEY";

/// Reads an OpenSSH, PKCS#1, SEC1, PKCS#8 or PuTTY key. A passphrase that is empty or not needed is ignored.
/// An encrypted key can take seconds of CPU.
pub fn load_private_key(text: &str, passphrase: Option<&str>) -> Result<PrivateKey, KeyError> {
    let stored = Stored::parse(text)?;
    if let Some(key) = stored.open_unencrypted()? {
        return Ok(key);
    }
    let passphrase = passphrase.filter(|passphrase| !passphrase.is_empty()).ok_or(KeyError::PassphraseMissing)?;
    // A passphrase read from a file brings the file's last newline along.
    let trimmed = passphrase.trim_end_matches(['\r', '\n']);
    match stored.decrypt(passphrase) {
        Err(KeyError::PassphraseWrong) if trimmed != passphrase => stored.decrypt(trimmed),
        result => result,
    }
}

/// Everything [`load_private_key`] would say that can be known without running a key derivation.
pub fn check_private_key(text: &str, has_passphrase: bool) -> Result<(), KeyError> {
    match Stored::parse(text)?.open_unencrypted()? {
        None if !has_passphrase => Err(KeyError::PassphraseMissing),
        _ => Ok(()),
    }
}

/// The public half, where the format stores it in clear (OpenSSH, PuTTY) or the text is a public key line.
pub fn public_half(text: &str) -> Option<PublicKey> {
    match Stored::parse(text) {
        Ok(Stored::OpenSsh(key)) => Some(key.public_key().clone()),
        Ok(Stored::Putty(key)) => Some(key.public),
        Err(KeyError::IsPublicKey) => find_in_words(text, parse_public_key),
        _ => None,
    }
}

/// A key as its file holds it.
enum Stored {
    OpenSsh(Box<PrivateKey>),
    Putty(Box<PuttyKey>),
    Der { label: String, der: Vec<u8> },
    EncryptedPem { label: String, cipher: PemCipher, data: Vec<u8> },
    EncryptedPkcs8 { scheme: Box<pbes2::Parameters>, data: Vec<u8> },
}

impl Stored {
    fn parse(text: &str) -> Result<Self, KeyError> {
        let text = content(text)?;
        if let Some(stored) = Self::find(text)? {
            return Ok(stored);
        }
        // CI systems whose secrets must be one line are given the whole file in base64.
        let decoded = decode_base64(&unescape(text)).unwrap_or_default();
        if let Some(stored) = Self::find(&files::decode(&decoded))? {
            return Ok(stored);
        }
        if decoded.starts_with(OPENSSH_MAGIC) || decoded.starts_with(&[0x30, 0x82]) {
            return Err(KeyError::BeginMissing);
        }
        Err(name_mistake(text))
    }

    fn find(text: &str) -> Result<Option<Self>, KeyError> {
        if text.contains(putty::MARKER) {
            return PuttyKey::parse(text).map(|key| Some(Self::Putty(Box::new(key))));
        }
        find_private_block(text)?.map(Self::from_block).transpose()
    }

    fn from_block(Block { label, cipher, bytes }: Block) -> Result<Self, KeyError> {
        match (label.as_str(), cipher) {
            ("OPENSSH PRIVATE KEY", _) => {
                PrivateKey::from_bytes(&bytes).map(|key| Self::OpenSsh(Box::new(key))).map_err(|_| KeyError::Corrupt)
            }
            ("ENCRYPTED PRIVATE KEY", _) => Self::from_encrypted_pkcs8(&bytes),
            ("RSA PRIVATE KEY" | "EC PRIVATE KEY" | PKCS8_LABEL, cipher) => match cipher {
                None => Ok(Self::Der { label, der: bytes }),
                Some(cipher) if cipher.is_whole_blocks(&bytes) => Ok(Self::EncryptedPem { label, cipher, data: bytes }),
                Some(_) => Err(KeyError::Corrupt),
            },
            ("DSA PRIVATE KEY", _) => Err(KeyError::Dsa),
            _ => Err(KeyError::UnsupportedFormat),
        }
    }

    fn from_encrypted_pkcs8(der: &[u8]) -> Result<Self, KeyError> {
        let Ok(info) = EncryptedPrivateKeyInfoRef::try_from(der) else {
            return Err(if is_whole_der(der) { KeyError::UnsupportedCipher } else { KeyError::Corrupt });
        };
        let EncryptionScheme::Pbes2(scheme) = info.encryption_algorithm else {
            return Err(KeyError::UnsupportedCipher);
        };
        Ok(Self::EncryptedPkcs8 { scheme: Box::new(scheme), data: info.encrypted_data.as_bytes().to_vec() })
    }

    /// The key, or `None` if it is encrypted in a way that [`Self::decrypt`] can undo.
    fn open_unencrypted(&self) -> Result<Option<PrivateKey>, KeyError> {
        let is_too_costly = match self {
            Self::OpenSsh(key) => {
                check_algorithm(&key.algorithm())?;
                match key.cipher() {
                    Cipher::None => return Ok(Some(PrivateKey::clone(key))),
                    cipher if cipher.as_str() == "3des-cbc" => return Err(KeyError::UnsupportedCipher),
                    _ => matches!(key.kdf(), Kdf::Bcrypt { rounds, .. } if *rounds > MAX_BCRYPT_ROUNDS),
                }
            }
            Self::Putty(key) => {
                check_algorithm(&key.public.algorithm())?;
                if !key.is_encrypted {
                    return key.open(None).map(Some).ok_or(KeyError::Corrupt);
                }
                key.is_too_costly()
            }
            Self::Der { label, der } => return decode_der(label, der).map(Some),
            Self::EncryptedPem { .. } => false,
            Self::EncryptedPkcs8 { scheme, .. } => is_too_costly(&scheme.kdf),
        };
        if is_too_costly { Err(KeyError::TooManyRounds) } else { Ok(None) }
    }

    fn decrypt(&self, passphrase: &str) -> Result<PrivateKey, KeyError> {
        let (label, der) = match self {
            Self::OpenSsh(key) => return key.decrypt(passphrase).map_err(|_| KeyError::PassphraseWrong),
            Self::Putty(key) => return key.open(Some(passphrase)).ok_or(KeyError::PassphraseWrong),
            Self::Der { label, der } => return decode_der(label, der),
            Self::EncryptedPem { label, cipher, data } => (label.as_str(), cipher.decrypt(data, passphrase)),
            Self::EncryptedPkcs8 { scheme, data } => (PKCS8_LABEL, scheme.decrypt(passphrase, data).ok()),
        };
        // One wrong passphrase in 256 gives valid padding, so the structure has to confirm it.
        decode_der(label, &der.filter(|der| is_whole_der(der)).ok_or(KeyError::PassphraseWrong)?)
    }
}

fn is_too_costly(kdf: &pbes2::Kdf) -> bool {
    match kdf {
        pbes2::Kdf::Pbkdf2(params) => params.iteration_count > MAX_PBKDF2_ROUNDS,
        pbes2::Kdf::Scrypt(params) => {
            let blocks = u128::from(params.block_size) * u128::from(params.parallelization);
            u128::from(params.cost_parameter) * blocks > MAX_SCRYPT_WORK
        }
        _ => false,
    }
}

fn check_algorithm(algorithm: &Algorithm) -> Result<(), KeyError> {
    match algorithm {
        Algorithm::Ed25519 | Algorithm::Ecdsa { .. } | Algorithm::Rsa { .. } => Ok(()),
        Algorithm::Dsa => Err(KeyError::Dsa),
        Algorithm::SkEd25519 | Algorithm::SkEcdsaSha2NistP256 => Err(KeyError::SecurityKey),
        _ => Err(KeyError::UnsupportedAlgorithm),
    }
}

/// What was given in place of a private key.
fn name_mistake(text: &str) -> KeyError {
    if text.contains("BEGIN SSH2 ENCRYPTED PRIVATE KEY") || text.starts_with("SSH PRIVATE KEY FILE FORMAT") {
        KeyError::UnsupportedFormat
    } else if text.contains("PRIVATE KEY-----") {
        KeyError::BeginMissing
    } else if text.contains("BEGIN CERTIFICATE") || find_in_words(text, parse_certificate).is_some() {
        KeyError::IsCertificate
    } else if text.contains("PUBLIC KEY") || find_in_words(text, parse_public_key).is_some() {
        KeyError::IsPublicKey
    } else if text.starts_with("-----BEGIN") && !text.contains("-----END") {
        KeyError::Truncated
    } else if looks_like_path(text) {
        KeyError::IsPath
    } else {
        KeyError::NotAKey
    }
}
