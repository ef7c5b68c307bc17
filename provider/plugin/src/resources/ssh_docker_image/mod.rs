//! `SshDockerImage`.

mod state;

use pulumi_rpc::{Value, proto::DiffResponse};
use schemars::JsonSchema;
use serde::Deserialize;
use ssh_link::{
    base::{Failure, Reporter, Stage, hint, own, shell, text},
    remote::{
        Visit,
        images::{Depot, Found, Images, LocalImage, Wanted, check_daemon},
    },
    route::Pins,
    spec::{DockerDaemon, ImageName, ImageReference},
};
use tonic::Status;

use self::state::{LOCAL_ID, Record};
use super::remote::{Errand, History, Machine, OnHost, pins_in, site};
use crate::framework::{
    context::Context,
    inputs::{self, Problems, Validate},
    resource::{Change, Definition, Ignored, Resource, Stored, Subject},
    schema::example,
};

/// A Docker image on a host, copied from the local Docker daemon with no registry. Only the layers that the host lacks
/// are sent, and the image gets its name once it is whole.
///
/// A new local image under the same name is a change. On a machine that lacks the image, the host keeps what it has.
/// Removing this resource takes its name off the image, and never forces.
#[derive(Deserialize, JsonSchema)]
pub struct Inputs {
    #[serde(flatten)]
    host: OnHost,
    /// The name or id of the image in the daemon that the local `docker` command talks to. It may be built during the
    /// update.
    image: String,
    /// The name that the image gets on the host. Default: `image`, or none if that is an id or a digest.
    name: Option<String>,
    /// How to reach the Docker daemon on the host.
    #[serde(default)]
    docker: DockerDaemon,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
#[allow(dead_code, reason = "describes the property values that `state` makes")]
struct Outputs {
    /// The image's name on the host, or its id if it has none.
    name: String,
    /// The image's id on the host, which may differ from the local one. A container that is given this as its `image`
    /// is replaced when the image changes.
    image_id: String,
}

impl Validate for Inputs {
    fn validate(&self) -> Result<(), Failure> {
        self.host.validate()?;
        check_daemon(&self.docker)?;
        name_on_host(Some(&self.image), self.name.as_deref()).map(drop)
    }
}

fn name_on_host(image: Option<&str>, name: Option<&str>) -> Result<Option<ImageName>, Failure> {
    let own = image.map(ImageReference::parse).transpose()?.and_then(|image| image.name);
    // An unset variable gives an empty one.
    let given = name.filter(|name| !name.trim().is_empty()).map(|name| ImageName::parse("name", name));
    Ok(given.transpose()?.or(own))
}

/// `None` also while it is unknown.
fn name_in(inputs: &Value) -> Option<ImageName> {
    let (image, name) = (inputs.field("image"), inputs.field("name"));
    name_on_host(image.as_str(), name.as_str()).ok().flatten().filter(|_| !name.has_unknowns())
}

pub struct SshDockerImage;

#[tonic::async_trait]
impl Resource for SshDockerImage {
    fn definition(&self) -> Definition {
        Definition::public::<Inputs, Outputs>("ssh:index:SshDockerImage", example!("ssh_docker_image"))
    }

    /// The local daemon is asked here and not in `diff`, which a refresh calls too.
    async fn check(&self, context: &Context, urn: &str, inputs: Value) -> Result<Value, Problems> {
        let checked = inputs::check::<Inputs>(inputs)?.value;
        let reference = checked.field("image").as_str().and_then(|image| ImageReference::parse(image).ok());
        let (Some(reference), Value::Object(mut fields)) = (reference, checked.clone()) else { return Ok(checked) };
        let logger = context.log.logger(urn, &checked);
        match Box::pin(LocalImage::find(&reference)).await {
            Ok(image) => drop(fields.insert(LOCAL_ID.into(), Value::String(image.content_id()))),
            Err(mut failure) => {
                failure.hint = None;
                logger.warn(&text!("no image can be copied for now, so the host keeps what it has: {}", &failure));
            }
        }
        context.log.flush().await;
        Ok(Value::Object(fields))
    }

    fn diff(&self, context: &Context, old: Stored, inputs: &Value, ignored: &Ignored) -> DiffResponse {
        let diff = pulumi_rpc::diff(&old.inputs.without(LOCAL_ID), &inputs.without(LOCAL_ID));
        let Ok(Some(record)) = Record::of(&old.state) else { return diff };
        // An unchanged resource gets no other call. Pulumi makes this one before any delete, but not before every update.
        context.shared::<Depot>().claim(&record.instance, site(&old.inputs, &pins_in(&old.state)), record.held);
        let is_new = inputs.field(LOCAL_ID).as_str().is_some_and(|id| id != record.local_id);
        let is_outdated = (is_new || record.is_displaced) && !ignored.covers("image");
        if is_outdated { pulumi_rpc::with_update(diff, "image") } else { diff }
    }

    fn host_keys(&self, change: &Change) -> Option<Pins> {
        Some(History::of(change).ok()?.pins)
    }

