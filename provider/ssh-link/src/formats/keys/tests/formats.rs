use russh::keys::signature::{Signer, Verifier};
use russh::keys::ssh_key::PublicKey;

use super::{PASSPHRASE, Workshop};
use crate::formats::keys::{KeyError, bare, check_private_key, fingerprint, load_private_key, public_half};

const PASS_OUT: &str = "-passout file:passphrase";

fn loaded(text: &str, passphrase: Option<&str>) -> Result<String, KeyError> {
    load_private_key(text, passphrase).map(|key| bare(key.public_key()))
}

fn assert_plain(text: &str, public: &PublicKey) {
    assert_eq!(check_private_key(text, false), Ok(()), "{text}");
    assert_eq!(loaded(text, Some("not needed")), Ok(bare(public)), "{text}");
    let signature = load_private_key(text, None).unwrap().try_sign(b"hello").unwrap();
    public.key_data().verify(b"hello", &signature).unwrap();
}

fn assert_encrypted(text: &str, public: &PublicKey) {
    assert_eq!(check_private_key(text, true), Ok(()), "{text}");
    assert_eq!(check_private_key(text, false), Err(KeyError::PassphraseMissing), "{text}");
    assert_eq!(loaded(text, Some(PASSPHRASE)), Ok(bare(public)), "{text}");
    assert_eq!(loaded(text, Some("")), Err(KeyError::PassphraseMissing), "{text}");
    assert_eq!(loaded(text, Some("wrong")), Err(KeyError::PassphraseWrong), "{text}");
}

fn assert_openssh_and_putty_load(shop: &Workshop, public: &PublicKey) {
    shop.run("puttygen key -C exported -O private-openssh-new -o exported");
    for text in [shop.read("key"), shop.read("exported"), shop.putty("key", 2, "empty"), shop.putty("key", 3, "empty")]
    {
        assert_plain(&text, public);
    }
    let openssh = shop.rewritten("key", &format!("-N {PASSPHRASE}"));
    for text in [openssh, shop.putty("key", 2, "passphrase"), shop.putty("key", 3, "passphrase")] {
        assert_encrypted(&text, public);
        assert_eq!(public_half(&text).as_ref().map(bare), Some(bare(public)));
    }
}

fn assert_every_format_loads(options: &str) {
    let shop = Workshop::new();
    let public = shop.key("key", options);
    assert_openssh_and_putty_load(&shop, &public);
    shop.write("pem", &shop.rewritten("key", "-m PEM -N ''"));
    assert_plain(&shop.read("pem"), &public);
    assert_plain(&shop.run("openssl pkcs8 -topk8 -nocrypt -in pem"), &public);
    for command in [
        "pkey -traditional -aes128",
        "pkey -traditional -aes192",
        "pkey -traditional -aes256",
        "pkey -traditional -des3",
        "pkcs8 -topk8 -v2 aes256",
        "pkcs8 -topk8 -v2 des3",
        "pkcs8 -topk8 -v2 aes128 -v2prf hmacWithSHA1",
        "pkcs8 -topk8 -scrypt -scrypt_N 16",
    ] {
        assert_encrypted(&shop.run(&format!("openssl {command} -in pem {PASS_OUT}")), &public);
    }
}

#[test]
fn rsa_loads_from_every_format() {
    assert_every_format_loads("-t rsa -b 2048");
}

#[test]
fn ecdsa_loads_from_every_format() {
    for bits in [256, 384, 521] {
        assert_every_format_loads(&format!("-t ecdsa -b {bits}"));
    }
}

#[test]
fn ed25519_loads_from_every_format() {
    let shop = Workshop::new();
    assert_openssh_and_putty_load(&shop, &shop.key("key", "-t ed25519"));

    shop.run("openssl genpkey -algorithm ed25519 -out pem");
    let spki = shop.run("openssl pkey -in pem -pubout");
    let spki = crate::formats::keys::text::decode_base64(spki.lines().nth(1).unwrap()).unwrap();
    let public = PublicKey::from_bytes(&[b"\0\0\0\x0bssh-ed25519\0\0\0\x20", &spki[12..]].concat()).unwrap();
    assert_plain(&shop.read("pem"), &public);
    assert_encrypted(&shop.run(&format!("openssl pkcs8 -topk8 -in pem {PASS_OUT}")), &public);
}

/// Half of all scalars need a sign byte, and half of those on P-521 are a byte short.
#[test]
fn ecdsa_loads_whatever_its_scalar_starts_with() {
    for bits in [256, 384, 521].repeat(8) {
        let shop = Workshop::new();
        let public = shop.key("key", &format!("-t ecdsa -b {bits}"));
        shop.run("puttygen key -O private-openssh -o exported");
        for text in [shop.read("key"), shop.read("exported"), shop.putty("key", 3, "empty")] {
            assert_eq!(loaded(&text, None), Ok(bare(&public)), "{text}");
        }
    }
}

#[test]
fn openssh_ciphers_load() {
    let shop = Workshop::new();
    let public = shop.key("key", "-t ed25519");
    for cipher in ["aes128-ctr", "aes256-cbc", "aes256-gcm@openssh.com", "chacha20-poly1305@openssh.com"] {
        assert_encrypted(&shop.rewritten("key", &format!("-N {PASSPHRASE} -Z {cipher}")), &public);
    }
}

#[test]
fn ec_parameters_before_the_key_are_passed_over() {
    for encoding in ["named_curve", "explicit"] {
        let shop = Workshop::new();
        shop.run(&format!("openssl ecparam -genkey -name prime256v1 -param_enc {encoding} -out pem"));
        assert!(shop.read("pem").starts_with("-----BEGIN EC PARAMETERS"));
        assert_plain(&shop.read("pem"), &shop.run("ssh-keygen -y -f pem").parse().unwrap());
    }
}

#[test]
fn a_passphrase_may_end_in_a_newline() {
    let shop = Workshop::new();
    let public = shop.key("key", "-t ed25519");
    let text = shop.putty("key", 2, "passphrase");
    assert_eq!(loaded(&text, Some(&format!("{PASSPHRASE}\r\n"))), Ok(bare(&public)));
}

#[test]
fn a_wrong_passphrase_that_gives_valid_padding_is_still_wrong() {
    let shop = Workshop::new();
    shop.key("key", "-t ecdsa");
    let text = shop.rewritten("key", &format!("-m PEM -N {PASSPHRASE}"));
    for guess in 0..2000 {
        assert_eq!(loaded(&text, Some(&guess.to_string())), Err(KeyError::PassphraseWrong));
    }
}

#[test]
fn public_keys_print_as_ssh_keygen_prints_them() {
    let shop = Workshop::new();
    shop.key("key", "-t ecdsa -m PEM");
    let public = public_half(&shop.read("key.pub")).unwrap();
    assert_eq!(format!("{} me@laptop\n", bare(&public)), shop.read("key.pub"));
    assert_eq!(shop.run("ssh-keygen -l -f key.pub"), format!("256 {} me@laptop (ECDSA)\n", fingerprint(&public)));
    assert_eq!(public_half(&shop.read("key")), None);
}
