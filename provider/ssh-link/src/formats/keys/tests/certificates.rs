use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::Workshop;
use crate::formats::keys::{KeyError, check_validity, load_user_certificate};

#[test]
fn a_user_certificate_loads_however_it_is_pasted() {
    let shop = Workshop::new();
    shop.key("ca", "-t ed25519");
    let public = shop.key("key", "-t ecdsa");
    shop.sign("ca", "key", "-n root");
    let clean = shop.read("key-cert.pub");
    let line = clean.trim_end().trim_end_matches(" me@laptop");
    for text in [clean.clone(), format!("\u{feff}  {line}\r\n"), format!("\"{line}\\n\""), line.replace(' ', "\t")] {
        let certificate = load_user_certificate(&text).unwrap();
        assert_eq!(certificate.public_key(), public.key_data());
        assert_eq!(check_validity(&certificate, SystemTime::now()), Ok(()));
    }
}

#[test]
fn what_is_not_a_user_certificate_is_named() {
    let shop = Workshop::new();
    shop.key("key", "-t ed25519");
    shop.sign("key", "key", "-h");
    let host_certificate = shop.read("key-cert.pub");
    for (text, error) in [
        (host_certificate.as_str(), KeyError::IsHostCertificate),
        (&host_certificate[..200], KeyError::Corrupt),
        (&shop.read("key"), KeyError::IsPrivateKey),
        (&shop.read("key.pub"), KeyError::IsPublicKey),
        ("~/.ssh/id_ed25519-cert.pub", KeyError::IsPath),
        ("\n", KeyError::Empty),
        ("yes", KeyError::NotACertificate),
    ] {
        assert_eq!(load_user_certificate(text).err(), Some(error), "{text}");
    }
}

#[test]
fn validity_includes_the_start_but_not_the_end_and_is_told_in_utc() {
    let shop = Workshop::new();
    shop.key("key", "-t ed25519");
    let certificate = shop.sign("key", "key", "-V 20240229010203Z:20240301000000Z");
    let at = |seconds| check_validity(&certificate, UNIX_EPOCH + Duration::from_secs(seconds));
    let (start, end) = (certificate.valid_after(), certificate.valid_before());
    assert_eq!(at(start - 1).unwrap_err().to_string(), "is not valid until 2024-02-29 01:02:03 UTC");
    assert_eq!((at(start), at(end - 1)), (Ok(()), Ok(())));
    assert_eq!(at(end).unwrap_err().to_string(), "expired at 2024-03-01 00:00:00 UTC");
}
