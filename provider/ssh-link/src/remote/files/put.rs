//! Making the host have what is wanted, with a record that is true at every step.

use super::{
    Files, Wanted,
    aspects::Aspects,
    change::Change,
    change_of, paths, place,
    plan::{self, Entries, Plan, Planner},
    record::{Entry, FileRecord, Look},
    rights::{Policy, chown_argument},
    survey::{Present, Questions, Survey, probe_name},
    transfer,
    tree::{Kind, Tree},
};
use crate::base::{Failure, hint, text, value};

impl Files<'_> {
    pub(super) async fn put_whole(&self, wanted: &Wanted<'_>, record: &mut FileRecord) -> Result<(), Failure> {
        let mut shell = self.shell().await?;
        let (uid, groups) = (shell.account.uid, shell.account.groups.clone());
        let keeps_content = wanted.ignored.intersects(Aspects::CONTENT);
        let path = if keeps_content { record.root.clone() } else { shell.account.absolute(wanted.path) };
        let places = [path.clone(), record.root.clone()].into_iter().filter(|place| !place.is_empty());
        let _turn = self.neighbours.turn(&self.host_id, places.collect()).await;
        // A group that is no longer asked for must lose the files, so they go to the writer's own.
        let own_group = record.look.group.as_ref().map(|_| shell.account.gid.to_string());
        let (owner, group) = (wanted.owner, wanted.group.or(own_group.as_deref()));
        let look = Look {
            owner: owner.map_or_else(|| uid.to_string(), str::to_owned),
            group: group.map(str::to_owned),
            given: Aspects::MODE.when(wanted.modes.given.is_some())
                | Aspects::OWNER.when(owner.is_some())
                | Aspects::GROUP.when(wanted.group.is_some()),
        };
        let place = place::find(&mut shell, &path, &look.owner, group, Some(&probe_name(&record.token))).await?;
        refuse_if_unfit(&place, &wanted.tree)?;
        let root = if keeps_content { path } else { place.root };
        if wanted.is_for_another_user && root != record.root && !record.root.is_empty() {
            let news =
                text!("`path` now leads into another user's home. What we put at {} stays there.", value(&record.root));
            self.host.reporter().warn(&news);
            *record = record.emptied();
        }
        let base = paths::split(&root).filter(|_| !wanted.tree.is_folder()).map_or(root.as_str(), |(folder, _)| folder);

        // The first format does not say whether its owner was given.
        let overridden = look.given | record.look.given | Aspects::OWNER.when(look.owner != record.look.owner);
        let policy =
            Policy { modes: wanted.modes, look: &look, overridden, ignored: wanted.ignored, uid, groups: &groups };
        let mut entries = plan::wanted(&wanted.tree, &root, wanted.modes);
        let mut survey = if let Some(deepest) = place.missing_below.as_ref().filter(|_| record.entries.is_empty()) {
            Survey::of_nothing_below(deepest)
        } else {
            let paths = plan::questions(&entries, record, &root, &policy);
            Questions { paths, base, look: &look, token: &record.token, may_write: true }.ask(&mut shell).await?
        };
        survey.passed_down.extend(place.missing_below.zip(place.passed_down));
        if uid == 0 {
            let made_in_passing = self.made_in_passing(&entries, &survey, record);
            survey.inherited.extend(made_in_passing);
        }
        let planner = Planner { old: record, survey: &survey, root: &root };
        let mut plan = planner.plan(&mut entries, &wanted.tree, &policy)?;
        let bequests = self.plan_removals(&planner, &entries, &mut plan);
        plan.rewrite_namesakes_of_removals(&entries);

        let done = FileRecord { root: root.clone(), look, was_cut_short: false, entries, token: record.token.clone() };
        self.neighbours.claim(self.host_id.clone(), &done, &done.encode());
        let new_owner = chown_argument(owner, group);
        let (before, meanwhile) = (record.clone(), meanwhile(&planner, &done, &plan));
        let change = Change { new_owner, bequests, ..change_of(&before, &survey, &plan, &done) };
        *record = meanwhile;
        match transfer::send(self.host, shell, &change, base, Some((&wanted.tree, &root))).await {
            Ok(()) => *record = done,
            Err(failed) => {
                if failed.changed_nothing {
                    *record = with_folders(before.clone(), record, &plan);
                }
                return Err(failed.failure);
            }
        }
        Ok(())
    }

    /// Folders that another resource made only on the way to its own path. Whose they are must not depend on who came first.
    fn made_in_passing(&self, wanted: &Entries, survey: &Survey, record: &FileRecord) -> Vec<String> {
        let is_new_to_us = |(path, entry): &(&String, &Entry)| {
            entry.kind == Kind::Folder
                && survey.at(path).present == Present::Folder
                && !record.entries.contains_key(*path)
        };
        let found: Vec<_> = wanted.iter().filter(is_new_to_us).map(|(path, _)| path).collect();
        let others = (!found.is_empty()).then(|| self.neighbours.heirs(&self.host_id, record)).into_iter().flatten();
        let made_by = |other: FileRecord| {
            let is_its_parent =
                move |path: &&String| other.entries.get(*path).is_some_and(|e| e.is_ours && e.kind == Kind::Parent);
            found.iter().copied().filter(is_its_parent).cloned()
        };
        others.flat_map(|other| made_by(other.record)).collect()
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

/// The record for as long as it is unknown how much of `plan` has been carried out.
fn meanwhile(planner: &Planner, done: &FileRecord, plan: &Plan) -> FileRecord {
    let mut record = FileRecord { was_cut_short: true, ..done.clone() };
    record.look.given = done.look.given | planner.old.look.given;
    for (path, entry) in &planner.old.entries {
        record.entries.entry(path.clone()).or_insert(Entry { is_ours: planner.is_ours(path), ..*entry });
    }
    let replaced = plan.writes.iter().chain(plan.removals.keys()).map(|path| (path, Aspects::CONTENT));
    for (path, drift) in replaced.chain(plan.adjustments.keys().map(|path| (path, Aspects::RIGHTS))) {
        record.entries.entry(path.clone()).and_modify(|entry| entry.drift |= drift);
    }
    record
}

/// The record after a copy that got no further than making the folders at or above `path`.
fn with_folders(mut before: FileRecord, meanwhile: &FileRecord, plan: &Plan) -> FileRecord {
    for folder in plan.folders.last().into_iter().flat_map(|deepest| paths::above(deepest).chain([deepest.as_str()])) {
        before.entries.insert(folder.to_owned(), meanwhile.entries[folder]);
    }
    if before.root.is_empty() && !before.entries.is_empty() {
        (before.root, before.look) = (meanwhile.root.clone(), meanwhile.look.clone());
    }
    before
}
