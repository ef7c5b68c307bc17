//! Deciding whether a host's key is the right one.

use russh::keys::{Algorithm, EcdsaCurve, HashAlg, PublicKey};

use super::{Hop, KnownHostsCache};
use crate::{
    base::{Cause, Failure, Stage, Text, Trace, files, hint, own, text, value},
    formats::{
        algorithms, keys,
        known_hosts::{HostKeys, Presented, Verdict},
    },
    spec::HostKeyChecking,
};

const MAX_EXPECTED_KEYS_SHOWN: usize = 10;
const HOST_KEY_ALGORITHMS: [Algorithm; 6] = [
    Algorithm::Ed25519,
    Algorithm::Ecdsa { curve: EcdsaCurve::NistP256 },
    Algorithm::Ecdsa { curve: EcdsaCurve::NistP384 },
    Algorithm::Ecdsa { curve: EcdsaCurve::NistP521 },
    Algorithm::Rsa { hash: Some(HashAlg::Sha512) },
    Algorithm::Rsa { hash: Some(HashAlg::Sha256) },
];

struct Source {
    name: Text,
    keys: HostKeys,
    /// False for the usual known_hosts files under `accept-new`: clouds reuse addresses, so those only warn.
    binding: bool,
}

pub struct Trust<'a> {
    hop: &'a Hop,
    sources: Vec<Source>,
    pinned: Option<PublicKey>,
    /// The types of the keys that the host has shown and that we turned down.
    ruled_out: Vec<Algorithm>,
}

impl<'a> Trust<'a> {
    pub async fn load(hop: &'a Hop, cache: &KnownHostsCache) -> Result<Self, Failure> {
        let rules = &hop.host_key_rules;
        let sources = match &rules.given {
            Some(given) => vec![Source { name: "`hostKey`".into(), keys: given.clone(), binding: true }],
            None if rules.checking == HostKeyChecking::Off => Vec::new(),
            None => read_files(hop, cache).await?,
        };
        let pinned = rules.pinned.as_deref().map(PublicKey::from_openssh).transpose().map_err(|_| {
            Failure::new(Stage::Input, Cause::Fatal, "the host key in state is not a public key")
                .hint(hint!("change `triggers` to record it afresh"))
        })?;
        Ok(Self { hop, sources, pinned, ruled_out: Vec::new() })
    }

    /// The pin is the authority only where nothing else is.
    fn demanded_pin(&self) -> Option<&PublicKey> {
        let rules = &self.hop.host_key_rules;
        self.pinned.as_ref().filter(|_| rules.given.is_none() && rules.checking == HostKeyChecking::AcceptNew)
    }

    /// The host key algorithms to offer, those of the keys that we know first.
    pub fn algorithms(&self) -> Vec<Algorithm> {
        let (host, port) = name(self.hop);
        let known: Vec<_> = match self.demanded_pin() {
            Some(pinned) => vec![pinned.algorithm()],
            None => self.sources.iter().flat_map(|source| source.keys.algorithms(host, port)).collect(),
        };
        let among = |types: &[Algorithm], ours: &Algorithm| {
            types.iter().any(|other| other == ours || (other.clone().is_rsa() && ours.clone().is_rsa()))
        };
        let mut algorithms = HOST_KEY_ALGORITHMS.to_vec();
        algorithms.extend(self.hop.legacy_algorithms.then_some(algorithms::LEGACY_SIGNATURE));
        algorithms.extend((self.hop.legacy_algorithms && self.hop.system_ssh.is_none()).then_some(Algorithm::Dsa));
        algorithms.retain(|ours| !among(&self.ruled_out, ours));
        algorithms.sort_by_key(|ours| !among(&known, ours));
        algorithms
    }

    pub fn takes_certificates(&self) -> bool {
        let (host, port) = name(self.hop);
        self.sources.iter().any(|source| source.keys.has_authority(host, port))
    }

    /// A bare fingerprint does not say which of the host's keys it belongs to, so each type has to be asked for.
    pub fn may_match_another_type(&self) -> bool {
        self.sources.iter().any(|source| source.keys.has_bare_fingerprint()) && !self.algorithms().is_empty()
    }

    pub fn judge(&mut self, shown: &Presented, trace: &Trace) -> Result<(), Failure> {
        self.verdict(shown, trace).inspect_err(|_| self.ruled_out.push(shown.key.algorithm()))
    }

