use russh::keys::ssh_key::{Certificate, PublicKey};

use super::plain;
use crate::formats::keys::tests::Workshop;
use crate::formats::keys::{bare, fingerprint};
use crate::formats::known_hosts::{HostKeys, Presented, Verdict};

struct HostId {
    shop: Workshop,
    authority: String,
    host_key: PublicKey,
}

impl HostId {
    fn new(authority_options: &str) -> Self {
        let shop = Workshop::new();
        Self { authority: bare(&shop.key("ca", authority_options)), host_key: shop.key("host", "-t ed25519"), shop }
    }

    fn certified(&self, options: &str) -> Presented {
        Presented { key: self.host_key.clone(), certificate: Some(self.shop.sign("ca", "host", options)) }
    }

    fn verdict(&self, more_lines: &str, presented: &Presented) -> Verdict {
        let text = format!("@cert-authority *.test {}\n{more_lines}", self.authority);
        HostKeys::from_known_hosts(&text).verify("Web.test", 22, presented)
    }
}

fn assert_bad(verdict: &Verdict, words: &str) {
    assert!(matches!(verdict, Verdict::BadCertificate { reason } if reason.plain().contains(words)), "{verdict:?}");
}

#[test]
fn a_certificate_for_the_host_is_trusted() {
    for authority in ["-t ed25519", "-t ecdsa", "-t rsa -b 2048"] {
        let site = HostId::new(authority);
        for options in ["-h -n db.test,web.test -V -1h:+1h", "-h -n *.test"] {
            assert_eq!(site.verdict("", &site.certified(options)), Verdict::Trusted, "{authority} {options}");
        }
    }
}

#[test]
fn a_faulty_certificate_is_explained_unless_its_key_is_on_record() {
    let site = HostId::new("-t rsa -b 2048");
    for (options, words) in [
        ("-n web.test", "is a user certificate"),
        ("-h -n db.test", "is for db.test, not for web.test"),
        ("-h -n web.test -V 20200101Z:20200102Z", "expired at 2020-01-02 00:00:00 UTC"),
        ("-h -n web.test -V +1d:+2d", "is not valid until"),
        ("-h -n web.test -O critical:odd=1", "critical options: odd"),
        ("-h", "names no host"),
        ("-h -t ssh-rsa", "SHA-1"),
    ] {
        let presented = site.certified(options);
        assert_bad(&site.verdict("", &presented), words);
        assert_eq!(site.verdict(&format!("web.test {}", bare(&site.host_key)), &presented), Verdict::Trusted);
    }
}

#[test]
fn a_certificate_that_was_altered_or_is_for_another_key_is_not_trusted() {
    let site = HostId::new("-t ed25519");
    let genuine = site.certified("-h -n wex.test").certificate.unwrap();
    let mut bytes = genuine.to_bytes().unwrap();
    let start = bytes.windows(8).position(|window| window == b"wex.test").unwrap();
    bytes[start + 2] = b'b';
    let altered = Presented { key: site.host_key.clone(), certificate: Some(Certificate::from_bytes(&bytes).unwrap()) };
    assert_bad(&site.verdict("", &altered), "signature");

    let borrowed = Presented { key: site.shop.key("stranger", "-t ed25519"), ..site.certified("-h") };
    assert_eq!(site.verdict("", &borrowed), Verdict::Unknown);
}

#[test]
fn the_key_the_certificate_or_the_authority_can_be_revoked() {
    let site = HostId::new("-t ed25519");
    let presented = site.certified("-h");
    for revoked in [bare(&site.host_key), site.shop.read("host-cert.pub"), site.authority.clone()] {
        assert_eq!(site.verdict(&format!("@revoked * {revoked}"), &presented), Verdict::Revoked { line: 2 });
    }
}

#[test]
fn an_authority_is_not_a_host_key_nor_the_reverse() {
    let site = HostId::new("-t ed25519");
    assert_eq!(site.verdict("", &plain(&site.authority.parse().unwrap())), Verdict::Unknown);
    let keys = HostKeys::from_known_hosts(&format!("web.test {}", site.authority));
    assert!(matches!(keys.verify("web.test", 22, &site.certified("-h")), Verdict::Mismatch { .. }));
}

#[test]
fn an_authority_given_as_input_demands_its_own_certificate() {
    let (site, elsewhere) = (HostId::new("-t ed25519"), HostId::new("-t ed25519"));
    let (ours, theirs) = (site.certified("-h -n web.test"), elsewhere.certified("-h"));
    for start in ["@cert-authority", "@cert-authority *.test", "cert-authority"] {
        let keys = HostKeys::from_input(&format!("{start} {} our CA", site.authority)).unwrap();
        assert_eq!(keys.verify("web.test", 2222, &ours), Verdict::Trusted);
        assert_bad(&keys.verify("web.test", 22, &plain(&site.host_key)), "showed no certificate");
        assert_bad(&keys.verify("web.test", 22, &theirs), &fingerprint(&elsewhere.authority.parse().unwrap()));
    }
    let keys = HostKeys::from_input(&format!("@cert-authority *.example {}", site.authority)).unwrap();
    assert_bad(&keys.verify("web.test", 22, &ours), "no `@cert-authority` line");
}
