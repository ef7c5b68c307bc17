//! `SshFile`, `SshDirectory` and `SshCompose`, which differ only in their inputs.

mod preview;
mod release;
mod replacement;
mod source;
mod ssh_compose;
mod ssh_directory;
mod ssh_file;
mod state;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use ssh_link::{
    base::{Failure, Reporter, text},
    host::journal::Claim,
    remote::{
        files::{Aspects, Differences, FileRecord, Files, Modes, Tree, Unread, Wanted, list_changed_files},
        release::Activation,
    },
    spec::{Limit, check_command, check_host_path, check_owner, filled, parse_mode},
};

pub use self::{
    release::Releases, replacement::Predecessors, source::Trees, ssh_compose::SshCompose, ssh_directory::SshDirectory,
    ssh_file::SshFile,
};
use self::{source::Source, state::State};
use super::{
    Change, Declared, Fingerprint, Host, HostResource, Machine, Outcome, Plan, SharedOnHosts, Stop, Stored, TagUse,
    Unfinished, holder, inputs::check_one_of,
};
use crate::framework::{log::Logger, property::Property, resource::Definition};

pub trait FileInputs: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    const DEFINITION: Definition;

    fn check(&self) -> Result<(), Failure>;

    /// `None` while it is unknown. The other inputs need not be known.
    fn source(&self) -> Option<Source>;
    fn placement(&self) -> Placement<'_>;
    fn modes(&self) -> Modes;
    fn activation(&self) -> Option<Activation>;

    /// Whether there is something to deploy even if the files are the same.
    fn activates_otherwise_than(&self, _old: &Self) -> bool {
        false
    }

    fn has_secret_names(&self) -> bool {
        false
    }
}

/// A blank `activate`, as a condition in a program leaves, is none.
fn activation_by(activate: &Property<Option<String>>) -> Option<Activation> {
    let text = activate.as_ref().filter(|text| !text.trim().is_empty())?.clone();
    Some(Activation::Command { text, is_secret: activate.is_secret })
}

#[derive(Deserialize, JsonSchema)]
pub struct Owners {
    /// The user who owns what is written, as a name or a number. Another user than the login's needs `sudo`. Default:
    /// the user who writes it, which is root with `sudo`. A file that was there before keeps its owner.
    owner: Property<Option<String>>,
    /// The group of what is written, as a name or a number. Default: the one that the host gives a new file. A file
    /// that was there before keeps its group.
    group: Property<Option<String>>,
}

/// What the inputs say about the files on the host.
pub struct Placement<'a> {
    path: &'a Property<String>,
    mode: &'a Property<Option<String>>,
    owners: &'a Owners,
    has_secret_content: bool,
    /// The input that the content comes from.
    content_input: &'static str,
}

impl Placement<'_> {
    fn validate(&self, source: Option<&str>) -> Result<(), Failure> {
        check_owner("owner", self.owner()).and_then(|()| check_owner("group", self.group()))?;
        // It would mean the whole project, and is more likely a variable that was not set.
        if source.is_some_and(|source| source.trim().is_empty()) {
            return Err(Failure::input("source", "is empty"));
        }
        Limit::Name.check("source", source).and_then(|()| check_host_path(self.path))?;
        parse_mode(self.mode.as_ref()).map(drop)
    }

    fn owner(&self) -> Option<&str> {
        filled(self.owners.owner.as_ref())
    }

    fn group(&self) -> Option<&str> {
        filled(self.owners.group.as_ref())
    }

    fn given_mode(&self) -> Option<u32> {
        parse_mode(self.mode.as_ref()).ok().flatten()
    }

    fn has_other_rights_than(&self, old: &Self) -> bool {
        self.mode.differs_from(old.mode)
            || self.owners.owner.differs_from(&old.owners.owner)
            || self.owners.group.differs_from(&old.owners.group)
            || self.has_secret_content != old.has_secret_content
    }
}

/// Make the host have the files.
#[derive(Debug, PartialEq, Eq)]
pub struct Put {
    /// What `ignoreChanges` leaves as the host has it, unless `path` turns out to lead to a new place.
    ignored: Aspects,
    may_have_moved: bool,
}

#[tonic::async_trait]
impl<I: FileInputs> HostResource for I {
    type State = State;
    type Work = Put;
    type Source = Option<Arc<Tree>>;

    const DEFINITION: Definition = <I as FileInputs>::DEFINITION;

    fn validate(&self) -> Result<(), Failure> {
        if let Some(Activation::Command { text, .. }) = self.activation() {
            check_command("activate", Some(&text))?;
        }
        self.check()
    }

