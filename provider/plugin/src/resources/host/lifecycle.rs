//! The engine's requests, answered for any [`HostResource`].

use std::{marker::PhantomData, sync::Arc};

use pulumi_rpc::{Map, Value, proto::DiffResponse};
use ssh_link::{
    base::Failure,
    host::{Destination, HostId, Patience},
    route::Pins,
};
use tokio::sync::OnceCell;
use tonic::Status;

use super::{
    Change, Declared, Host, HostResource, Machine, Stop, Stored, Unfinished, history::History, inputs::HostSettings,
    tags::Login,
};
use crate::{
    framework::{
        inputs::{self, Problems},
        property,
        resource::{self, Definition, damaged_state},
        schema::Shape,
    },
    resources::{Context, Resource},
};

const HOST_KEYS: &str = "hostKeys";
/// The inputs of an update that failed halfway. The engine keeps the old ones, which may name another host.
const ATTEMPTED: &str = "__attempted";
const ROOM_FOR_A_HEADLINE: usize = 600;

pub struct Lifecycle<R>(PhantomData<R>);

impl<R> Lifecycle<R> {
    pub const NEW: Self = Self(PhantomData);
}

#[tonic::async_trait]
impl<R: HostResource> Resource for Lifecycle<R> {
    fn definition(&self) -> Definition {
        R::DEFINITION
    }

    async fn check(&self, context: &Context, urn: &str, inputs: Value) -> Result<Value, Problems> {
        context.hosts.operation.note_check(urn);
        let mut checked = inputs::check::<Declared<R>>(inputs)?.value;
        let Ok(declared) = declared::<R>(&checked) else { return Ok(checked) };
        let fingerprint = R::fingerprint(&declared, &context.hosts, &context.log.logger(urn, &checked)).await;
        let fingerprint = fingerprint.map_err(|failure| Problems::of(&failure, &checked))?;
        if let (Some(text), Value::Object(fields)) = (fingerprint.known(), &mut checked) {
            fields.insert(R::FINGERPRINT.into(), Value::from(text.as_str()).secret_if(fingerprint.is_secret));
        }
        context.log.flush().await;
        Ok(checked)
    }

    fn diff(&self, context: &Context, request: resource::Change) -> DiffResponse {
        let [old, new] =
            [&request.old.inputs, &request.inputs].map(|inputs| inputs.without(R::FINGERPRINT).with_assets_as_hashes());
        let diff = pulumi_rpc::diff(&old, &new);
        let Ok((mut change, history)) = typed::<R>(&request) else { return diff };
        let (shared, login) = (&context.hosts, login(&request, &change.new, &history.recorded));
        let is_of_the_program = shared.operation.take_check(&request.urn);
        if is_of_the_program {
            change.given_tags = shared.tags.given_at(&login);
            shared.credentials.note(&request.urn, &request.inputs, &change.new.login_user);
            if let Some(claim) = R::claim(&change.old, &request.urn) {
                let host = HostId::new(&history.recorded, change.old.inputs.host.machine.as_ref());
                shared.claims.keep(host, change.old.inputs.working_user(), claim);
            }
        }
        let mut diff = R::plan(&change).outdated_input.into_iter().fold(diff, pulumi_rpc::with_update);
        // No update follows an empty diff. If a project has missed an image, one has to, since only that can say so.
        if is_of_the_program
            && diff.diffs.is_empty()
            && let Some(tags) = R::tags(&change, &change.old.state)
            && shared.tags.note(&request.urn, login, &tags, &change.given_tags).is_err()
        {
            diff = pulumi_rpc::with_update(diff, tags.input());
        }
        R::replacing_input(&change, &request.urn, shared).into_iter().fold(diff, pulumi_rpc::with_replacement)
    }

    fn host_keys(&self, request: &resource::Change) -> Option<Pins> {
        // After an update that failed halfway, the keys may be of another host than the old inputs name.
        let is_whole = request.old.state.field(ATTEMPTED) == Value::Null;
        is_whole.then_some(History::of(request, recorded_pins(request).ok()?.as_ref()).demanded)
    }

