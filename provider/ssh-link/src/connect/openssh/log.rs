//! Reading `ssh -vv`: the only place where it says how far it came, and whether a forward opened.

use std::time::SystemTime;

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::ChildStderr,
};

use russh::keys::agent::AgentIdentity;

use crate::{
    base::{Cause, Failure, Stage, Text, hint, quote, text, value},
    connect::{
        mismatch,
        verdict::{self, Facts, LoginEnd, Unsigned},
    },
    formats::keys,
    route::{
        Hop,
        credentials::{Source, agent},
    },
};

const MAX_LINE_BYTES: u64 = 16 * 1024;
const MAX_KEPT_LINES: usize = 32;

#[derive(Default)]
pub struct Log {
    stderr: Option<BufReader<ChildStderr>>,
    line: Vec<u8>,
    /// What `ssh` would print without `-v`: the server's banner, and its own errors.
    pub said: Vec<String>,
    offered: String,
    keys: Vec<String>,
    config_files: Vec<String>,
    absent_keys: Vec<String>,
    /// Our own and the server's key exchange proposals.
    proposals: Vec<String>,
    lacks_signature_algorithm: bool,
    /// Set once the server has said that it would take a key.
    banner_after_key: Option<bool>,
}

impl Log {
    pub fn new(stderr: Option<ChildStderr>) -> Self {
        Self { stderr: stderr.map(BufReader::new), ..Self::default() }
    }

    /// The next line without its `debugN: `, or `None` once `ssh` has ended. Safe to cancel.
    pub async fn next(&mut self) -> Option<String> {
        let mut limited = self.stderr.as_mut()?.take(MAX_LINE_BYTES);
        limited.read_until(b'\n', &mut self.line).await.ok().filter(|count| *count > 0)?;
        let line = String::from_utf8_lossy(&std::mem::take(&mut self.line)).trim_end().to_owned();
        let keep = |lines: &mut Vec<String>, line: &str| {
            lines.push(line.to_owned());
            lines.drain(..lines.len().saturating_sub(MAX_KEPT_LINES));
        };
        let Some(debug) = line.strip_prefix("debug1: ").or_else(|| line.strip_prefix("debug2: ")) else {
            if !["OpenSSH_", "Authenticated to ", super::workspace::HOST_KEY_MARK]
                .iter()
                .any(|start| line.starts_with(start))
            {
                // Behind our relay, `ssh` has no address to name.
                keep(&mut self.said, &line.replace(" UNKNOWN port 65535", " the server"));
            }
            if let Some(has_banner) = &mut self.banner_after_key {
                *has_banner |= !line.contains(" UNKNOWN port 65535") && !line.contains("signing failed");
            }
            return Some(line);
        };
        self.lacks_signature_algorithm |= debug.contains("no mutual signature algorithm");
        if let Some(methods) = debug.strip_prefix("Authentications that can continue: ") {
            (self.offered, self.banner_after_key) = (methods.replace(',', ", "), None);
        } else if debug.starts_with("Server accepts key") {
            self.banner_after_key = Some(false);
        } else if let Some(key) = debug.strip_prefix("Offering public key: ") {
            keep(&mut self.keys, key);
        } else if let Some(path) =
            debug.strip_prefix("Reading configuration data ").filter(|path| !path.starts_with("/etc/"))
        {
            keep(&mut self.config_files, path);
        } else if let Some(path) = debug.strip_prefix("identity file ").and_then(|rest| rest.strip_suffix(" type -1")) {
            if !path.ends_with("-cert") {
                keep(&mut self.absent_keys, path);
            }
        } else if ["KEX algorithms: ", "host key algorithms: ", "ciphers ctos: ", "MACs ctos: "]
            .iter()
            .any(|start| debug.starts_with(start))
        {
            keep(&mut self.proposals, debug);
        }
        Some(debug.to_owned())
    }

    pub fn has_had_an_answer(&self) -> bool {
        !self.offered.is_empty()
    }

