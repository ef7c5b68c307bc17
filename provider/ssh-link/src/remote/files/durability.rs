//! The commands that make a change outlast a power cut.
//!
//! Content goes to the disk before its rename, or the name could get there first and show an empty file. The renames go
//! there before success is reported.

use std::collections::BTreeSet;

use super::{
    drafts::Drafts,
    paths,
    plan::{Entries, Plan},
    tree::Kind,
};
use crate::host::shell::script::{in_batches, word};

pub const FUNCTIONS: &str = include_str!("durability.sh");
/// More paths are synced with their whole file system. That is one wait for the disk, but also for other programs' writes.
const MAX_SYNCED_SINGLY: usize = 16;

pub fn before_the_renames(plan: &Plan, wanted: &Entries, drafts: &Drafts) -> Vec<String> {
    if plan.writes.len() > MAX_SYNCED_SINGLY {
        return in_batches(
            "sync_file_systems",
            drafts.folders().into_iter().map(|folder| word(&drafts.of_folder(folder))),
        );
    }
    let renamed =
        drafts.all().filter(|each| !plan.in_place.contains(each.path) && wanted[each.path].kind != Kind::Link);
    in_batches("checked_sync", renamed.map(|each| word(&drafts.of(&each))))
}

pub fn after_the_change(plan: &Plan, wanted: &Entries, drafts: &Drafts) -> Vec<String> {
    let is_gone = |path: &str| plan.removals.contains_key(path) && !wanted.contains_key(path);
    let folder_of = |path| paths::above(path).find(|folder| !is_gone(folder));
    let changed = plan.removals.keys().chain(plan.adjustments.keys()).chain(&plan.folders);
    let mut folders: BTreeSet<_> = changed.map(String::as_str).filter_map(folder_of).collect();
    folders.extend(drafts.all().map(|each| each.folder).chain(plan.folders.iter().map(String::as_str)));
    // A symlink would be followed.
    let adjusted = plan.adjustments.keys().filter(|path| wanted[*path].kind != Kind::Link).map(String::as_str);
    let singly: BTreeSet<_> = folders.iter().copied().chain(adjusted).collect();
    let (function, paths) =
        if singly.len() > MAX_SYNCED_SINGLY { ("sync_file_systems", folders) } else { ("checked_sync", singly) };
    in_batches(&format!(r#"{function} ${{j_dir:+"$j_dir"}}"#), paths.into_iter().map(word))
}
