//! Keeping a tunnel's outputs known in the preview of a change that leaves its machine the same.
//!
//! The engine does not start a private provider whose new configuration has an unknown in it, and a new key that is
//! known may not be installed yet. So the process that previews the update holds the address open in its place.

use std::{sync::Arc, time::Duration};

use pulumi_rpc::Value;
use ssh_link::{
    base::{Failure, Reporter, Stage, lock, text},
    connect::{Dialer, Purpose},
    spec::{Targets, Until},
    tunnel::{Role, Settings},
    wait::{Checks, Wait},
};
use tonic::Status;

use super::{provider, stored};
use crate::{
    framework::{context::Context, log::Logger, resource::Change, schema::Shape},
    resources::{machine, pins, unreachable::is_listed_as_gone},
};

/// Returns the state to show, or `None` if nothing can listen on the address.
pub async fn hold_open(context: &Context, change: &Change) -> Result<Option<Value>, Status> {
    let target_inputs = Shape::of::<Targets>().fields().iter().map(|field| field.name.as_str());
    let leads_elsewhere = target_inputs.chain(["localPort"]).any(|name| change.changes(&[name]));
    let Value::Object(mut state) = change.old.state.clone() else { return Ok(None) };
    if leads_elsewhere || !machine::is_expected_to_stay(change) {
        return Ok(None);
    }
    let logger = context.log.logger("", &Value::List(vec![change.old.inputs.clone(), change.inputs.clone()]));
    let found = context.unless_cancelled(Box::pin(working_settings(context, &logger, change))).await?;
    let opened = found.and_then(|(dialer, settings)| {
        // An operation that runs beside this preview knows better where the tunnel leads.
        provider::open(dialer, &logger, &change.urn, Settings { role: Role::Fallback, ..settings }).ok()
    });
    context.log.flush().await;
    let Some(tunnel) = opened else { return Ok(None) };
    tunnel.serve_a_preview();
    lock(&context.tunnels).push(tunnel);

    state.insert(stored::RECORDED_OUTPUT.into(), Value::Unknown);
    if !machine::is_expected_to_keep_its_key(change) {
        state.insert("hostKey".into(), Value::Unknown);
    }
    Ok(Some(Value::Object(state)))
}

/// The old connection comes first: a login with a key that is not installed yet would count against us on the host.
async fn working_settings<'a>(
    context: &'a Context,
    logger: &Logger,
    change: &Change,
) -> Option<(&'a Arc<Dialer>, Settings)> {
    let recorded = change.old.state.field(stored::RECORDED_OUTPUT);
    let configuration = stored::configuration(recorded.clone(), &change.old.inputs);
    let old = stored::settings(&configuration, is_listed_as_gone).ok()?;
    let Err(failure) = try_once(&context.dialer, logger, &old).await else { return Some((&context.dialer, old)) };

    let connection = change.inputs.field("connection");
    // A host that answered well enough to be checked would say the same to new credentials.
    if connection.has_unknowns() || !change.changes(&["connection"]) || failure.stage == Stage::Check {
        return None;
    }
    let new = Settings {
        connection: Arc::new(serde_json::from_value(connection.to_json()).ok()?),
        pins: pins::without_rekeyed_hops(change, &recorded.field("hostKeys")).ok()?,
        ..old
    };
    try_once(&context.second_dialer, logger, &new).await.ok().map(|()| (&context.second_dialer, new))
}

async fn try_once(dialer: &Arc<Dialer>, logger: &Logger, settings: &Settings) -> Result<(), Failure> {
    let wait = Wait {
        dialer,
        connection: settings.connection.clone(),
        pins: settings.pins.clone(),
        checks: Checks::new(Some(&Until { cloud_init: Some(false), ..Until::default() }), Some(&settings.target)),
        timeout: Duration::ZERO,
        poll: None,
        purpose: Purpose::Preview,
        reporter: logger,
    };
    let result = wait.run().await.result.map(drop);
    result.inspect_err(|failure| logger.debug(&text!("the preview cannot use this connection: {}", failure)))
}