    /// Why `ssh` ended before it came to the login. `stage` is how far it came.
    pub fn failure(&self, hop: &Hop, stage: Stage) -> Failure {
        let said = self.said.join("\n");
        if let Some((problem, theirs)) =
            said.split_once("no matching ").and_then(|(_, rest)| rest.split_once(" found. Their offer: "))
        {
            let start = [("key exchange", "KEX"), ("host key", "host key"), ("cipher", "ciphers"), ("MAC", "MACs")]
                .into_iter()
                .find_map(|(kind, start)| problem.starts_with(kind).then_some(start));
            let ours = self.proposals.iter().find(|line| start.is_some_and(|start| line.starts_with(start)));
            let ours = ours.and_then(|line| line.split_once(": ")).map_or("", |(_, list)| list);
            let theirs = theirs.lines().next().unwrap_or_default();
            let [ours, theirs] = [ours, theirs].map(|names| names.trim().split(',').collect::<Vec<_>>());
            return mismatch::no_common_algorithm(hop, problem, &ours, &theirs);
        }
        let failure = match stage {
            Stage::Input => Failure::new(Stage::Input, Cause::Fatal, "`ssh` ended before it connected")
                .hint(hint!("`client: \"openssh\"` needs OpenSSH 8.5 or later")),
            _ => mismatch::cut_short(),
        };
        failure.quoting("ssh says", &said)
    }

    /// `link_closed` is whether the byte stream under `ssh` has ended.
    pub async fn login_failure(&self, hop: &Hop, link_closed: bool) -> Failure {
        let (credentials, said, mut notes) = (&hop.credentials, self.said.join("\n"), Vec::new());
        let agent =
            if credentials.uses_agent() { agent::find(&credentials.agents, &mut notes).await } else { Ok(None) };
        let agent = agent.unwrap_or_default();
        let in_agent = agent.iter().flat_map(|agent| &agent.identities).filter_map(|identity| match identity {
            AgentIdentity::Certificate { certificate, .. } => Some((&Source::Agent, certificate)),
            AgentIdentity::PublicKey { .. } => None,
        });
        let (mut expired, mut too_early) = (None, None);
        for (source, certificate) in credentials.certificates.iter().map(|(source, one)| (source, one)).chain(in_agent)
        {
            let source = if *source == Source::Agent { "the agent".into() } else { Text::from(source) };
            let fingerprint = keys::fingerprint(&certificate.public_key().clone().into());
            let no_other_key = self.keys.iter().all(|offered| offered.contains(&fingerprint));
            match keys::check_validity(certificate, SystemTime::now()) {
                Err(error @ keys::KeyError::Expired { .. }) if no_other_key => expired = Some((source, error)),
                Err(error) => {
                    notes.push(text!("the certificate in {} {}", source, error));
                    too_early =
                        too_early.or(Some(error).filter(|error| matches!(error, keys::KeyError::NotYetValid { .. })));
                }
                Ok(()) => notes.push(verdict::principals(certificate)),
            }
        }
        let facts = Facts {
            end: match link_closed {
                _ if said.contains("Received disconnect") => LoginEnd::Dismissed,
                // When PAM turns an account away, sshd sends the reason as a banner and hangs up.
                true if self.banner_after_key == Some(true) => LoginEnd::Dismissed,
                true if !said.contains("Permission denied (") => LoginEnd::Lost,
                _ => LoginEnd::Answered,
            },
            offered: self.offered.split(", ").filter_map(|method| method.parse().ok()).collect(),
            keys_tried: self.keys.len(),
            partly_accepted: said.contains("with partial success"),
            server_words: said.clone(),
            expired: expired.as_ref().map(|(_, error)| *error),
            too_early,
            unusable_key: credentials.suspect.clone().filter(|_| agent.is_none()),
            unsigned: said.contains("signing failed").then(|| {
                if said.contains("agent") || said.contains("-SK ") { Unsigned::Agent } else { Unsigned::DamagedKey }
            }),
            may_need_sha1: self.lacks_signature_algorithm && !hop.legacy_algorithms,
            ..Facts::default()
        };
        let mut failure = facts.verdict(hop);
        failure.evidence.extend(expired.map(|(source, _)| text!("expired: the certificate in {}", source)));
        if !self.offered.is_empty() {
            failure.evidence.push(text!("server offers: {}", quote(&self.offered)));
        }
        for key in &self.keys {
            // The path of a key that we lent to `ssh` would mean nothing to the user.
            let lent = key.starts_with("/tmp/pulumi-ssh.").then(|| key.split_once(' ')).flatten();
            let key = lent.map_or(key.as_str(), |(_, rest)| rest).replace(" explicit", "");
            failure.evidence.push(text!("offered: {}", quote(&key)));
        }
        failure.evidence.extend(notes);
        if !credentials.has_given_key {
            let list = |paths: &[String]| Text::join(paths.iter().map(value), ", ");
            let files = if self.config_files.is_empty() { "none".into() } else { list(&self.config_files) };
            failure.evidence.push(text!("ssh_config files read: {}", files));
            if !self.absent_keys.is_empty() {
                failure.evidence.push(text!("key files not found: {}", list(&self.absent_keys)));
            }
        }
        failure.quoting("ssh says", &said)
    }
}
