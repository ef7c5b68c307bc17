//! Removing what we made, unless another resource holds it too.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Files,
    change::JournalChange,
    change_of,
    claims::{Claims, KIND, topic},
    plan::{Entries, Plan, Planner},
    questions_on,
    record::FileRecord,
    resume,
    survey::{Present, Question, Questions},
    transfer::{self, Remedy},
};
use crate::base::{Failure, text, value};

impl Files<'_> {
    /// Returns false if another change has come between.
    pub(super) async fn try_to_remove(&self, mut record: FileRecord) -> Result<bool, Failure> {
        let made = record.entries.iter().find(|(_, entry)| entry.is_ours).map(|(path, _)| path);
        let places = made.into_iter().chain([&record.root]).cloned().collect();
        let _turn = self.neighbours.turn(&self.claimant.host, places).await;
        let (mut shell, notes) = (self.shell().await?, self.notes(&record));
        let (in_journal, answer) = shell.read_claims(KIND, &all_of(&record, &notes).script()).await?;
        let mut survey = all_of(&record, &notes).judge(&answer)?;
        let Some(claims) = Claims::read(&self.claimant, &in_journal, &record, &[&record.root], &mut shell).await?
        else {
            return Ok(false);
        };
        if let Some(claimed) = &claims.unrecorded {
            record.catch_up_with(claimed);
            survey = all_of(&record, &notes).ask(&mut shell).await?;
        }
        let planner = Planner { old: &record, survey: &survey, root: &record.root };
        let (mut plan, nothing) = (Plan::default(), FileRecord::default());
        let mut journal = self.plan_removals(&planner, &nothing.entries, &claims, &mut plan)?;
        if !shell.has_a_journal() && !plan.removals.is_empty() {
            self.host.reporter().warn(&text!(
                "{} stays, since the host has no writable place for the journal that says whether another resource needs it",
                value(&record.root)
            ));
            plan.removals.clear();
        }
        journal.finishing += &self.claimant.leaving();
        let mut change = change_of(&record, &survey, &plan, &nothing, journal);
        change.receiving.dropping_uploads = resume::dropping_all(&self.claimant.holder);
        match transfer::send(self.host, shell, &change, "/", None).await {
            Ok(()) => self.claimant.release(),
            Err(failed) if failed.remedy == Some(Remedy::PlanAgain) => return Ok(false),
            Err(failed) => return Err(failed.failure),
        }
        Ok(true)
    }

    /// Adds to `plan` what we made and no longer want, and what no other resource holds.
    pub(super) fn plan_removals(
        &self,
        planner: &Planner,
        wanted: &Entries,
        claims: &Claims,
        plan: &mut Plan,
    ) -> Result<JournalChange, Failure> {
        let host = &self.claimant.host;
        let is_abandoned = |path, present| present == Present::Folder && self.neighbours.is_abandoned(host, path);
        let unwanted =
            planner.unwanted(wanted).filter(|(path, present)| planner.is_ours(path) || is_abandoned(path, *present));
        let mut unwanted: BTreeMap<_, _> = unwanted.map(|(path, present)| (path.clone(), present)).collect();
        // The first may be a folder above `path`.
        let places = [planner.root, &planner.old.root].into_iter().chain(unwanted.keys().next().map(String::as_str));
        let topics: BTreeSet<_> = places.filter(|place| !place.is_empty()).map(topic).collect();
        if let Some(claim) = claims.unseen_holder(&unwanted) {
            let (root, claim) = (value(&planner.old.root), value(claim));
            self.host.reporter().info(&text!(
                "files stay at {}, since another resource holds them: see {}",
                root,
                claim
            ));
        }
        let bequests = claims.spare(&mut unwanted)?;
        for (folder, _) in unwanted.iter().filter(|(_, present)| **present == Present::Folder) {
            self.neighbours.abandon(host, folder);
        }
        plan.removals.append(&mut unwanted);
        // The notes have been read, and what they list is in the record now.
        let finishing =
            format!("for note in {}; do [ ! -e \"$note\" ] || rm -f \"$note\"; done\n", self.notes(planner.old));
        Ok(JournalChange { topics: Vec::from_iter(topics).join(" "), claiming: ":".into(), bequests, finishing })
    }
}

fn all_of<'a>(record: &'a FileRecord, notes: &'a str) -> Questions<'a> {
    questions_on(record, record.entries.keys().map(|path| (path.as_str(), Question::default())).collect(), notes)
}
