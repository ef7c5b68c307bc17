//! Why a stream could not be opened or was lost, in words.

use super::{OpenError, Request, Session};
use crate::base::{Cause, Failure, Stage, Text, hint, text, value};

const DROPBEAR_COMMAND_BYTES: usize = 9000;

impl Session {
    pub fn lost(&self, reason: &Text) -> Failure {
        Failure::new(Stage::Session, Cause::NotReady, "the connection was lost")
            .evidence(text!("cause: {}", reason))
            .hint(hint!("the host may be rebooting; if it keeps happening, read sshd's log there"))
            .at(&self.place)
    }

    pub fn explain(&self, request: &Request, error: &OpenError) -> Failure {
        let failure = |cause, summary: Text, said: &str| {
            Failure::new(Stage::Session, cause, summary).quoting("server says", said).at(&self.place)
        };
        match (request, error) {
            (Request::Command(command), OpenError::Lost(reason)) if command.len() > DROPBEAR_COMMAND_BYTES => {
                self.lost(reason).hint(hint!(
                    "Dropbear hangs up on a command of over 9,000 bytes: \
                     put the script in a file on the host, and run that"
                ))
            }
            (_, OpenError::Lost(reason)) => self.lost(reason),
            (_, OpenError::Local(failure)) => failure.clone().at(&self.place),
            (
                Request::Command(_) | Request::CommandOnce(_) | Request::Relay(_),
                OpenError::Forbidden(said) | OpenError::Refused(said),
            ) => failure(Cause::NotReady, "the server would not run a command".into(), said)
                .hint(hint!("check `MaxSessions` in sshd_config, and that this account may run commands")),
            (Request::Tcp { host, port }, OpenError::Forbidden(said)) => {
                failure(Cause::Fatal, text!("the server forbids forwarding to {}:{}", value(host), value(port)), said)
                    .hint(hint!(
                        "allow it with `AllowTcpForwarding` and `PermitOpen` in sshd_config, and take `restrict` or \
                         `no-port-forwarding` off the key in authorized_keys"
                    ))
            }
            (Request::Tcp { host, port }, OpenError::Refused(said)) => {
                failure(Cause::NotReady, text!("the server could not connect to {}:{}", value(host), value(port)), said)
                    .hint(hint!(
                        "check that the service is running and listens there; \
                         the address is as seen from the server"
                    ))
            }
            (Request::Socket(path), OpenError::Forbidden(said)) => {
                failure(Cause::Fatal, text!("the server does not forward Unix sockets such as {}", value(path)), said)
                    .hint(hint!("use a `stdio` target with a relay such as `socat - UNIX-CONNECT:<path>`"))
            }
            (Request::Socket(path), OpenError::Refused(said)) => {
                let summary = text!("the server could not connect to the socket {}", value(path));
                failure(Cause::NotReady, summary, said).hint(hint!(
                    "check that the socket exists, that this user may open it, and that sshd_config allows both \
                     `AllowStreamLocalForwarding` and `AllowTcpForwarding`; sshd does not say which it is"
                ))
            }
        }
    }
}
