//! Unencrypted PKCS#1, SEC1 and PKCS#8 keys.

use pkcs8::ObjectIdentifier;
use pkcs8::der::asn1::AnyRef;
use pkcs8::der::{Decode, Encode, Tag, Tagged};
use russh::keys::ssh_key::PrivateKey;

use super::text::encode_base64;
use super::{KeyError, rsa};

const DSA_OID: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10040.4.1");
/// Of P-256, P-384 and P-521.
const SCALAR_BYTES: [usize; 3] = [32, 48, 66];

pub(super) fn decode_der(label: &str, der: &[u8]) -> Result<PrivateKey, KeyError> {
    if let Some(key) = rsa::decode(der) {
        return Ok(key.into());
    }
    let repaired = without_sign_byte(der);
    let der = repaired.as_deref().unwrap_or(der);
    let pem = format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", encode_base64(der));
    russh::keys::decode_secret_key(&pem, None).map_err(|error| match error {
        russh::keys::Error::UnknownAlgorithm(DSA_OID) => KeyError::Dsa,
        russh::keys::Error::UnknownAlgorithm(_) => KeyError::UnsupportedAlgorithm,
        _ => KeyError::Corrupt,
    })
}

pub(super) fn is_whole_der(bytes: &[u8]) -> bool {
    Vec::<AnyRef>::from_der(bytes).is_ok()
}

/// PuTTYgen exports half of all SEC1 keys with a zero before the scalar. OpenSSH takes them; russh does not.
fn without_sign_byte(der: &[u8]) -> Option<Vec<u8>> {
    let mut fields = Vec::<AnyRef>::from_der(der).ok()?;
    let scalar = fields.get_mut(1).filter(|field| field.tag() == Tag::OctetString)?;
    let digits = scalar.value().strip_prefix(&[0]).filter(|digits| SCALAR_BYTES.contains(&digits.len()))?;
    *scalar = AnyRef::new(Tag::OctetString, digits).ok()?;
    fields.to_der().ok()
}
