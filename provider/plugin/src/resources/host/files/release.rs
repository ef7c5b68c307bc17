//! Files that come with an activation: `activate`, or a Compose project.

use std::{collections::HashMap, sync::Mutex};

use serde::{Deserialize, Serialize};
use ssh_link::{
    base::{Failure, Stage, Text, lock, text, value},
    remote::{
        compose::{Deployed, ProjectOwners, TaggedImage},
        files::{FileRecord, Files, Wanted},
        release::{self, Activation, Earlier, Release, Released, Unreleased},
    },
};

use super::{FileInputs, State};
use crate::{
    framework::log::Logger,
    resources::host::{Change, Host, Machine, Stored, Tag, Unfinished},
};

/// This is stored state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ReleaseRecord {
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    deployed: Option<Deployed>,
    /// An update has ended without saying what runs. The next `up` activates again, even with the old inputs.
    is_in_doubt: bool,
    /// A refresh has found a service that does not run, or not with the image that its tag names.
    is_down: bool,
}

impl ReleaseRecord {
    pub fn is_due(&self) -> bool {
        self.is_in_doubt || self.is_down
    }

    pub fn tags(&self) -> Vec<Tag> {
        self.images().map(|(_, image)| tag_of(image)).collect()
    }

    pub fn has_a_moved_tag(&self, given: &[Tag]) -> bool {
        !self.services_moved_by(given).is_empty()
    }

    fn services_moved_by(&self, given: &[Tag]) -> Vec<&String> {
        let moved = self.images().filter(|(_, image)| given.iter().any(|given| tag_of(image).is_moved_by(given)));
        moved.map(|(service, _)| service).collect()
    }

    fn images(&self) -> impl Iterator<Item = (&String, &TaggedImage)> {
        self.deployed.iter().flat_map(|deployed| &deployed.images)
    }
}

fn tag_of(image: &TaggedImage) -> Tag {
    Tag { name: image.name.clone(), id: Some(image.id.clone()) }
}

/// For a preview, whose diff can only point at `source`.
pub(super) fn name_the_new_images<I: FileInputs>(change: &Change<I>, logger: &Logger) {
    let services = change.old.state.release.iter().flat_map(|record| record.services_moved_by(&change.given_tags));
    let services: Vec<_> = services.map(value).collect();
    if !services.is_empty() {
        logger.info(&text!("will run a new image in {}", Text::join(services, ", ")));
    }
}

#[derive(Default)]
pub struct Releases {
    /// By URN, the release in state. The create of a replacement learns nothing of it, and has to go back to it.
    earlier: Mutex<HashMap<String, Earlier>>,
    owners: ProjectOwners,
}

impl Releases {
    pub(super) fn note<I: FileInputs>(&self, urn: &str, change: &Change<I>) {
        if change.machine == Machine::Same && change.new.activation().is_some() {
            lock(&self.earlier).insert(urn.to_owned(), earlier(&change.old));
        }
    }
}

fn earlier<I: FileInputs>(Stored { inputs, state }: &Stored<I>) -> Earlier {
    let record = (*state.release).clone().unwrap_or_default();
    Earlier {
        is_in_doubt: record.is_due(),
        id: record.id,
        activation: inputs.activation(),
        root: state.record().root().to_owned(),
        deployed: record.deployed.unwrap_or_default(),
    }
}

/// Returns the new record of the release. A failure that has left the host as it was leaves the state so too.
pub(super) async fn put<I: FileInputs>(
    change: &Change<I>,
    activation: &Activation,
    (files, host): (&Files<'_>, &Host<'_>),
    wanted: &Wanted<'_>,
    record: &mut FileRecord,
) -> Result<ReleaseRecord, Unfinished<State>> {
    let (releases, old) = (&host.shared().releases, &change.old.state);
    let replaced = lock(&releases.earlier).remove(host.urn()).filter(|_| !old.files.is_known);
    let (is_a_replacement, stored) = (replaced.is_some(), (*old.release).clone().unwrap_or_default());
    let earlier = match change.machine {
        Machine::Same => earlier(&change.old),
        // The files may be there already, as on a data disk, and yet nothing has activated them.
        Machine::New => {
            Earlier { is_in_doubt: true, ..replaced.unwrap_or(Earlier { id: stored.id.clone(), ..Earlier::default() }) }
        }
    };
    if change.machine == Machine::New && matches!(activation, Activation::Compose(_)) {
        files.host.wait_for_cloud_init().await?;
    }
    match (Release { files, activation, earlier: &earlier }).run(wanted, record).await {
        Ok(Released { id, deployed }) => {
            if let Some(deployed) = &deployed {
                releases.owners.note(&files.claimant, deployed);
            }
            Ok(ReleaseRecord { id, deployed, ..ReleaseRecord::default() })
        }
        Err(Unreleased { failure, is_in_doubt }) if !is_in_doubt || is_a_replacement => Err(failure.into()),
        Err(Unreleased { failure, .. }) if change.machine == Machine::Same => {
            let state = old.clone().with_release(ReleaseRecord { is_in_doubt: true, ..stored }, &*change.old.inputs);
            Err(Unfinished::WithOldInputs(failure, [state.clone(), state]))
        }
        Err(Unreleased { failure, .. }) => {
            let state = old.halfway(record.clone(), &change.new.placement(), false);
            let in_doubt = ReleaseRecord { id: stored.id, is_in_doubt: true, ..ReleaseRecord::default() };
            Err(Unfinished::WithNewInputs(failure, state.with_release(in_doubt, &*change.new)))
        }
    }
}

/// For a refresh.
pub(super) async fn observe<I: FileInputs>(
    inputs: &I,
    state: State,
    files: &Files<'_>,
    host: &Host<'_>,
) -> Result<State, Failure> {
    let Some(activation) = inputs.activation() else { return Ok(state) };
    let mut record = (*state.release).clone().unwrap_or_default();
    if Box::pin(release::is_superseded(files, &record.id)).await? {
        host.logger.info(&"the host has a later release, from an operation that ended without its result".into());
        record.is_in_doubt = true;
    }
    if let (Activation::Compose(project), Some(deployed)) = (activation, &record.deployed) {
        let problems = Box::pin(project.problems(files.host, deployed)).await?;
        record.is_down = !problems.is_empty();
        if record.is_down {
            host.logger.info(&text!("on the host, {}", Text::join(problems, ", ")));
        }
    }
    Ok(if state.release.is_none() && !record.is_due() { state } else { state.with_release(record, inputs) })
}

/// Ends what a release has started, and drops its undo logs. The files are left to the caller.
pub(super) async fn end<I: FileInputs>(stored: &Stored<I>, files: &Files<'_>, host: &Host<'_>) -> Result<(), Failure> {
    let releases = &host.shared().releases;
    // With `deleteBeforeReplace`, the replacement has nothing to go back to.
    lock(&releases.earlier).remove(host.urn());
    let activation = stored.inputs.activation();
    if activation.is_none() && stored.state.release.is_none() {
        return Ok(());
    }
    let mut projects = Box::pin(release::pending_projects(files)).await?;
    if let Some(Activation::Compose(project)) = activation {
        projects.extend(stored.state.release.iter().flat_map(|record| &record.deployed).map(|one| one.project.clone()));
        projects.sort();
        projects.dedup();
        let taking_down = project.take_down(files.host, &files.claimant, &releases.owners, &projects);
        Box::pin(taking_down).await.map_err(|failure| host.with_delete_hint(failure, Stage::Release))?;
    }
    Box::pin(release::forget(files)).await
}
