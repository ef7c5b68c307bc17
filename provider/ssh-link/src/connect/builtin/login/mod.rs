//! Logging in: `none`, then keys, then the password, for as many rounds as the server requires.

mod identities;
mod prompt;
mod report;

use std::time::SystemTime;

use russh::{
    MethodKind, MethodSet,
    client::{AuthResult, Handle, KeyboardInteractiveAuthResponse as Interactive},
    keys::{HashAlg, PrivateKeyWithHashAlg},
};

use self::{identities::Identity, report::Report};
use super::handler::{Handler, LinkState};
use crate::{
    base::{Failure, own, text},
    connect::{
        network::Handshake,
        retry::{PasswordBudget, PasswordLimit},
        verdict::{self, LoginEnd},
    },
    formats::keys::{self, KeyError},
    route::{
        Hop,
        credentials::{
            Source,
            agent::{self, Agent},
        },
    },
};

/// A server that keeps asking, or keeps reporting partial success, is not going to stop.
const MAX_ROUNDS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Answer {
    In,
    /// That was right, and the server wants more.
    Partly,
    No,
}

struct Login<'a> {
    handle: &'a mut Handle<Handler>,
    link: &'a LinkState,
    hop: &'a Hop,
    /// The methods that the server takes next.
    methods: MethodSet,
    /// How much of the banner had come by the last answer.
    banner_bytes: usize,
    agent: Option<Agent>,
    /// Listed when first needed, so that a password login never talks to the agent.
    untried: Option<std::vec::IntoIter<Identity>>,
    report: Report,
}

pub async fn log_in(handle: &mut Handle<Handler>, link: &LinkState, handshake: &Handshake<'_>) -> Result<(), Failure> {
    let hop = handshake.hop;
    let first = handle.authenticate_none(&hop.user).await;
    let mut login = Login {
        handle,
        link,
        hop,
        methods: MethodSet::empty(),
        banner_bytes: 0,
        agent: None,
        untried: None,
        report: Report::default(),
    };
    let mut answer = login.take(first.ok());
    for _ in 0..MAX_ROUNDS {
        if answer == Answer::In {
            break;
        }
        answer = login.try_keys().await?;
        if answer == Answer::No {
            answer = login.try_password(handshake.passwords, handshake.attempt.purpose.password_limit()).await;
        }
        if answer == Answer::No {
            break;
        }
    }
    if answer == Answer::In { Ok(()) } else { Err(login.report.into_failure(hop, &link.heard())) }
}

