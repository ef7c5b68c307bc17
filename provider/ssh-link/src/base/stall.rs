//! What to say about an attempt that is ended where it stands.

use std::sync::Arc;

use super::{Cause, Failure, Hint, Place, Stage, Text, hint, process::Tail, quote, text, value};

pub fn firewall_hint() -> Hint {
    hint!(
        "check that the host is running, and that its firewall or security group lets this machine reach the SSH port"
    )
}

/// What is known about the stage that an attempt is in.
#[derive(Default)]
pub struct Circumstances {
    /// The name of the check that is running.
    pub check: Option<&'static str>,
    /// What the other side said last.
    pub heard: Option<Text>,
    /// The link in the banner of a server that is holding the login.
    pub sign_in_link: Option<String>,
    /// The jump host that is making the connection for us.
    pub jump_host: Option<Place>,
    pub proxy_command_stderr: Option<Arc<Tail>>,
    pub ahead_in_queue: Vec<Obstacle>,
}

/// Says what is keeping another attempt from logging in, if anything is.
pub type Obstacle = Arc<dyn Fn() -> Option<Failure> + Send + Sync>;

pub fn never_got_a_turn() -> Failure {
    Failure::new(Stage::Connect, Cause::Local, "this wait never got a turn in time, behind the plugin's other logins")
        .hint(hint!(
            "raise `timeoutSeconds`: only a few logins to one host run at once, so that it does not lock us out"
        ))
}

impl Circumstances {
    pub fn explain(&self, stage: Stage) -> Failure {
        let failure = |cause, summary: &'static str| Failure::new(stage, cause, summary);
        let mut failure = match (stage, &self.jump_host, &self.proxy_command_stderr) {
            (Stage::Input, ..) => {
                Failure::new(Stage::Connect, Cause::Local, "the time ran out before a connection was tried")
                    .hint(hint!("raise `timeoutSeconds`"))
            }
            (Stage::Resolve, ..) => failure(Cause::NoAnswer, "the name lookup did not finish")
                .hint(hint!("check this machine's DNS, or use the IP")),
            (Stage::Connect, Some(jump_host), _) => {
                failure(Cause::NoAnswer, "nothing answered").evidence(text!("dialled by: {}", jump_host)).hint(hint!(
                    "check that the host is running, and that its firewall lets {} reach the SSH port",
                    jump_host
                ))
            }
            (Stage::Connect, ..) => failure(Cause::NoAnswer, "nothing answered").hint(firewall_hint()),
            (Stage::Banner, _, Some(stderr)) => return silent_proxy_command(&stderr.text()),
            (Stage::Banner, ..) => failure(Cause::Refused, "the connection was accepted, but no SSH version line came")
                .hint(hint!(
                    "check that `port` is sshd's and not a load balancer's; if the host is only slow, raise \
                     `perDialTimeout`"
                )),
            (Stage::KeyExchange | Stage::HostKey, ..) => {
                failure(Cause::Refused, "the server sent its version line and then stalled").hint(hint!(
                    "the host may be overloaded, or the path may drop large packets (MTU); \
                     if it is only slow, raise `perDialTimeout`"
                ))
            }
            (Stage::Login, ..) => match &self.sign_in_link {
                Some(link) => Failure::new(
                    stage,
                    Cause::Rejected,
                    text!("the server is holding the login, and names {}", value(link)),
                )
                .hint(hint!(
                    "open that link and sign in while the wait runs; where nobody can, as in CI, \
                     exempt this machine from the server's check"
                )),
                None => failure(Cause::Rejected, "the login did not finish in time")
                    .hint(hint!("if the login is only slow, raise `perDialTimeout`")),
            },
            (Stage::Session, ..) => {
                failure(Cause::NotReady, "the login worked, but the server has not started a session").hint(hint!(
                    "raise `timeoutSeconds`; if this lasts, look in sshd's log for a PAM module that hangs"
                ))
            }
            (Stage::Check | Stage::Command | Stage::Files | Stage::Image | Stage::Release, ..) => {
                Failure::new(stage, Cause::NotReady, text!("{} has not finished", self.check.unwrap_or("the check")))
                    .hint(hint!("raise `timeoutSeconds`, or use a check that ends by itself"))
            }
        };
        failure.said.extend(self.heard.clone());
        failure
    }
}

/// Tools such as cloudflared ask for a login on stderr, and wait.
fn silent_proxy_command(stderr: &str) -> Failure {
    let last_words = stderr.trim().lines().last().map(|line| text!(", and says: {}", quote(line)));
    let summary = text!("the proxy command gave no SSH version line{}", last_words.unwrap_or_default());
    Failure::new(Stage::Banner, Cause::Refused, summary).quoting("stderr", stderr).hint(hint!(
        "run the command by hand: it may want you to sign in first. If it is only slow, raise `perDialTimeout`"
    ))
}
