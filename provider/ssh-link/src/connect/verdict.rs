//! Why a login failed. Each client gathers the facts, and adds its own evidence to the verdict.

use russh::{MethodKind, keys::Certificate};

use super::retry::PasswordSetback;
use crate::{
    base::{Cause, Failure, Stage, Text, hint, quote, text, value},
    formats::keys::KeyError,
    route::Hop,
    session::{PASSWORD_EXPIRED, change_the_password},
};

const NOT_TRIED_AGAIN: &str = "it is not tried again, so that the account is not locked";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LoginEnd {
    /// The server answered everything that we tried.
    #[default]
    Answered,
    /// The server disconnected us, and said so.
    Dismissed,
    /// The connection ended with no word on our last try.
    Lost,
}

/// Why a key that the server would have taken gave no signature.
#[derive(Clone, Copy)]
pub enum Unsigned {
    Agent,
    DamagedKey,
}

#[derive(Default)]
pub struct Facts {
    pub end: LoginEnd,
    /// The methods that the server takes next.
    pub offered: Vec<MethodKind>,
    pub keys_tried: usize,
    pub partly_accepted: bool,
    /// Its banner, instructions and reason for disconnecting.
    pub server_words: String,
    /// A prompt that is not for the password.
    pub other_prompt: Option<String>,
    pub must_change_password: bool,
    pub unsigned: Option<Unsigned>,
    /// An RSA key was offered to a server that has not said that it takes SHA-2 signatures.
    pub may_need_sha1: bool,
    /// Set if no key was tried but that of the expired certificate.
    pub expired: Option<KeyError>,
    /// A certificate was offered before its time.
    pub too_early: Option<KeyError>,
    /// Why the key that the user gave could not be used, if nothing else took its place.
    pub unusable_key: Option<Failure>,
    pub password: Option<PasswordSetback>,
}

impl Facts {
    pub fn verdict(&self, hop: &Hop) -> Failure {
        if says_booting(&self.server_words) {
            return rejected("the system is still booting")
                .hint(hint!("raise `timeoutSeconds`; if this lasts, the boot is stuck"));
        }
        if says_going_down(&self.server_words) {
            let mut failure = rejected("the host lets only root in, since it is about to reboot or power off")
                .hint(hint!("raise `timeoutSeconds`, or cancel that as root with `shutdown -c`"));
            failure.ends_by_itself = true;
            return failure;
        }
        match self.unsigned {
            Some(Unsigned::Agent) => {
                return rejected("the server would take our key, but the agent or device that holds it did not sign")
                    .hint(hint!(
                        "unlock the agent and approve its prompt, or give the key in `privateKey` or `privateKeyPath`"
                    ));
            }
            Some(Unsigned::DamagedKey) => {
                let summary = text!("the server would take our key, but its private half {}", KeyError::Corrupt);
                return Failure::new(Stage::Login, Cause::Fatal, summary).hint(KeyError::Corrupt.hint());
            }
            None => {}
        }
        if self.server_words.to_lowercase().contains("too many authentication failures") {
            return rejected("the server stopped taking keys before one was accepted").hint(hint!(
                "name the right key with `privateKey` or `privateKeyPath`, or with `IdentityFile` and `IdentitiesOnly` \
                 in ssh_config"
            ));
        }
        if let Some(prompt) = &self.other_prompt {
            let (summary, hint) = if self.must_change_password {
                (PASSWORD_EXPIRED, change_the_password())
            } else {
                (
                    "the server asks for something other than the password",
                    hint!("use a key for this account, since nobody is here to answer"),
                )
            };
            return self.final_unless_a_key_may_come(summary).quoting("prompt", prompt).hint(hint);
        }
        if self.end == LoginEnd::Lost || self.password == Some(PasswordSetback::UnansweredForGood) {
            return self.lost();
        }
        if let Some(error) = self.expired {
            return Failure::new(Stage::Login, Cause::Fatal, text!("the certificate {}", error)).hint(error.hint());
        }
        if let Some(failure) = &self.unusable_key {
            return failure.clone();
        }
        if let Some(setback) = self.password {
            return self.rejected_password(setback, hop);
        }
        if self.end == LoginEnd::Dismissed {
            return rejected("the server ended the connection during the login").hint(hint!(
                "the account may have expired or be barred, or the host may still be booting: read sshd's log there"
            ));
        }
        let failure = self.out_of_credentials(hop);
        if hop.credentials.password.is_some() && !self.partly_accepted {
            failure.evidence("`password` is set, but the server takes none (`PasswordAuthentication no`)")
        } else {
            failure
        }
    }

