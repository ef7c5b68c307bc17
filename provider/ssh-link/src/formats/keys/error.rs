//! Why a key or a certificate cannot be used.

use std::time::Duration;

use pkcs8::der::DateTime;

use super::MAX_KEY_BYTES;
use crate::base::{Hint, Text, hint, own};

/// Displays as a predicate that follows a field or file name. No variant holds any of the input's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    #[error("is empty")]
    Empty,
    #[error("is over {} KiB, too large for a key", MAX_KEY_BYTES / 1024)]
    TooLarge,
    #[error("is a public key")]
    IsPublicKey,
    #[error("is a certificate, not a private key")]
    IsCertificate,
    #[error("is a private key, not a certificate")]
    IsPrivateKey,
    #[error("looks like a file's path, not its contents")]
    IsPath,
    #[error("is cut off: its last line (END, or PuTTY's Private-MAC) is missing")]
    Truncated,
    #[error("is cut off: its BEGIN line is missing")]
    BeginMissing,
    #[error("is damaged: part of it is missing or changed")]
    Corrupt,
    #[error("is not an SSH private key")]
    NotAKey,
    #[error("is encrypted, and no passphrase was given")]
    PassphraseMissing,
    #[error("is encrypted, and the passphrase is wrong")]
    PassphraseWrong,
    #[error("is a DSA key, which is obsolete and not supported")]
    Dsa,
    #[error("belongs to a FIDO security key, which the built-in client cannot talk to")]
    SecurityKey,
    #[error("is a key of a type or curve that is not supported")]
    UnsupportedAlgorithm,
    #[error("is in a key format that is not supported")]
    UnsupportedFormat,
    #[error("is encrypted with a cipher that is not supported")]
    UnsupportedCipher,
    #[error("asks for an unreasonable amount of time or memory to check its passphrase")]
    TooManyRounds,
    #[error("is not an OpenSSH certificate")]
    NotACertificate,
    #[error("is a host certificate, not a user certificate")]
    IsHostCertificate,
    /// `at` is in seconds since the Unix epoch.
    #[error("expired at {}", utc(*.at))]
    Expired { at: u64 },
    /// `until` is in seconds since the Unix epoch.
    #[error("is not valid until {}", utc(*.until))]
    NotYetValid { until: u64 },
}

impl KeyError {
    /// What to change.
    pub fn hint(self) -> Hint {
        match self {
            Self::Empty => hint!("check that the variable, secret or file it comes from is set"),
            Self::TooLarge | Self::NotAKey => {
                hint!("give the whole text of an SSH key file: OpenSSH, PEM (PKCS#1, SEC1, PKCS#8) or PuTTY")
            }
            Self::IsPublicKey => {
                hint!(
                    "the private key is usually the file without `.pub`, and its certificate the one ending in `-cert.pub`"
                )
            }
            Self::IsCertificate => hint!("give the private key here; an SSH certificate goes in `certificate`"),
            Self::IsPrivateKey => {
                hint!("the private key goes in `privateKey`; give the text of its `-cert.pub` file here")
            }
            Self::IsPath => hint!("give the file's contents, or name the private key's file in `privateKeyPath`"),
            Self::Truncated | Self::BeginMissing | Self::Corrupt => {
                hint!(
                    "copy the whole file again, from its first line to its last; in a shell, quote the variable that holds it"
                )
            }
            Self::PassphraseMissing => hint!("set `privateKeyPassword`, or add the key to an SSH agent"),
            Self::PassphraseWrong => {
                hint!("check `privateKeyPassword`: it is the key's passphrase, not the account's password")
            }
            Self::Dsa | Self::UnsupportedAlgorithm => {
                hint!("use an Ed25519, RSA or ECDSA (P-256, P-384, P-521) key, such as `ssh-keygen -t ed25519` makes")
            }
            Self::SecurityKey => hint!("add the key to an SSH agent with `ssh-add`, or set `client: \"openssh\"`"),
            Self::UnsupportedFormat => hint!("convert it with `puttygen FILE -O private-openssh-new -o NEW_FILE`"),
            Self::UnsupportedCipher => {
                hint!("encrypt it afresh with `ssh-keygen -p -f FILE`, or use it through an SSH agent")
            }
            Self::TooManyRounds => {
                hint!("encrypt it afresh with `ssh-keygen -p -a 100 -f FILE`, or add it to an SSH agent")
            }
            Self::NotACertificate => hint!("give the text of the `-cert.pub` file that `ssh-keygen -s` writes"),
            Self::IsHostCertificate => {
                hint!("have the key signed as a user certificate (`ssh-keygen -s` without `-h`)")
            }
            Self::Expired { .. } => hint!("have the key signed again"),
            Self::NotYetValid { .. } => {
                hint!("check this machine's clock, or have the key signed with an earlier start")
            }
        }
    }
}

impl From<KeyError> for Text {
    fn from(error: KeyError) -> Self {
        own(error)
    }
}

fn utc(unix_seconds: u64) -> String {
    let time = DateTime::from_unix_duration(Duration::from_secs(unix_seconds));
    time.map_or("after the year 9999".into(), |time| time.to_string().replace('T', " ").replace('Z', " UTC"))
}