    /// Serves as the update too.
    async fn create(&self, context: &Context, request: resource::Change) -> Result<Value, Status> {
        context.hosts.operation.take_check(&request.urn);
        let checked = inputs::check::<Declared<R>>(request.inputs.clone())?;
        let (mut change, history) = typed::<R>(&request)?;
        let host = host(context, &request, &change.new, &checked.value, &history.demanded);
        change.given_tags = context.hosts.tags.given_at(&login(&request, &change.new, &history.recorded));
        let note_tags = |change: &Change<R>, state: &R::State, pins| {
            let Some(tags) = R::tags(change, state) else { return Ok(()) };
            context.hosts.tags.note(&request.urn, login(&request, &change.new, pins), &tags, &change.given_tags)
        };
        if request.preview || checked.known.is_none() {
            let state = R::preview(&change, R::plan(&change).state, &host).await;
            let state = state.and_then(|state| note_tags(&change, &state, &history.recorded).map(|()| state));
            let public = |state| property::encode(&state).into_iter().filter(|(name, _)| !name.starts_with("__"));
            return finish(&host, state.map(|state| Value::Object(public(state).collect()))).await;
        }
        let outcome = Box::pin(apply(&request, &mut change, &history, &host)).await;
        let pins = host.client.get().map_or(&history.recorded, |client| client.pins());
        let outcome = outcome.and_then(|state| match note_tags(&change, &state, pins) {
            Ok(()) => Ok(state),
            Err(failure) => Err(Unfinished::WithNewInputs(failure, state)),
        });
        let partly = |state: &Map, message| {
            pulumi_rpc::partial_failure(request.id.clone(), Value::Object(state.clone()), message)
        };
        let (failure, state) = match outcome {
            Ok(state) => return finish(&host, Ok(Value::Object(encode(&state, pins)))).await,
            Err(Unfinished::Untouched(Stop::Failed(failure))) => return finish(&host, Err(failure)).await,
            Err(Unfinished::Untouched(Stop::NoHost)) => return Err(Status::internal("an update never skips its host")),
            Err(Unfinished::WithOldInputs(failure, states)) => {
                let fits = |state: &Map| pulumi_rpc::fits_in_headers(&partly(state, "-".repeat(ROOM_FOR_A_HEADLINE)));
                let [whole, short] = states.map(|state| encode(&state, &history.recorded));
                let mut state = if fits(&whole) { whole } else { short };
                let attempted = Some(request.old.state.field(ATTEMPTED)).filter(|inputs| *inputs != Value::Null);
                state.extend(attempted.map(|inputs| (ATTEMPTED.into(), inputs)));
                (failure, state)
            }
            Err(Unfinished::WithNewInputs(failure, state)) => {
                let mut state = encode(&state, pins);
                state.extend(request.is_update().then(|| (ATTEMPTED.into(), attempted::<R>(&request))));
                (failure, state)
            }
        };
        let status = host.logger.failure_as(&failure, |message| partly(&state, message));
        let_out(&host).await;
        Err(status)
    }

    fn import(&self) -> Option<Value> {
        R::import().map(|state| Value::Object(property::encode(&state)))
    }

    async fn read(&self, context: &Context, request: resource::Change) -> Result<Option<Value>, Status> {
        let Some((stored, host)) = stored::<R>(context, &request, Patience::Refresh)? else {
            return Ok(Some(request.old.state));
        };
        let observed = match Box::pin(R::observe(stored, &host)).await {
            Ok(state) => Ok(state.map(|state| {
                let Value::Object(stored) = request.old.state.clone() else { return Value::Null };
                Value::Object(stored.into_iter().chain(property::encode(&state)).collect())
            })),
            Err(Stop::NoHost) => Ok(Some(request.old.state.clone())),
            Err(Stop::Failed(failure)) => Err(failure),
        };
        finish(&host, observed).await
    }

