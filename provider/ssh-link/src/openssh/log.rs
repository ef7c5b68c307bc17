//! Reading `ssh -vv`: the only place where it says how far it came, and whether a forward opened.

use std::time::SystemTime;

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::ChildStderr,
};

use crate::{Cause, Failure, Stage, keys, login_advice, route::Hop, session::OpenError};

const MAX_LINE_BYTES: u64 = 16 * 1024;
const MAX_KEPT_LINES: usize = 32;

pub struct Log {
    stderr: BufReader<ChildStderr>,
    line: Vec<u8>,
    /// What `ssh` would print without `-v`: the server's banner, and its own errors.
    pub said: Vec<String>,
    offered: String,
    keys: Vec<String>,
    agent: Option<String>,
    /// Our own and the server's key exchange proposals.
    proposals: Vec<String>,
}

impl Log {
    pub fn new(stderr: ChildStderr) -> Self {
        let stderr = BufReader::new(stderr);
        Self {
            stderr,
            line: Vec::new(),
            said: Vec::new(),
            offered: String::new(),
            keys: Vec::new(),
            agent: None,
            proposals: Vec::new(),
        }
    }

    /// The next line without its `debugN: `, or `None` once `ssh` has ended. Safe to cancel.
    pub async fn next(&mut self) -> Option<String> {
        (&mut self.stderr)
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut self.line)
            .await
            .ok()
            .filter(|count| *count > 0)?;
        let line = String::from_utf8_lossy(&std::mem::take(&mut self.line)).trim_end().to_owned();
        let keep = |lines: &mut Vec<String>, line: &str| {
            lines.push(line.to_owned());
            lines.drain(..lines.len().saturating_sub(MAX_KEPT_LINES));
        };
        let Some(debug) = line.strip_prefix("debug1: ").or_else(|| line.strip_prefix("debug2: ")) else {
            if !["OpenSSH_", "Authenticated ", super::workspace::HOST_KEY_MARK]
                .iter()
                .any(|start| line.starts_with(start))
            {
                keep(&mut self.said, &line);
            }
            return Some(line);
        };
        if let Some(methods) = debug.strip_prefix("Authentications that can continue: ") {
            self.offered = methods.replace(',', ", ");
        } else if let Some(key) = debug.strip_prefix("Offering public key: ") {
            keep(&mut self.keys, key);
        } else if let Some((_, count)) = debug.split_once("agent returned ") {
            self.agent = Some(count.to_owned());
        } else if ["KEX algorithms: ", "host key algorithms: ", "ciphers ctos: ", "MACs ctos: "]
            .iter()
            .any(|start| debug.starts_with(start))
        {
            keep(&mut self.proposals, debug);
        }
        Some(debug.to_owned())
    }

    /// Why `ssh` ended before it was logged in. `stage` is how far it came.
    pub fn failure(&self, stage: Stage, hop: &Hop) -> Failure {
        let said = self.said.join("\n");
        if let Some((problem, theirs)) =
            said.split_once("no matching ").and_then(|(_, rest)| rest.split_once(" found. Their offer: "))
        {
            let start = [("key exchange", "KEX"), ("host key", "host key"), ("cipher", "ciphers"), ("MAC", "MACs")]
                .into_iter()
                .find_map(|(kind, start)| problem.starts_with(kind).then_some(start));
            let ours = self.proposals.iter().find(|line| start.is_some_and(|start| line.starts_with(start)));
            let ours = ours.and_then(|line| line.split_once(": ")).map_or("", |(_, list)| list);
            return Failure::new(Stage::KeyExchange, Cause::Fatal, format!("we have no {problem} in common"))
                .quoting("server offers", &theirs.replace(',', ", "))
                .quoting("we offer", &ours.replace(',', ", "))
                .hint("set `legacyAlgorithms: true`, or add one of the server's algorithms in ssh_config");
        }
        let failure = match stage {
            Stage::Input => Failure::new(Stage::Input, Cause::Fatal, "`ssh` ended before it connected")
                .hint("`client: \"openssh\"` needs OpenSSH 8.5 or later"),
            Stage::Login => self.login_failure(&said, hop),
            _ => Failure::new(Stage::KeyExchange, Cause::Refused, "the key exchange was cut short")
                .hint("sshd may be restarting or still making its host keys; if this lasts, read its log on the host"),
        };
        failure.quoting("ssh says", &said)
    }

    fn login_failure(&self, said: &str, hop: &Hop) -> Failure {
        let credentials = &hop.credentials;
        let expired = credentials.certificates.iter().find_map(|(source, certificate)| {
            let error = keys::check_validity(certificate, SystemTime::now()).err()?;
            let cause = if matches!(error, keys::KeyError::Expired { .. }) { Cause::Fatal } else { Cause::Rejected };
            Some(Failure::new(Stage::Login, cause, format!("the certificate in {source} {error}")).hint(error.hint()))
        });
        let mut failure = login_advice::from_server_words(said)
            .or(expired)
            .or_else(|| credentials.suspect.clone().filter(|_| self.agent.is_none()))
            .unwrap_or_else(|| login_advice::keys_rejected(&hop.user))
            .quoting("server offers", &self.offered);
        for key in &self.keys {
            // The path of a key that we lent to `ssh` would mean nothing to the user.
            let lent = key.starts_with("/tmp/pulumi-ssh.").then(|| key.split_once(' ')).flatten();
            failure = failure.quoting("offered", lent.map_or(key, |(_, rest)| rest));
        }
        if credentials.any_agent_key {
            failure = failure.quoting("agent", self.agent.as_deref().unwrap_or("0 keys"));
        }
        failure
    }
}

pub enum ForwardEvent {
    Requested,
    Opened,
    Failed(OpenError),
}

/// What a line says about a channel, with that channel's number.
pub fn forward_event(line: &str) -> Option<(u32, ForwardEvent)> {
    let (number, event) = line.split_once("channel ")?.1.split_once(": ")?;
    let event = if event.starts_with("new ") && event.contains("direct-") {
        ForwardEvent::Requested
    } else if event.starts_with("open confirm") {
        ForwardEvent::Opened
    } else {
        let reason = event.strip_prefix("open failed: ")?;
        ForwardEvent::Failed(match reason.split_once(": ").unwrap_or((reason, "")) {
            ("connect failed", said) => OpenError::Refused(said.into()),
            (_, said) => OpenError::Forbidden(said.into()),
        })
    };
    Some((number.parse().ok()?, event))
}
