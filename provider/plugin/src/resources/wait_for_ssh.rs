//! The `waitForSsh` function.

use pulumi_rpc::{Value, proto::InvokeResponse};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ssh_link::{
    base::{Failure, Reporter, Stage, text, value},
    connect::{Dialer, Purpose},
    session::Peer,
    wait::Wait,
};
use tonic::Status;

use super::waiting::WaitInputs;
use crate::{
    framework::{
        inputs::{self, Validate},
        resource::Definition,
        schema::example,
    },
    resources::{Context, Function},
};

/// Waits until a host takes an SSH login and passes the `until` checks.
///
/// The answer always comes from a login that started after the call; equal calls with no `until` share one. A timeout
/// is an error that the program can catch and retry. In a preview it tries for 10 seconds at most, then warns and
/// returns `ready: false`.
#[derive(Deserialize, JsonSchema)]
pub struct Inputs {
    #[serde(flatten)]
    pub wait: WaitInputs,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    /// Whether the host is ready. It can be false only in a preview.
    ready: bool,
    /// The host's name or address, after ssh_config.
    host: String,
    /// The SSH port, after ssh_config.
    port: u16,
    /// The user, after ssh_config.
    user: String,
    /// How many connections and checks were tried.
    attempts: u32,
    /// How long the wait took.
    elapsed_seconds: f64,
    /// The host's public key, in the form that `hostKey` takes. Set when ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    host_key: Option<String>,
    /// The `SHA256:` fingerprint of the host's key. Set when ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    host_key_fingerprint: Option<String>,
    /// The server's SSH version line. Set when ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    server_version: Option<String>,
    /// The first 64 KiB that `until.command` printed. Set when ready. It is not marked secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    stdout: Option<String>,
}

impl Validate for Inputs {
    fn validate(&self, _: bool) -> Result<(), Failure> {
        self.wait.validate()
    }
}

pub struct WaitForSsh;

#[tonic::async_trait]
impl Function for WaitForSsh {
    fn definition(&self) -> Definition {
        Definition::public::<Inputs, Outputs>("ssh:index:waitForSsh", example!("wait_for_ssh"))
    }

    async fn invoke(&self, context: &Context, arguments: Value, preview: bool) -> Result<InvokeResponse, Status> {
        let (logger, known) = match inputs::check::<Inputs>(arguments) {
            Ok(checked) => (context.log.logger("", &checked.value), checked.known.map(Box::new)),
            Err(problems) => return Ok(InvokeResponse { r#return: None, failures: problems.into_failures() }),
        };
        let Some(wait) = known.map(|inputs| inputs.wait.into_wait(&context.dialer, &logger, None)) else {
            return Ok(InvokeResponse::default());
        };
        let wait = Wait { purpose: if preview { Purpose::Preview } else { Purpose::Wait }, ..wait };
        let outcome = context.unless_cancelled(Box::pin(wait.run())).await?;

        let (ready, (host, port, user)) = match outcome.result {
            Ok(ready) => {
                let destination = (ready.peer.host.clone(), ready.peer.port, ready.peer.user.clone());
                (Some(ready), destination)
            }
            Err(failure) if preview && failure.stage != Stage::Input => {
                logger.warn(&text!(
                    "the host is not ready, so in this preview waitForSsh returns `ready: false`: {}",
                    &failure
                ));
                context.log.flush().await;
                (None, Dialer::destination(wait.connection.clone()).await.map_err(|failure| logger.failure(&failure))?)
            }
            Err(failure) => return Err(logger.failure(&failure)),
        };
        if ready.is_some() && outcome.attempts > 1 {
            logger.status(&text!("{} is ready after {} s", value(&host), outcome.elapsed.as_secs()));
        }
        let peer = ready.as_ref().map(|ready| &ready.peer);
        let outputs = Outputs {
            ready: ready.is_some(),
            host,
            port,
            user,
            attempts: outcome.attempts,
            elapsed_seconds: outcome.elapsed.as_secs_f64(),
            host_key: peer.map(Peer::host_key),
            host_key_fingerprint: peer.map(Peer::host_key_fingerprint),
            server_version: peer.map(|peer| peer.server_version.clone()),
            stdout: ready.map(|ready| ready.findings.stdout.unwrap_or_default()),
        };
        Ok(InvokeResponse { r#return: Value::from(serde_json::json!(outputs)).into_wire(), failures: Vec::new() })
    }
}
