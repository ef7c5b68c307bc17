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
use super::handler::{Handler, Shared};
use crate::{
    Failure,
    credentials::agent::{self, Agent},
    keys::{self, KeyError},
    login_advice,
    retry::{PasswordBudget, Withheld},
    route::Hop,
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
    shared: &'a Shared,
    hop: &'a Hop,
    /// The methods that the server takes next.
    methods: MethodSet,
    agent: Option<Agent>,
    /// Listed when first needed, so that a password login never talks to the agent.
    untried: Option<std::vec::IntoIter<Identity>>,
    report: Report,
}

pub async fn log_in(
    handle: &mut Handle<Handler>,
    shared: &Shared,
    hop: &Hop,
    passwords: &PasswordBudget,
    only_once: bool,
) -> Result<(), Failure> {
    let first = handle.authenticate_none(&hop.user).await;
    let mut login = Login {
        handle,
        shared,
        hop,
        methods: MethodSet::empty(),
        agent: None,
        untried: None,
        report: Report::default(),
    };
    let mut answer = login.take(first.ok());
    for _ in 0..MAX_ROUNDS {
        if answer == Answer::In {
            break;
        }
        answer = login.try_keys().await;
        if answer == Answer::No {
            answer = login.try_password(passwords, only_once).await;
        }
        if answer == Answer::No {
            break;
        }
    }
    if answer == Answer::In { Ok(()) } else { Err(login.report.into_failure(hop, &shared.state())) }
}

impl Login<'_> {
    /// `None` means that the connection is gone.
    fn take(&mut self, result: Option<AuthResult>) -> Answer {
        let (methods, answer) = match result {
            Some(AuthResult::Success) => return Answer::In,
            Some(AuthResult::Failure { remaining_methods, partial_success }) => {
                (remaining_methods, if partial_success { Answer::Partly } else { Answer::No })
            }
            None => (MethodSet::empty(), Answer::No),
        };
        if !methods.is_empty() {
            self.report.offered = methods.iter().map(<&str>::from).collect();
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

    async fn try_keys(&mut self) -> Answer {
        let credentials = &self.hop.credentials;
        // With only a password given, keys that lie around are used only where the server insists on one.
        let password_will_do = credentials.password.is_some()
            && !credentials.has_given_key
            && credentials.certificates.iter().all(|(source, _)| source != "`certificate`")
            && !self.password_methods().is_empty();
        while self.methods.contains(&MethodKind::PublicKey) && !credentials.no_public_key && !password_will_do {
            if self.untried.is_none() {
                if credentials.any_agent_key || !credentials.has_given_key || credentials.suspect.is_some() {
                    self.agent = agent::find(&credentials.agents, &mut self.report.notes).await;
                }
                let in_agent = self.agent.as_ref().map_or(&[][..], |agent| &agent.identities);
                let identities = identities::in_order(credentials, in_agent);
                for (source, certificate) in &credentials.certificates {
                    if identities.iter().all(|identity| identity.certificate.as_ref() != Some(certificate)) {
                        self.report.notes.push(format!("no key was found for the certificate in {source}"));
                    }
                }
                self.untried = Some(identities.into_iter());
            }
            let Some(identity) = self.untried.as_mut().and_then(Iterator::next) else { break };
            let validity = identity.certificate.as_ref().map(|one| keys::check_validity(one, SystemTime::now()));
            match validity {
                Some(Err(error @ KeyError::Expired { .. })) => {
                    self.report.notes.push(format!("{} {error}", identity.describe()));
                    self.report.expired = Some((identity.public.clone(), error));
                    continue;
                }
                Some(Err(error)) => self.report.notes.push(format!("{} {error}", identity.describe())),
                _ => {}
            }
            let answer = self.try_key(&identity).await;
            self.report.keys_tried.push(identity.public.clone());
            self.report.tried(&identity.describe(), answer == Answer::Partly);
            if let Some(certificate) = identity.certificate.as_ref().filter(|_| answer == Answer::No) {
                self.report.notes.push(login_advice::principals(certificate));
            }
            if answer != Answer::No {
                return answer;
            }
        }
        Answer::No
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
                    self.report.notes.push(format!("the agent would not sign with {}: {error}", identity.describe()));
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

    async fn try_password(&mut self, budget: &PasswordBudget, only_once: bool) -> Answer {
        let methods = self.password_methods();
        let Some(password) = self.hop.credentials.password.as_ref().filter(|_| !methods.is_empty()) else {
            return Answer::No;
        };
        let mut permit = match budget.permit(password.expose(), only_once).await {
            Ok(permit) => permit,
            Err(withheld) => {
                self.report.password = Some(withheld);
                return Answer::No;
            }
        };
        // One method for each attempt, since the server counts each. Some offer both and honour only one.
        let (method, mut sent) = (methods[permit.failed_so_far() % methods.len()], false);
        let said_before = self.server_words();
        let mut spend = || {
            permit.spend();
            sent = true;
        };
        let answer = if method == MethodKind::Password {
            spend();
            let result = self.handle.authenticate_password(&self.hop.user, password.expose()).await;
            self.take(result.ok())
        } else {
            self.converse(password.expose(), spend).await
        };
        if answer != Answer::No {
            permit.accepted();
        } else if sent && login_advice::says_booting(&self.server_words()) && !login_advice::says_booting(&said_before)
        {
            // That is pam_nologin, which turns even the right password away and locks nothing.
            permit.refund();
        } else if sent {
            self.report.password = Some(if permit.is_spent() { Withheld::Spent } else { Withheld::NotYet });
        }
        if sent {
            self.report.tried(&format!("`password`, by {}", <&str>::from(&method)), answer == Answer::Partly);
        }
        answer
    }

    fn server_words(&self) -> String {
        format!("{}\n{}", self.shared.state().banner, self.report.instructions)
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
                    self.report.unanswered =
                        Some(prompts.iter().map(|one| &*one.prompt).collect::<Vec<_>>().join("\n"));
                    break;
                }
            };
            reply = self.handle.authenticate_keyboard_interactive_respond(answers).await;
        }
        Answer::No
    }
}
