//! The `SshReady` resource.

use std::sync::Arc;

use pulumi_rpc::{Map, Value};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ssh_link::{base::Failure, connect::Dialer, route::Pins, spec::Limit};
use tonic::Status;

use super::{
    machine,
    pins::{self, PINS},
    waiting::{Common, needs_no_wait},
};
use crate::framework::{
    context::Context,
    inputs::{self, Validate},
    resource::{Change, Definition, Resource},
    schema::example,
};

/// A host that has become ready. Resources that use its outputs, or depend on it, wait for the host.
///
/// It waits when it is created and when its inputs change, and never in a preview or an unchanged `up`. While the
/// machine stays the same, a new key or route leaves its outputs as they are, and known in a preview.
#[derive(Deserialize, JsonSchema)]
pub struct Inputs {
    #[serde(flatten)]
    common: Common,
    /// The id of the VM. When it changes, wait for the new machine and record its host key.
    machine: Option<String>,
    /// When one of these changes, wait again and record the host keys afresh.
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
    /// The first 64 KiB that `until.command` printed. It is kept when only the way to the machine changes.
    #[schemars(extend("secret" = true))]
    stdout: String,
}

impl Validate for Inputs {
    fn validate(&self) -> Result<(), Failure> {
        self.common.validate().and_then(|()| Limit::Name.check("machine", self.machine.as_ref()))
    }
}

pub struct SshReady;

#[tonic::async_trait]
impl Resource for SshReady {
    fn definition(&self) -> Definition {
        Definition::public::<Inputs, Outputs>("ssh:index:SshReady", example!("ssh_ready"))
    }

    fn host_keys(&self, change: &Change) -> Option<Pins> {
        pins::surviving(change, &change.old.state.field(PINS)).ok()
    }

    async fn create(&self, context: &Context, change: Change) -> Result<Value, Status> {
        let checked = inputs::check::<Inputs>(change.inputs.clone())?;
        let Some(inputs) = checked.known.filter(|_| !change.preview) else { return Ok(Value::object([])) };
        let logger = context.log.logger(&change.urn, &checked.value);
        let ready =
            inputs.common.wait_for_change(context, &logger, &change, &change.old.state.field(PINS), None).await?;

        let (old, host_key) = (&change.old.state, ready.peer.host_key());
        let is_as_before = machine::is_expected_to_stay(&change)
            && old.field("hostKey").as_str() == Some(&host_key)
            && asks_the_same(&change, Some(&ready.peer.user));
        let earlier_stdout = old.field("stdout").as_str().filter(|_| is_as_before).map(str::to_owned);
        let mut state = inputs::encode(&Outputs {
            host_key,
            host_key_fingerprint: ready.peer.host_key_fingerprint(),
            host: ready.peer.host,
            port: ready.peer.port,
            user: ready.peer.user,
            stdout: earlier_stdout.or(ready.findings.stdout).unwrap_or_default(),
        });
        mark_secrets(&mut state, &checked.value);
        state.insert(PINS.into(), serde_json::json!(ready.pins).into());
        Ok(Value::Object(state))
    }

    async fn update(&self, context: &Context, change: Change) -> Result<Value, Status> {
        if needs_no_wait(&change, &[]) {
            Ok(change.old.state)
        } else if change.preview && machine::is_expected_to_stay(&change) {
            Ok(Value::Object(foresee(&change).await))
        } else {
            self.create(context, change).await
        }
    }
}

/// The outputs that an update on the same machine will have, as far as that shows without dialling.
async fn foresee(change: &Change) -> Map {
    let mut state = Map::new();
    let destination = destination(&change.inputs.field("connection")).await;
    let keeps_its_key = machine::is_expected_to_keep_its_key(change);
    let has_no_command = change.inputs.field("until").field("command") == Value::Null;
    let keeps_stdout = asks_the_same(change, destination.as_ref().map(|(_, _, user)| user.as_str()));
    for (name, is_kept) in
        [("hostKey", keeps_its_key), ("hostKeyFingerprint", keeps_its_key), ("stdout", keeps_its_key && keeps_stdout)]
    {
        state.extend(is_kept.then(|| (name.to_owned(), change.old.state.field(name))));
    }
    state.extend(has_no_command.then(|| ("stdout".to_owned(), Value::from("").into_secret())));
    if let Some((host, port, user)) = destination {
        let found =
            [("host", Value::String(host)), ("port", Value::Number(port.into())), ("user", Value::String(user))];
        state.extend(found.map(|(name, value)| (name.to_owned(), value)));
    }
    mark_secrets(&mut state, &change.inputs);
    state
}

/// `None` if an input that bears on it is unknown, or if ssh_config cannot be read yet.
async fn destination(connection: &Value) -> Option<(String, u16, String)> {
    let bearing =
        Value::object(["host", "port", "user", "sshConfigPath", "client"].map(|name| (name, connection.field(name))));
    if bearing.has_unknowns() {
        return None;
    }
    Dialer::destination(Arc::new(serde_json::from_value(bearing.to_json()).ok()?)).await.ok()
}

/// Whether `until` is unchanged, and runs in the same place as the same user, who is `user` where that is known.
fn asks_the_same(change: &Change, user: Option<&str>) -> bool {
    let is_same_user = match user {
        Some(user) => change.old.state.field("user").as_str() == Some(user),
        None => !change.changes(&["connection", "user"]),
    };
    is_same_user && !change.changes(&["until"]) && !machine::may_be_another_unannounced(change)
}

/// An output that repeats a secret input is secret too.
fn mark_secrets(state: &mut Map, inputs: &Value) {
    let connection = inputs.field("connection");
    let host = connection.field("host");
    // `host` can carry the user and the port as well.
    let carries = |separator| host.is_secret() && host.as_str().is_some_and(|text| text.contains(separator));
    for (name, in_secret_host) in [("host", false), ("user", carries('@')), ("port", carries(':'))] {
        if let Some(output) = state.get_mut(name) {
            *output = std::mem::take(output).secret_if(in_secret_host || connection.field(name).is_secret());
        }
    }
}
