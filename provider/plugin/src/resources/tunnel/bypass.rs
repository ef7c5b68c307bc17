//! The variables with which the Docker provider would not use a tunnel's address as it is.

use std::env;

use ssh_link::{
    base::{Cause, Failure, Stage, hint, text},
    tunnel::Settings,
};

const OTHER_CERTIFICATES: &str = "makes the Docker provider use those certificates, which the SSH tunnel does not take";

/// For a tunnel whose address is known.
pub fn refuse_for(settings: &Settings) -> Result<(), Failure> {
    if !settings.target.is_docker() {
        return Ok(());
    }
    refuse(settings.address.uses_tls(), |host| host == settings.address.url())
}

/// The provider would work on another daemon, such as this machine's, and report success. `is_ours` judges an address.
pub fn refuse(uses_tls: bool, is_ours: impl Fn(&str) -> bool) -> Result<(), Failure> {
    let is_elsewhere = uses_tls && env::var("DOCKER_HOST").is_ok_and(|host| !is_ours(&host));
    let variables = [
        ("DOCKER_CONTEXT", true, "overrides the Docker provider's `host`, so it would not use the SSH tunnel"),
        ("DOCKER_HOST", is_elsewhere, "overrides the `host` of a Docker provider that has certificates"),
        ("DOCKER_CERT_PATH", true, OTHER_CERTIFICATES),
        // A provider's own certificates win over these.
        ("DOCKER_CA_MATERIAL", !uses_tls, OTHER_CERTIFICATES),
        ("DOCKER_CERT_MATERIAL", !uses_tls, OTHER_CERTIFICATES),
        ("DOCKER_KEY_MATERIAL", !uses_tls, OTHER_CERTIFICATES),
    ];
    let is_set = |name: &str| env::var_os(name).is_some_and(|value| !value.is_empty());
    variables.into_iter().find(|(name, matters, _)| *matters && is_set(name)).map_or(Ok(()), |(name, _, effect)| {
        Err(Failure::new(Stage::Input, Cause::Fatal, text!("{} is set, and {}", name, effect)).hint(hint!(
            "unset {} for this command. To choose the local daemon that images come from, use `docker context use`",
            name
        )))
    })
}