impl Login<'_> {
    /// When the connection is gone, russh gives either no result or a failure with no methods left.
    fn take(&mut self, result: Option<AuthResult>) -> Answer {
        let (methods, answer) = match result {
            Some(AuthResult::Success) => return Answer::In,
            Some(AuthResult::Failure { remaining_methods, partial_success }) => {
                (remaining_methods, if partial_success { Answer::Partly } else { Answer::No })
            }
            None => (MethodSet::empty(), Answer::No),
        };
        let heard = self.link.heard();
        // When PAM turns an account away, sshd sends the reason as a banner and hangs up.
        let gave_a_reason = heard.farewell.is_some() || heard.banner.len() > self.banner_bytes;
        self.banner_bytes = heard.banner.len();
        if !methods.is_empty() {
            self.report.facts.offered = methods.to_vec();
        } else if self.link.is_closed() || self.handle.is_closed() {
            self.report.facts.end = if gave_a_reason { LoginEnd::Dismissed } else { LoginEnd::Lost };
        }
        self.methods = methods;
        answer
    }

    /// The password methods on offer that ssh_config allows.
    fn password_methods(&self) -> Vec<MethodKind> {
        let credentials = &self.hop.credentials;
        [
            (MethodKind::Password, credentials.no_password),
            (MethodKind::KeyboardInteractive, credentials.no_keyboard_interactive),
        ]
        .into_iter()
        .filter_map(|(method, forbidden)| (!forbidden && self.methods.contains(&method)).then_some(method))
        .collect()
    }

    async fn try_keys(&mut self) -> Result<Answer, Failure> {
        let credentials = &self.hop.credentials;
        // With only a password given, keys that lie around are used only where the server insists on one.
        let password_will_do = credentials.password.is_some()
            && !credentials.has_given_key
            && credentials.certificates.iter().all(|(source, _)| !matches!(source, Source::Input(_)))
            && !self.password_methods().is_empty();
        while self.methods.contains(&MethodKind::PublicKey) && !credentials.no_public_key && !password_will_do {
            if self.untried.is_none() {
                if credentials.uses_agent() {
                    self.agent = agent::find(&credentials.agents, &mut self.report.notes).await?;
                }
                let in_agent = self.agent.as_ref().map_or(&[][..], |agent| &agent.identities);
                let identities = identities::in_order(credentials, in_agent);
                for (source, certificate) in &credentials.certificates {
                    if identities.iter().all(|identity| identity.certificate.as_ref() != Some(certificate)) {
                        self.report.notes.push(text!("no key was found for the certificate in {}", source));
                    }
                }
                self.untried = Some(identities.into_iter());
            }
            let Some(identity) = self.untried.as_mut().and_then(Iterator::next) else { break };
            let validity = identity.certificate.as_ref().map(|one| keys::check_validity(one, SystemTime::now()));
            match validity {
                Some(Err(error @ KeyError::Expired { .. })) => {
                    self.report.notes.push(text!("{} {}", identity.describe(), error));
                    self.report.expired = Some((identity.public.clone(), error));
                    continue;
                }
                Some(Err(error)) => self.report.notes.push(text!("{} {}", identity.describe(), error)),
                _ => {}
            }
            let answer = self.try_key(&identity).await;
            self.report.keys_tried.push(identity.public.clone());
            self.report.tried(identity.describe(), answer);
            if let Some(certificate) = identity.certificate.as_ref().filter(|_| answer == Answer::No) {
                self.report.notes.push(verdict::principals(certificate));
            }
            if answer != Answer::No {
                return Ok(answer);
            }
        }
        Ok(Answer::No)
    }

    async fn try_key(&mut self, identity: &Identity) -> Answer {
        let (user, hash) = (&self.hop.user, self.rsa_hash(identity).await);
        let result = match (&identity.private, &mut self.agent, identity.certificate.clone()) {
            (Some(private), _, certificate) => {
                let key = PrivateKeyWithHashAlg::new(private.clone(), hash);
                match certificate {
                    Some(certificate) => self.handle.authenticate_openssh_cert(user, key, certificate).await.ok(),
                    None => self.handle.authenticate_publickey(user, key).await.ok(),
                }
            }
            (None, Some(agent), certificate) => {
                let signer = &mut agent::Signer(agent);
                let outcome = match certificate {
                    Some(certificate) => {
                        self.handle.authenticate_certificate_with(user, certificate, hash, signer).await
                    }
                    None => self.handle.authenticate_publickey_with(user, identity.public.clone(), hash, signer).await,
                };
                if let Err(russh::AgentAuthError::Key(error)) = &outcome {
                    self.report.notes.push(text!(
                        "the agent would not sign with {}: {}",
                        identity.describe(),
                        own(error)
                    ));
                    return Answer::No;
                }
                outcome.ok()
            }
            (None, None, _) => return Answer::No,
        };
        self.take(result)
    }

    /// `None` is SHA-1 for an RSA key, and the only choice for any other.
    async fn rsa_hash(&mut self, identity: &Identity) -> Option<HashAlg> {
        if !identity.public.algorithm().is_rsa() {
            return None;
        }
        match self.handle.best_supported_rsa_hash().await.ok().flatten().flatten() {
            Some(hash) => Some(hash),
            None if self.hop.legacy_algorithms => None,
            None => {
                self.report.may_need_sha1 = true;
                Some(HashAlg::Sha256)
            }
        }
    }

    async fn try_password(&mut self, budget: &PasswordBudget, limit: PasswordLimit) -> Answer {
        let methods = self.password_methods();
        let Some(password) = self.hop.credentials.password.as_ref().filter(|_| !methods.is_empty()) else {
            return Answer::No;
        };
        let mut permit = match budget.permit(password.expose(), limit).await {
            Ok(permit) => permit,
            Err(setback) => {
                self.report.facts.password = Some(setback);
                return Answer::No;
            }
        };
        // The connection may have died while another login had the permit.
        if self.link.is_closed() {
            return self.take(None);
        }
        // One method for each attempt, since the server counts each. Some offer both and honour only one.
        let (method, mut sent) = (methods[permit.rejections() % methods.len()], false);
        let said_before = self.server_words();
        let mut spend = || {
            permit.sending();
            sent = true;
        };
        let answer = if method == MethodKind::Password {
            spend();
            let result = self.handle.authenticate_password(&self.hop.user, password.expose()).await;
            self.take(result.ok())
        } else {
            self.converse(password.expose(), spend).await
        };
        if !sent {
            return answer;
        }
        if answer != Answer::No {
            permit.accepted();
        } else if verdict::says_booting(&self.server_words()) && !verdict::says_booting(&said_before) {
            // That is pam_nologin, which turns even the right password away and locks nothing.
            permit.refund();
        } else if self.report.facts.end == LoginEnd::Lost {
            self.report.facts.password = permit.unanswered();
        } else {
            self.report.facts.password = Some(permit.rejected());
        }
        self.report.tried(text!("`password`, by {}", <&str>::from(&method)), answer);
        answer
    }

    fn server_words(&self) -> String {
        format!("{}\n{}", self.link.heard().banner, self.report.instructions)
    }

    /// Gives the password once, and only to a prompt that asks for it.
    async fn converse(&mut self, password: &str, spend: impl FnOnce()) -> Answer {
        let mut spend = Some(spend);
        let mut reply = self.handle.authenticate_keyboard_interactive_start(&self.hop.user, None).await;
        for _ in 0..MAX_ROUNDS {
            let (instructions, prompts) = match reply {
                Ok(Interactive::InfoRequest { instructions, prompts, .. }) => (instructions, prompts),
                Ok(Interactive::Success) => return Answer::In,
                Ok(Interactive::Failure { remaining_methods, partial_success }) => {
                    return self.take(Some(AuthResult::Failure { remaining_methods, partial_success }));
                }
                Err(_) => return self.take(None),
            };
            self.report.instructions.push_str(&instructions);
            let is_password =
                matches!(&prompts[..], [only] if prompt::asks_for_the_password(&only.prompt, &self.hop.user));
            let answers = match spend.take_if(|_| is_password) {
                Some(spend) => {
                    spend();
                    vec![password.to_owned()]
                }
                None if prompts.is_empty() => Vec::new(),
                // Asked for the password again: the first answer was wrong.
                None if is_password => break,
                None => {
                    self.report.facts.other_prompt =
                        Some(prompts.iter().map(|one| &*one.prompt).collect::<Vec<_>>().join("\n"));
                    break;
                }
            };
            reply = self.handle.authenticate_keyboard_interactive_respond(answers).await;
        }
        Answer::No
    }
}
