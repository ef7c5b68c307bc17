//! The format of a tunnel in state: `tunnelV1: { recorded, inputs }`.
//!
//! `recorded` is what the wait proved: the route, the target, the host keys and the local addresses. `inputs` holds the
//! credentials and timeouts as the program last gave them.

use std::{sync::Arc, time::Duration};

use pulumi_rpc::{Map, Value};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use ssh_link::{
    base::{Failure, digest, hint, text},
    route::Pins,
    spec::{Connection, Targets, seconds},
    tunnel::{Certificates, DockerAddress, LocalAddress, MAX_RETIRED, Ports, Role, Settings},
    wait::{Ready, Target},
};
use tonic::Status;

use super::replacement::{MachineHistory, TargetUpdate};
use crate::{
    framework::{
        line_ends,
        release::VERSION,
        resource::{Change, damaged_state},
        schema::Shape,
    },
    resources::machine::{machine, triggers},
};

pub const CONFIG_KEY: &str = "tunnelV1";
/// The output of the first child that becomes `recorded`.
pub const RECORDED_OUTPUT: &str = "tunnel";
pub const RETIRED: &str = "retired";
const NEWEST_FOREIGN_CONTAINER: &str = "newestForeignContainer";
const DEFAULT_RECONNECT: Duration = Duration::from_secs(120);
/// Someone is watching a preview, and nothing is lost when it fails.
const DEFAULT_RECONNECT_IN_PREVIEW: Duration = Duration::from_secs(10);

/// `before` is the last record, and null for a new tunnel.
pub fn record(
    inputs: &Value,
    ready: &Ready,
    at: &DockerAddress,
    ports: &Ports,
    before: &Value,
    update: &TargetUpdate,
) -> Value {
    let DockerAddress { address, certificates } = at;
    let target: Map = Shape::of::<Targets>().fields().iter().filter_map(|field| present(inputs, &field.name)).collect();
    // The digest makes a change of `triggers` a change of configuration, which ends connections to the old machine.
    let digest = Value::String(digest([triggers(inputs).to_string()]));
    let certificates =
        certificates.as_ref().map(|certificates| ("certificates", Value::from(json!(certificates)).into_secret()));
    let fields = [
        ("address", json!(address).into()),
        ("connection", part(&inputs.field("connection"), Shape::of::<Connection>(), false)),
        ("target", Value::Object(target)),
        ("hostKeys", json!(ready.pins).into()),
        ("dockerApiVersion", ready.findings.docker_api_version.as_deref().unwrap_or_default().into()),
        ("triggersDigest", digest.secret_if(inputs.field("triggers").any(&Value::is_secret))),
    ];
    let daemon = ready.findings.daemon.as_ref().map(|daemon| ("daemon", Value::String(daemon.digest())));
    // With the id here, a new VM is a new configuration too, even at the same address and with the same key.
    let machine = machine(inputs).map(|id| ("machine", id));
    let forwards = (!ports.forwards.is_empty())
        .then(|| ("forwards", Value::from(json!(ports.forwards)).secret_if(inputs.field("forwards").is_secret())));
    let socks = ports.socks.as_ref().map(|socks| {
        let password = Value::from(socks.password.as_str()).into_secret();
        ("socks", Value::object([("address", json!(socks.address).into()), ("password", password)]))
    });
    // What a daemon has when the tunnel first reaches it did not come through the tunnel.
    let newest_foreign = if *before == Value::Null || update.is_another_daemon {
        ready.findings.daemon.as_ref().map(|daemon| daemon.newest.any).filter(|time| *time > 0)
    } else {
        before.field(NEWEST_FOREIGN_CONTAINER).to_json().as_u64()
    };
    let newest_foreign = newest_foreign.map(|time| (NEWEST_FOREIGN_CONTAINER, json!(time).into()));
    let retired = retired(before, update.is_move && before.field("address").to_json() != json!(address));
    let optional = [certificates, daemon, machine, forwards, socks, newest_foreign, retired];
    let mut record: Map =
        fields.into_iter().chain(optional.into_iter().flatten()).map(|(name, value)| (name.into(), value)).collect();
    record.extend(MachineHistory::after(before, update, inputs).fields());
    Value::Object(record)
}

/// The retired addresses of the record `before`, and its own if the tunnel `has_moved` from there.
fn retired(before: &Value, has_moved: bool) -> Option<(&'static str, Value)> {
    let own = has_moved
        .then(|| Value::Object(["address", "certificates"].iter().filter_map(|name| present(before, name)).collect()));
    let earlier = before.field(RETIRED);
    let earlier_ones = if let Value::List(list) = earlier.revealed() { list.clone() } else { Vec::new() };
    let retired: Vec<_> = own.into_iter().chain(earlier_ones).take(MAX_RETIRED).collect();
    (!retired.is_empty()).then(|| (RETIRED, Value::List(retired).secret_if(earlier.is_secret())))
}

