//! Deciding whether a host's key is the right one.

use std::path::{Path, PathBuf};

use russh::keys::{Algorithm, EcdsaCurve, HashAlg, PublicKey};

use super::{
    Hop, KnownHostsCache, StackKeys,
    pins::jump_host_name,
    stack_keys::{Server, Witness, another_key},
};
use crate::{
    base::{Cause, Failure, Stage, Text, Trace, describe, files, hint, own, shell, text, value},
    formats::{
        algorithms, keys,
        known_hosts::{HostKeys, Presented, Verdict},
        revoked_keys::RevokedKeys,
    },
    spec::HostKeyChecking,
};

const MAX_REVOCATION_LIST_BYTES: usize = 16 << 20;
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
    /// Set for one of the usual known_hosts files under `accept-new`, which count only where no record does.
    usual_file: Option<PathBuf>,
}

pub struct Trust<'a> {
    hop: &'a Hop,
    sources: Vec<Source>,
    pinned: Option<PublicKey>,
    stack_keys: &'a StackKeys,
    revoked: Vec<(PathBuf, RevokedKeys)>,
    /// The types of the keys that the host has shown and that we turned down.
    ruled_out: Vec<Algorithm>,
}

impl<'a> Trust<'a> {
    pub async fn load(hop: &'a Hop, cache: &KnownHostsCache, stack_keys: &'a StackKeys) -> Result<Self, Failure> {
        let rules = &hop.host_key_rules;
        let sources = match &rules.given {
            Some(given) => vec![Source { name: "`hostKey`".into(), keys: given.clone(), usual_file: None }],
            None if rules.checking == HostKeyChecking::Off => Vec::new(),
            None => read_files(hop, cache).await?,
        };
        let pinned = rules.pinned.as_deref().map(PublicKey::from_openssh).transpose().map_err(|_| {
            Failure::new(Stage::Input, Cause::Fatal, "the host key in state is not a public key")
                .hint(hint!("change `triggers` to record it afresh"))
        })?;
        let mut revoked = Vec::new();
        for path in rules.revocation_lists.clone() {
            revoked
                .push(files::off_thread("`RevokedHostKeys`", move || Ok((path.clone(), read_revoked(&path)?))).await?);
        }
        Ok(Self { hop, sources, pinned, stack_keys, revoked, ruled_out: Vec::new() })
    }

    fn demanded_pin(&self) -> Option<&PublicKey> {
        self.pinned.as_ref().filter(|_| self.hop.host_key_rules.goes_by_records())
    }

    /// What other resources have recorded, for one that has no record. It is asked each time, since more keep arriving.
    fn witnesses(&self) -> Vec<Witness> {
        if self.pinned.is_some() || !self.hop.host_key_rules.goes_by_records() {
            return Vec::new();
        }
        let name = jump_host_name(&self.hop.host, self.hop.port);
        let server = if self.hop.is_target() { Server::Target } else { Server::JumpHost(&name) };
        self.stack_keys.witnesses(&self.hop.host_key_rules.pins, server)
    }

    /// The host key algorithms to offer, those of the keys that we know first.
    pub fn algorithms(&self) -> Vec<Algorithm> {
        let (host, port) = name(self.hop);
        let witnessed = self.witnesses().into_iter().map(|witness| witness.key.algorithm());
        let mut known: Vec<_> = self.demanded_pin().map(PublicKey::algorithm).into_iter().chain(witnessed).collect();
        if known.is_empty() {
            known.extend(self.sources.iter().flat_map(|source| source.keys.algorithms(host, port)));
        }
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
        // A list may revoke the host's certificate, or its authority.
        !self.revoked.is_empty() || self.sources.iter().any(|source| source.keys.has_authority(host, port))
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
        let verdicts: Vec<_> =
            self.sources.iter().map(|source| (source, source.keys.verify(host, port, shown))).collect();
        let in_known_hosts = verdicts.iter().find_map(|(source, verdict)| match verdict {
            Verdict::Revoked { line } => Some(text!("{}, line {}", &source.name, *line)),
            _ => None,
        });
        let in_list =
            self.revoked.iter().find(|(_, revoked)| revoked.include(shown)).map(|(path, _)| files::show(path));
        if let Some(place) = in_known_hosts.or(in_list) {
            return Err(refusal(shown, Cause::Fatal, text!("the host key is revoked in {}", place))
                .hint(hint!("give the host a new key, and find out why it still had this one")));
        }
        let is_recorded = self.is_recorded(shown)?;
        if verdicts.iter().any(|(_, verdict)| matches!(verdict, Verdict::Trusted)) {
            return Ok(());
        }
        for (source, verdict) in verdicts {
            match &source.usual_file {
                None => self.demand_match(source, verdict, shown)?,
                Some(path) if !is_recorded => self.refuse_changed_key(source, path, shown, trace)?,
                Some(_) => {}
            }
        }

        let rules = &self.hop.host_key_rules;
        if rules.checking == HostKeyChecking::Strict || rules.given.is_some() {
            let paths = rules.named_file.as_ref().map_or(&rules.usual_files[..], std::slice::from_ref);
            let names = Text::join(paths.iter().map(|path| files::show(path)), ", ");
            let looked_in = if paths.is_empty() { "no file, as ssh_config says".into() } else { names };
            return Err(refusal(shown, Cause::Fatal, "the host is not a known one, and its key must be")
                .evidence(text!("looked in: {}", looked_in))
                .hint(hint!("set `hostKey`, add the host to known_hosts, or set `hostKeyChecking: \"accept-new\"`")));
        }
        Ok(())
    }