    fn plan(change @ Change { new, old, machine, .. }: &Change<Self>) -> Plan<Self> {
        let (now, before, ignored) = (new.placement(), old.inputs.placement(), ignored_aspects(change));
        let may_have_moved = now.path.differs_from(before.path) || has_another_home(change);
        let stays = *machine == Machine::Same && !may_have_moved;
        let is_copied = old.state.copied.is_known && !new.fingerprint.differs_from(&old.state.copied);
        let outdated = (old.state.record().drift() | Aspects::CONTENT.when(!is_copied)) - ignored;
        let release = old.state.release.as_ref();
        let is_due = release.is_some_and(|release| release.is_due() || release.has_a_moved_tag(&change.given_tags));
        let is_placed = stays
            && outdated == Aspects::NONE
            && !is_due
            && !new.activates_otherwise_than(&old.inputs)
            && !now.has_other_rights_than(&before)
            && !new.sudo.differs_from(&old.inputs.sudo);
        Plan {
            work: (!is_placed).then(|| Put { ignored: ignored.when(*machine == Machine::Same), may_have_moved }),
            state: if is_placed || (stays && ignored.intersects(Aspects::CONTENT)) {
                old.state.with_same_content(&now)
            } else {
                State::of_content(&**new, None)
            },
            outdated_input: match outdated {
                Aspects::NONE => is_due.then_some(now.content_input),
                _ if !ignored.intersects(Aspects::CONTENT) => Some(now.content_input),
                _ if outdated.intersects(Aspects::MODE) => Some("mode"),
                _ if outdated.intersects(Aspects::OWNER) => Some("owner"),
                _ => Some("group"),
            },
        }
    }

    async fn apply(
        change @ Change { new, old, .. }: &Change<Self>,
        put: Put,
        tree: Self::Source,
        host: &Host,
    ) -> Outcome<Self> {
        let (mut record, mut ignored) = (old.state.record_on(change.machine), put.ignored);
        let (now, files) = (new.placement(), files(host, &record).await?);
        // A new place has to get the files, whatever is ignored.
        if put.may_have_moved && ignored != Aspects::NONE && Box::pin(files.is_a_new_place(now.path, &record)).await? {
            ignored = Aspects::NONE;
        }
        let (predecessor, mut old_state) = (host.shared().predecessors.take(host.urn()), &old.state);
        if let Some((state, aspects)) = &predecessor
            && !Box::pin(files.is_a_new_place(now.path, state.record())).await?
        {
            (record, ignored, old_state) = (state.record().passed_to(&record), *aspects, state);
        }
        let tree = match tree {
            _ if ignored.intersects(Aspects::CONTENT) => None,
            None => read_source(&**new, host).await.map_err(Failure::from)?,
            read => read,
        };
        let wanted = Wanted {
            tree: tree.clone().unwrap_or_else(|| Arc::new(Tree::of_record(&record))),
            path: now.path,
            is_for_another_user: has_another_home(change),
            modes: new.modes(),
            owner: now.owner(),
            group: now.group(),
            ignored,
        };
        let placed = |record| match &tree {
            Some(tree) => State::of_content(&**new, Some(tree)).with_record(record, &now),
            None => {
                State { release: Property::default(), ..old_state.with_same_content(&now) }.with_record(record, &now)
            }
        };
        if let Some(activation) = new.activation() {
            let released = release::put(change, &activation, (&files, host), &wanted, &mut record).await?;
            return Ok(placed(record).with_release(released, &**new));
        }
        if old.state.release.is_some() {
            Box::pin(ssh_link::remote::release::forget(&files)).await?;
        }
        let before = record.clone();
        match (Box::pin(files.put(&wanted, &mut record)).await, &tree) {
            (Ok(()), _) => Ok(placed(record)),
            (Err(failure), _) if record == before => Err(failure.into()),
            (Err(failure), tree) => {
                Err(Unfinished::WithNewInputs(failure, old_state.halfway(record, &now, tree.is_none())))
            }
        }
    }

    async fn observe(Stored { inputs, state }: Stored<Self>, host: &Host) -> Result<Option<State>, Stop> {
        let mut record = state.record_on(Machine::Same);
        let files = files(host, &record).await?;
        let drifted = files.compare(inputs.placement().path, &mut record).await?;
        if !drifted.is_empty() {
            host.logger.info(&text!("changed on the host: {}", preview::listed(&drifted)));
        }
        Ok(Some(release::observe(&*inputs, state.refreshed(record), &files, host).await?))
    }

    async fn remove(stored: Stored<Self>, host: &Host) -> Result<(), Stop> {
        // With `deleteBeforeReplace`, the replacement has nothing to take over.
        host.shared().predecessors.take(host.urn());
        let record = stored.state.record();
        let files = files(host, record).await?;
        release::end(&stored, &files, host).await?;
        Ok(files.remove(record).await?)
    }

