//! OpenSSL's traditional encryption of PKCS#1 and SEC1 keys, announced by a `DEK-Info` header.

use aes::cipher::block_padding::Pkcs7;
use aes::cipher::{BlockModeDecrypt, KeyIvInit};

use super::KeyError;

/// The leading bytes of the IV double as the salt.
const SALT_BYTES: usize = 8;

type Decrypt = fn(key: &[u8], iv: &[u8], data: &[u8]) -> Option<Vec<u8>>;

pub(super) struct PemCipher {
    key_bytes: usize,
    iv: Vec<u8>,
    decrypt: Decrypt,
}

impl PemCipher {
    /// Reads `CIPHER,IV` from the start of `header`, and returns what follows it.
    pub fn parse(header: &str) -> Result<(Self, &str), KeyError> {
        let (name, rest) = header.split_once(',').ok_or(KeyError::Corrupt)?;
        let (key_bytes, iv_bytes, decrypt): (usize, usize, Decrypt) = match name.trim() {
            "AES-128-CBC" => (16, 16, decrypt_with::<cbc::Decryptor<aes::Aes128>>),
            "AES-192-CBC" => (24, 16, decrypt_with::<cbc::Decryptor<aes::Aes192>>),
            "AES-256-CBC" => (32, 16, decrypt_with::<cbc::Decryptor<aes::Aes256>>),
            "DES-EDE3-CBC" => (24, 8, decrypt_with::<cbc::Decryptor<des::TdesEde3>>),
            _ => return Err(KeyError::UnsupportedCipher),
        };
        let (hex, body) = rest.trim_start().split_at_checked(2 * iv_bytes).ok_or(KeyError::Corrupt)?;
        Ok((Self { key_bytes, iv: hex::decode(hex).map_err(|_| KeyError::Corrupt)?, decrypt }, body))
    }

    pub fn is_whole_blocks(&self, data: &[u8]) -> bool {
        !data.is_empty() && data.len().is_multiple_of(self.iv.len())
    }

    /// `None` when the padding comes out wrong, as it does for most wrong passphrases.
    pub fn decrypt(&self, data: &[u8], passphrase: &str) -> Option<Vec<u8>> {
        (self.decrypt)(&self.derive_key(passphrase), &self.iv, data)
    }

    /// OpenSSL's `EVP_BytesToKey`, with one round of MD5.
    fn derive_key(&self, passphrase: &str) -> Vec<u8> {
        let seed = [passphrase.as_bytes(), &self.iv[..SALT_BYTES]].concat();
        let first = md5::compute(&seed).0;
        let second = md5::compute([first.as_slice(), &seed].concat()).0;
        first.into_iter().chain(second).take(self.key_bytes).collect()
    }
}

fn decrypt_with<Mode: KeyIvInit + BlockModeDecrypt>(key: &[u8], iv: &[u8], data: &[u8]) -> Option<Vec<u8>> {
    Mode::new_from_slices(key, iv).ok()?.decrypt_padded_vec::<Pkcs7>(data).ok()
}
