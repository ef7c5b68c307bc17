//! `SshFile` and `SshDirectory`, which differ only in their inputs.

mod source;
mod ssh_directory;
mod ssh_file;
mod state;

use std::{marker::PhantomData, sync::Arc};

use pulumi_rpc::{Value, proto::DiffResponse};
use schemars::JsonSchema;
use serde::Deserialize;
use ssh_link::{
    base::{Failure, Text, text, value},
    remote::files::{Differences, Files, Neighbours, Record, Tree, Unread, Wanted},
    spec::{Limit, Ownership, check_host_path},
};
use tonic::Status;

use self::{
    source::{Source, Trees},
    state::FINGERPRINT,
};
use super::remote::{Errand, History, Machine, OnHost, login_user, pins_in, site};
use crate::framework::{
    context::Context,
    inputs::{self, Problems, Validate},
    resource::{Change, Definition, Ignored, Resource, Stored, Subject},
};

pub const SSH_FILE: FileResource<ssh_file::Inputs> = FileResource(PhantomData);
pub const SSH_DIRECTORY: FileResource<ssh_directory::Inputs> = FileResource(PhantomData);

/// The inputs, beside the content, whose change has to reach the files on the host.
const PLACING: [&str; 5] = ["path", "mode", "owner", "group", "sudo"];
const MAX_NAMES_SHOWN: usize = 20;

pub trait FileInputs: Validate + Send + Sync {
    fn definition() -> Definition;
    /// `None` while it is unknown. The other inputs need not be known.
    fn source(inputs: &Value) -> Option<Source>;
    fn placement(&self) -> &Placement;
    fn path(&self) -> &str;
    /// Of a plain file, and of an executable one.
    fn modes(&self, is_secret: bool) -> Result<[u32; 2], Failure>;
}

#[derive(Deserialize, JsonSchema)]
pub struct Placement {
    #[serde(flatten)]
    host: OnHost,
    #[serde(flatten)]
    ownership: Ownership,
}

impl Placement {
    fn validate(&self, path: &str, source: Option<&str>) -> Result<(), Failure> {
        self.host.validate()?;
        self.ownership.validate()?;
        // It would mean the whole project, and is more likely a variable that was not set.
        if source.is_some_and(|source| source.trim().is_empty()) {
            return Err(Failure::input("source", "is empty"));
        }
        Limit::Name.check("source", source).and_then(|()| check_host_path(path))
    }
}

pub struct FileResource<I>(PhantomData<I>);

#[tonic::async_trait]
impl<I: FileInputs> Resource for FileResource<I> {
    fn definition(&self) -> Definition {
        I::definition()
    }

    /// The source is read here and not in `diff`, which a refresh calls too, and which must then show only the host's changes.
    async fn check(&self, context: &Context, urn: &str, inputs: Value) -> Result<Value, Problems> {
        let checked = inputs::check::<I>(inputs)?.value;
        let (Some(source), Value::Object(mut fields)) = (I::source(&checked), checked.clone()) else {
            return Ok(checked);
        };
        match source.read().await {
            Ok(tree) => {
                fields.insert(FINGERPRINT.into(), state::fingerprint(&checked, &tree));
                context.shared::<Trees>().keep(urn, source, tree);
            }
            Err(Unread::Missing(_)) => context.shared::<Trees>().forget(urn),
            Err(Unread::Refused(failure)) => return Err(Problems::of(&failure, &checked)),
        }
        Ok(Value::Object(fields))
    }

    fn diff(&self, context: &Context, old: Stored, inputs: &Value, _ignored: &Ignored) -> DiffResponse {
        // Pulumi compares every resource that stays before it deletes any. A resource that is unchanged gets no other call.
        if let Ok(record) = state::record(&old.state) {
            let site = site(&state::inputs_in_force(&old), &pins_in(&old.state));
            context.shared::<Neighbours>().claim(site, &record, &state::encoded_record(&old.state));
        }
        let diff = pulumi_rpc::diff(&old.inputs.without(FINGERPRINT), &inputs.without(FINGERPRINT));
        if is_on_the_host(&old.state, inputs) {
            return diff;
        }
        pulumi_rpc::with_update(diff, if inputs.field("content") == Value::Null { "source" } else { "content" })
    }

