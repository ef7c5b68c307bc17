//! The files that `RevokedHostKeys` names: OpenSSH's binary revocation list (KRL), or one public key a line.

use bytes::Buf;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use russh::keys::ssh_key::{Certificate, PublicKey, public::KeyData};

use super::{
    keys::{parse_certificate, parse_public_key},
    known_hosts::{Presented, significant_lines},
};
use crate::base::{Text, files, text};

const KRL_MAGIC: &[u8] = b"SSHKRL\n\0";
const KRL_VERSION: u32 = 1;

#[derive(Default)]
pub struct RevokedKeys {
    /// Keys as SSH sends them, and digests of those.
    keys: Vec<Vec<u8>>,
    /// Each with its authority's key, which is empty for any.
    certificates: Vec<(Vec<u8>, Certificates)>,
}

enum Certificates {
    Serials {
        first: u64,
        last: u64,
    },
    /// A big-endian number, whose lowest bit stands for `first`.
    Bitmap {
        first: u64,
        bits: Vec<u8>,
    },
    KeyId(Vec<u8>),
}

impl RevokedKeys {
    /// The error is a predicate.
    pub fn parse(bytes: &[u8]) -> Result<Self, Text> {
        if let Some(rest) = bytes.strip_prefix(KRL_MAGIC) {
            return Self::from_krl(rest)
                .ok_or_else(|| "is a damaged revocation list, or one of a later version".into());
        }
        let read = |(number, line): (usize, &str)| {
            let mut words = line.split_whitespace();
            let key = words.next().zip(words.next()).and_then(|(kind, base64)| {
                let plain = parse_public_key(kind, base64).map(|key| key.key_data().clone());
                plain.or_else(|| Some(parse_certificate(kind, base64)?.public_key().clone()))
            });
            key.map(|key| encoded(&key)).ok_or_else(|| text!("has no public key on line {}", number))
        };
        let keys = significant_lines(&files::decode(bytes)).map(read).collect::<Result<_, _>>()?;
        Ok(Self { keys, ..Self::default() })
    }

    fn from_krl(mut rest: &[u8]) -> Option<Self> {
        (rest.try_get_u32().ok()? == KRL_VERSION).then_some(())?;
        // The list's own version, date and flags, then a reserved string and a comment.
        rest = rest.get(24..)?;
        string(&mut rest).and_then(|_| string(&mut rest))?;
        let mut revoked = Self::default();
        while let Ok(kind) = rest.try_get_u8() {
            let section = string(&mut rest)?;
            match kind {
                1 => revoked.read_certificates(section)?,
                2 | 3 | 5 => revoked.keys.extend(strings(section)?),
                // A signature, which `ssh` does not check either.
                4 => drop(string(&mut rest)?),
                255 => skip_extension(section)?,
                _ => return None,
            }
        }
        Some(revoked)
    }

    fn read_certificates(&mut self, mut rest: &[u8]) -> Option<()> {
        let (authority, _reserved) = (string(&mut rest)?, string(&mut rest)?);
        let mut add = |revoked| self.certificates.push((authority.to_vec(), revoked));
        while let Ok(kind) = rest.try_get_u8() {
            let mut data = string(&mut rest)?;
            match kind {
                0x20 => {
                    while !data.is_empty() {
                        let serial = data.try_get_u64().ok()?;
                        add(Certificates::Serials { first: serial, last: serial });
                    }
                }
                0x21 => add(Certificates::Serials { first: data.try_get_u64().ok()?, last: data.try_get_u64().ok()? }),
                0x22 => {
                    add(Certificates::Bitmap { first: data.try_get_u64().ok()?, bits: string(&mut data)?.to_vec() });
                }
                0x23 => strings(data)?.into_iter().map(Certificates::KeyId).for_each(&mut add),
                0x39 => skip_extension(data)?,
                _ => return None,
            }
        }
        Some(())
    }

    /// Whether they include the key, its certificate, or the authority that signed that.
    pub fn include(&self, shown: &Presented) -> bool {
        let has_key = |key: &KeyData| {
            let key = encoded(key);
            let digests = [&SHA1_FOR_LEGACY_USE_ONLY, &SHA256].map(|algorithm| digest(algorithm, &key));
            self.keys.iter().any(|revoked| *revoked == key || digests.iter().any(|sum| sum.as_ref() == revoked))
        };
        let has_certificate = |certificate: &Certificate| {
            let signer = encoded(certificate.signature_key());
            let mut of_signer = self.certificates.iter().filter(|(key, _)| key.is_empty() || *key == signer);
            has_key(certificate.signature_key()) || of_signer.any(|(_, revoked)| revoked.include(certificate))
        };
        has_key(shown.key.key_data()) || shown.certificate.as_ref().is_some_and(has_certificate)
    }
}

impl Certificates {
    fn include(&self, certificate: &Certificate) -> bool {
        let serial = certificate.serial();
        match self {
            Self::KeyId(id) => id == certificate.key_id().as_bytes(),
            // It means that the authority gave none.
            _ if serial == 0 => false,
            Self::Serials { first, last } => (*first..=*last).contains(&serial),
            Self::Bitmap { first, bits } => {
                let place = serial.checked_sub(*first).and_then(|place| usize::try_from(place).ok());
                place.is_some_and(|place| {
                    bits.iter().rev().nth(place / 8).is_some_and(|byte| byte >> (place % 8) & 1 == 1)
                })
            }
        }
    }
}

fn encoded(key: &KeyData) -> Vec<u8> {
    PublicKey::from(key.clone()).to_bytes().unwrap_or_default()
}

fn string<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(rest.try_get_u32().ok()?).ok()?;
    rest.split_off(..length)
}

fn strings(mut rest: &[u8]) -> Option<Vec<Vec<u8>>> {
    std::iter::from_fn(|| (!rest.is_empty()).then(|| string(&mut rest).map(<[u8]>::to_vec))).collect()
}

/// None is defined, so one that is marked critical cannot be obeyed.
fn skip_extension(mut data: &[u8]) -> Option<()> {
    string(&mut data)?;
    (data.try_get_u8().ok()? == 0).then_some(())
}

#[cfg(test)]
mod tests {
    use proptest::{collection, prelude::*, sample, test_runner::RngSeed};
    use russh::keys::ssh_key::public::Ed25519PublicKey;

    use super::*;
    use crate::formats::keys::bare;

    fn host_key(number: u8) -> Presented {
        Presented { key: KeyData::from(Ed25519PublicKey([number; 32])).into(), certificate: None }
    }

    #[test]
    fn a_list_of_keys_is_read_however_it_was_saved() {
        let text = format!("\u{feff}# stolen\r\n\r\n  {} old web\r\n", bare(&host_key(1).key));
        let revoked = RevokedKeys::parse(text.as_bytes()).ok().unwrap();
        assert_eq!([1, 2].map(|number| revoked.include(&host_key(number))), [true, false]);
        let problem = RevokedKeys::parse(format!("{text}ssh-ed25519 AAAA").as_bytes()).err().unwrap();
        assert_eq!(problem.plain(), "has no public key on line 4");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(24), ..ProptestConfig::default() })]

        #[test]
        fn a_damaged_list_is_no_panic(sections in collection::vec(sample::select(vec![0, 0, 0, 0, 1, 2, 4, 8, 0x20, 0x22, 255]), 0..40)) {
            let list = [KRL_MAGIC, &KRL_VERSION.to_be_bytes(), &[0; 32], &sections].concat();
            prop_assert!(!RevokedKeys::parse(&list).is_ok_and(|revoked| revoked.include(&host_key(1))));
        }
    }
}
