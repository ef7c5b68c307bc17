//! A tunnel's second child: a private provider, whose process is the tunnel.

use std::sync::Arc;

use pulumi_rpc::{Urn, Value};
use ssh_link::{
    base::{Reporter, Text, lock, own, text},
    connect::Dialer,
    tunnel::{Settings, Tunnel},
};
use tonic::Status;

use super::{
    bypass,
    reporter::TunnelLogger,
    stored::{self, CONFIG_KEY},
};
use crate::{
    framework::log::Logger,
    resources::{Context, unreachable::is_listed_as_gone},
};

pub async fn configure(context: &Context, urn: Option<&str>, arguments: &Value) -> Result<(), Status> {
    listen(context, urn, &arguments.field(CONFIG_KEY)).await
}

/// Binds the addresses and returns. It touches no network and parses no key: on some engines it races the Docker
/// provider's first ping, and a failure here would end even operations that never use the tunnel.
pub async fn listen(context: &Context, urn: Option<&str>, configuration: &Value) -> Result<(), Status> {
    if *configuration == Value::Null || configuration.has_unknowns() {
        return Ok(());
    }
    // A message with no URN is shown even when the operation dies while it loads the Docker provider.
    let logger = context.log.logger("", configuration);
    let settings = stored::settings(configuration, is_listed_as_gone).map_err(|failure| logger.failure(&failure))?;
    let tunnel = open(&context.dialer, &logger, urn.unwrap_or("tunnel"), settings)?;
    lock(&context.tunnels).push(tunnel);
    // This also connects to the engine while that is easy. A warning that descriptors have run out could not.
    context.log.flush().await;
    Ok(())
}

/// `child` is the URN of one of the tunnel's children.
pub fn open(dialer: &Arc<Dialer>, logger: &Logger, child: &str, settings: Settings) -> Result<Tunnel, Status> {
    bypass::refuse_for(&settings).map_err(|failure| logger.failure(&failure))?;
    let component = child.replacen(&format!("${}::", Urn(child).kind()), "::", 1);
    let reporter = Arc::new(TunnelLogger::new(logger.clone(), &component, &settings));
    let listening = text!("listening on {}", Text::join(settings.addresses().map(|address| own(address.url())), ", "));
    let tunnel = Tunnel::open(settings, dialer.clone(), reporter.clone())
        .map_err(|failure| Status::failed_precondition(logger.render(&Text::from(&failure))))?;
    reporter.debug(&listening);
    Ok(tunnel)
}
