//! The explanations of a rejected login that hold for both clients.

use crate::{Cause, Failure, Stage};

fn rejected(summary: &str) -> Failure {
    Failure::new(Stage::Login, Cause::Rejected, summary)
}

/// What the server's banner or disconnect reason gives away.
pub fn from_server_words(words: &str) -> Option<Failure> {
    let words = words.to_lowercase();
    if words.contains("system is booting") {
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

pub fn keys_rejected(user: &str) -> Failure {
    rejected("the server accepted none of our keys").hint(format!(
        "check that `user` is right for this image (root, ubuntu, ec2-user…), and that the key is in the \
         authorized_keys of {user}"
    ))
}