    async fn fingerprint(
        inputs: &Declared<I>,
        shared: &SharedOnHosts,
        logger: &Logger,
    ) -> Result<Fingerprint, Failure> {
        let Some(source) = inputs.source() else { return Ok(Fingerprint::default()) };
        match shared.trees.read_and_keep(logger.urn(), source).await {
            Ok(tree) => Ok(State::of_content(&**inputs, Some(&tree)).copied),
            Err(Unread::Missing(_)) => Ok(Fingerprint::default()),
            Err(Unread::Refused(failure)) => Err(failure),
        }
    }

    async fn prepare(change: &Change<Self>, put: &Put, host: &Host) -> Result<Self::Source, Failure> {
        let keeps_content = put.ignored.intersects(Aspects::CONTENT) && !put.may_have_moved;
        let tree = if keeps_content { None } else { read_source(&*change.new, host).await? };
        if let Some(tree) = tree.as_ref().filter(|_| !change.new.modes().is_secret) {
            list_changed_files(tree, change.old.state.record());
        }
        check_files(&*change.new, tree.as_deref()).map(|()| tree)
    }

    async fn preview(
        change @ Change { new, old, .. }: &Change<Self>,
        state: State,
        host: &Host,
    ) -> Result<State, Failure> {
        let Some(put) = Self::plan(change).work else { return Ok(state) };
        if put.ignored.intersects(Aspects::CONTENT) && !put.may_have_moved {
            return Ok(state);
        }
        let tree = match read_source(&**new, host).await {
            Err(Unread::Missing(failure)) => {
                host.logger.info(&text!("{}; the update fails unless it does by then", &failure.summary));
                None
            }
            read => read?,
        };
        release::name_the_new_images(change, &host.logger);
        // Another resource may still write the compose file.
        if let Err(failure) = check_files(&**new, tree.as_deref()) {
            host.logger.warn(&text!("{}; the update fails unless that has changed by then", &failure.summary));
        }
        if let Some(tree) = tree.as_ref().filter(|_| new.placement().content_input != "content") {
            let record = old.state.record_on(if put.may_have_moved { Machine::New } else { change.machine });
            preview::name_the_files(&host.logger, &Differences::between(&record, tree, new.modes()));
        }
        // Only the login can tell whether the machine or the place is new, and so whether ignored content is copied.
        let tree = tree.filter(|_| !ignored_aspects(change).intersects(Aspects::CONTENT));
        Ok(State::of_content(&**new, tree.as_deref()))
    }

    fn claim(Stored { state, .. }: &Stored<Self>, urn: &str) -> Option<Claim> {
        Some(state.record().claim(&holder(urn, state.record().token()), &state.files.encoded))
    }

    fn tags(_: &Change<Self>, state: &State) -> Option<TagUse> {
        Some(TagUse::Runs(state.release.as_ref()?.tags()))
    }

    fn replacing_input(change: &Change<Self>, urn: &str, shared: &SharedOnHosts) -> Option<&'static str> {
        shared.releases.note(urn, change);
        replacement::is_needed(change).then(|| {
            shared.predecessors.note(urn, change);
            "path"
        })
    }
}

async fn files<'a>(host: &'a Host<'_>, record: &FileRecord) -> Result<Files<'a>, Stop> {
    Ok(Files {
        host: host.client().await?,
        neighbours: &host.shared().neighbours,
        claimant: host.claimant(record.token()),
    })
}

fn check_files(inputs: &impl FileInputs, tree: Option<&Tree>) -> Result<(), Failure> {
    match (inputs.activation(), tree) {
        (Some(Activation::Compose(project)), Some(tree)) => project.check_files_in(tree),
        _ => Ok(()),
    }
}

/// `None` only in a preview, while the source is unknown.
async fn read_source(inputs: &impl FileInputs, host: &Host<'_>) -> Result<Option<Arc<Tree>>, Unread> {
    let Some(source) = inputs.source() else { return Ok(None) };
    host.shared().trees.take_or_read(host.urn(), &source).await.map(Some)
}

/// A copy that was cut short is finished, whatever is ignored.
fn ignored_aspects<I: FileInputs>(change: &Change<I>) -> Aspects {
    let covers = |input| change.ignored.covers(input);
    Aspects::CONTENT
        .when(change.old.state.copied.is_known && ["content", "source", "asset", "archive"].into_iter().any(covers))
        | Aspects::MODE.when(covers("mode"))
        | Aspects::OWNER.when(covers("owner"))
        | Aspects::GROUP.when(covers("group"))
}

/// A relative `path` leads somewhere else for another user.
fn has_another_home<I: FileInputs>(change: &Change<I>) -> bool {
    !change.new.placement().path.starts_with('/') && change.has_another_home()
}
