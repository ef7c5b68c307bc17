//! The explanations of a rejected login that hold for both clients.

use crate::{Cause, Failure, Stage};

fn rejected(summary: &str) -> Failure {
    Failure::new(Stage::Login, Cause::Rejected, summary)
}

pub fn says_booting(words: &str) -> bool {
    words.to_lowercase().contains("system is booting")
}

/// What the server's banner or disconnect reason gives away.
pub fn from_server_words(words: &str) -> Option<Failure> {
    let words = words.to_lowercase();
    if says_booting(&words) {
        Some(rejected("the system is still booting").hint("raise `timeoutSeconds`; if this lasts, the boot is stuck"))
    } else if words.contains("too many authentication failures") {
        Some(rejected("the server stopped taking keys before one was accepted").hint(
            "name the right key with `privateKey` or `privateKeyPath`, or with `IdentityFile` and `IdentitiesOnly` in \
             ssh_config",
        ))
    } else {
        None
    }
}

/// `offered` names the methods that the server takes next.
pub fn from_methods(user: &str, offered: &str, keys_tried: usize, partly_accepted: bool) -> Failure {
    let way_in = if offered.contains("publickey") {
        "set `privateKey` or `privateKeyPath`, or add the key to the agent"
    } else if offered.contains("password") || offered.contains("keyboard-interactive") {
        "set `password` (not with `client: \"openssh\"`)"
    } else {
        "set `client: \"openssh\"`, which knows more ways to log in"
    };
    if partly_accepted {
        rejected("the server accepted one credential and requires another (`AuthenticationMethods`)").hint(way_in)
    } else if keys_tried == 0 {
        rejected("we have no credential of a kind that the server takes").hint(way_in)
    } else {
        rejected("the server accepted none of our keys").hint(format!(
            "check that `user` is right for this image (root, ubuntu, ec2-user…), and that the key is in the \
             authorized_keys of {user}"
        ))
    }
}

pub fn principals(certificate: &russh::keys::Certificate) -> String {
    format!("the certificate is for: {}", certificate.valid_principals().join(", "))
}
