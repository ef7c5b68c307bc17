//! What we offer in the key exchange, fastest and safest first.

use russh::{Preferred, cipher, compression, kex, keys::Algorithm, mac};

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

/// RSA signatures with SHA-1.
pub const LEGACY_SIGNATURE: Algorithm = Algorithm::Rsa { hash: None };

pub const DSA: &str = "ssh-dss";

pub fn preferred(legacy: bool, host_keys: Vec<Algorithm>, takes_certificates: bool) -> Preferred {
    fn list<T: Clone>(modern: &[T], old: &[T], legacy: bool) -> Vec<T> {
        [modern, if legacy { old } else { &[] }].concat()
    }
    Preferred {
        kex: [&list(KEX, LEGACY_KEX, legacy), KEX_EXTENSIONS].concat().into(),
        host_key_certificates: if takes_certificates { host_keys.clone() } else { Vec::new() }.into(),
        key: host_keys.into(),
        cipher: list(CIPHERS, LEGACY_CIPHERS, legacy).into(),
        mac: list(MACS, LEGACY_MACS, legacy).into(),
        compression: vec![compression::NONE].into(),
    }
}

/// What `legacyAlgorithms` adds, under the name of the ssh_config option for each kind.
pub fn legacy() -> [(&'static str, Vec<String>); 4] {
    fn names(algorithms: &[impl AsRef<str>]) -> Vec<String> {
        algorithms.iter().map(|algorithm| algorithm.as_ref().to_owned()).collect()
    }
    [
        ("KexAlgorithms", names(LEGACY_KEX)),
        ("Ciphers", names(LEGACY_CIPHERS)),
        ("MACs", names(LEGACY_MACS)),
        ("PubkeyAcceptedAlgorithms", names(&[LEGACY_SIGNATURE])),
    ]
}

pub fn is_legacy(name: &str) -> bool {
    name == DSA || legacy().iter().flat_map(|(_, names)| names).any(|old| old == name)
}

/// The names for a message, without the markers of protocol extensions.
pub fn list(names: &[&str]) -> String {
    let names = names.iter().filter(|name| !name.starts_with("ext-info-") && !name.starts_with("kex-strict-"));
    names.copied().collect::<Vec<_>>().join(", ")
}
