//! Placing files on a host, seeing whether they are still as we left them, and removing them.

mod archive;
mod aspects;
mod bundle;
mod causes;
mod change;
mod checked;
mod chunk_lists;
mod chunks;
mod claims;
mod delta;
mod differences;
mod drafts;
mod durability;
mod exclude;
mod local;
mod modes;
mod mounts;
mod neighbours;
mod paths;
mod payload;
mod place;
mod plan;
mod put;
mod reader;
mod receiver;
mod receiving;
mod record;
mod remove;
mod resume;
mod rights;
mod room;
mod staging;
mod stamp;
mod survey;
mod transfer;
mod tree;
mod undo;

use std::{collections::BTreeMap, sync::Arc};

use futures_util::future::BoxFuture;

pub use self::{
    aspects::Aspects,
    bundle::{Archive, Asset},
    chunk_lists::list_changed_files,
    differences::Differences,
    exclude::Exclusions,
    modes::{Modes, executable},
    neighbours::Neighbours,
    record::FileRecord,
    tree::{Tree, Unread},
};
use self::{
    change::{Change, JournalChange},
    drafts::Drafts,
    plan::Plan,
    put::Tried,
    receiving::Receiving,
    record::Entry,
    survey::{Detail, Present, Question, Questions, Survey},
    transfer::Remedy,
    tree::Kind,
};
pub(super) use self::{
    put::Staged,
    staging::Step,
    transfer::{is_cut, overtaken, unstored},
};
use crate::{
    base::{Failure, Stage, hint},
    host::{HostClient, journal::Claimant, needs_sh, shell::Shell},
};

/// Each plan that is overtaken means that another change has been made, so this is reached only in a crowd.
pub(super) const MAX_PLANS: usize = 50;
/// How often one upload may lose the link and go on.
pub(super) const MAX_LOSSES: usize = 3;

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
    pub claimant: Claimant<'a>,
}

impl Files<'_> {
    /// Makes the host have `wanted`. However this ends, `record` covers all that we may have made there.
    pub async fn put(&self, wanted: &Wanted<'_>, record: &mut FileRecord) -> Result<(), Failure> {
        self.run(self.put_or_stage(wanted, record, None)).await.map(drop)
    }

    /// With `step`, the files stay drafts. `None` means that the host has them in their places.
    pub(super) fn put_or_stage<'f>(
        &'f self,
        wanted: &'f Wanted<'_>,
        record: &'f mut FileRecord,
        step: Option<&'f Step<'_>>,
    ) -> BoxFuture<'f, Result<Option<Staged>, Failure>> {
        Box::pin(async move {
            let (mut may_reuse, mut losses) = (true, 0);
            for _ in 0..MAX_PLANS {
                match Box::pin(self.try_to_put(wanted, record, step, may_reuse)).await? {
                    Tried::Put => return Ok(None),
                    Tried::Staged(staged) => return Ok(Some(*staged)),
                    Tried::Failed(_, Remedy::PlanAgain) => {}
                    Tried::Failed(_, Remedy::SendWhole) if may_reuse => {
                        self.host
                            .reporter()
                            .status(&"sending every file whole, since what the host has cannot be reused".into());
                        may_reuse = false;
                    }
                    // A release has more to redo, and tries again by itself.
                    Tried::Failed(_, Remedy::Resume) if step.is_none() && losses < MAX_LOSSES => {
                        self.host.reporter().status(&"the connection was lost; logging in again".into());
                        losses += 1;
                    }
                    Tried::Failed(failure, _) => return Err(failure),
                }
            }
            Err(transfer::overtaken())
        })
    }

    /// Marks the entries that the host no longer has as they were written, and returns their paths.
    pub fn compare<'f>(
        &'f self,
        path: &'f str,
        record: &'f mut FileRecord,
    ) -> BoxFuture<'f, Result<Vec<String>, Failure>> {
        Box::pin(async move { self.run(self.compare_whole(path, record)).await })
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
    pub fn remove<'f>(&'f self, record: &'f FileRecord) -> BoxFuture<'f, Result<(), Failure>> {
        Box::pin(async move {
            self.run(async {
                for _ in 0..MAX_PLANS {
                    if Box::pin(self.try_to_remove(record.clone())).await? {
                        return Ok(());
                    }
                }
                Err(transfer::overtaken())
            })
            .await
        })
    }

    async fn run<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        self.host.run_unless_interrupted(Stage::Files, work).await.map_err(|failure| {
            if !is_cut(&failure) {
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
        let survey = questions_on(record, paths, "").ask(&mut shell).await?;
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

    /// The files in which other resources leave their paths to this one. The second is where version 0.2.0 left them.
    fn notes(&self, record: &FileRecord) -> String {
        format!(r#""$j_dir/made.{}" "$HOME/{}""#, self.claimant.holder.instance, record.prefix())
    }

    async fn shell(&self) -> Result<Shell, Failure> {
        self.host.shell().await?.ok_or_else(|| needs_sh("copying files"))
    }
}

async fn leads_elsewhere(shell: &mut Shell, path: &str, record: &FileRecord) -> Result<bool, Failure> {
    let path = shell.account.absolute(path);
    let search = place::Search { path: &path, owner: "0", group: None };
    Ok(path != record.root && search.read(&shell.ask(&search.script(None)).await?.stdout)?.root != record.root)
}

fn questions_on<'a>(record: &'a FileRecord, paths: BTreeMap<&'a str, Question>, notes: &'a str) -> Questions<'a> {
    Questions { paths, base: &record.root, look: &record.look, token: &record.token, notes, may_write: false }
}

fn change_of<'a>(
    old: &'a FileRecord,
    survey: &Survey,
    plan: &'a Plan,
    new: &'a FileRecord,
    journal: JournalChange,
) -> Change<'a> {
    let folders = old.entries.keys().filter(|path| old.was_cut_short && survey.at(path).present == Present::Folder);
    Change {
        plan,
        wanted: &new.entries,
        new_owner: None,
        drafts: Drafts::new(plan, survey, &old.prefix()),
        receiving: Receiving::default(),
        relabels: false,
        prefix: old.prefix(),
        to_sweep: folders.map(String::as_str).collect(),
        journal,
        staging: None,
    }
}
