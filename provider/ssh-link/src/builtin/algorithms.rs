//! What we offer in the key exchange, fastest and safest first.

use russh::{Preferred, cipher, compression, kex, mac};

use crate::trust::Trust;

const KEX: &[kex::Name] = &[
    kex::MLKEM768X25519_SHA256,
    kex::CURVE25519,
    kex::CURVE25519_PRE_RFC_8731,
    kex::ECDH_SHA2_NISTP256,
    kex::ECDH_SHA2_NISTP384,
    kex::ECDH_SHA2_NISTP521,
    kex::DH_G14_SHA256,
    kex::DH_GEX_SHA256,
    kex::DH_G16_SHA512,
    kex::DH_G18_SHA512,
];
const LEGACY_KEX: &[kex::Name] = &[kex::DH_G14_SHA1, kex::DH_GEX_SHA1, kex::DH_G1_SHA1];
const KEX_EXTENSIONS: &[kex::Name] = &[kex::EXTENSION_SUPPORT_AS_CLIENT, kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT];

const CIPHERS: &[cipher::Name] = &[
    cipher::AES_128_GCM,
    cipher::AES_256_GCM,
    cipher::CHACHA20_POLY1305,
    cipher::AES_128_CTR,
    cipher::AES_192_CTR,
    cipher::AES_256_CTR,
];
const LEGACY_CIPHERS: &[cipher::Name] =
    &[cipher::AES_128_CBC, cipher::AES_192_CBC, cipher::AES_256_CBC, cipher::TRIPLE_DES_CBC];

const MACS: &[mac::Name] = &[mac::HMAC_SHA256_ETM, mac::HMAC_SHA512_ETM, mac::HMAC_SHA256, mac::HMAC_SHA512];
const LEGACY_MACS: &[mac::Name] = &[mac::HMAC_SHA1_ETM, mac::HMAC_SHA1];

pub fn preferred(legacy: bool, trust: &Trust) -> Preferred {
    fn list<T: Clone>(modern: &[T], old: &[T], legacy: bool) -> Vec<T> {
        [modern, if legacy { old } else { &[] }].concat()
    }
    let host_keys = trust.algorithms();
    Preferred {
        kex: [&list(KEX, LEGACY_KEX, legacy), KEX_EXTENSIONS].concat().into(),
        host_key_certificates: if trust.takes_certificates() { host_keys.clone() } else { Vec::new() }.into(),
        key: host_keys.into(),
        cipher: list(CIPHERS, LEGACY_CIPHERS, legacy).into(),
        mac: list(MACS, LEGACY_MACS, legacy).into(),
        compression: vec![compression::NONE].into(),
    }
}

/// Whether `legacyAlgorithms` would add the algorithm of this name.
pub fn is_legacy(name: &str) -> bool {
    LEGACY_KEX.iter().any(|old| old.as_ref() == name)
        || LEGACY_CIPHERS.iter().any(|old| old.as_ref() == name)
        || LEGACY_MACS.iter().any(|old| old.as_ref() == name)
        || name == "ssh-rsa"
}

/// The names for a message, without the markers of protocol extensions.
pub fn list_algorithms<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names
        .filter(|name| !name.starts_with("ext-info-") && !name.starts_with("kex-strict-"))
        .collect::<Vec<_>>()
        .join(", ")
}