    /// False if the stack has no record of the host, and an error if it has another key.
    fn is_recorded(&self, shown: &Presented) -> Result<bool, Failure> {
        let is_shown = |key: &PublicKey| key.key_data() == shown.key.key_data();
        if let Some(pinned) = self.demanded_pin().filter(|pinned| !is_shown(pinned)) {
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
            let mut failure = refusal(shown, Cause::Fatal, "the host key is not the one recorded in state")
                .evidence(text!("recorded: {}", label(pinned)))
                .evidence("no credentials were sent")
                .hint(hint);
            failure.pin_changed = true;
            return Err(failure);
        }
        let witnesses = self.witnesses();
        if witnesses.is_empty() || witnesses.iter().any(|witness| is_shown(&witness.key)) {
            return Ok(self.pinned.is_some() || !witnesses.is_empty());
        }
        let mut failure = refusal(shown, Cause::Fatal, "the host key is not the one that another resource recorded");
        failure.evidence.extend(witnesses.iter().map(Witness::describe));
        Err(failure.evidence("no credentials were sent").hint(another_key()))
    }

    /// For `hostKey`, `knownHostsPath` and `strict`.
    fn demand_match(&self, source: &Source, verdict: Verdict, shown: &Presented) -> Result<(), Failure> {
        let ((host, port), name) = (name(self.hop), &source.name);
        let is_about_certificate = !matches!(verdict, Verdict::Mismatch { .. });
        let details = match verdict {
            Verdict::Mismatch { expected } => expectations(&expected),
            Verdict::BadCertificate { reason } => vec![text!("its certificate was refused: {}", reason)],
            Verdict::Unknown if source.keys.has_authority(host, port) => {
                vec!["expected: a certificate from the `@cert-authority` there".into()]
            }
            _ => return Ok(()),
        };
        // On a first wait, cloud-init may still be about to install the expected key.
        let cause = if self.pinned.is_some() { Cause::Fatal } else { Cause::Rejected };
        let mut failure = refusal(shown, cause, text!("the host key does not match {}", name));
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
        Err(failure.evidence("no credentials were sent").hint(hint))
    }

    /// As `ssh` does, it goes by the plain key once a certificate has not helped.
    fn refuse_changed_key(
        &self,
        source: &Source,
        path: &Path,
        shown: &Presented,
        trace: &Trace,
    ) -> Result<(), Failure> {
        let (host, port) = name(self.hop);
        let plain = Presented { key: shown.key.clone(), certificate: None };
        let Verdict::Mismatch { expected } = source.keys.verify(host, port, &plain) else { return Ok(()) };
        // The name is in parts, so that each is hidden if it is secret.
        let entry = if port == 22 {
            value(shell::quote(&host.to_lowercase()))
        } else {
            text!("'[{}]:{}'", value(host.to_lowercase()), value(port))
        };
        let hint = hint!(
            "if a new machine has this address, drop the old entry with: ssh-keygen -f {} -R {}\n  If not, another \
             machine is answering there",
            value(shell::quote(&path.to_string_lossy())),
            entry
        );
        if self.hop.host_key_rules.tolerates_outdated_entry {
            let (place, key) = (&self.hop.place, label(&shown.key));
            trace.warn(hint.below(text!(
                "{} showed {}, which differs from its entry in {}.",
                place,
                key,
                &source.name
            )));
            return Ok(());
        }
        let mut failure = refusal(shown, Cause::Fatal, text!("the host key does not match {}", &source.name));
        failure.evidence.extend(expectations(&expected));
        Err(failure.evidence("no credentials were sent").hint(hint))
    }
}

fn refusal(shown: &Presented, cause: Cause, summary: impl Into<Text>) -> Failure {
    Failure::new(Stage::HostKey, cause, summary).evidence(text!("host showed: {}", label(&shown.key)))
}

fn expectations(expected: &[String]) -> Vec<Text> {
    expected.iter().take(MAX_EXPECTED_KEYS_SHOWN).map(|key| text!("expected: {}", own(key))).collect()
}

fn read_revoked(path: &Path) -> Result<RevokedKeys, Failure> {
    let bytes = files::read_bytes(path, MAX_REVOCATION_LIST_BYTES);
    let parsed = bytes.map_err(|error| text!("cannot be read: {}", describe(&error)));
    parsed.and_then(|bytes| RevokedKeys::parse(&bytes)).map_err(|problem| {
        let summary = text!("`RevokedHostKeys` in ssh_config names {}, which {}", files::show(path), problem);
        Failure::new(Stage::Input, Cause::Fatal, summary).hint(hint!(
            "give it one public key a line, or make it with `ssh-keygen -k`; an empty file revokes nothing"
        ))
    })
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
        return Ok(vec![Source { name: files::show(path), keys, usual_file: None }]);
    }
    let mut sources = Vec::new();
    for path in &rules.usual_files {
        sources.extend(cache.look_up(path, host, port).await?.map(|keys| Source {
            name: files::show(path),
            keys,
            usual_file: (rules.checking != HostKeyChecking::Strict).then(|| path.clone()),
        }));
    }
    Ok(sources)
}

pub(super) fn label(key: &PublicKey) -> Text {
    text!("{} {}", own(key.algorithm()), own(keys::fingerprint(key)))
}
