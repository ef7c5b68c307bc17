use russh::keys::ssh_key::private::{KeypairData, SkEd25519};
use russh::keys::ssh_key::{LineEnding, PrivateKey, public};

use super::{PASSPHRASE, Workshop};
use crate::formats::keys::text::{decode_base64, encode_base64};
use crate::formats::keys::{KeyError, MAX_KEY_BYTES, check_private_key, load_private_key, public_half};

fn assert_refused(text: &str, error: KeyError) {
    assert_eq!(check_private_key(text, true), Err(error), "{text}");
    assert_eq!(load_private_key(text, Some(PASSPHRASE)).err(), Some(error), "{text}");
}

/// PEM text with the first `old` in its binary contents replaced.
fn patched(pem: &str, old: &[u8], new: &[u8]) -> String {
    let lines: Vec<&str> = pem.lines().collect();
    let mut bytes = decode_base64(&lines[1..lines.len() - 1].concat()).unwrap();
    let start = bytes.windows(old.len()).position(|window| window == old).unwrap();
    bytes.splice(start..start + old.len(), new.iter().copied());
    format!("{}\n{}\n{}\n", lines[0], encode_base64(&bytes), lines[lines.len() - 1])
}

#[test]
fn what_is_not_a_private_key_is_named() {
    let shop = Workshop::new();
    shop.key("key", "-t ecdsa");
    shop.sign("key", "key", "");
    for empty in ["", " \r\n", "\"\"", "\u{feff}"] {
        assert_refused(empty, KeyError::Empty);
    }
    for path in ["~/.ssh/id_rsa", "/run/secrets/key", r"C:\Users\nina\.ssh\key", "deploy.pem", "id_ed25519", "./key"] {
        assert_refused(path, KeyError::IsPath);
    }
    for other in ["hunter2", "undefined", "[object Object]"] {
        assert_refused(other, KeyError::NotAKey);
    }
    assert_refused(&"A".repeat(MAX_KEY_BYTES + 1), KeyError::TooLarge);
    assert_refused(&shop.read("key.pub"), KeyError::IsPublicKey);
    assert_refused(&shop.run("ssh-keygen -e -f key.pub"), KeyError::IsPublicKey);
    assert_refused(&shop.run("ssh-keygen -e -m PKCS8 -f key.pub"), KeyError::IsPublicKey);
    assert_refused(&shop.read("key-cert.pub"), KeyError::IsCertificate);
}

#[test]
fn a_key_with_lines_missing_is_named() {
    let shop = Workshop::new();
    shop.key("key", "-t ecdsa");
    let without = |text: &str, gone: &[usize]| {
        let kept = text.lines().enumerate().filter(|(index, _)| !gone.contains(index));
        kept.map(|(_, line)| line).collect::<Vec<_>>().join("\n")
    };
    let (openssh, putty) = (shop.read("key"), shop.putty("key", 3, "empty"));
    let last = openssh.lines().count() - 1;
    assert_refused(&without(&openssh, &[last]), KeyError::Truncated);
    assert_refused("-----BEGIN", KeyError::Truncated);
    assert_refused(&without(&openssh, &[0]), KeyError::BeginMissing);
    assert_refused(&without(&openssh, &[0, last]), KeyError::BeginMissing);
    assert_refused(&without(&openssh, &[3]), KeyError::Corrupt);
    assert_refused(&without(&shop.rewritten("key", &format!("-m PKCS8 -N {PASSPHRASE}")), &[3]), KeyError::Corrupt);
    assert_refused(&without(&putty, &[putty.lines().count() - 1]), KeyError::Truncated);
    assert_refused(&putty.replace("me@laptop", "edited"), KeyError::Corrupt);
}

#[test]
fn unsupported_keys_are_named() {
    let shop = Workshop::new();
    shop.run("puttygen -q -t dsa -b 1024 --new-passphrase empty -o dsa.ppk");
    shop.run("puttygen dsa.ppk -O private-openssh -o dsa.pem");
    shop.run("puttygen dsa.ppk -O private-openssh-new -o dsa");
    shop.run("openssl pkcs8 -topk8 -nocrypt -in dsa.pem -out dsa.p8");
    for name in ["dsa.ppk", "dsa.pem", "dsa", "dsa.p8"] {
        assert_refused(&shop.read(name), KeyError::Dsa);
    }
    shop.run("puttygen dsa.ppk -O private-sshcom -o sshcom");
    assert_refused(&shop.read("sshcom"), KeyError::UnsupportedFormat);
    assert_refused(&shop.run("openssl ecparam -genkey -name secp256k1"), KeyError::UnsupportedAlgorithm);
    assert_refused(&shop.run("openssl genpkey -algorithm ed448"), KeyError::UnsupportedAlgorithm);

    shop.key("key", "-t ecdsa -m PEM");
    assert_refused(&shop.rewritten("key", &format!("-N {PASSPHRASE} -Z 3des-cbc")), KeyError::UnsupportedCipher);
    for command in ["pkey -traditional -camellia128", "pkcs8 -topk8 -v1 PBE-SHA1-3DES"] {
        let text = shop.run(&format!("openssl {command} -in key -passout file:passphrase"));
        assert_refused(&text, KeyError::UnsupportedCipher);
    }
}

/// ssh-keygen cannot make one without the hardware.
#[test]
fn a_fido_key_is_refused_but_gives_its_public_half_for_the_agent() {
    let point = *Workshop::new().key("key", "-t ed25519").key_data().ed25519().unwrap();
    let pair = SkEd25519::new(public::SkEd25519::new(point, "ssh:"), 1, vec![7; 32]).unwrap();
    let key = PrivateKey::new(KeypairData::SkEd25519(pair), "").unwrap();
    let text = key.to_openssh(LineEnding::LF).unwrap();
    assert_refused(&text, KeyError::SecurityKey);
    assert_eq!(public_half(&text).as_ref(), Some(key.public_key()));
    assert!(KeyError::SecurityKey.hint().0.plain().contains("client: \"openssh\""));
}

#[test]
fn absurd_round_counts_are_refused_without_running_them() {
    let shop = Workshop::new();
    shop.key("key", "-t ecdsa -m PEM");
    // The rounds come just before the count of keys.
    let openssh = shop.rewritten("key", &format!("-N {PASSPHRASE}"));
    assert_refused(&patched(&openssh, &[0, 0, 0, 1, 0, 0, 0, 1], &[0, 15, 0, 0, 0, 0, 0, 1]), KeyError::TooManyRounds);

    let putty = shop.putty("key", 3, "passphrase");
    assert_refused(&putty.replace("Passes: 2", "Passes: 4000000000"), KeyError::TooManyRounds);
    assert_refused(&putty.replace("Memory: 64", "Memory: 4000000000"), KeyError::TooManyRounds);

    let options = "-scrypt -scrypt_N 256 -scrypt_r 1 -scrypt_p 1";
    let scrypt = shop.run(&format!("openssl pkcs8 -topk8 {options} -in key -passout file:passphrase"));
    let costly = patched(&scrypt, &[2, 2, 1, 0, 2, 1, 1, 2, 1, 1], &[2, 2, 64, 0, 2, 1, 127, 2, 1, 127]);
    assert_refused(&costly, KeyError::TooManyRounds);
}
