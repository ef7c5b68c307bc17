//! Deciding what to do on the host, from what is wanted, what was recorded and what is there.

use std::collections::{BTreeMap, HashSet};

use super::{
    paths,
    record::{Entry, Record},
    survey::{Present, Question, Survey},
    tree::{Hash, Kind, Tree},
};
use crate::base::{Failure, hint, text, value};

pub type Entries = BTreeMap<String, Entry>;

/// All paths are absolute, and each list is sorted.
#[derive(Default)]
pub struct Plan {
    /// Missing folders at or above `path`. Other resources may want them too, so they are made in place.
    pub folders: Vec<String>,
    /// What is sent.
    pub writes: Vec<String>,
    /// What has the right content, and another mode or owner.
    pub adjustments: Vec<String>,
    pub removals: BTreeMap<String, Present>,
}

/// The entries of `tree` at `root`, and the folders above them.
pub fn wanted(tree: &Tree, root: &str) -> Entries {
    let entry = |kind, hash| Entry { kind, hash, is_ours: false, is_stale: false };
    let above = paths::above(root).map(|folder| (folder.to_owned(), entry(Kind::Parent, Hash::default())));
    above.chain(tree.items.iter().map(|(name, item)| (paths::join(root, name), entry(item.kind, item.hash)))).collect()
}

/// The host reads only the files of which the record knows nothing reliable.
pub fn questions<'a>(wanted: &'a Entries, old: &'a Record) -> BTreeMap<&'a str, Question> {
    let of_wanted = wanted.iter().map(|(path, entry)| {
        let question = match entry.kind {
            Kind::Parent => Question::Presence,
            kind if kind.is_folder() || trusted(old, path, kind).is_some() => Question::Look(kind),
            kind => Question::Content(kind),
        };
        (path.as_str(), question)
    });
    old.entries.keys().map(|path| (path.as_str(), Question::Presence)).chain(of_wanted).collect()
}

fn trusted(old: &Record, path: &str, kind: Kind) -> Option<Hash> {
    let is_alike = |entry: &&Entry| entry.kind == kind || (entry.kind.is_file() && kind.is_file());
    old.entries.get(path).filter(is_alike).filter(|entry| !entry.is_stale).map(|entry| entry.hash)
}

pub struct Planner<'a> {
    pub old: &'a Record,
    pub survey: &'a Survey,
    pub root: &'a str,
    /// Only root can give a file to another owner. Anyone else has to write it again.
    pub is_root: bool,
}

impl Planner<'_> {
    pub fn is_ours(&self, path: &str) -> bool {
        self.old.entries.get(path).is_some_and(|entry| entry.is_ours) || self.survey.inherited.contains(path)
    }

    /// Also notes in `wanted` which entries are ours.
    pub fn plan(&self, wanted: &mut Entries) -> Result<Plan, Failure> {
        let mut plan = Plan::default();
        for (path, entry) in wanted.iter_mut() {
            let found = self.survey.at(path);
            entry.is_ours = found.present == Present::Nothing || self.is_ours(path);
            let is_inside = paths::below(self.root, path).is_some_and(|name| !name.is_empty());
            let hash = trusted(self.old, path, entry.kind).or(found.hash);
            let list = match found.present {
                Present::Nothing if entry.kind.is_folder() && !is_inside => &mut plan.folders,
                Present::Nothing => &mut plan.writes,
                Present::Folder if entry.kind.is_folder() => {
                    if !(entry.is_ours && found.has_other_owner) {
                        continue;
                    }
                    &mut plan.adjustments
                }
                // A rename replaces anything by a file, but neither a folder by a file nor a file by a folder.
                present if present == Present::Folder || entry.kind.is_folder() => {
                    let is_replaceable =
                        present == Present::Link || (entry.is_ours && self.is_as_we_left_it(path, present));
                    if !(is_inside && is_replaceable) {
                        return Err(in_the_way(path, self.root, present));
                    }
                    plan.removals.insert(path.clone(), present);
                    &mut plan.writes
                }
                present if !present.is(entry.kind) || hash != Some(entry.hash) => &mut plan.writes,
                _ if found.has_other_owner && !self.is_root => &mut plan.writes,
                _ if found.has_other_owner || found.has_other_mode => &mut plan.adjustments,
                _ => continue,
            };
            list.push(path.clone());
        }
        Ok(plan)
    }

    /// What was recorded, is no longer wanted, and is still there.
    pub fn unwanted<'a>(&'a self, wanted: &'a Entries) -> impl Iterator<Item = (&'a String, Present)> {
        let paths = self.old.entries.keys().filter(|path| !wanted.contains_key(*path));
        paths
            .map(|path| (path, self.survey.at(path).present))
            .filter(|(path, present)| self.is_as_we_left_it(path, *present))
    }

    /// Whether there is a folder where we left one, or something else where we left a file or a link. A copy that was cut
    /// short may have been about to turn one into the other.
    fn is_as_we_left_it(&self, path: &str, present: Present) -> bool {
        let agrees = |entry: &Entry| {
            (present == Present::Folder) == entry.kind.is_folder() || (self.old.was_cut_short && entry.is_stale)
        };
        present != Present::Nothing && self.old.entries.get(path).is_some_and(agrees)
    }
}

impl Plan {
    /// On a host that ignores letter case, removing `Logo.png` also removes the `logo.png` that seemed to be there already.
    pub fn rewrite_namesakes_of_removals(&mut self, wanted: &Entries) {
        let removed: HashSet<_> = self.removals.keys().map(|path| path.to_lowercase()).collect();
        let namesakes =
            wanted.iter().filter(|(path, entry)| !entry.kind.is_folder() && removed.contains(&path.to_lowercase()));
        self.writes.extend(namesakes.map(|(path, _)| path.clone()));
        self.writes.sort();
        self.writes.dedup();
    }
}

fn in_the_way(path: &str, root: &str, present: Present) -> Failure {
    let what = if present == Present::Folder { "a folder" } else { "not a folder" };
    let problem = if path == root {
        text!("names {}, which is {} on the host", value(path), what)
    } else {
        text!("has {} in it, which is {} on the host, unlike in `source`", value(path), what)
    };
    let hint = if path == root && present == Present::Folder {
        hint!("give the file's whole path, with its name")
    } else {
        hint!("choose another `path`, or move what is in the way")
    };
    Failure::input("path", problem).hint(hint)
}
