//! Private keys, public keys and certificates, read as people really save and paste them.

mod certificate;
mod der;
mod error;
mod pem;
mod pem_cipher;
mod private;
mod public;
mod putty;
mod rsa;
mod signature;
#[cfg(test)]
#[cfg(unix)]
pub(crate) mod tests;
mod text;

pub use certificate::{check_validity, load_user_certificate};
pub use error::KeyError;
pub use private::{check_private_key, load_private_key, public_half};
pub use public::{bare, fingerprint};
pub(crate) use public::{parse_certificate, parse_public_key};
pub use signature::sign;
pub(crate) use text::unquote;

/// The longest text taken for a key or a certificate. A 16384-bit RSA key needs a fifth of it.
pub const MAX_KEY_BYTES: usize = 64 * 1024;