    fn has_rejected_key(&self) -> bool {
        self.keys_tried > 0 && !self.partly_accepted
    }

    /// A key that is still on its way to the host is a reason to go on.
    fn final_unless_a_key_may_come(&self, summary: impl Into<Text>) -> Failure {
        Failure::new(Stage::Login, if self.has_rejected_key() { Cause::Rejected } else { Cause::Fatal }, summary)
    }

    fn lost(&self) -> Failure {
        let summary = "the connection was lost during the login";
        match self.password {
            None | Some(PasswordSetback::Rejected) => rejected(summary).hint(hint!(
                "the link may be poor, or the host may be restarting; if this lasts, read sshd's log on the host"
            )),
            Some(PasswordSetback::RejectedForGood | PasswordSetback::UnansweredForGood) => self
                .final_unless_a_key_may_come(summary)
                .evidence(text!("the password was sent and got no answer; {}", NOT_TRIED_AGAIN))
                .hint(hint!("run the operation again once the link is steady; if it is, read sshd's log on the host")),
        }
    }

    fn rejected_password(&self, setback: PasswordSetback, hop: &Hop) -> Failure {
        let summary = if self.has_rejected_key() {
            "the key and the password were rejected"
        } else {
            "the password was rejected"
        };
        let failure = if setback == PasswordSetback::Rejected {
            rejected(summary).evidence("it is tried three times at most, and once in a preview")
        } else {
            self.final_unless_a_key_may_come(summary).evidence(NOT_TRIED_AGAIN)
        };
        let for_root = (hop.user == "root")
            .then(|| Text::about("root", "; sshd refuses root's password unless `PermitRootLogin` is yes"));
        failure.hint(hint!("check `user` and `password`{}", for_root.unwrap_or_default()))
    }

    fn out_of_credentials(&self, hop: &Hop) -> Failure {
        let takes = |method| self.offered.contains(&method);
        let takes_password = takes(MethodKind::Password) || takes(MethodKind::KeyboardInteractive);
        let way_in = match (takes(MethodKind::PublicKey), takes_password, hop.system_ssh.is_some()) {
            (true, ..) => hint!("set `privateKey` or `privateKeyPath`, or add the key to the agent"),
            (_, true, false) => hint!("set `password`, which the server asks for"),
            (_, true, true) => {
                hint!("remove `client`, since only the built-in one takes a password, and set `password`")
            }
            (.., false) if cfg!(unix) => hint!(
                "if `ssh` gets in, set `client: \"openssh\"`, which knows more ways to; if not, allow keys in sshd_config"
            ),
            _ => hint!(
                "allow keys with `PubkeyAuthentication yes` in sshd_config, or set up a method that the server offers"
            ),
        };
        if self.partly_accepted {
            rejected("the server accepted one credential and requires another (`AuthenticationMethods`)").hint(way_in)
        } else if self.keys_tried == 0 {
            rejected("we have no credential of a kind that the server takes").hint(way_in)
        } else if let Some(error) = self.too_early {
            Failure::new(Stage::Login, Cause::Rejected, text!("the certificate {}", error)).hint(error.hint())
        } else if self.may_need_sha1 {
            rejected("the server accepted none of our keys")
                .hint(hint!("set `legacyAlgorithms: true`, since this server may take RSA keys only with SHA-1"))
        } else {
            rejected("the server accepted none of our keys").hint(hint!(
                "check that `user` is right for this image (root, ubuntu, ec2-user…), and that the key is in the \
                 authorized_keys of {}",
                value(&hop.user)
            ))
        }
    }
}

fn rejected(summary: &'static str) -> Failure {
    Failure::new(Stage::Login, Cause::Rejected, summary)
}

pub fn says_going_down(server_words: &str) -> bool {
    server_words.to_lowercase().contains("system is going down")
}

pub fn says_booting(server_words: &str) -> bool {
    server_words.to_lowercase().contains("system is booting")
}

pub fn principals(certificate: &Certificate) -> Text {
    text!("the certificate is for: {}", quote(&certificate.valid_principals().join(", ")))
}