pub fn configuration(recorded: Value, inputs: &Value) -> Value {
    let mut kept: Map = ["pollSeconds", "reconnectSeconds", "allowOtherUsers"]
        .iter()
        .filter_map(|name| present(inputs, name))
        .collect();
    kept.insert("connection".into(), credentials(inputs));
    Value::object([("recorded", recorded), ("inputs", Value::Object(kept))])
}

fn present(object: &Value, name: &str) -> Option<(String, Value)> {
    Some((name.to_owned(), object.field(name))).filter(|(_, value)| *value != Value::Null)
}

fn credentials(inputs: &Value) -> Value {
    part(&inputs.field("connection"), Shape::of::<Connection>(), true)
}

/// The credentials in `value`, or everything but them, on every hop and with secret marks kept.
fn part(value: &Value, shape: &Shape, credentials: bool) -> Value {
    match (value, shape) {
        (Value::Secret(inner), _) => part(inner, shape, credentials).into_secret(),
        (Value::List(hops), Shape::List(shape)) => {
            Value::List(hops.iter().map(|hop| part(hop, shape, credentials)).collect())
        }
        (Value::Object(given), Shape::Object(object)) => {
            let kept = object.members.iter().filter_map(|field| {
                let value = given.get(&field.name)?;
                let holds_hops = matches!(field.shape, Shape::Object(_) | Shape::List(_));
                (holds_hops || field.credential == credentials)
                    .then(|| (field.name.clone(), part(value, &field.shape, credentials)))
            });
            Value::Object(kept.collect())
        }
        _ => value.clone(),
    }
}

/// Gives each recorded hop the credentials of the hop in its position.
fn merge(route: &mut Json, credentials: Json) {
    match (route, credentials) {
        (Json::Array(hops), Json::Array(credentials)) => {
            hops.iter_mut().zip(credentials).for_each(|(hop, credentials)| merge(hop, credentials));
        }
        (Json::Object(hop), Json::Object(credentials)) => {
            for (name, value) in credentials {
                match hop.get_mut(&name) {
                    Some(inner) => merge(inner, value),
                    None if value.is_object() || value.is_array() => {}
                    None => drop(hop.insert(name, value)),
                }
            }
        }
        _ => {}
    }
}

/// What the state of `TunnelTarget` tells a later update.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TargetState {
    pub host_key: String,
    #[serde(rename = "tunnel")]
    pub recorded: Recorded,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recorded {
    pub address: LocalAddress,
    #[serde(flatten)]
    pub ports: Ports,
    pub certificates: Option<Certificates>,
    connection: Connection,
    target: Targets,
    pub host_keys: Pins,
    docker_api_version: String,
    pub daemon: Option<String>,
    #[serde(default)]
    pub newest_foreign_container: u64,
    #[serde(default)]
    retired: Vec<DockerAddress>,
}

impl TargetState {
    /// `None` for a create.
    pub fn before(change: &Change) -> Result<Option<Self>, Status> {
        serde_json::from_value(change.old.state.to_json()).map_err(|_| damaged_state())
    }
}

/// Reads the value of `tunnelV1`. `may_be_gone` is asked about the host as it was typed.
pub fn settings(configuration: &Value, may_be_gone: impl Fn(&str) -> bool) -> Result<Settings, Failure> {
    let (mut recorded, inputs) = (configuration.field("recorded").to_json(), configuration.field("inputs"));
    // An earlier release has stored commands as they were typed.
    if let Some(route) = recorded.get_mut("connection") {
        merge(route, line_ends::normalise(credentials(&inputs), Shape::of::<Connection>()).to_json());
    }
    if let Some(target) = recorded.get_mut("target") {
        *target = line_ends::normalise(target.take().into(), Shape::of::<Targets>()).to_json();
    }
    // serde's own message could quote a key.
    let recorded: Recorded = serde_json::from_value(recorded).map_err(|_| {
        Failure::input(CONFIG_KEY, text!("in this stack's state cannot be read by version {} of the plugin", VERSION))
            .hint(hint!(
                "if a newer plugin wrote it, install that one; if it was edited, restore it with `pulumi stack import`"
            ))
    })?;
    let (target, duration) =
        (Target::new(&recorded.target)?, |name| inputs.field(name).to_json().as_f64().map(seconds));
    Ok(Settings {
        may_be_gone: target.is_docker() && may_be_gone(&recorded.connection.target.host),
        docker_api_version: recorded.docker_api_version,
        retired: recorded.retired,
        upcoming: None,
        address: recorded.address,
        ports: recorded.ports,
        certificates: recorded.certificates,
        connection: Arc::new(recorded.connection),
        pins: recorded.host_keys,
        target,
        reconnect: duration("reconnectSeconds").unwrap_or(DEFAULT_RECONNECT),
        reconnect_in_preview: duration("reconnectSeconds").is_none().then_some(DEFAULT_RECONNECT_IN_PREVIEW),
        daemon: recorded.daemon,
        poll: duration("pollSeconds"),
        allows_other_users: inputs.field("allowOtherUsers").to_json() == true,
        role: Role::Operation,
    })
}
