//! A tunnel's second child: a private provider, whose process is the tunnel.

use std::{env, sync::Arc};

use pulumi_rpc::Value;
use ssh_link::{
    Reporter,
    tunnel::{LocalAddress, Tunnel},
};
use tonic::Status;

use super::{
    PROVIDER_TYPE,
    stored::{self, CONFIG_KEY},
    trouble::{self, Trouble},
};
use crate::context::Context;

/// Binds the address and returns. It touches no network and parses no key: on some engines it races the Docker
/// provider's first ping, and a failure here would end even operations that never use the tunnel.
pub async fn configure(context: &Context, urn: Option<&str>, arguments: &Value) -> Result<(), Status> {
    let configuration = arguments.field(CONFIG_KEY);
    if configuration == Value::Null || configuration.has_unknowns() {
        return Ok(());
    }
    // A message with no URN is shown even when the operation dies while it loads the Docker provider.
    let voice = context.log.voice("", &configuration);
    let settings =
        stored::settings(&configuration, trouble::is_listed_as_gone).map_err(|failure| voice.failure(&failure))?;
    if settings.target.is_docker() {
        bypasses(&settings.address).for_each(|warning| voice.warn(&warning));
    }
    let secrets = voice.secrets.clone();
    let component = urn.unwrap_or("tunnel").replacen(&format!("${PROVIDER_TYPE}::"), "::", 1);
    let reporter = Arc::new(Trouble::new(voice, &component, &settings));
    let tunnel = Tunnel::open(settings, context.dialer.clone(), reporter)
        .map_err(|failure| Status::failed_precondition(secrets.redact(&failure.to_string())))?;
    if let Some(earlier) = context.tunnel.lock().await.replace(tunnel) {
        earlier.close().await;
    }
    Ok(())
}

/// Variables with which the Docker provider would not use the tunnel's address as it is.
fn bypasses(address: &LocalAddress) -> impl Iterator<Item = String> {
    let elsewhere = address.uses_tls() && env::var("DOCKER_HOST").is_ok_and(|host| host != address.url());
    [
        ("DOCKER_CONTEXT", "overrides the Docker provider's `host`, so it would not use the SSH tunnel"),
        ("DOCKER_CERT_PATH", "makes the Docker provider use those certificates, which the SSH tunnel does not take"),
    ]
    .into_iter()
    .chain(elsewhere.then_some(("DOCKER_HOST", "overrides the `host` of a Docker provider that has certificates")))
    .filter(|(name, _)| env::var_os(name).is_some_and(|value| !value.is_empty()))
    .map(|(name, effect)| format!("{name} is set, and {effect}.\nhint: unset {name} for this command"))
}
