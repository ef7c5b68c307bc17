use proptest::prelude::*;

use super::{PASSPHRASE, Workshop, seeded};
use crate::base::files;
use crate::formats::keys::text::encode_base64;
use crate::formats::keys::{bare, check_private_key, load_private_key, load_user_certificate, public_half};

/// One key in each kind of layout, and its public half.
fn samples() -> (Vec<String>, String) {
    let shop = Workshop::new();
    let public = shop.key("key", r"-t ecdsa -C CORP\nina@laptop");
    let texts = vec![
        shop.read("key"),
        shop.rewritten("key", "-m PEM -N ''"),
        shop.rewritten("key", &format!("-m PEM -N {PASSPHRASE}")),
        shop.rewritten("key", "-m PKCS8 -N ''"),
        shop.putty("key", 2, "empty"),
        shop.putty("key", 3, "passphrase"),
    ];
    (texts, bare(&public))
}

#[test]
fn sloppy_text_loads_like_the_clean_key() {
    let (texts, public) = samples();
    for clean in texts {
        for text in [
            clean.replace('\n', "\r\n"),
            clean.replace('\n', "\r"),
            clean.replace('\n', "\n\n"),
            format!("\n    {}", clean.replace('\n', "\n    ")),
            clean.replace('\n', "\n\t"),
            clean.replace('\n', "  \n"),
            clean.replace('\n', "\\n"),
            clean.replace('\n', "\\r\\n"),
            clean.replace('\n', " "),
            clean.trim_end().to_owned(),
            format!("\u{feff}{clean}"),
            format!("\"{}\"\n", clean.replace('\n', "\\n")),
            format!("'{clean}'"),
            format!("Bag Attributes\n    friendlyName: deploy\n{clean}\nsent from my phone"),
            encode_base64(clean.as_bytes()),
        ] {
            let key = load_private_key(&text, Some(PASSPHRASE)).map(|key| bare(key.public_key()));
            assert_eq!(key.as_ref(), Ok(&public), "{text}");
        }
    }
}

#[test]
fn pem_loads_without_any_line_break_or_with_doubled_escapes() {
    let (texts, public) = samples();
    for clean in texts.iter().filter(|text| text.starts_with("-----")) {
        for text in [clean.replace('\n', ""), clean.replace('\n', r"\\n").replace('/', r"\/")] {
            assert_eq!(bare(load_private_key(&text, Some(PASSPHRASE)).unwrap().public_key()), public);
        }
    }
}

#[test]
fn a_putty_comment_may_be_empty_or_end_in_a_space() {
    let shop = Workshop::new();
    for (name, comment) in [("blank", ""), ("spaced", "my key: ")] {
        shop.key(name, "-t ed25519");
        let mut key = load_private_key(&shop.read(name), None).unwrap();
        key.set_comment(comment);
        shop.write(name, &key.to_openssh(russh::keys::ssh_key::LineEnding::LF).unwrap());
        let loaded = load_private_key(&shop.putty(name, 3, "empty"), None).unwrap();
        assert_eq!(loaded.public_key(), key.public_key());
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn every_encoding_gives_the_same_text(text in "[^\u{feff}]{0,40}") {
        let marked = format!("\u{feff}{text}");
        let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [text.as_bytes(), marked.as_bytes(), &little, &big] {
            prop_assert_eq!(&files::decode(bytes), &text);
        }
    }
}

#[test]
fn damaged_text_never_panics_and_the_quick_check_agrees_with_loading() {
    let (texts, _) = samples();
    let edits = (0..texts.len(), any::<prop::sample::Index>(), 0..80_usize, "[-A-Za-z0-9:,=é \n\\\\]{0,3}");
    proptest!(seeded(600), |((sample, place, removed, inserted) in edits)| {
        let clean = &texts[sample];
        let start = place.index(clean.len());
        let text = format!("{}{inserted}{}", &clean[..start], clean.get(start + removed..).unwrap_or_default());
        prop_assert_eq!(check_private_key(&text, false), load_private_key(&text, None).map(drop));
        if let Err(error) = check_private_key(&text, true) {
            prop_assert_eq!(load_private_key(&text, Some(PASSPHRASE)).err(), Some(error));
        }
        prop_assert!(load_user_certificate(&text).is_err());
        public_half(&text);
    });
}
