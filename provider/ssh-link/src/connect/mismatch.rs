//! A key exchange that fails because the two sides have no algorithm in common.

use crate::{
    base::{Cause, Failure, Stage, hint, own, text},
    formats::algorithms,
    route::Hop,
};

/// `kind` is such as "cipher".
pub fn no_common_algorithm(hop: &Hop, kind: &str, ours: &[&str], theirs: &[&str]) -> Failure {
    let uses_system_ssh = hop.system_ssh.is_some();
    let hint = if uses_system_ssh && theirs.contains(&algorithms::DSA) {
        // Recent versions of `ssh` refuse a list that names it, so we never ask for it there.
        hint!("remove `client`, and set `legacyAlgorithms: true`: only the built-in client takes a DSA host key")
    } else if !hop.legacy_algorithms && theirs.iter().any(|name| algorithms::is_legacy(name)) {
        hint!("set `legacyAlgorithms: true` to allow the server's older algorithms")
    } else if uses_system_ssh || cfg!(windows) {
        hint!("turn on one of our algorithms in the server's configuration")
    } else {
        hint!("set `client: \"openssh\"`, which knows more algorithms, or turn on one of ours on the server")
    };
    Failure::new(Stage::KeyExchange, Cause::Fatal, text!("we have no {} in common", own(kind)))
        .quoting("server offers", &algorithms::list(theirs))
        .evidence(text!("we offer: {}", own(algorithms::list(ours))))
        .hint(hint)
}

pub fn cut_short() -> Failure {
    Failure::new(Stage::KeyExchange, Cause::Refused, "the key exchange was cut short")
        .hint(hint!("sshd may be restarting or still making its host keys; if this lasts, read its log on the host"))
}
