//! The connection back to the engine that started us.

use std::time::Duration;

use tonic::{
    Code, Status,
    transport::{Channel, Endpoint},
};

use crate::proto::{LogRequest, LogSeverity, RequirePulumiVersionRequest, engine_client::EngineClient};

const LOG_TIMEOUT: Duration = Duration::from_secs(5);

/// A channel to one of the engine's `host:port` addresses. It connects on first use.
pub fn channel(address: &str) -> Result<Channel, Status> {
    Endpoint::from_shared(format!("http://{address}"))
        .map(|endpoint| endpoint.connect_lazy())
        .map_err(|_| Status::invalid_argument(format!("`{address}` is not an engine address (host:port)")))
}

#[derive(Clone)]
pub struct Engine(EngineClient<Channel>);

impl Engine {
    pub fn new(address: &str) -> Result<Self, Status> {
        channel(address).map(EngineClient::new).map(Self)
    }

    /// An empty `urn` attaches the message to the stack. A lost message is not worth failing an operation for.
    pub async fn log(&self, severity: LogSeverity, urn: &str, message: String, ephemeral: bool) {
        let mut request =
            tonic::Request::new(LogRequest { severity: severity.into(), message, urn: urn.to_owned(), ephemeral });
        request.set_timeout(LOG_TIMEOUT);
        let _ = self.0.clone().log(request).await;
    }

    /// Whether the CLI's version lies in `range`. A CLI too old to be asked is not in it.
    pub async fn version_is(&self, range: &str) -> Result<bool, Status> {
        let request = RequirePulumiVersionRequest { pulumi_version_range: range.to_owned() };
        match self.0.clone().require_pulumi_version(request).await {
            Ok(_) => Ok(true),
            Err(status) if matches!(status.code(), Code::Unavailable | Code::Cancelled) => Err(status),
            Err(_) => Ok(false),
        }
    }
}
