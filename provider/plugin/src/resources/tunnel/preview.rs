//! Listening in the preview of a change to a tunnel.
//!
//! The engine does not start a private provider whose new configuration has an unknown in it, and a new key that is
//! known may not be installed yet. So the process that previews the update listens in its place.

use std::sync::Arc;

use pulumi_rpc::{Map, Value};
use ssh_link::{
    base::{Failure, Reporter, Stage, lock, text},
    connect::{Dialer, Purpose},
    spec::{Targets, Until},
    tunnel::{Ports, Role, Settings},
    wait::{Checks, Target, Wait},
};
use tonic::Status;

use super::{
    addresses::{self, LOCAL_PORTS, SOCKS_URL, main_target, names},
    provider, stored,
};
use crate::{
    framework::{log::Logger, resource::Change},
    resources::{Context, machine, pins, unreachable::is_listed_as_gone},
};

/// Keeps the outputs known if the machine stays the same. Returns the state to show, or `None` if that cannot be done.
pub async fn hold_open(context: &Context, change: &Change) -> Result<Option<Value>, Status> {
    let Value::Object(mut state) = change.old.state.clone() else { return Ok(None) };
    if has_new_target(change) || !machine::is_expected_to_stay(change) {
        return Ok(None);
    }
    let logger = context.log.logger("", &Value::List(vec![change.old.inputs.clone(), change.inputs.clone()]));
    let finding = async {
        let (dialer, settings) = working_settings(context, &logger, change).await?;
        Some((dialer, with_new_ports(dialer, &logger, change, settings).await?))
    };
    let opened = context.unless_cancelled(Box::pin(finding)).await?.and_then(|(dialer, settings)| {
        let outputs = addresses::outputs(&change.inputs, &settings.address, &settings.ports);
        // An operation that runs beside this preview knows better where the tunnel leads.
        let tunnel = provider::open(dialer, &logger, &change.urn, Settings { role: Role::Fallback, ..settings });
        Some((tunnel.ok()?, outputs))
    });
    context.log.flush().await;
    let Some((tunnel, outputs)) = opened else { return Ok(None) };
    tunnel.serve_a_preview();
    lock(&context.tunnels).push(tunnel);

    state.retain(|name, _| name != LOCAL_PORTS && name != SOCKS_URL);
    state.extend(with_unknowns(outputs, &change.inputs));
    state.insert(stored::RECORDED_OUTPUT.into(), Value::Unknown);
    if !machine::is_expected_to_keep_its_key(change) {
        state.insert("hostKey".into(), Value::Unknown);
    }
    Ok(Some(Value::Object(state)))
}

/// Has the empty daemon answer at the Docker addresses in state, and at the one that the update will have. Returns the
/// inputs that the Docker provider will then get, if they can be told.
pub async fn listen_without_a_host(context: &Context, change: &Change, is_move: bool) -> Value {
    let Some(old) = old_settings(change) else { return Value::Null };
    let has_fixed_port = change.inputs.field("localPort") != Value::Null;
    let upcoming = Some(old.docker_address())
        .filter(|_| old.target.is_docker() && !has_new_target(change))
        .and_then(|at| if is_move { at.successor(has_fixed_port, &old.ports).ok() } else { Some(at) });
    let inputs = upcoming.as_ref().map(|at| {
        let mut inputs = addresses::tls_material(at);
        inputs.insert("host".into(), Value::String(at.address.url()));
        Value::Object(inputs)
    });
    let logger = context.log.logger("", &change.old.inputs);
    let opened = provider::open(&context.dialer, &logger, &change.urn, old.without_a_host(upcoming));
    let inputs = inputs.filter(|_| opened.is_ok());
    lock(&context.tunnels).extend(opened);
    context.log.flush().await;
    inputs.unwrap_or_default()
}

fn has_new_target(change: &Change) -> bool {
    let main = |inputs| main_target(inputs).map(|(name, value)| (name, value.has_unknowns(), value.to_json()));
    main(&change.old.inputs) != main(&change.inputs) || change.changes(&["localPort"])
}

