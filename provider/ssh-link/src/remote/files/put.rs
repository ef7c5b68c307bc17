//! Making the host have what is wanted, with a record that is true at every step.

use super::{
    Files, Wanted,
    aspects::Aspects,
    change::{self, Change},
    change_of,
    claims::{Claims, KIND},
    paths,
    payload::{self, Packer},
    place,
    plan::{self, Plan, Planner},
    receiver::ReceiverQuestion,
    record::{Entry, FileRecord, Look},
    resume,
    rights::{Policy, chown_argument},
    staging::{Staging, Step},
    survey::{Detail, Questions, Survey, probe_name},
    transfer::{self, Remedy},
    tree::Tree,
};
use crate::{
    base::{Failure, hint, text, value},
    host::{
        journal::Claim,
        shell::{Account, script::trimmed},
    },
};

pub(super) enum Tried {
    Put,
    Staged(Box<Staged>),
    Failed(Failure, Remedy),
}

/// What holds once staged files have been committed.
pub struct Staged {
    pub record: FileRecord,
    pub claim: Claim,
}

impl Files<'_> {
    pub(super) async fn try_to_put(
        &self,
        wanted: &Wanted<'_>,
        record: &mut FileRecord,
        step: Option<&Step<'_>>,
        may_reuse: bool,
    ) -> Result<Tried, Failure> {
        let mut shell = self.shell().await?;
        let (uid, groups) = (shell.account.uid, shell.account.groups.clone());
        let keeps_content = wanted.ignored.intersects(Aspects::CONTENT);
        let path = if keeps_content { record.root.clone() } else { shell.account.absolute(wanted.path) };
        let places = [path.clone(), record.root.clone()].into_iter().filter(|place| !place.is_empty());
        let _turn = self.neighbours.turn(&self.claimant.host, places.collect()).await;
        let look = look_of(wanted, &record.look, &shell.account);
        let search = place::Search { path: &path, owner: &look.owner, group: look.group.as_deref() };
        let (question, placing) = (ReceiverQuestion::new(), search.script(Some(&probe_name(&record.token))));
        let asking = placing + &question.script(&self.claimant.holder, &wanted.tree);
        let (in_journal, mut answer) = shell.read_claims(KIND, &asking).await?;
        let receiver = question.read(&mut answer.stdout);
        let place = search.read(&answer.stdout)?;
        refuse_if_unfit(&place, &wanted.tree)?;
        let root = if keeps_content { path } else { place.root };
        if wanted.is_for_another_user && root != record.root && !record.root.is_empty() {
            let news =
                text!("`path` now leads into another user's home. What we put at {} stays there.", value(&record.root));
            self.host.reporter().warn(&news);
            *record = record.emptied();
        }
        let roots: Vec<_> = [root.as_str(), &record.root].into_iter().filter(|root| !root.is_empty()).collect();
        let Some(claims) = Claims::read(&self.claimant, &in_journal, record, &roots, &mut shell).await? else {
            return Ok(Tried::Failed(transfer::overtaken(), Remedy::PlanAgain));
        };
        // A new machine may be a clone of the old one, journal and all, and nothing is to be deleted there.
        if let Some(claimed) = claims.unrecorded.as_ref().filter(|_| !keeps_content && !record.root.is_empty()) {
            record.catch_up_with(claimed);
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
            let mut paths = plan::questions(&entries, record, &root, &policy);
            // A release has to be able to give every file its rights back.
            paths.values_mut().filter(|_| step.is_some()).for_each(|question| question.rights = Detail::All);
            let notes = &self.notes(record);
            Questions { paths, base, look: &look, token: &record.token, notes, may_write: true }.ask(&mut shell).await?
        };
        survey.passed_down.extend(place.missing_below.zip(place.passed_down));
        let new_to_us = entries.keys().filter(|path| !record.entries.contains_key(*path));
        survey.inherited.extend(claims.made_among(new_to_us, uid == 0));
        let planner = Planner { old: record, survey: &survey, root: &root };
        let mut plan = planner.plan(&mut entries, &wanted.tree, &policy)?;
        let mut journal = self.plan_removals(&planner, &entries, &claims, &mut plan)?;
        plan.rewrite_namesakes_of_removals(&entries);
        payload::set_modes_in_drafts(&mut plan, &entries, &wanted.tree, &root);

        let done = FileRecord { root: root.clone(), look, was_cut_short: false, entries, token: record.token.clone() };
        let claim = done.claim(&self.claimant.holder, &done.encode());
        journal.claiming = done.claiming(&claim, &in_journal);
        // On a full disk, the old claim will do if it has every path.
        if done.entries.keys().all(|path| record.entries.contains_key(path)) {
            journal.claiming += " || :";
        }
        let new_owner = chown_argument(wanted.owner, done.look.group.as_deref());
        let (before, meanwhile) = (record.clone(), meanwhile(&planner, &done, &plan));
        let relabels = shell.account.has_restorecon;
        let staging = step.filter(|step| !step.is_only_for_changes || plan.changes_files()).map(|step| {
            // The notes have to last as long as the release can be taken back.
            journal.finishing.clear();
            let preparing = format!("j_forget_finished_run {}", self.claimant.holder.resource);
            Staging { step, survey: &survey, root: &root, unclaiming: self.claiming_again(&before), preparing }
        });
        let is_staged = staging.is_some();
        let mut change = Change { new_owner, relabels, staging, ..change_of(&before, &survey, &plan, &done, journal) };
        let packer = Packer {
            change: &change,
            tree: &wanted.tree,
            root: &root,
            base,
            old: &before,
            survey: &survey,
            receiver: &receiver,
            holder: &self.claimant.holder,
            is_secret: wanted.modes.is_secret,
            may_reuse,
        };
        let (receiving, payload) = Box::pin(packer.pack(&mut shell)).await?;
        change.receiving = receiving;
        *record = meanwhile;
        let failed = match transfer::send(self.host, shell, &change, base, Some(payload)).await {
            Ok(()) if is_staged => return Ok(Tried::Staged(Box::new(Staged { record: done, claim }))),
            Ok(()) => {
                self.claimant.note(claim);
                *record = done;
                return Ok(Tried::Put);
            }
            Err(failed) => failed,
        };
        if failed.changed_nothing {
            *record = if is_staged { before.clone() } else { with_folders(before.clone(), record, &plan) };
        }
        if failed.changed_nothing && failed.remedy.is_none() && change.receiving.is_resumable() {
            self.drop_uploads().await;
        }
        failed.remedy.map_or(Err(failed.failure.clone()), |remedy| Ok(Tried::Failed(failed.failure, remedy)))
    }

    /// The host cannot tell a cut from another failure, after which what it has kept would only fill its disk.
    async fn drop_uploads(&self) {
        let dropping =
            [change::FUNCTIONS, resume::FUNCTIONS].map(trimmed).concat() + &resume::dropping_all(&self.claimant.holder);
        if let Ok(mut shell) = self.shell().await {
            let _ = shell.ask_in_journal(&dropping).await;
            self.host.give_back(shell);
        }
    }

    fn claiming_again(&self, earlier: &FileRecord) -> String {
        let holder = &self.claimant.holder;
        if earlier.root.is_empty() {
            return holder.releasing();
        }
        earlier.claiming(&earlier.claim(holder, ""), &[])
    }
}

fn look_of(wanted: &Wanted, old: &Look, writer: &Account) -> Look {
    // A group that is no longer asked for must lose the files, so they go to the writer's own.
    let own_group = old.group.as_ref().map(|_| writer.gid.to_string());
    Look {
        owner: wanted.owner.map_or_else(|| writer.uid.to_string(), str::to_owned),
        group: wanted.group.map(str::to_owned).or(own_group),
        given: Aspects::MODE.when(wanted.modes.given.is_some())
            | Aspects::OWNER.when(wanted.owner.is_some())
            | Aspects::GROUP.when(wanted.group.is_some()),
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
