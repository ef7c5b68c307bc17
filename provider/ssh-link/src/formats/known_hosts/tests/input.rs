use proptest::prelude::*;
use russh::keys::ssh_key::Algorithm;

use super::plain;
use crate::formats::keys::tests::{Workshop, seeded};
use crate::formats::keys::{bare, fingerprint};
use crate::formats::known_hosts::{HostKeys, Verdict};

#[test]
fn every_form_trusts_its_key_and_no_other() {
    let shop = Workshop::new();
    let (key, stranger) = (shop.key("key", "-t ed25519"), shop.key("stranger", "-t ecdsa"));
    let (line, print, spare) = (bare(&key), fingerprint(&key), bare(&shop.key("spare", "-t ed25519")));
    for text in [
        shop.read("key.pub"),
        shop.run("ssh-keygen -l -f key.pub"),
        print.clone(),
        format!("{print}="),
        format!("ED25519 key fingerprint is {print}."),
        format!("# web:22 SSH-2.0-OpenSSH_9.2\nweb {line}\n"),
        format!("[web]:2222 {line}"),
        format!("old-name,10.0.0.5 {line}"),
        format!("\u{feff}\r\n    {spare}\r\n\t{line}  \r\n"),
        format!(r#""{spare} spare\n{line}\n""#),
        format!(r"{spare}\r\n{print}"),
        format!(r"{line} CORP\nina@laptop"),
        format!("{line} replaces {}", fingerprint(&stranger)),
        format!("web {line}\ndb {}", bare(&stranger)),
    ] {
        let keys = HostKeys::from_input(&text).unwrap();
        for port in [22, 2222] {
            assert_eq!(keys.verify("web", port, &plain(&key)), Verdict::Trusted, "{text}");
            assert!(matches!(keys.verify("web", port, &plain(&stranger)), Verdict::Mismatch { .. }), "{text}");
        }
    }
}

#[test]
fn only_a_lone_fingerprint_leaves_the_type_unknown() {
    let shop = Workshop::new();
    let lone = HostKeys::from_input(&fingerprint(&shop.key("key", "-t ed25519"))).unwrap();
    assert!(lone.has_bare_fingerprint() && lone.algorithms("web", 22).is_empty());
    let listed = HostKeys::from_input(&shop.run("ssh-keygen -l -f key.pub")).unwrap();
    assert!(!listed.has_bare_fingerprint());
    assert_eq!(listed.algorithms("web", 22), [Algorithm::Ed25519]);
}

#[test]
fn a_revoked_line_applies_whatever_host_it_names() {
    let key = Workshop::new().key("key", "-t ed25519");
    for revoked in [bare(&key), fingerprint(&key), format!("db {}", bare(&key))] {
        let keys = HostKeys::from_input(&format!("{}\n@revoked {revoked}", bare(&key))).unwrap();
        assert_eq!(keys.verify("web", 22, &plain(&key)), Verdict::Revoked { line: 2 });
    }
}

#[test]
fn a_bad_line_is_named_by_number_and_not_repeated() {
    let shop = Workshop::new();
    let key = shop.key("key", "-t ed25519");
    let line = bare(&key);
    for (bad, words) in [
        (shop.read("key"), "a private key"),
        (shop.run("ssh-keygen -l -E md5 -f key.pub"), "an MD5 fingerprint"),
        (fingerprint(&key)[..30].to_owned(), "a damaged fingerprint"),
        (line[..60].to_owned(), "cut off"),
        (line.replace("ssh-ed25519 ", ""), "lacks the key's type"),
        (format!("@cert-authorty * {line}"), "a marker"),
        (format!("@cert-authority *.test {}", fingerprint(&key)), "whole public key"),
        ("~/.ssh/known_hosts".to_owned(), "knownHostsPath"),
        ("hunter2".to_owned(), "cannot be read"),
    ] {
        let error = HostKeys::from_input(&format!("{line}\n{bad}")).unwrap_err();
        assert!(error.contains(words) && error.contains("line 2"), "{error}");
        assert!(bad.lines().all(|line| !error.contains(line)), "{error}");
    }
    for nothing in ["", "# web:22 SSH-2.0-OpenSSH_9.2", &format!("@revoked * {line}")] {
        assert!(HostKeys::from_input(nothing).unwrap_err().starts_with("has no key to trust"));
    }
}

#[test]
fn no_input_lets_a_stranger_pass_as_trusted_or_unknown() {
    let shop = Workshop::new();
    let (key, stranger) = (shop.key("key", "-t ed25519"), shop.key("stranger", "-t ed25519"));
    let (line, print) = (bare(&key), fingerprint(&key));
    let start = r#"(@revoked |@cert-authority )?(web |db |\* |!web |\[web\]:2222 |\|1\|é |#|")?"#;
    let lines = prop::collection::vec((start, any::<bool>(), r"\n|\\n|\r| "), 1..4);
    proptest!(seeded(500), |(lines in lines, port in prop_oneof![Just(22_u16), Just(2222)])| {
        let lines: Vec<String> = lines
            .iter()
            .map(|(start, is_whole, end)| format!("{start}{}{end}", if *is_whole { &line } else { &print }))
            .collect();
        if let Ok(keys) = HostKeys::from_input(&lines.concat()) {
            let verdict = keys.verify("web", port, &plain(&stranger));
            prop_assert!(!matches!(verdict, Verdict::Trusted | Verdict::Unknown));
        }
    });
}
