//! The `waitForSsh` function.

use pulumi_rpc::{Value, proto::InvokeResponse};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ssh_link::{Failure, Reporter, Stage, wait::Wait};
use tonic::Status;

use crate::{
    context::Context,
    inputs::{self, Validate},
    waiting::Common,
};

pub const TOKEN: &str = "ssh:index:waitForSsh";

/// Waits until a host takes an SSH login and passes the `until` checks.
///
/// Every call dials afresh. A timeout is an error that the program can catch and retry. In a preview it tries for
/// 10 seconds at most, then warns and returns `ready: false`.
#[derive(Deserialize, JsonSchema)]
pub struct Inputs {
    #[serde(flatten)]
    pub common: Common,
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
    host_key: Option<String>,
    /// The `SHA256:` fingerprint of the host's key. Set when ready.
    host_key_fingerprint: Option<String>,
    /// The server's SSH version line. Set when ready.
    server_version: Option<String>,
    /// The first 64 KiB that `until.command` printed. Set when ready. It is not marked secret.
    stdout: Option<String>,
}

impl Validate for Inputs {
    fn validate(&self) -> Result<(), Failure> {
        self.common.validate()
    }
}

pub async fn invoke(context: &Context, arguments: Value, preview: bool) -> Result<InvokeResponse, Status> {
    let checked = match inputs::check::<Inputs>(arguments) {
        Ok(checked) => checked,
        Err(problems) => return Ok(InvokeResponse { r#return: None, failures: problems.into_failures() }),
    };
    let Some(Inputs { common }) = checked.known else { return Ok(InvokeResponse::default()) };
    let voice = context.log.voice("", &checked.value);
    let wait = Wait { preview, ..common.wait(context, &voice, None) };
    let outcome = context.unless_cancelled(wait.run()).await?;

    let (ready, (host, port, user)) = match outcome.result {
        Ok(ready) => {
            let destination = (ready.peer.host.clone(), ready.peer.port, ready.peer.user.clone());
            (Some(ready), destination)
        }
        Err(failure) if preview && failure.stage != Stage::Input => {
            voice.warn(&format!(
                "the host is not ready, so in this preview waitForSsh returns `ready: false`: {failure}"
            ));
            context.log.flush().await;
            (None, context.dialer.destination(&wait.connection).await.map_err(|failure| voice.failure(&failure))?)
        }
        Err(failure) => return Err(voice.failure(&failure)),
    };
    if ready.is_some() && outcome.attempts > 1 {
        voice.status(&format!("{host} is ready after {} s", outcome.elapsed.as_secs()));
    }
    let peer = ready.as_ref().map(|ready| &ready.peer);
    let outputs = Outputs {
        ready: ready.is_some(),
        host,
        port,
        user,
        attempts: outcome.attempts,
        elapsed_seconds: outcome.elapsed.as_secs_f64(),
        host_key: peer.map(ssh_link::Peer::host_key),
        host_key_fingerprint: peer.map(ssh_link::Peer::host_key_fingerprint),
        server_version: peer.map(|peer| peer.server_version.clone()),
        stdout: ready.map(|ready| ready.findings.stdout.unwrap_or_default()),
    };
    Ok(InvokeResponse { r#return: Value::Object(inputs::encode(&outputs)).into_wire(), failures: Vec::new() })
}
