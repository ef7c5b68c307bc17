//! Placing files on a host, seeing whether they are still as we left them, and removing them.

mod archive;
mod change;
mod neighbours;
mod paths;
mod place;
mod plan;
mod record;
mod survey;
mod transfer;
mod tree;

use std::{collections::BTreeMap, sync::Arc};

use self::{
    change::Change,
    plan::{Entries, Plan, Planner},
    record::{Entry, Look},
    survey::{Present, Question, Questions, Survey},
    tree::Kind,
};
pub use self::{
    neighbours::Neighbours,
    record::{Differences, Record},
    tree::{Tree, Unread, exclusions},
};
use super::{Site, Visit, shell::Shell, visit::needs_sh};
use crate::{
    base::{Cause, Failure, Stage, hint, text, value},
    spec::Ownership,
};

pub struct Wanted<'a> {
    pub tree: Arc<Tree>,
    pub path: &'a str,
    pub file_mode: u32,
    pub executable_mode: u32,
    pub ownership: &'a Ownership,
}

/// One resource's files on its host.
pub struct Files<'a> {
    pub visit: &'a Visit,
    pub neighbours: &'a Neighbours,
    pub site: Site,
}

impl Files<'_> {
    /// Makes the host have `wanted`. However this ends, `record` covers all that we may have made there.
    pub async fn put(&self, wanted: &Wanted<'_>, record: &mut Record) -> Result<(), Failure> {
        self.carry_out(self.put_whole(wanted, record)).await
    }

    /// Marks the entries that the host no longer has as they were written, and returns their paths.
    pub async fn compare(&self, path: &str, record: &mut Record) -> Result<Vec<String>, Failure> {
        self.carry_out(self.compare_whole(path, record)).await
    }

    /// Removes what we made, unless another resource wants it too.
    pub async fn remove(&self, record: &Record) -> Result<(), Failure> {
        self.carry_out(self.remove_whole(record)).await
    }

    async fn carry_out<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        self.visit.carry_out(Stage::Files, work).await.map_err(|failure| {
            let is_cut = failure.stage == Stage::Session && failure.cause == Cause::NotReady;
            if !is_cut {
                return failure;
            }
            failure
                .evidence("each file is wholly old or wholly new")
                .hint(hint!("run the same Pulumi command again, which finishes the job"))
        })
    }

    async fn put_whole(&self, wanted: &Wanted<'_>, record: &mut Record) -> Result<(), Failure> {
        let mut shell = self.shell().await?;
        let (path, uid) = (shell.account.absolute(wanted.path), shell.account.uid);
        let places = [path.clone(), record.root.clone()].into_iter().filter(|place| !place.is_empty());
        let _turn = self.neighbours.turn(&self.site, places.collect()).await;
        let (owner, group) = (wanted.ownership.owner(), wanted.ownership.group());
        let look = Look {
            file_mode: wanted.file_mode,
            executable_mode: wanted.executable_mode,
            owner: owner.map_or_else(|| uid.to_string(), str::to_owned),
            group: group.map(str::to_owned),
        };
        let place = place::find(&mut shell, &path, &look.owner, group).await?;
        refuse_if_unfit(&place, &wanted.tree)?;
        let root = place.root;
        let base = paths::split(&root).filter(|_| !wanted.tree.is_folder()).map_or(root.as_str(), |(folder, _)| folder);

        let mut entries = plan::wanted(&wanted.tree, &root);
        let survey = if let Some(deepest) = place.missing_below.filter(|_| record.entries.is_empty()) {
            Survey::of_nothing_below(&deepest)
        } else {
            let paths = plan::questions(&entries, record);
            Questions { paths, base, look: &look, note: &record.prefix() }.ask(&mut shell).await?
        };
        let planner = Planner { old: record, survey: &survey, root: &root, is_root: uid == 0 };
        let mut plan = planner.plan(&mut entries)?;
        let bequests = self.plan_removals(&planner, &entries, &mut plan);

        let done = Record { root: root.clone(), look, may_have_drafts: false, entries, token: record.token.clone() };
        self.neighbours.claim(self.site.clone(), &done, &done.encode());
        let new_owner = (owner.is_some() || group.is_some()).then(|| {
            owner.unwrap_or_default().to_owned() + &group.map(|group| format!(":{group}")).unwrap_or_default()
        });
        let (before, meanwhile) = (record.clone(), meanwhile(&planner, &done, &plan));
        let change = Change { new_owner, bequests, ..change_of(&before, &survey, &plan, &done) };
        *record = meanwhile;
        match transfer::carry_out(self.visit, shell, &change, base, Some((&wanted.tree, &root))).await {
            Ok(()) => *record = done,
            Err(setback) => {
                if setback.changed_nothing {
                    *record = with_folders(before.clone(), record, &plan);
                }
                return Err(setback.failure);
            }
        }
        Ok(())
    }

    async fn compare_whole(&self, path: &str, record: &mut Record) -> Result<Vec<String>, Failure> {
        let mut shell = self.shell().await?;
        let question = |entry: &Entry| match entry.kind {
            Kind::Folder if entry.is_ours => Question::Look(Kind::Folder),
            Kind::Folder | Kind::Parent => Question::Presence,
            kind => Question::Content(kind),
        };
        let paths = record.entries.iter().map(|(path, entry)| (path.as_str(), question(entry))).collect();
        let survey = questions_on(record, paths, &record.prefix()).ask(&mut shell).await?;
        // With no symlink on the way to `path`, the survey shows as well whether it still leads to the same place.
        let path = shell.account.absolute(path);
        let has_moved = path != record.root && place::find(&mut shell, &path, "0", None).await?.root != record.root;
        self.visit.give_back(shell);
        for (path, entry) in record.entries.iter_mut().filter(|(_, entry)| entry.kind != Kind::Parent) {
            let found = survey.at(path);
            let has_content =
                found.present.is(entry.kind) && (entry.kind.is_folder() || found.hash == Some(entry.hash));
            entry.is_stale = has_moved || !has_content || found.has_other_mode || found.has_other_owner;
        }
        Ok(record.entries.iter().filter(|(_, entry)| entry.is_stale).map(|(path, _)| path.clone()).collect())
    }

    async fn remove_whole(&self, record: &Record) -> Result<(), Failure> {
        let mut shell = self.shell().await?;
        let made = record.entries.iter().find(|(_, entry)| entry.is_ours).map(|(path, _)| path);
        let _turn = self.neighbours.turn(&self.site, made.into_iter().chain([&record.root]).cloned().collect()).await;
        let paths = record.entries.keys().map(|path| (path.as_str(), Question::Presence)).collect();
        let survey = questions_on(record, paths, &record.prefix()).ask(&mut shell).await?;
        let planner = Planner { old: record, survey: &survey, root: &record.root, is_root: false };
        let (mut plan, nothing) = (Plan::default(), Record::default());
        let bequests = self.plan_removals(&planner, &nothing.entries, &mut plan);
        let change = Change { bequests, ..change_of(record, &survey, &plan, &nothing) };
        transfer::carry_out(self.visit, shell, &change, "/", None).await.map_err(|setback| setback.failure)?;
        self.neighbours.release(record);
        Ok(())
    }

    /// Adds to `plan` what we made and no longer want. What another resource wants is returned, by that one's note.
    fn plan_removals(&self, planner: &Planner, wanted: &Entries, plan: &mut Plan) -> BTreeMap<String, Vec<String>> {
        let is_abandoned = |path, present| present == Present::Folder && self.neighbours.is_abandoned(&self.site, path);
        let unwanted =
            planner.unwanted(wanted).filter(|(path, present)| planner.is_ours(path) || is_abandoned(path, *present));
        let mut unwanted: BTreeMap<_, _> = unwanted.map(|(path, present)| (path.clone(), present)).collect();
        let (mut bequests, mut heirs) = (BTreeMap::new(), self.neighbours.heirs(&self.site, planner.old));
        while let Some(heir) = (!unwanted.is_empty()).then(|| heirs.next()).flatten() {
            let left: Vec<_> =
                unwanted.keys().filter(|path| heir.record.entries.contains_key(*path)).cloned().collect();
            unwanted.retain(|path, _| !heir.record.entries.contains_key(path));
            let unknown_to_it: Vec<_> = left.into_iter().filter(|path| !heir.record.entries[path].is_ours).collect();
            bequests.extend((!unknown_to_it.is_empty()).then_some((heir.note, unknown_to_it)));
        }
        for (folder, _) in unwanted.iter().filter(|(_, present)| **present == Present::Folder) {
            self.neighbours.abandon(&self.site, folder);
        }
        plan.removals.append(&mut unwanted);
        bequests
    }

    async fn shell(&self) -> Result<Shell, Failure> {
        self.visit.shell().await?.ok_or_else(|| needs_sh("copying files"))
    }
}