    fn verdict(&self, shown: &Presented, trace: &Trace) -> Result<(), Failure> {
        let (host, port) = name(self.hop);
        let refuse = |cause, summary: Text| {
            Failure::new(Stage::HostKey, cause, summary).evidence(text!("host showed: {}", label(&shown.key)))
        };
        let verdicts: Vec<_> =
            self.sources.iter().map(|source| (source, source.keys.verify(host, port, shown))).collect();
        for (source, verdict) in &verdicts {
            if let Verdict::Revoked { line } = verdict {
                return Err(refuse(Cause::Fatal, text!("the host key is revoked in {}, line {}", &source.name, *line))
                    .hint(hint!("give the host a new key, and find out why it still had this one")));
            }
        }
        if let Some(pinned) = self.demanded_pin().filter(|pinned| pinned.key_data() != shown.key.key_data()) {
            let hint = if self.hop.is_target() {
                hint!(
                    "if the VM was replaced, set `machine` to its id; if it was rebuilt and kept its id, change \
                     `triggers` or set `hostKey` to the new key; if neither, another machine is answering at this address"
                )
            } else {
                hint!(
                    "if this jump host was rebuilt or replaced, put its id in `triggers` or set its `hostKey` to the new \
                     key, since `machine` is for the host behind it; if not, another machine is answering at this address"
                )
            };
            let mut failure = refuse(Cause::Fatal, "the host key is not the one recorded in state".into())
                .evidence(text!("recorded: {}", label(pinned)))
                .evidence("no credentials were sent")
                .hint(hint);
            failure.pin_changed = true;
            return Err(failure);
        }
        if verdicts.iter().any(|(_, verdict)| matches!(verdict, Verdict::Trusted)) {
            return Ok(());
        }

        for (source, verdict) in verdicts {
            let (name, is_about_certificate) = (&source.name, !matches!(verdict, Verdict::Mismatch { .. }));
            let details = match verdict {
                Verdict::Mismatch { expected } => {
                    expected.iter().take(MAX_EXPECTED_KEYS_SHOWN).map(|key| text!("expected: {}", own(key))).collect()
                }
                Verdict::BadCertificate { reason } => vec![text!("its certificate was refused: {}", reason)],
                Verdict::Unknown if source.binding && source.keys.has_authority(host, port) => {
                    vec!["expected: a certificate from the `@cert-authority` there".into()]
                }
                _ => continue,
            };
            if source.binding {
                // On a first wait, cloud-init may still be about to install the expected key.
                let cause = if self.pinned.is_some() { Cause::Fatal } else { Cause::Rejected };
                let mut failure = refuse(cause, text!("the host key does not match {}", name));
                failure.evidence.extend(details);
                failure.pin_changed = self.pinned.as_ref().is_some_and(|pin| pin.key_data() != shown.key.key_data());
                let hint = if is_about_certificate {
                    hint!(
                        "have the host's key signed with `ssh-keygen -h -n {}`, and give sshd that `HostCertificate`",
                        value(host)
                    )
                } else {
                    hint!(
                        "if the machine was rebuilt or replaced, put its new key in {}; if not, another machine is \
                         answering at this address",
                        name
                    )
                };
                return Err(failure.evidence("no credentials were sent").hint(hint));
            }
            if self.pinned.is_none() {
                trace.warn(text!(
                    "{} showed {}, which differs from its entry in {}. That is normal for a new machine at a \
                     reused address, so the key was accepted. Set `hostKey` or `knownHostsPath` to demand a known one.",
                    &self.hop.place,
                    label(&shown.key),
                    name
                ));
            }
            return Ok(());
        }

        let rules = &self.hop.host_key_rules;
        if rules.checking == HostKeyChecking::Strict || rules.given.is_some() {
            let paths = rules.named_file.as_ref().map_or(&rules.usual_files[..], std::slice::from_ref);
            let names = Text::join(paths.iter().map(|path| files::show(path)), ", ");
            let looked_in = if paths.is_empty() { "no file, as ssh_config says".into() } else { names };
            return Err(refuse(Cause::Fatal, "the host is not a known one, and its key must be".into())
                .evidence(text!("looked in: {}", looked_in))
                .hint(hint!("set `hostKey`, add the host to known_hosts, or set `hostKeyChecking: \"accept-new\"`")));
        }
        Ok(())
    }
}

/// The name and port to look up. As in OpenSSH, an alias stands for both.
fn name(hop: &Hop) -> (&str, u16) {
    hop.host_key_rules.alias.as_deref().map_or((&hop.host, hop.port), |alias| (alias, 22))
}

async fn read_files(hop: &Hop, cache: &KnownHostsCache) -> Result<Vec<Source>, Failure> {
    let (rules, (host, port)) = (&hop.host_key_rules, name(hop));
    if let Some(path) = &rules.named_file {
        let keys = cache.look_up(path, host, port).await?;
        let keys = keys.map_err(|error| files::unreadable("connection.knownHostsPath", path, &error))?;
        return Ok(vec![Source { name: files::show(path), keys, binding: true }]);
    }
    let (mut sources, binding) = (Vec::new(), rules.checking == HostKeyChecking::Strict);
    for path in &rules.usual_files {
        sources.extend(cache.look_up(path, host, port).await?.map(|keys| Source {
            name: files::show(path),
            keys,
            binding,
        }));
    }
    Ok(sources)
}

fn label(key: &PublicKey) -> Text {
    text!("{} {}", own(key.algorithm()), own(keys::fingerprint(key)))
}
