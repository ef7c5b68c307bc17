//! The `SshReady` resource.

use pulumi_rpc::Value;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ssh_link::base::Failure;
use tonic::Status;

use super::waiting::{Common, only_changes_pace};
use crate::framework::{
    context::Context,
    inputs::{self, Validate},
    resource::{Change, Definition, Resource},
    schema::example,
};

/// Stored state that stays out of the schema.
const PINS: &str = "hostKeys";

/// A host that has become ready. Resources that use its outputs, or depend on it, wait for the host.
///
/// It waits when it is created and when its inputs change, and never in a preview or an unchanged `up`.
#[derive(Deserialize, JsonSchema)]
pub struct Inputs {
    #[serde(flatten)]
    common: Common,
    /// When one of these changes, wait again and record the host keys afresh. Put the VM's id here.
    #[allow(dead_code, reason = "compared as property values")]
    triggers: Option<Vec<serde_json::Value>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    /// The host's name or address, after ssh_config.
    host: String,
    /// The SSH port, after ssh_config.
    port: u16,
    /// The user, after ssh_config.
    user: String,
    /// The host's public key, as one bare line.
    host_key: String,
    /// The `SHA256:` fingerprint of the host's key.
    host_key_fingerprint: String,
    /// The first 64 KiB that `until.command` printed.
    #[schemars(extend("secret" = true))]
    stdout: String,
}

impl Validate for Inputs {
    fn validate(&self) -> Result<(), Failure> {
        self.common.validate()
    }
}

pub struct SshReady;

#[tonic::async_trait]
impl Resource for SshReady {
    fn definition(&self) -> Definition {
        Definition::public::<Inputs, Outputs>("ssh:index:SshReady", example!("ssh_ready"))
    }

    async fn create(&self, context: &Context, change: Change) -> Result<Value, Status> {
        let checked = inputs::check::<Inputs>(change.inputs.clone())?;
        let Some(inputs) = checked.known.filter(|_| !change.preview) else { return Ok(Value::object([])) };
        let logger = context.log.logger(&change.urn, &checked.value);
        let ready =
            inputs.common.wait_for_change(context, &logger, &change, &change.old.state.field(PINS), None).await?;

        let mut state = inputs::encode(&Outputs {
            host_key: ready.peer.host_key(),
            host_key_fingerprint: ready.peer.host_key_fingerprint(),
            host: ready.peer.host,
            port: ready.peer.port,
            user: ready.peer.user,
            stdout: ready.findings.stdout.unwrap_or_default(),
        });
        let connection = checked.value.field("connection");
        let host = connection.field("host");
        // `host` can carry the user and the port as well.
        let carries = |separator| host.is_secret() && host.as_str().is_some_and(|text| text.contains(separator));
        for (name, in_secret_host) in [("host", false), ("user", carries('@')), ("port", carries(':'))] {
            if let Some(output) = state.get_mut(name) {
                *output = std::mem::take(output).secret_if(in_secret_host || connection.field(name).is_secret());
            }
        }
        state.insert(PINS.into(), serde_json::json!(ready.pins).into());
        Ok(Value::Object(state))
    }

    async fn update(&self, context: &Context, change: Change) -> Result<Value, Status> {
        if only_changes_pace(&change) { Ok(change.old.state) } else { self.create(context, change).await }
    }
}
