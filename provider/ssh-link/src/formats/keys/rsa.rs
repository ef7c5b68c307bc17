//! RSA keys that OpenSSH takes and the `rsa` crate does not: those with primes of unequal length, more than two primes,
//! a large public exponent, or over 8192 bits.

use crypto_bigint::{
    BoxedUint, ConcatenatingMul, NonZero, Odd, Resize,
    modular::{BoxedMontyForm, BoxedMontyParams},
};
use pkcs8::{
    ObjectIdentifier, PrivateKeyInfoRef,
    der::{
        Decode,
        asn1::{AnyRef, UintRef},
    },
};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, SHA512, digest};
use russh::keys::{
    HashAlg,
    ssh_key::{
        Mpint,
        private::{RsaKeypair, RsaPrivateKey},
        public::RsaPublicKey,
    },
};

const RSA_OID: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.1");
/// OpenSSH's own limits.
const MODULUS_BITS: std::ops::RangeInclusive<u32> = 1024..=16384;

// The DER that precedes each kind of digest, from RFC 8017, section 9.2.
const SHA1_INFO: &[u8] = b"\x30\x21\x30\x09\x06\x05\x2b\x0e\x03\x02\x1a\x05\x00\x04\x14";
const SHA256_INFO: &[u8] = b"\x30\x31\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x01\x05\x00\x04\x20";
const SHA512_INFO: &[u8] = b"\x30\x51\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x03\x05\x00\x04\x40";

/// Reads PKCS#1, bare or inside PKCS#8. `None` if it is no RSA key, or its numbers do not fit together.
pub fn decode(der: &[u8]) -> Option<RsaKeypair> {
    let wrapped = PrivateKeyInfoRef::from_der(der).ok().filter(|info| info.algorithm.oid == RSA_OID);
    let fields = Vec::<AnyRef>::from_der(wrapped.map_or(der, |info| info.private_key.as_bytes())).ok()?;
    let field = |index: usize| Mpint::from_bytes(fields.get(index)?.decode_as::<UintRef>().ok()?.as_bytes()).ok();
    let public = RsaPublicKey::new(field(2)?, field(1)?).ok()?;
    let private = RsaPrivateKey::new(field(3)?, field(8)?, field(4)?, field(5)?).ok()?;

    let (modulus, exponents) = (number(public.n())?, number(public.e())?.concatenating_mul(&number(private.d())?));
    let remainder = |of: &BoxedUint, by: BoxedUint| Some(of.rem(&NonZero::new(by).into_option()?));
    for prime in [number(private.p())?, number(private.q())?] {
        let inverts = remainder(&exponents, prime.wrapping_sub(BoxedUint::one()))?.is_one();
        (inverts & remainder(&modulus, prime)?.is_zero()).to_bool().then_some(())?;
    }
    RsaKeypair::new(public, private).ok()
}

/// RSASSA-PKCS1-v1_5 from the modulus and the private exponent alone, in constant time. `None` as `hash` is SHA-1.
pub fn sign(key: &RsaKeypair, hash: Option<HashAlg>, message: &[u8]) -> Option<Vec<u8>> {
    let (info, algorithm) = match hash {
        Some(HashAlg::Sha512) => (SHA512_INFO, &SHA512),
        Some(_) => (SHA256_INFO, &SHA256),
        None => (SHA1_INFO, &SHA1_FOR_LEGACY_USE_ONLY),
    };
    let modulus = number(key.public().n()).filter(|_| MODULUS_BITS.contains(&key.key_size()))?;
    let (length, bits) = (key.key_size().div_ceil(8) as usize, modulus.bits_precision());
    let digest = digest(algorithm, message);
    let padding = vec![0xff; length.checked_sub(3 + info.len() + digest.as_ref().len())?];
    let padded = BoxedUint::from_be_slice(&[&[0, 1], &padding[..], &[0], info, digest.as_ref()].concat(), bits).ok()?;

    let padded = BoxedMontyForm::new(padded, &BoxedMontyParams::new(Odd::new(modulus).into_option()?));
    let signature = padded.pow(&number(key.private().d())?.try_resize(bits)?);
    // A damaged key gives a wrong signature, which the server would only call a rejected key.
    (signature.pow(&number(key.public().e())?) == padded).then_some(())?;
    let bytes = signature.retrieve().to_be_bytes();
    Some(bytes[bytes.len() - length..].to_vec())
}

fn number(value: &Mpint) -> Option<BoxedUint> {
    Some(value.as_bytes()).filter(|bytes| !bytes.is_empty()).map(BoxedUint::from_be_slice_vartime)
}
