use proptest::prelude::*;
use russh::keys::ssh_key::Algorithm;

use super::plain;
use crate::formats::keys::tests::{Workshop, seeded};
use crate::formats::keys::{bare, fingerprint};
use crate::formats::known_hosts::{HostKeys, Verdict};

#[test]
fn finds_the_lines_that_ssh_keygen_finds() {
    let shop = Workshop::new();
    let (key, stranger) = (shop.key("key", "-t ed25519"), shop.key("stranger", "-t ed25519"));
    let pattern = r"!?([abA*?.]{1,3}|\[[abA*?]{1,2}\]:(2222|\*|2\?))";
    let lines = prop::collection::vec((prop::collection::vec(pattern, 1..4), "[ \t]{0,2}", "[ \t]{1,2}"), 1..6);
    proptest!(seeded(120), |(lines in lines, host in "[ab]{1,2}", is_port_22: bool, is_hashed: bool)| {
        let lines: Vec<String> =
            lines.iter().map(|(hosts, indent, gap)| format!("{indent}{}{gap}{}", hosts.join(","), bare(&key))).collect();
        shop.write("hosts", &format!("# comment\n\n{}\n", lines.join("\n")));
        if is_hashed {
            shop.run("ssh-keygen -H -f hosts");
        }
        let (port, name) = if is_port_22 { (22, host.clone()) } else { (2222, format!("[{host}]:2222")) };
        let found = shop.try_run(&format!("ssh-keygen -f hosts -F {name}")).unwrap_or_default();
        let expected: Vec<String> = found
            .lines()
            .filter_map(|line| line.split_once("found: line "))
            .map(|(_, number)| format!("ssh-ed25519 {} (line {})", fingerprint(&key), number.trim()))
            .collect();
        let verdict = if expected.is_empty() { Verdict::Unknown } else { Verdict::Mismatch { expected } };
        prop_assert_eq!(HostKeys::from_known_hosts(&shop.read("hosts")).verify(&host, port, &plain(&stranger)), verdict);
    });
}

#[test]
fn hashed_names_match_in_any_letter_case() {
    let shop = Workshop::new();
    let key = shop.key("key", "-t ed25519");
    shop.write("hosts", &format!("web.test,[::1]:2222 {}\n", bare(&key)));
    shop.run("ssh-keygen -H -f hosts");
    assert!(shop.read("hosts").starts_with("|1|"));
    let keys = HostKeys::from_known_hosts(&shop.read("hosts"));
    assert_eq!(keys.verify("Web.TEST", 22, &plain(&key)), Verdict::Trusted);
    assert_eq!(keys.verify("::1", 2222, &plain(&key)), Verdict::Trusted);
    assert_eq!(keys.verify("::1", 22, &plain(&key)), Verdict::Unknown);
}

#[test]
fn bad_lines_are_skipped_and_still_counted() {
    let shop = Workshop::new();
    let (key, other) = (shop.key("key", "-t ed25519"), shop.key("other", "-t ecdsa"));
    let (good, wrong) = (bare(&key), bare(&other));
    let mislabelled = wrong.replacen("ecdsa-sha2-nistp256", "ssh-rsa", 1);
    let text = format!(
        "\u{feff}#web {wrong}\n@odd web {wrong}\n|1|?| {wrong}\nweb {mislabelled}\nweb\n{wrong}\n\u{feff}web\t{good} é \n"
    );
    for ending in ["\n", "\r\n", "\r"] {
        let keys = HostKeys::from_known_hosts(&text.replace('\n', ending));
        assert_eq!(keys.verify("web", 22, &plain(&key)), Verdict::Trusted);
        let expected = vec![format!("ssh-ed25519 {} (line 7)", fingerprint(&key))];
        assert_eq!(keys.verify("web", 22, &plain(&other)), Verdict::Mismatch { expected });
    }
}

#[test]
fn a_port_without_keys_of_its_own_borrows_trust_but_not_mismatches() {
    let shop = Workshop::new();
    let (usual, special) = (shop.key("usual", "-t ed25519"), shop.key("special", "-t ed25519"));
    let keys = HostKeys::from_known_hosts(&format!("web {}\n[web]:2200 {}", bare(&usual), bare(&special)));
    assert_eq!(keys.verify("web", 2222, &plain(&usual)), Verdict::Trusted);
    assert_eq!(keys.verify("web", 2222, &plain(&special)), Verdict::Unknown);
    assert!(matches!(keys.verify("web", 2200, &plain(&usual)), Verdict::Mismatch { .. }));
    assert!(matches!(keys.verify("web", 22, &plain(&special)), Verdict::Mismatch { .. }));
}

#[test]
fn the_lines_kept_for_a_host_give_the_verdict_of_the_whole_file() {
    let shop = Workshop::new();
    let keys = ["a", "b"].map(|name| shop.key(name, "-t ed25519"));
    let line = ("(@revoked |@cert-authority )?(a|b|\\*|!a,\\*|\\[a\\]:2200|\\[\\?\\]:2200)", 0..2usize);
    proptest!(seeded(300), |(lines in proptest::collection::vec(line, 0..6), is_port_22: bool)| {
        let text: Vec<_> = lines.iter().map(|(hosts, key)| format!("{hosts} {}", bare(&keys[*key]))).collect();
        let (whole, port) = (HostKeys::from_known_hosts(&text.join("\n")), if is_port_22 { 22 } else { 2200 });
        let answers = |file: &HostKeys| (file.verify("A", port, &plain(&keys[0])), file.has_authority("A", port));
        prop_assert_eq!(answers(&whole.only_for("A", port)), answers(&whole));
    });
}

#[test]
fn revocation_wins_on_the_hosts_it_names() {
    let key = Workshop::new().key("key", "-t ed25519");
    let keys = HostKeys::from_known_hosts(&format!("web1,db {0}\n@revoked web* {0}", bare(&key)));
    assert_eq!(keys.verify("web1", 22, &plain(&key)), Verdict::Revoked { line: 2 });
    assert_eq!(keys.verify("web1", 2222, &plain(&key)), Verdict::Revoked { line: 2 });
    assert_eq!(keys.verify("db", 22, &plain(&key)), Verdict::Trusted);
}

#[test]
fn lists_each_key_type_on_record_once() {
    let shop = Workshop::new();
    let (rsa, ed25519) = (bare(&shop.key("a", "-t rsa -b 2048")), bare(&shop.key("b", "-t ed25519")));
    let keys = HostKeys::from_known_hosts(&format!("web {rsa}\n* {ed25519}\nweb {rsa}\n@cert-authority db {rsa}"));
    assert_eq!(keys.algorithms("web", 22), [Algorithm::Rsa { hash: None }, Algorithm::Ed25519]);
    assert_eq!(keys.algorithms("db", 22), [Algorithm::Ed25519]);
    assert!(keys.has_authority("db", 22) && !keys.has_authority("web", 22));
}