fn old_settings(change: &Change) -> Option<Settings> {
    let recorded = change.old.state.field(stored::RECORDED_OUTPUT);
    stored::settings(&stored::configuration(recorded, &change.old.inputs), is_listed_as_gone).ok()
}

/// Leaves out each port that the update may choose otherwise, or that leads to something which does not answer yet.
async fn with_new_ports(dialer: &Arc<Dialer>, logger: &Logger, change: &Change, old: Settings) -> Option<Settings> {
    let forwards = change.inputs.field("forwards");
    let known =
        names(&forwards).map(|name| (name.as_str(), forwards.field(name))).filter(|(_, one)| !one.has_unknowns());
    // A new proxy's password is random.
    let socks = Some(("socks", change.inputs.field("socks"))).filter(|_| !change.changes(&["socks"]));
    let targets = [main_target(&change.inputs), Some(("forwards", Value::object(known))), socks];
    let targets: Targets = serde_json::from_value(Value::object(targets.into_iter().flatten()).to_json()).ok()?;
    let ports = Ports::choose(&targets, &old.address, &old.ports, Some(&old.address)).ok()?;
    let mut new = Settings { target: Target::new(&targets).ok()?, ports, ..old };

    let is_new = |name: &str| change.changes(&["forwards", name]);
    if new.ports.forwards.keys().any(|name| is_new(name)) && try_once(dialer, logger, &new, is_new).await.is_err() {
        new.ports.forwards.retain(|name, _| !is_new(name));
    }
    Some(new)
}

/// Makes each address unknown that `inputs` ask for and `outputs` lack.
fn with_unknowns(mut outputs: Map, inputs: &Value) -> Map {
    let (forwards, known) = (inputs.field("forwards"), outputs.remove(LOCAL_PORTS).unwrap_or_default());
    let port = |name| Some(known.revealed().field(name)).filter(|port| *port != Value::Null).unwrap_or(Value::Unknown);
    let ports: Map = names(&forwards).map(|name| (name.clone(), port(name))).collect();
    if *forwards.revealed() == Value::Unknown {
        outputs.insert(LOCAL_PORTS.into(), Value::Unknown);
    } else if !ports.is_empty() {
        outputs.insert(LOCAL_PORTS.into(), Value::Object(ports).secret_if(forwards.is_secret()));
    }
    if inputs.field("socks") != Value::Null {
        outputs.entry(SOCKS_URL.into()).or_insert(Value::Unknown.into_secret());
    }
    outputs
}

/// The old connection comes first: a login with a key that is not installed yet would count against us on the host.
async fn working_settings<'a>(
    context: &'a Context,
    logger: &Logger,
    change: &Change,
) -> Option<(&'a Arc<Dialer>, Settings)> {
    let old = old_settings(change)?;
    let Err(failure) = try_once(&context.dialer, logger, &old, |_| false).await else {
        return Some((&context.dialer, old));
    };

    let connection = change.inputs.field("connection");
    // A host that answered well enough to be checked would say the same to new credentials.
    if connection.has_unknowns() || !change.changes(&["connection"]) || failure.stage == Stage::Check {
        return None;
    }
    let new = Settings {
        connection: Arc::new(serde_json::from_value(connection.to_json()).ok()?),
        pins: pins::without_rekeyed_hops(change, old.pins.clone()),
        ..old
    };
    try_once(&context.second_dialer, logger, &new, |_| false).await.ok().map(|()| (&context.second_dialer, new))
}

/// The target has to answer, and so do the forwards whose names pass `is_tried`.
async fn try_once(
    dialer: &Arc<Dialer>,
    logger: &Logger,
    settings: &Settings,
    is_tried: impl Fn(&str) -> bool,
) -> Result<(), Failure> {
    let target = settings.target.clone().with_forwards(is_tried);
    let wait = Wait {
        pins: settings.pins.clone(),
        checks: Checks::new(Some(&Until { cloud_init: Some(false), ..Until::default() }), Some(&target)),
        ..Wait::new(dialer, settings.connection.clone(), Purpose::Preview, logger)
    };
    let result = wait.run().await.result.map(drop);
    result.inspect_err(|failure| logger.debug(&text!("the preview cannot use this connection: {}", failure)))
}
