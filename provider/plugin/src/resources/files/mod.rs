//! `SshFile` and `SshDirectory`, which differ only in their inputs.

mod preview;
mod source;
mod ssh_directory;
mod ssh_file;
mod state;

use std::{marker::PhantomData, sync::Arc};

use pulumi_rpc::{Value, proto::DiffResponse};
use schemars::JsonSchema;
use serde::Deserialize;
use ssh_link::{
    base::{Failure, text},
    remote::files::{Aspects, Differences, Files, Modes, Neighbours, Tree, Unread, Wanted},
    route::Pins,
    spec::{Limit, Ownership, check_host_path, parse_mode},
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

pub trait FileInputs: Validate + Send + Sync {
    fn definition() -> Definition;
    /// `None` while it is unknown. The other inputs need not be known.
    fn source(inputs: &Value) -> Option<Source>;
    fn placement(&self) -> &Placement;
    fn path(&self) -> &str;
    fn modes(inputs: &Value) -> Modes;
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
                fields.insert(FINGERPRINT.into(), state::fingerprint(&checked, &tree, I::modes(&checked)));
                context.shared::<Trees>().keep(urn, source, tree);
            }
            Err(Unread::Missing(_)) => context.shared::<Trees>().forget(urn),
            Err(Unread::Refused(failure)) => return Err(Problems::of(&failure, &checked)),
        }
        Ok(Value::Object(fields))
    }

    fn diff(&self, context: &Context, old: Stored, inputs: &Value, ignored: &Ignored) -> DiffResponse {
        let mut drift = Aspects::NONE;
        // Pulumi compares every resource that stays before it deletes any. A resource that is unchanged gets no other call.
        if let Ok(record) = state::record(&old.state) {
            let site = site(&state::inputs_in_force(&old), &pins_in(&old.state));
            context.shared::<Neighbours>().claim(site, &record, &state::encoded_record(&old.state));
            drift = record.drift();
        }
        let diff = pulumi_rpc::diff(&old.inputs.without(FINGERPRINT), &inputs.without(FINGERPRINT));
        let ignored = ignored_aspects(ignored, &old.state);
        let outdated = (drift | Aspects::CONTENT.when(!state::was_copied(&old.state, inputs))) - ignored;
        let input = match outdated {
            Aspects::NONE => return diff,
            _ if !ignored.has_any(Aspects::CONTENT) && inputs.field("content") == Value::Null => "source",
            _ if !ignored.has_any(Aspects::CONTENT) => "content",
            _ if outdated.has_any(Aspects::MODE) => "mode",
            _ if outdated.has_any(Aspects::OWNER) => "owner",
            _ => "group",
        };
        pulumi_rpc::with_update(diff, input)
    }

    fn host_keys(&self, change: &Change) -> Option<Pins> {
        // After an update that failed halfway, the keys may be of another host than the old inputs name.
        (state::inputs_in_force(&change.old) == change.old.inputs).then_some(History::of(change).ok()?.pins)
    }

    /// Serves as the update too.
    async fn create(&self, context: &Context, mut change: Change) -> Result<Value, Status> {
        change.old.inputs = state::inputs_in_force(&change.old);
        let (checked, history) = (inputs::check::<I>(change.inputs.clone())?, History::of(&change)?);
        let (marked, old, modes) = (&checked.value, &change.old.state, I::modes(&checked.value));
        let errand = Errand::new(context, &change.urn, marked, change.time_limit);
        let read_source = async || read_source::<I>(&errand, marked, change.preview).await;
        let mut record = state::record(old)?;

        let has_same_path = !change.changes(&["path"]) && !has_another_home(&change);
        let stays = has_same_path && history.is_expected_to_stay();
        let mut ignored = ignored_aspects(&change.ignored, old);
        let mut tree = if stays && ignored.has_any(Aspects::CONTENT) { None } else { read_source().await? };
        let Some(inputs) = checked.known.as_ref().filter(|_| !change.preview) else {
            if let Some(tree) = tree.as_ref().filter(|_| marked.field("source") != Value::Null) {
                let record = if stays { record } else { record.emptied() };
                preview::name_the_files(&errand.logger, &Differences::between(&record, tree, modes));
            }
            let outputs = match ignored.has_any(Aspects::CONTENT) {
                true if stays => state::copied_earlier(marked, old),
                // Only the login can tell whether the machine or the place is new.
                true => state::outputs(marked, None),
                false => state::outputs(marked, tree.as_deref()),
            };
            return errand.end(Ok(Value::Object(outputs))).await;
        };

        let outdated = record.drift() | Aspects::CONTENT.when(!state::was_copied(old, &change.inputs));
        let is_placed = outdated - ignored == Aspects::NONE
            && state::has_secret_content(marked) == state::has_secret_content(&change.old.inputs)
            && has_same_path
            && !PLACING.iter().any(|name| change.changes(&[name]));
        let copied = |tree: Option<&Tree>| {
            tree.map_or_else(|| state::copied_earlier(marked, old), |tree| state::copied(marked, tree, modes))
        };
        if is_placed && !history.needs_a_login() {
            return Ok(state::finished(copied(tree.as_deref()), marked, &record, &pins_in(old)));
        }
        let (visit, machine) = errand.end(inputs.placement().host.arrive(&errand, &history).await).await?;
        let neighbours = context.shared::<Neighbours>();
        let files = Files { visit: &visit, neighbours: &neighbours, site: site(marked, visit.pins()) };
        // A new place has to get the files, whatever is ignored.
        if machine == Machine::New {
            (record, ignored) = (record.emptied(), Aspects::NONE);
        } else if !has_same_path && ignored != Aspects::NONE {
            ignored = ignored.when(!errand.end(Box::pin(files.is_a_new_place(inputs.path(), &record)).await).await?);
        }
        match (ignored.has_any(Aspects::CONTENT), &tree) {
            (true, _) => tree = None,
            (false, None) => tree = read_source().await?,
            (false, Some(_)) => {}
        }
        let before = record.clone();
        let put = if is_placed && machine == Machine::Same {
            Ok(())
        } else {
            let wanted = Wanted {
                tree: tree.clone().unwrap_or_else(|| Arc::new(Tree::of_record(&record))),
                path: inputs.path(),
                is_for_another_user: has_another_home(&change),
                modes,
                ownership: &inputs.placement().ownership,
                ignored,
            };
            Box::pin(files.put(&wanted, &mut record)).await
        };
        match errand.end(put).await {
            Ok(()) => Ok(state::finished(copied(tree.as_deref()), marked, &record, visit.pins())),
            Err(status) if record == before => Err(status),
            Err(status) => {
                let state = state::halfway(marked, old, &record, visit.pins(), tree.is_none());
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
            let before = record.clone();
            let drifted = Box::pin(files.compare(inputs.path(), &mut record)).await?;
            if !drifted.is_empty() {
                errand.logger.info(&text!("changed on the host: {}", preview::listed(&drifted)));
            }
            // A record in an earlier format would otherwise look changed.
            Ok(if record == before { state.clone() } else { state::refreshed(&state, &record) })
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

/// `None` only in a preview, while the source is unknown or does not exist.
async fn read_source<I: FileInputs>(
    errand: &Errand<'_>,
    inputs: &Value,
    preview: bool,
) -> Result<Option<Arc<Tree>>, Status> {
    let Some(source) = I::source(inputs) else { return Ok(None) };
    match errand.context.shared::<Trees>().take_or_read(errand.urn, &source).await {
        Err(Unread::Missing(failure)) if preview => {
            errand.logger.info(&text!("{}; the update fails unless it does by then", &failure.summary));
            Ok(None)
        }
        read => read.map(Some).map_err(|unread| errand.logger.failure(&unread.into())),
    }
}

fn given_mode(inputs: &Value) -> Option<u32> {
    parse_mode(inputs.field("mode").as_str().map(str::to_owned).as_ref()).ok().flatten()
}

/// What `ignoreChanges` leaves as the host has it. A copy that was cut short is finished all the same.
fn ignored_aspects(ignored: &Ignored, state: &Value) -> Aspects {
    let content = Aspects::CONTENT.when(state::is_finished(state));
    [
        ("content", content),
        ("source", content),
        ("mode", Aspects::MODE),
        ("owner", Aspects::OWNER),
        ("group", Aspects::GROUP),
    ]
    .into_iter()
    .fold(Aspects::NONE, |all, (input, aspect)| all | aspect.when(ignored.covers(input)))
}

/// A relative `path` leads somewhere else for another user.
fn has_another_home(change: &Change) -> bool {
    let is_relative = change.inputs.field("path").as_str().is_some_and(|path| !path.starts_with('/'));
    is_relative && login_user(&change.old.inputs) != login_user(&change.inputs)
}
