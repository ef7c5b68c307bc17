//! What we offer in the key exchange, fastest and safest first.

use russh::{
    Preferred, cipher, compression, kex,
    keys::{Algorithm, EcdsaCurve, HashAlg},
    mac,
};

use crate::trust::KeyPreference;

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

const HOST_KEYS: &[Algorithm] = &[
    Algorithm::Ed25519,
    Algorithm::Ecdsa { curve: EcdsaCurve::NistP256 },
    Algorithm::Ecdsa { curve: EcdsaCurve::NistP384 },
    Algorithm::Ecdsa { curve: EcdsaCurve::NistP521 },
    Algorithm::Rsa { hash: Some(HashAlg::Sha512) },
    Algorithm::Rsa { hash: Some(HashAlg::Sha256) },
];
const LEGACY_HOST_KEYS: &[Algorithm] = &[Algorithm::Rsa { hash: None }];

/// `ruled_out` are host key types that this host has shown and that did not match.
pub fn preferred(legacy: bool, wanted: &KeyPreference, ruled_out: &[Algorithm]) -> Preferred {
    fn list<T: Clone>(modern: &[T], old: &[T], legacy: bool) -> Vec<T> {
        [modern, if legacy { old } else { &[] }].concat()
    }
    let among = |types: &[Algorithm], ours: &Algorithm| {
        types.iter().any(|other| other == ours || (other.clone().is_rsa() && ours.clone().is_rsa()))
    };
    let mut host_keys = list(HOST_KEYS, LEGACY_HOST_KEYS, legacy);
    host_keys.retain(|ours| !among(ruled_out, ours));
    host_keys.sort_by_key(|ours| !among(&wanted.types, ours));
    Preferred {
        kex: [&list(KEX, LEGACY_KEX, legacy), KEX_EXTENSIONS].concat().into(),
        host_key_certificates: if wanted.certificates { host_keys.clone() } else { Vec::new() }.into(),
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
        || LEGACY_HOST_KEYS.iter().any(|old| old.as_str() == name)
}
