//! Placing files on a host, seeing whether they are still as we left them, and removing them.

mod archive;
mod aspects;
mod change;
mod differences;
mod exclude;
mod modes;
mod neighbours;
mod paths;
mod place;
mod plan;
mod put;
mod record;
mod rights;
mod survey;
mod transfer;
mod tree;

use std::{collections::BTreeMap, sync::Arc};

pub use self::{
    aspects::Aspects,
    differences::Differences,
    exclude::Exclusions,
    modes::{Modes, executable},
    neighbours::Neighbours,
    record::FileRecord,
    tree::{Tree, Unread},
};
use self::{
    change::Change,
    plan::{Entries, Plan, Planner},
    record::Entry,
    survey::{Detail, Present, Question, Questions, Survey},
    tree::Kind,
};
use crate::{
    base::{Cause, Failure, Stage, hint},
    host::{HostClient, HostId, needs_sh, shell::Shell},
};

pub struct Wanted<'a> {
    pub tree: Arc<Tree>,
    pub path: &'a str,
    /// `path` is relative, and another user logs in than before, who may have no access to the old files.
    pub is_for_another_user: bool,
    pub modes: Modes,
    pub owner: Option<&'a str>,
    pub group: Option<&'a str>,
    /// These stay as the host has them. If the content is among them, `tree` has to be that of the record.
    pub ignored: Aspects,
}

/// One resource's files on its host.
pub struct Files<'a> {
    pub host: &'a HostClient,
    pub neighbours: &'a Neighbours,
    pub host_id: HostId,
}