    async fn delete(&self, context: &Context, request: resource::Change) -> Result<(), Status> {
        let Some((stored, mut host)) = stored::<R>(context, &request, Patience::Delete)? else { return Ok(()) };
        let (inputs, user) = (effective_inputs(&request.old), &stored.inputs.login_user);
        if let Some(renewed) = context.hosts.credentials.renew(&request.urn, &inputs, user) {
            let mut through_new =
                self::host(context, &request, &declared::<R>(&renewed)?, &renewed, &host.destination.pins);
            through_new.destination.patience = Patience::Delete;
            if through_new.reaches_the_recorded_host().await {
                host = through_new;
            }
        }
        match Box::pin(R::remove(stored, &host)).await {
            Ok(()) | Err(Stop::NoHost) => finish(&host, Ok(())).await,
            Err(Stop::Failed(failure)) => finish(&host, Err(failure)).await,
        }
    }
}

async fn apply<R: HostResource>(
    request: &resource::Change,
    change: &mut Change<R>,
    history: &History,
    host: &Host<'_>,
) -> super::Outcome<R> {
    let expected = R::plan(change);
    let source = match &expected.work {
        None if !history.needs_a_login() => return Ok(expected.state),
        None => R::Source::default(),
        Some(work) => R::prepare(change, work, host).await?,
    };
    let client = host.client().await?;
    change.machine = history.machine(client.pins(), &host.logger)?;
    change.given_tags = host.shared().tags.given_at(&login(request, &change.new, client.pins()));
    host.note_login(client)?;
    client.try_sudo().await?;
    let plan = R::plan(change);
    match plan.work {
        Some(work) => {
            let state = R::apply(change, work, source, host).await?;
            Box::pin(leave_the_old_journal(change, host)).await;
            Ok(state)
        }
        None => Ok(plan.state),
    }
}

/// With another `sudo`, the claim has gone to another user's journal. The old one would outlive the resource.
async fn leave_the_old_journal<R: HostResource>(Change { new, old, machine, .. }: &Change<R>, host: &Host<'_>) {
    if *old.inputs.sudo != *new.sudo
        && *machine == Machine::Same
        && let Some(claim) = R::claim(old, host.urn())
        && let Some(client) = host.client.get()
    {
        // It does no more harm than to keep some files, so a `sudo` that has been taken away fails no update.
        let _ = client.drop_claim_of_other_user(old.inputs.host.sudo.clone(), &claim.holder).await;
    }
}

/// Lets the messages out before the engine hears that the resource is done.
async fn finish<T>(host: &Host<'_>, outcome: Result<T, Failure>) -> Result<T, Status> {
    let outcome = outcome.map_err(|failure| host.logger.failure(&failure));
    let_out(host).await;
    outcome
}

/// Nothing may be waited for between this and the reply.
async fn let_out(host: &Host<'_>) {
    host.context.log.flush().await;
    if let Some(client) = host.client.get() {
        client.send_receipt().await;
    }
}

pub(super) fn typed<R: HostResource>(request: &resource::Change) -> Result<(Change<R>, History), Status> {
    let effective = effective_inputs(&request.old);
    let inputs = declared::<R>(if has_no_inputs(&effective) { &request.inputs } else { &effective })?;
    let state = property::decode_state(&request.old.state).ok_or_else(damaged_state)?;
    let old = resource::Stored { inputs: effective, state: Value::Null };
    let from_effective = resource::Change { old, inputs: request.inputs.clone(), ..resource::Change::default() };
    let history = History::of(&from_effective, recorded_pins(request)?.as_ref());
    let (new, ignored) = (declared::<R>(&request.inputs)?, request.ignored.clone());
    let (old, machine) = (Stored { inputs, state }, history.expected_machine());
    Ok((Change { new, old, ignored, machine, given_tags: Vec::new() }, history))
}

/// `None` for a resource that has been imported and not yet updated.
fn stored<'a, R: HostResource>(
    context: &'a Context,
    request: &resource::Change,
    patience: Patience,
) -> Result<Option<(Stored<R>, Host<'a>)>, Status> {
    if has_no_inputs(&request.old.inputs) {
        return Ok(None);
    }
    let (Change { old, .. }, history) = typed::<R>(request)?;
    let mut host = host(context, request, &old.inputs, &effective_inputs(&request.old), &history.recorded);
    host.destination.patience = patience;
    Ok(Some((old, host)))
}