fn refuse_if_unfit(place: &place::Place, tree: &Tree) -> Result<(), Failure> {
    if let Some((field, name)) = &place.unknown {
        return Err(Failure::input(field, text!("is \"{}\", which the host does not know", value(name))).hint(hint!(
            "give a number, or add that name on the host first, with a resource that this one depends on"
        )));
    }
    match place.leads_to.as_ref().filter(|_| tree.is_folder()) {
        Some(real) => Err(Failure::input("path", "is a symlink on the host, and we do not write through one")
            .hint(hint!("if its target is the folder that you mean, set `path` to {}", value(real)))),
        None => Ok(()),
    }
}

fn questions_on<'a>(record: &'a Record, paths: BTreeMap<&'a str, Question>, note: &'a str) -> Questions<'a> {
    Questions { paths, base: &record.root, look: &record.look, note }
}

fn change_of<'a>(old: &'a Record, survey: &Survey, plan: &'a Plan, new: &'a Record) -> Change<'a> {
    let folders = old.entries.keys().filter(|path| old.may_have_drafts && survey.at(path).present == Present::Folder);
    Change {
        plan,
        wanted: &new.entries,
        look: &new.look,
        new_owner: None,
        draft: format!("{}-{:08x}", old.prefix(), fastrand::u32(..)),
        prefix: old.prefix(),
        to_sweep: folders.map(String::as_str).collect(),
        bequests: BTreeMap::new(),
    }
}

/// The record for as long as it is unknown how much of `plan` has been carried out.
fn meanwhile(planner: &Planner, done: &Record, plan: &Plan) -> Record {
    let mut record = Record { may_have_drafts: true, ..done.clone() };
    for (path, entry) in &planner.old.entries {
        record.entries.entry(path.clone()).or_insert(Entry { is_ours: planner.is_ours(path), ..*entry });
    }
    for path in plan.writes.iter().chain(&plan.adjustments).chain(plan.removals.keys()) {
        record.entries.entry(path.clone()).and_modify(|entry| entry.is_stale = true);
    }
    record
}

/// The record after a copy that got no further than making the folders at or above `path`.
fn with_folders(mut before: Record, meanwhile: &Record, plan: &Plan) -> Record {
    for folder in plan.folders.last().into_iter().flat_map(|deepest| paths::above(deepest).chain([deepest.as_str()])) {
        before.entries.insert(folder.to_owned(), meanwhile.entries[folder]);
    }
    if before.root.is_empty() && !before.entries.is_empty() {
        (before.root, before.look) = (meanwhile.root.clone(), meanwhile.look.clone());
    }
    before
}