    /// Serves as the update too.
    async fn create(&self, context: &Context, mut change: Change) -> Result<Value, Status> {
        change.old.inputs = state::inputs_in_force(&change.old);
        let (checked, history) = (inputs::check::<I>(change.inputs.clone())?, History::of(&change)?);
        let errand = Errand::new(context, &change.urn, &checked.value, change.time_limit);
        let tree = match I::source(&checked.value) {
            Some(source) => match context.shared::<Trees>().take_or_read(&change.urn, &source).await {
                Err(Unread::Missing(failure)) if change.preview => {
                    errand.logger.info(&text!("{}; the update fails unless it does by then", &failure.summary));
                    None
                }
                read => Some(read.map_err(|unread| errand.logger.failure(&unread.into()))?),
            },
            None => None,
        };
        let mut record = state::record(&change.old.state)?;
        let (Some(inputs), Some(tree), false) = (checked.known, tree.clone(), change.preview) else {
            let stays = history.is_expected_to_stay() && !change.changes(&["path"]) && !has_another_home(&change);
            if let Some(tree) = tree.as_ref().filter(|_| checked.value.field("source") != Value::Null) {
                name_the_files(&errand, &if stays { record } else { record.emptied() }.differences(tree));
            }
            return errand.end(Ok(Value::Object(state::outputs(&checked.value, tree.as_deref())))).await;
        };

        let is_secret = state::has_secret_content(&checked.value);
        let is_placed = is_on_the_host(&change.old.state, &change.inputs)
            && is_secret == state::has_secret_content(&change.old.inputs)
            && !has_another_home(&change)
            && !PLACING.iter().any(|name| change.changes(&[name]));
        if is_placed && !history.needs_a_login() {
            return Ok(state::finished(&checked.value, &tree, &record, &pins_in(&change.old.state)));
        }
        let (visit, machine) = errand.end(inputs.placement().host.arrive(&errand, &history).await).await?;
        if machine == Machine::New {
            record = record.emptied();
        }
        let (before, neighbours) = (record.clone(), context.shared::<Neighbours>());
        let files = Files { visit: &visit, neighbours: &neighbours, site: site(&checked.value, visit.pins()) };
        let put = if is_placed && machine == Machine::Same {
            Ok(())
        } else {
            put(&files, &inputs, tree.clone(), &change, &mut record).await
        };
        match errand.end(put).await {
            Ok(()) => Ok(state::finished(&checked.value, &tree, &record, visit.pins())),
            Err(status) if record == before => Err(status),
            Err(status) => {
                let state = state::halfway(&checked.value, &change.old.state, &record, visit.pins());
                Err(pulumi_rpc::partial_failure(change.id.clone(), state, status.message().to_owned()))
            }
        }
    }

    async fn read(&self, context: &Context, subject: Subject) -> Result<Option<Stored>, Status> {
        let (given, state) = (state::inputs_in_force(&subject.stored), subject.stored.state);
        let ((inputs, marked), mut record) = (inputs::known::<I>(given)?, state::record(&state)?);
        let (errand, pins) = (Errand::new(context, &subject.urn, &marked, subject.time_limit), pins_in(&state));
        let work = async {
            let site = site(&marked, &pins);
            let Some(visit) = inputs.placement().host.look_in(&errand, pins).await? else { return Ok(state.clone()) };
            let files = Files { visit: &visit, neighbours: &context.shared(), site };
            let drifted = Box::pin(files.compare(inputs.path(), &mut record)).await?;
            if !drifted.is_empty() {
                errand.logger.info(&text!("changed on the host: {}", listed(&drifted)));
            }
            Ok(state::refreshed(&state, &record))
        };
        Ok(Some(Stored { state: errand.end(work.await).await?, inputs: subject.stored.inputs }))
    }

    async fn delete(&self, context: &Context, subject: Subject) -> Result<(), Status> {
        let (given, state) = (state::inputs_in_force(&subject.stored), subject.stored.state);
        let ((inputs, marked), record) = (inputs::known::<I>(given)?, state::record(&state)?);
        let (errand, pins) = (Errand::new(context, &subject.urn, &marked, subject.time_limit), pins_in(&state));
        let work = async {
            let site = site(&marked, &pins);
            let Some(visit) = inputs.placement().host.return_to(&errand, pins).await? else { return Ok(()) };
            Box::pin(Files { visit: &visit, neighbours: &context.shared(), site }.remove(&record)).await
        };
        errand.end(work.await).await
    }
}

async fn put(
    files: &Files<'_>,
    inputs: &impl FileInputs,
    tree: Arc<Tree>,
    change: &Change,
    record: &mut Record,
) -> Result<(), Failure> {
    let [file_mode, executable_mode] = inputs.modes(state::has_secret_content(&change.inputs))?;
    let ownership = &inputs.placement().ownership;
    Box::pin(files.put(
        &Wanted {
            tree,
            path: inputs.path(),
            is_for_another_user: has_another_home(change),
            file_mode,
            executable_mode,
            ownership,
        },
        record,
    ))
    .await
}

/// Whether the host has the content that `inputs` ask for, as far as the state knows.
fn is_on_the_host(state: &Value, inputs: &Value) -> bool {
    let wanted = inputs.field(FINGERPRINT);
    wanted.as_str().is_some() && wanted.as_str() == state.field(FINGERPRINT).as_str()
}

/// A relative `path` leads somewhere else for another user.
fn has_another_home(change: &Change) -> bool {
    let is_relative = change.inputs.field("path").as_str().is_some_and(|path| !path.starts_with('/'));
    is_relative && login_user(&change.old.inputs) != login_user(&change.inputs)
}

fn name_the_files(errand: &Errand, Differences { added, changed, removed }: &Differences) {
    for (verb, names) in [("add", added), ("change", changed), ("remove", removed)] {
        // The one file of an `SshFile` has the empty name.
        if names.iter().any(|name| !name.is_empty()) {
            errand.logger.info(&text!("will {} {}", verb, listed(names)));
        }
    }
}

fn listed(names: &[String]) -> Text {
    let shown = Text::join(names.iter().take(MAX_NAMES_SHOWN).map(value), ", ");
    if names.len() > MAX_NAMES_SHOWN { text!("{} and {} more", shown, names.len() - MAX_NAMES_SHOWN) } else { shown }
}
