//! Logging in: `none`, then keys, then the password, for as many rounds as the server requires.

mod identities;
mod prompt;
mod report;
mod signer;

use std::time::SystemTime;

use russh::{
    MethodKind, MethodSet,
    client::{AuthResult, Handle, KeyboardInteractiveAuthResponse as Interactive},
    keys::HashAlg,
};

use self::{
    identities::Identity,
    prompt::Asks,
    report::Report,
    signer::{SignError, Signer},
};
use super::handler::{Handler, LinkState};
use crate::{
    base::{Failure, Trace, quote, text},
    connect::{
        network::Handshake,
        retry::{PasswordBudget, PasswordLimit},
        sign_in,
        verdict::{self, LoginEnd, Unsigned},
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
    trace: &'a Trace,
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
    let (hop, trace) = (handshake.hop, &*handshake.attempt.trace);
    let first = sign_in::awaiting(trace, link.link_in_banner(false), handle.authenticate_none(&hop.user)).await;
    let mut login = Login {
        handle,
        link,
        hop,
        trace,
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
    if answer == Answer::In { Ok(()) } else { Err(login.report.into_failure(hop, link)) }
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
        let banner = self.link.banner.borrow();
        // When PAM turns an account away, sshd sends the reason as a banner and hangs up.
        let gave_a_reason = self.link.heard().farewell.is_some() || banner.len() > self.banner_bytes;
        self.banner_bytes = banner.len();
        if !banner.trim().is_empty() {
            self.trace.heard(text!("server banner: {}", quote(&banner)));
        }
        if !methods.is_empty() {
            self.report.facts.offered = methods.to_vec();
        } else if self.link.is_closed() || self.handle.is_closed() {
            self.report.facts.end = if gave_a_reason { LoginEnd::Dismissed } else { LoginEnd::Lost };
        }
        self.methods = methods;
        answer
    }

    /// The password methods on offer. ssh_config chooses among them, but cannot overrule a given `password`.
    fn password_methods(&self) -> Vec<MethodKind> {
        let credentials = &self.hop.credentials;
        let mut methods = vec![
            (MethodKind::Password, credentials.no_password),
            (MethodKind::KeyboardInteractive, credentials.no_keyboard_interactive),
        ];
        methods.retain(|(method, _)| self.methods.contains(method));
        let all_forbidden = methods.iter().all(|(_, forbidden)| *forbidden);
        methods.into_iter().filter(|(_, forbidden)| all_forbidden || !forbidden).map(|(method, _)| method).collect()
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
                Some(Err(error)) => {
                    self.report.notes.push(text!("{} {}", identity.describe(), error));
                    self.report.facts.too_early = Some(error);
                }
                _ => {}
            }
            self.report.keys_tried.push(identity.public.clone());
            let answer = match self.try_key(&identity).await {
                Ok(answer) => answer,
                Err(unsigned) => {
                    self.report.facts.unsigned = Some(unsigned);
                    self.report.notes.push(text!("no signature from: {}", identity.describe()));
                    continue;
                }
            };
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

    async fn try_key(&mut self, identity: &Identity) -> Result<Answer, Unsigned> {
        let (user, hash) = (&self.hop.user, self.rsa_hash(identity).await);
        let mut signer = match (&identity.private, &mut self.agent) {
            (Some(private), _) => Signer::Key(private.clone()),
            (None, Some(agent)) => Signer::Agent(agent),
            (None, None) => return Ok(Answer::No),
        };
        let answer = async {
            match identity.certificate.clone() {
                Some(certificate) => {
                    self.handle.authenticate_certificate_with(user, certificate, hash, &mut signer).await
                }
                None => self.handle.authenticate_publickey_with(user, identity.public.clone(), hash, &mut signer).await,
            }
        };
        // An agent may be waiting for a touch, which is not the server holding the login.
        let link = async { self.link.link_in_banner(true).await.filter(|_| identity.private.is_some()) };
        match sign_in::awaiting(self.trace, link, answer).await {
            Err(SignError::Unsigned(unsigned)) => Err(unsigned),
            answer => Ok(self.take(answer.ok())),
        }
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
                self.report.facts.may_need_sha1 = true;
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
        } else if [verdict::says_booting, verdict::says_going_down]
            .iter()
            .any(|says| says(&self.server_words()) && !says(&said_before))
        {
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
        format!("{}\n{}", *self.link.banner.borrow(), self.report.instructions)
    }

    /// Gives the password once, and only to a prompt that asks for it.
    async fn converse(&mut self, password: &str, spend: impl FnOnce()) -> Answer {
        let (mut spend, mut answered) = (Some(spend), None);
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
            let asked = prompts.iter().map(|one| &*one.prompt).collect::<Vec<_>>().join("\n");
            let asks = match &prompts[..] {
                [only] => prompt::classify(&only.prompt, only.echo, &self.hop.user),
                _ => Asks::Other,
            };
            let answers = match spend.take_if(|_| asks == Asks::Password) {
                Some(spend) => {
                    spend();
                    answered = Some(asked);
                    vec![password.to_owned()]
                }
                None if prompts.is_empty() => Vec::new(),
                // Asked for the password again: the first answer was wrong.
                None if answered.as_ref() == Some(&asked) => break,
                None => {
                    self.report.facts.must_change_password = asks == Asks::NewPassword
                        || asks == Asks::Password && answered.is_some_and(|first| prompt::builds_on(&asked, &first));
                    self.report.facts.other_prompt = Some(asked);
                    break;
                }
            };
            reply = self.handle.authenticate_keyboard_interactive_respond(answers).await;
        }
        Answer::No
    }
}
