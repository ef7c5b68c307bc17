//! `SshDockerImage`.

mod preview;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::UNIX_EPOCH};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ssh_link::{
    base::{Failure, Reporter, Stage, random_name, text},
    host::journal::Claim,
    remote::images::{Found, Held, Images, LocalImage, Spool, Wanted, check_daemon},
    spec::{DockerDaemon, ImageName, ImageReference},
};

use super::{
    Change, Declared, Fingerprint, Host, HostResource, Machine, Outcome, Plan, SharedOnHosts, Stop, Stored, Tag,
    TagUse, holder,
};
use crate::framework::{log::Logger, property::Property, resource::Definition, schema::example};

const KEEP: u16 = 2;

/// A Docker image on a host, copied from the local Docker daemon with no registry. Only the layers that the host lacks
/// are sent, and the image gets its name once it is whole.
///
/// A new local image under the same name is a change. If the local daemon lacks the image, the host keeps what it has.
/// Removing this resource takes its name off the image, and never forces.
#[derive(Deserialize, JsonSchema)]
pub struct SshDockerImage {
    /// The name or id of the image in the daemon that the local `docker` command talks to. It may be built during the
    /// update. An id that the host has needs no local copy.
    image: Property<String>,
    /// The name that the image gets on the host. Default: `image`, or none if that is an id or a digest.
    name: Property<Option<String>>,
    /// How many earlier images stay on the host, to go back to. One that a container uses always stays. Default: 2.
    keep: Property<Option<u16>>,
    /// How to reach the Docker daemon on the host.
    docker: Property<Option<DockerDaemon>>,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct State {
    /// The image's name on the host, or its id if it has none.
    name: Property<String>,
    /// The image's id on the host, which may differ from the local one. A container that is given this as its `image`
    /// is replaced when the image changes.
    image_id: Property<String>,
    #[serde(rename = "__image")]
    #[schemars(skip)]
    record: Property<Option<JsonText>>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct ImageRecord {
    instance: String,
    /// The fingerprint of what was copied.
    local_id: String,
    held: Held,
    /// When it was built, in seconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    created: Option<u64>,
    /// Earlier images and names that are kept, or were still in use when this one came. The oldest is first.
    earlier: Vec<Held>,
    /// A refresh has found our name gone, or on another image.
    is_displaced: bool,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
struct JsonText(ImageRecord);

impl TryFrom<String> for JsonText {
    type Error = serde_json::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        serde_json::from_str(&text).map(Self)
    }
}

impl From<JsonText> for String {
    fn from(record: JsonText) -> Self {
        serde_json::json!(record.0).to_string()
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Work {
    /// Send the local image, which is another than the one in state.
    Copy,
    /// Give the image in state its name. It is sent only if the daemon lacks it.
    Ensure,
}

impl SshDockerImage {
    /// `None` also while it is unknown.
    fn name_on_host(&self) -> Result<Option<ImageName>, Failure> {
        let own =
            self.image.known().map(|image| ImageReference::parse(image)).transpose()?.and_then(|image| image.name);
        // An unset variable gives an empty one.
        let given =
            self.name.as_deref().filter(|name| !name.trim().is_empty()).map(|name| ImageName::parse("name", name));
        Ok(given.transpose()?.or(own).filter(|_| self.name.is_known))
    }

    fn keep(&self) -> usize {
        self.keep.unwrap_or(KEEP).into()
    }

    fn given_id(&self) -> Option<String> {
        ImageReference::parse(self.image.known()?).ok()?.as_id().map(str::to_owned)
    }

    async fn local_image(&self) -> Result<LocalImage, Failure> {
        Box::pin(LocalImage::find(&ImageReference::parse(&self.image)?)).await
    }

    async fn images<'a>(&self, host: &'a Host<'_>, instance: &str) -> Result<Images<'a>, Stop> {
        let (docker, shared) = ((*self.docker).clone().unwrap_or_default(), &host.shared().images);
        Ok(Images { host: host.client().await?, shared, docker, claimant: host.claimant(instance) })
    }
}

impl State {
    fn record(&self) -> Option<&ImageRecord> {
        self.record.as_ref().map(|text| &text.0)
    }

    /// The state that follows this one. Without `record`, the image's id is unknown.
    fn next(&self, inputs: &SshDockerImage, record: Option<ImageRecord>) -> Self {
        let (id, is_secret) =
            (record.as_ref().map(|record| record.held.id.clone()), inputs.image.is_secret || inputs.name.is_secret);
        let name =
            inputs.name_on_host().ok().flatten().map(|name| name.text).or(id.clone()).filter(|_| inputs.name.is_known);
        // Earlier names in the record may have been secret.
        let has_secret_names =
            self.record.is_secret && record.as_ref().is_some_and(|record| !record.earlier.is_empty());
        Self {
            name: name.map(|name| Property::from(name).with_secrecy(is_secret)).unwrap_or_default(),
            image_id: id.map(Property::from).unwrap_or_default(),
            record: Property::from(record.map(JsonText)).with_secrecy(is_secret || has_secret_names),
        }
    }
}

impl ImageRecord {
    fn everything(&self) -> Vec<Held> {
        self.earlier.iter().chain([&self.held]).cloned().collect()
    }
}

#[tonic::async_trait]
impl HostResource for SshDockerImage {
    type State = State;
    type Work = Work;
    /// The local daemon puts the image together while the host is waited for.
    type Source = Option<(LocalImage, Option<Arc<Spool>>)>;

    const FINGERPRINT: &str = "__localId";

    const DEFINITION: Definition =
        Definition::public::<Declared<Self>, State>("ssh:index:SshDockerImage", example!("ssh_docker_image"));

    fn validate(&self) -> Result<(), Failure> {
        self.docker.iter().try_for_each(check_daemon)?;
        self.name_on_host().map(drop)
    }

    fn plan(Change { new, old: Stored { inputs: old, state }, ignored, machine, .. }: &Change<Self>) -> Plan<Self> {
        let Some(record) = state.record() else {
            return Plan { work: Some(Work::Copy), state: state.next(new, None), outdated_input: None };
        };
        let follows_image = !ignored.covers("image");
        let is_rebuilt = follows_image && new.fingerprint.known().is_some_and(|id| *id != record.local_id);
        let is_another =
            is_rebuilt || (follows_image && !new.fingerprint.is_known && new.image.differs_from(&old.image));
        let is_displaced = follows_image && record.is_displaced;
        // Each user can have a rootless daemon, or a context that leads to another.
        let may_be_another_daemon = new.docker.filled_differs_from(&old.docker)
            || new.sudo.differs_from(&old.sudo)
            || (new.sudo.is_none() && new.login_user != old.login_user);
        let keeps_its_id = !(is_another || is_displaced || may_be_another_daemon || *machine == Machine::New);
        let has_its_name = record.held.name == new.name_on_host().ok().flatten().as_ref().map(ImageName::canonical);
        let keeps_too_many = new.keep() < old.keep().min(record.earlier.len());
        Plan {
            work: if is_another {
                Some(Work::Copy)
            } else {
                (!keeps_its_id || !has_its_name || keeps_too_many).then_some(Work::Ensure)
            },
            state: state.next(new, keeps_its_id.then(|| record.clone())),
            outdated_input: (is_rebuilt || is_displaced).then_some("image"),
        }
    }

    async fn apply(
        Change { new, old, machine, .. }: &Change<Self>,
        work: Work,
        source: Self::Source,
        host: &Host,
    ) -> Outcome<Self> {
        let local = match &source {
            Some((image, _spool)) => Ok(image.clone()),
            None => new.local_image().await,
        };
        let local_id = local.as_ref().ok().map(LocalImage::content_id);
        let instance = old.state.record().map_or_else(random_name, |record| record.instance.clone());
        let on_host = old.state.record().filter(|_| *machine == Machine::Same);
        // Under `ignoreChanges` the local image may be a newer one, which is sent only if the host has lost its own.
        let same = on_host.filter(|old| work == Work::Ensure || local_id.as_ref() == Some(&old.local_id));
        let (name, given_id) = (new.name_on_host()?, new.given_id());
        let known_id = same.map(|old| old.held.id.as_str()).or(given_id.as_deref());
        let (created, is_on_a_new_machine) =
            (local.as_ref().ok().and_then(LocalImage::created), *machine == Machine::New);
        let wanted = Wanted { source: local, known_id, name: name.as_ref(), is_on_a_new_machine, keep: new.keep() };
        let mut earlier = on_host.map(ImageRecord::everything).unwrap_or_default();
        let held = new.images(host, &instance).await?.put(wanted, &mut earlier).await?;
        let (local_id, created) = match same.filter(|old| old.held.id == held.id) {
            Some(old) => (old.local_id.clone(), old.created),
            None => (local_id.unwrap_or_default(), created),
        };
        let record = ImageRecord { instance, local_id, held, created, earlier, is_displaced: false };
        Ok(old.state.next(new, Some(record)))
    }

    async fn observe(Stored { inputs, state }: Stored<Self>, host: &Host) -> Result<Option<State>, Stop> {
        let Some(record) = state.record() else { return Ok(None) };
        let found = inputs.images(host, &record.instance).await?.look(&record.held).await;
        let found = found.map_err(|failure| host.with_delete_hint(failure, Stage::Check))?;
        let record = ImageRecord { is_displaced: matches!(found, Found::Displaced), ..record.clone() };
        Ok((!matches!(found, Found::Gone)).then(|| state.next(&inputs, Some(record))))
    }

    async fn remove(Stored { inputs, state }: Stored<Self>, host: &Host) -> Result<(), Stop> {
        let Some(record) = state.record() else { return Ok(()) };
        let removed = inputs.images(host, &record.instance).await?.remove(&record.everything()).await;
        Ok(removed.map_err(|failure| host.with_delete_hint(failure, Stage::Check))?)
    }

    async fn fingerprint(inputs: &Declared<Self>, _: &SharedOnHosts, logger: &Logger) -> Result<Fingerprint, Failure> {
        if inputs.image.is_known {
            match inputs.local_image().await {
                Ok(image) => return Ok(image.content_id().into()),
                Err(_) if inputs.given_id().is_some() => {}
                Err(mut failure) => {
                    failure.hint = None;
                    logger.warn(&text!("no image can be copied for now, so the host keeps what it has: {}", &failure));
                }
            }
        }
        Ok(Fingerprint::default())
    }

    async fn prepare(change: &Change<Self>, work: &Work, host: &Host) -> Result<Self::Source, Failure> {
        if *work == Work::Ensure {
            return Ok(None);
        }
        match change.new.local_image().await {
            Ok(image) => Ok(Some((image.clone(), host.shared().images.prepare(&image)?))),
            Err(_) if change.new.given_id().is_some() => Ok(None),
            Err(failure) => Err(failure),
        }
    }

    async fn preview(change: &Change<Self>, state: State, host: &Host) -> Result<State, Failure> {
        let (new, now) = (&change.new, UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
        if Self::plan(change).work != Some(Work::Copy) || !new.image.is_known {
            return Ok(state);
        }
        let local = new.local_image().await.map(|image| (image.id().to_owned(), image.created()));
        if let Some((id, created)) = local.ok().or(new.given_id().map(|id| (id, None))) {
            let next = preview::describe(&id, created, now);
            let old = change.old.state.record().filter(|_| change.machine == Machine::Same);
            let replacing =
                old.map(|old| text!("replace the image {} by", preview::describe(&old.held.id, old.created, now)));
            host.logger.info(&text!("will {} {}", replacing.unwrap_or("copy the image".into()), next));
        }
        Ok(state)
    }

    fn tags(Change { new, old, .. }: &Change<Self>, state: &State) -> Option<TagUse> {
        // Under `ignoreChanges`, a name that has gone to another image stays there.
        if state.record().is_some_and(|record| record.is_displaced) {
            return None;
        }
        let name = match new.name_on_host().ok()? {
            Some(name) => name.canonical(),
            // A name that a preview does not know mostly comes out the same.
            None if !new.name.is_known || !new.image.is_known => old.state.record()?.held.name.clone()?,
            None => return None,
        };
        Some(TagUse::Gives(Tag { name, id: state.image_id.known().cloned() }))
    }

    fn claim(stored: &Stored<Self>, urn: &str) -> Option<Claim> {
        stored.state.record().map(|record| record.held.claim(&holder(urn, &record.instance)))
    }
}