fn host<'a, I>(
    context: &'a Context,
    request: &resource::Change,
    inputs: &Declared<I>,
    marked: &Value,
    pins: &Pins,
) -> Host<'a> {
    let (logger, HostSettings { wait, machine, sudo }) =
        (context.log.logger(&request.urn, marked), inputs.host.clone());
    let destination = Destination {
        dialer: context.dialer.clone(),
        connection: Arc::new(wait.connection),
        waiting: wait.waiting,
        reporter: Arc::new(logger.clone()),
        cancelled: context.cancelled.clone(),
        time_limit: request.time_limit,
        machine,
        sudo,
        pins: pins.clone(),
        patience: Patience::Full,
    };
    Host { logger, context, destination, working_user: inputs.working_user(), client: OnceCell::new() }
}

fn login<I>(request: &resource::Change, inputs: &Declared<I>, pins: &Pins) -> Login {
    Login {
        host: HostId::new(pins, inputs.host.machine.as_ref()),
        connection: request.inputs.field("connection").to_json(),
        user: inputs.working_user(),
    }
}

fn has_no_inputs(inputs: &Value) -> bool {
    inputs.field("connection") == Value::Null
}

fn declared<R: HostResource>(inputs: &Value) -> Result<Declared<R>, Status> {
    let mut declared: Declared<R> = inputs::decode(inputs).ok_or_else(damaged_state)?;
    declared.fingerprint = inputs.field(R::FINGERPRINT).as_str().map(|text| text.to_owned().into()).unwrap_or_default();
    Ok(declared)
}

fn recorded_pins(request: &resource::Change) -> Result<Option<Pins>, Status> {
    serde_json::from_value(request.old.state.field(HOST_KEYS).to_json()).map_err(|_| damaged_state())
}

fn encode(state: &impl serde::Serialize, pins: &Pins) -> Map {
    property::encode(state).into_iter().chain([(HOST_KEYS.into(), serde_json::json!(pins).into())]).collect()
}

/// The new inputs, as small as they can be, since they travel in the headers of an error.
fn attempted<R: HostResource>(request: &resource::Change) -> Value {
    let Value::Object(mut fields) = request.inputs.clone().with_assets_as_hashes() else { return Value::Null };
    fields.retain(|name, value| name != "connection" || *value != request.old.inputs.field(name));
    for field in Shape::of::<R>().fields().iter().filter(|field| field.bulky) {
        let empty = if matches!(field.shape, Shape::List(_)) { Value::List(Vec::new()) } else { "".into() };
        fields.entry(field.name.clone()).and_modify(|value| *value = empty.secret_if(value.is_secret()));
    }
    Value::Object(fields)
}

/// The inputs that the state belongs to.
fn effective_inputs(stored: &resource::Stored) -> Value {
    let Value::Object(mut attempted) = stored.state.field(ATTEMPTED).revealed().clone() else {
        return stored.inputs.clone();
    };
    attempted.entry("connection".into()).or_insert_with(|| stored.inputs.field("connection"));
    Value::Object(attempted)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::resources::host::{
        files::SshFile,
        testing::{marked, update_request},
    };

    #[test]
    fn the_inputs_of_a_failed_update_are_kept_small_and_come_back() {
        let before = json!({"path": "/old", "content": "old"});
        for (connection, repeats_it) in
            [(json!({"host": "vm", "user": "app"}), false), (json!({"host": "other"}), true)]
        {
            let edit = json!({"path": "/new", "content": "!new", "connection": connection});
            let mut request = update_request(&before, &json!({}), &edit, &[]);
            let attempted = attempted::<SshFile>(&request);
            assert_eq!(attempted.field("connection") != Value::Null, repeats_it);
            request.old.state = Value::object([(ATTEMPTED, attempted)]);
            let expected = json!({"path": "/new", "content": "!", "connection": connection, "machine": "vm-1"});
            assert_eq!(effective_inputs(&request.old), marked(expected));
        }
    }

    #[test]
    fn damaged_state_is_an_error_that_quotes_nothing() {
        for state in [json!({"__files": "v9:hunter2"}), json!({"hostKeys": "hunter2"}), json!({"digest": ["hunter2"]})]
        {
            let request = update_request(&json!({"path": "/a", "content": ""}), &state, &json!({}), &[]);
            assert_eq!(typed::<SshFile>(&request).err().unwrap().message(), damaged_state().message(), "{state}");
        }
    }
}
