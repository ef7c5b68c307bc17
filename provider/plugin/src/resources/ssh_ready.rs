//! The `SshReady` resource.

use std::sync::Arc;

use pulumi_rpc::Value;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ssh_link::{base::Failure, connect::Dialer, route::Pins, spec::Limit};
use tonic::Status;

use super::{
    machine, pins,
    waiting::{WaitInputs, needs_no_wait},
};
use crate::{
    framework::{
        inputs::{self, Validate},
        property::{self, Property},
        resource::{Change, Definition, damaged_state},
        schema::example,
    },
    resources::{Context, Resource},
};

/// A host that has become ready. Resources that use its outputs, or depend on it, wait for the host.
///
/// It waits when it is created and when its inputs change, and never in a preview or an unchanged `up`. While the
/// machine stays the same, a new key or route leaves its outputs as they are, and known in a preview.
#[derive(Deserialize, JsonSchema)]
pub struct Inputs {
    #[serde(flatten)]
    wait: WaitInputs,
    /// The id of the VM. When it changes, wait for the new machine and record its host key.
    machine: Option<String>,
    /// When one of these changes, wait again and record the host keys afresh.
    #[allow(dead_code, reason = "compared as property values")]
    triggers: Option<Vec<serde_json::Value>>,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct State {
    /// The host's name or address, after ssh_config.
    host: Property<String>,
    /// The SSH port, after ssh_config.
    port: Property<u16>,
    /// The user, after ssh_config.
    user: Property<String>,
    /// The host's public key, as one bare line.
    host_key: Property<String>,
    /// The `SHA256:` fingerprint of the host's key.
    host_key_fingerprint: Property<String>,
    /// The first 64 KiB that `until.command` printed. It is kept when only the way to the machine changes.
    #[schemars(extend("secret" = true))]
    stdout: Property<String>,
    #[schemars(skip)]
    host_keys: Property<Pins>,
}

impl Validate for Inputs {
    fn validate(&self, _: bool) -> Result<(), Failure> {
        self.wait.validate().and_then(|()| Limit::Name.check("machine", self.machine.as_ref()))
    }
}

pub struct SshReady;

#[tonic::async_trait]
impl Resource for SshReady {
    fn definition(&self) -> Definition {
        Definition::public::<Inputs, State>("ssh:index:SshReady", example!("ssh_ready"))
    }

    fn host_keys(&self, change: &Change) -> Option<Pins> {
        Some(pins::surviving(change, State::before(change).ok()?.host_keys.known()))
    }

    async fn create(&self, context: &Context, change: Change) -> Result<Value, Status> {
        let checked = inputs::check::<Inputs>(change.inputs.clone())?;
        let Some(inputs) = checked.known.filter(|_| !change.preview) else { return Ok(Value::object([])) };
        let (logger, old) = (context.log.logger(&change.urn, &checked.value), State::before(&change)?);
        let ready = inputs.wait.wait_for_change(context, &logger, &change, old.host_keys.known(), None).await?;

        let host_key = ready.peer.host_key();
        let is_as_before = machine::is_expected_to_stay(&change)
            && *old.host_key == host_key
            && old.asks_the_same(&change, Some(&ready.peer.user));
        let stdout = old.stdout.known().filter(|_| is_as_before).cloned().or(ready.findings.stdout);
        let state = State {
            host_key: host_key.into(),
            host_key_fingerprint: ready.peer.host_key_fingerprint().into(),
            stdout: Property::from(stdout.unwrap_or_default()).with_secrecy(true),
            host_keys: ready.pins.into(),
            ..State::at((ready.peer.host, ready.peer.port, ready.peer.user), &checked.value.field("connection"))
        };
        Ok(Value::Object(property::encode(&state)))
    }

    async fn update(&self, context: &Context, change: Change) -> Result<Value, Status> {
        if needs_no_wait(&change, &[]) {
            Ok(change.old.state)
        } else if change.preview && machine::is_expected_to_stay(&change) {
            Ok(Value::Object(property::encode(&State::before(&change)?.foresee(&change).await)))
        } else {
            self.create(context, change).await
        }
    }
}

impl State {
    fn before(change: &Change) -> Result<Self, Status> {
        property::decode_state(&change.old.state).ok_or_else(damaged_state)
    }

    /// An output that repeats a secret input is secret too.
    fn at((host, port, user): (String, u16, String), connection: &Value) -> Self {
        let [given_host, given_port, given_user] = ["host", "port", "user"].map(|name| connection.field(name));
        // `host` can carry the user and the port as well.
        let carries = |mark| given_host.is_secret() && given_host.as_str().is_some_and(|text| text.contains(mark));
        Self {
            host: Property::from(host).with_secrecy(given_host.is_secret()),
            port: Property::from(port).with_secrecy(given_port.is_secret() || carries(':')),
            user: Property::from(user).with_secrecy(given_user.is_secret() || carries('@')),
            ..Self::default()
        }
    }

    /// The outputs that an update on the same machine will have, as far as that shows without dialling.
    async fn foresee(self, change: &Change) -> Self {
        let connection = change.inputs.field("connection");
        let mut new = destination(&connection).await.map(|found| Self::at(found, &connection)).unwrap_or_default();
        if machine::is_expected_to_keep_its_key(change) {
            if self.asks_the_same(change, new.user.known()) {
                new.stdout = self.stdout;
            }
            (new.host_key, new.host_key_fingerprint) = (self.host_key, self.host_key_fingerprint);
        }
        if change.inputs.field("until").field("command") == Value::Null {
            new.stdout = Property::from(String::new()).with_secrecy(true);
        }
        new
    }

    /// Whether `until` is unchanged, and runs in the same place as the same user, who is `user` where that is known.
    fn asks_the_same(&self, change: &Change, user: Option<&String>) -> bool {
        let is_same_user = user.map_or_else(|| !change.changes(&["connection", "user"]), |user| *self.user == *user);
        is_same_user && !change.changes(&["until"]) && !machine::may_be_another_unannounced(change)
    }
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