impl Files<'_> {
    /// Makes the host have `wanted`. However this ends, `record` covers all that we may have made there.
    pub async fn put(&self, wanted: &Wanted<'_>, record: &mut FileRecord) -> Result<(), Failure> {
        self.run(self.put_whole(wanted, record)).await
    }

    /// Marks the entries that the host no longer has as they were written, and returns their paths.
    pub async fn compare(&self, path: &str, record: &mut FileRecord) -> Result<Vec<String>, Failure> {
        self.run(self.compare_whole(path, record)).await
    }

    /// Whether `path` leads to another place than the one in `record`, and is not just another way to write that.
    pub async fn is_a_new_place(&self, path: &str, record: &FileRecord) -> Result<bool, Failure> {
        self.run(async {
            let mut shell = self.shell().await?;
            let is_new = leads_elsewhere(&mut shell, path, record).await;
            self.host.give_back(shell);
            is_new
        })
        .await
    }

    /// Removes what we made, unless another resource wants it too.
    pub async fn remove(&self, record: &FileRecord) -> Result<(), Failure> {
        self.run(self.remove_whole(record)).await
    }

    async fn run<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        self.host.run_unless_interrupted(Stage::Files, work).await.map_err(|failure| {
            let is_cut = failure.stage == Stage::Session && failure.cause == Cause::NotReady;
            if !is_cut {
                return failure;
            }
            failure
                .evidence("each file is wholly old or wholly new")
                .hint(hint!("run the same Pulumi command again, which finishes the job"))
        })
    }

    async fn compare_whole(&self, path: &str, record: &mut FileRecord) -> Result<Vec<String>, Failure> {
        let mut shell = self.shell().await?;
        let question = |entry: &Entry| {
            let rights = match entry.kind {
                Kind::Folder if !entry.is_ours => Detail::None,
                Kind::Parent => Detail::None,
                Kind::Link => Detail::Owner,
                _ if entry.kept.is_some() => Detail::All,
                _ => Detail::Mode(entry.mode),
            };
            Question { rights, content: Some(entry.kind).filter(|kind| !kind.is_folder()), probes: false }
        };
        let paths = record.entries.iter().map(|(path, entry)| (path.as_str(), question(entry))).collect();
        let survey = questions_on(record, paths).ask(&mut shell).await?;
        // With no symlink on the way to `path`, the survey shows as well whether it still leads to the same place.
        let has_moved = leads_elsewhere(&mut shell, path, record).await?;
        self.host.give_back(shell);
        for (path, entry) in record.entries.iter_mut().filter(|(_, entry)| entry.kind != Kind::Parent) {
            let found = survey.at(path);
            let is_there = found.present.is(entry.kind);
            let has_content = is_there && (entry.kind.is_folder() || found.hash == Some(entry.hash));
            let rights = rights::drift(entry, &record.look, found).when(is_there);
            entry.drift = Aspects::CONTENT.when(has_moved || !has_content) | rights;
        }
        let drifted = record.entries.iter().filter(|(_, entry)| entry.drift != Aspects::NONE);
        Ok(drifted.map(|(path, _)| path.clone()).collect())
    }

    async fn remove_whole(&self, record: &FileRecord) -> Result<(), Failure> {
        let mut shell = self.shell().await?;
        let made = record.entries.iter().find(|(_, entry)| entry.is_ours).map(|(path, _)| path);
        let _turn =
            self.neighbours.turn(&self.host_id, made.into_iter().chain([&record.root]).cloned().collect()).await;
        let paths = record.entries.keys().map(|path| (path.as_str(), Question::default())).collect();
        let survey = questions_on(record, paths).ask(&mut shell).await?;
        let planner = Planner { old: record, survey: &survey, root: &record.root };
        let (mut plan, nothing) = (Plan::default(), FileRecord::default());
        let bequests = self.plan_removals(&planner, &nothing.entries, &mut plan);
        let change = Change { bequests, ..change_of(record, &survey, &plan, &nothing) };
        transfer::send(self.host, shell, &change, "/", None).await.map_err(|failed| failed.failure)?;
        self.neighbours.release(record);
        Ok(())
    }

    /// Adds to `plan` what we made and no longer want. What another resource wants is returned, by that one's note.
    fn plan_removals(&self, planner: &Planner, wanted: &Entries, plan: &mut Plan) -> BTreeMap<String, Vec<String>> {
        let is_abandoned =
            |path, present| present == Present::Folder && self.neighbours.is_abandoned(&self.host_id, path);
        let unwanted =
            planner.unwanted(wanted).filter(|(path, present)| planner.is_ours(path) || is_abandoned(path, *present));
        let mut unwanted: BTreeMap<_, _> = unwanted.map(|(path, present)| (path.clone(), present)).collect();
        let (mut bequests, mut heirs) = (BTreeMap::new(), self.neighbours.heirs(&self.host_id, planner.old));
        while let Some(heir) = (!unwanted.is_empty()).then(|| heirs.next()).flatten() {
            let left: Vec<_> =
                unwanted.keys().filter(|path| heir.record.entries.contains_key(*path)).cloned().collect();
            unwanted.retain(|path, _| !heir.record.entries.contains_key(path));
            let unknown_to_it: Vec<_> = left.into_iter().filter(|path| !heir.record.entries[path].is_ours).collect();
            bequests.extend((!unknown_to_it.is_empty()).then_some((heir.note, unknown_to_it)));
        }
        for (folder, _) in unwanted.iter().filter(|(_, present)| **present == Present::Folder) {
            self.neighbours.abandon(&self.host_id, folder);
        }
        plan.removals.append(&mut unwanted);
        bequests
    }

    async fn shell(&self) -> Result<Shell, Failure> {
        self.host.shell().await?.ok_or_else(|| needs_sh("copying files"))
    }
}

async fn leads_elsewhere(shell: &mut Shell, path: &str, record: &FileRecord) -> Result<bool, Failure> {
    let path = shell.account.absolute(path);
    Ok(path != record.root && place::find(shell, &path, "0", None, None).await?.root != record.root)
}

fn questions_on<'a>(record: &'a FileRecord, paths: BTreeMap<&'a str, Question>) -> Questions<'a> {
    Questions { paths, base: &record.root, look: &record.look, token: &record.token, may_write: false }
}

fn change_of<'a>(old: &'a FileRecord, survey: &Survey, plan: &'a Plan, new: &'a FileRecord) -> Change<'a> {
    let folders = old.entries.keys().filter(|path| old.was_cut_short && survey.at(path).present == Present::Folder);
    Change {
        plan,
        wanted: &new.entries,
        new_owner: None,
        draft: format!("{}-{:08x}", old.prefix(), fastrand::u32(..)),
        prefix: old.prefix(),
        to_sweep: folders.map(String::as_str).collect(),
        bequests: BTreeMap::new(),
    }
}