    /// Serves as the update too.
    async fn create(&self, context: &Context, change: Change) -> Result<Value, Status> {
        let (checked, history) = (inputs::check::<Inputs>(change.inputs.clone())?, History::of(&change)?);
        let (record, name) = (Record::of(&change.old.state)?, name_in(&checked.value));
        let keeps_image = change.ignored.covers("image");
        let same_image = record.as_ref().filter(|record| match change.inputs.field(LOCAL_ID).as_str() {
            _ if keeps_image => true,
            Some(id) => id == record.local_id,
            None => !change.changes(&["image"]),
        });
        let is_displaced = record.as_ref().is_some_and(|record| record.is_displaced) && !keeps_image;
        let has_same_daemon = !["docker", "sudo"].iter().any(|input| change.changes(&[input]));
        let Some(inputs) = checked.known.filter(|_| !change.preview) else {
            let kept = same_image.filter(|_| has_same_daemon && !is_displaced && history.is_expected_to_stay());
            let mut outputs = state::outputs(&checked.value, name.as_ref(), kept.map(|record| record.held.id.as_str()));
            outputs.retain(|output, _| output != "name" || !checked.value.field("name").has_unknowns());
            return Ok(Value::Object(outputs));
        };

        let errand = Errand::new(context, &change.urn, &checked.value, change.time_limit);
        let is_placed = same_image.is_some_and(|record| {
            has_same_daemon && !is_displaced && record.held.name == name.as_ref().map(ImageName::canonical)
        });
        let lack = match same_image {
            Some(_) if is_placed => Lack::Nothing,
            Some(_) => Lack::Name,
            None => Lack::Image,
        };
        let (record, pins) = match record {
            Some(record) if is_placed && !history.needs_a_login() => (record, pins_in(&change.old.state)),
            record => {
                errand.end(Box::pin(inputs.deliver(&errand, &checked.value, &history, record, lack)).await).await?
            }
        };
        Ok(record.into_state(&checked.value, name.as_ref(), &pins, &change.old.state))
    }

    async fn read(&self, context: &Context, subject: Subject) -> Result<Option<Stored>, Status> {
        let ((inputs, marked), state) =
            (inputs::known::<Inputs>(subject.stored.inputs.clone())?, &subject.stored.state);
        let Some(mut record) = Record::of(state)? else { return Ok(None) };
        let (errand, pins) = (Errand::new(context, &subject.urn, &marked, subject.time_limit), pins_in(state));
        let work = async {
            let Some(visit) = inputs.host.look_in(&errand, pins.clone()).await? else { return Ok(None) };
            inputs.images(&visit, &context.shared(), &marked, &record.instance).look(&record.held).await.map(Some)
        };
        match errand.end(Box::pin(work).await.map_err(|failure| with_a_way_out(failure, &subject.urn))).await? {
            Some(Found::Gone) => return Ok(None),
            Some(found) => record.is_displaced = matches!(found, Found::Displaced),
            None => {}
        }
        let state = record.into_state(&marked, name_in(&marked).as_ref(), &pins, state);
        Ok(Some(Stored { state, inputs: subject.stored.inputs }))
    }

    async fn delete(&self, context: &Context, subject: Subject) -> Result<(), Status> {
        let ((inputs, marked), state) = (inputs::known::<Inputs>(subject.stored.inputs)?, subject.stored.state);
        let Some(record) = Record::of(&state)? else { return Ok(()) };
        let errand = Errand::new(context, &subject.urn, &marked, subject.time_limit);
        let work = async {
            let Some(visit) = inputs.host.return_to(&errand, pins_in(&state)).await? else { return Ok(()) };
            inputs.images(&visit, &context.shared(), &marked, &record.instance).remove(&record.everything()).await
        };
        errand.end(Box::pin(work).await.map_err(|failure| with_a_way_out(failure, &subject.urn))).await
    }
}

fn with_a_way_out(failure: Failure, urn: &str) -> Failure {
    if failure.stage != Stage::Check {
        return failure;
    }
    failure.extend_hint(
        ".\n  ",
        hint!("If Docker is gone from the host for good: pulumi state delete {}", own(shell::quote(urn))),
    )
}

/// What the machine in state lacks, as far as the inputs say.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lack {
    Nothing,
    Name,
    Image,
}

/// In these, `marked` is the same inputs as a property value.
impl Inputs {
    async fn deliver(
        &self,
        errand: &Errand<'_>,
        marked: &Value,
        history: &History,
        record: Option<Record>,
        lack: Lack,
    ) -> Result<(Record, Pins), Failure> {
        let depot = errand.context.shared::<Depot>();
        let source = LocalImage::find(&ImageReference::parse(&self.image)?).await;
        let _spool = if lack == Lack::Image { depot.prepare(source.as_ref().map_err(Failure::clone)?)? } else { None };
        let (visit, machine) = self.host.arrive(errand, history).await?;
        let instance =
            record.as_ref().map_or_else(|| format!("{:016x}", fastrand::u64(..)), |old| old.instance.clone());
        let old = match record.filter(|_| machine == Machine::Same) {
            Some(old) if lack == Lack::Nothing => return Ok((old, visit.pins().clone())),
            old => old,
        };
        let in_source = source.as_ref().ok().map(LocalImage::content_id);
        // Under `ignoreChanges` the local image may be a newer one, which is sent only if the host has lost its own.
        let same =
            old.as_ref().filter(|old| lack == Lack::Name || in_source.as_ref().is_none_or(|id| *id == old.local_id));
        let known_id = same.map(|old| old.held.id.as_str());
        let name = name_in(marked);
        let wanted = Wanted { source, known_id, name: name.as_ref(), is_on_a_new_machine: machine == Machine::New };
        let mut earlier = old.as_ref().map(Record::everything).unwrap_or_default();
        let held = self.images(&visit, &depot, marked, &instance).put(wanted, &mut earlier).await?;
        let local_id = same.filter(|old| old.held.id == held.id).map(|old| old.local_id.clone()).or(in_source);
        let record = Record { instance, local_id: local_id.unwrap_or_default(), held, earlier, is_displaced: false };
        Ok((record, visit.pins().clone()))
    }

    fn images<'a>(&'a self, visit: &'a Visit, depot: &'a Depot, marked: &Value, instance: &'a str) -> Images<'a> {
        Images { visit, depot, docker: &self.docker, site: site(marked, visit.pins()), instance }
    }
}
