//! Deciding what to do on the host, from what is wanted, what was recorded and what is there.

#[cfg(test)]
#[cfg(unix)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{
    aspects::Aspects,
    modes::{self, Modes, READING, USUAL},
    paths,
    record::{Entry, FileRecord},
    rights::{Decision, Facts, NotTheOwner, Policy, Route},
    survey::{Detail, Found, Present, Question, Survey},
    tree::{Hash, Item, Kind, Tree},
};
use crate::base::{Cause, Failure, Stage, hint, text, value};

pub type Entries = BTreeMap<String, Entry>;

const SPECIAL_BITS: u32 = 0o7000;
/// Anyone may make a file in a folder with these, and only its owner may remove it.
const STICKY_AND_OPEN: u32 = 0o1002;

/// All paths are absolute, and each list is sorted.
#[derive(Default)]
pub struct Plan {
    /// Missing folders at or above `path`. Other resources may want them too, so they are made in place.
    pub folders: Vec<String>,
    /// What is sent.
    pub writes: Vec<String>,
    /// Those of the writes that take the ACL and the extended attributes of the file that they replace.
    pub inheritors: BTreeSet<String>,
    /// Those of the writes that go into the old file.
    pub in_place: BTreeSet<String>,
    /// Those of the latter for which no rename would do. Their drafts may be on another disk.
    pub irreplaceable: BTreeSet<String>,
    /// For writes that do not get their rights by being unpacked.
    pub draft_adjustments: BTreeMap<String, Adjustment>,
    /// For what stays in its place.
    pub adjustments: BTreeMap<String, Adjustment>,
    pub removals: BTreeMap<String, Present>,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Adjustment {
    pub mode: Option<u32>,
    /// The argument of `chown`.
    pub owner: Option<String>,
}

/// The entries of `tree` at `root`, and the folders above them. Each has the mode that it gets if nothing on the host
/// bears on that.
pub fn wanted(tree: &Tree, root: &str, modes: Modes) -> Entries {
    let entry = |kind, hash, mode| Entry { kind, hash, is_ours: false, drift: Aspects::NONE, mode, kept: None };
    let above = paths::above(root).map(|folder| (folder.to_owned(), entry(Kind::Parent, Hash::default(), USUAL)));
    let of_item = |item: &Item| entry(item.kind, item.hash, modes.of_ours(item.kind, item.lacking, USUAL));
    above.chain(tree.items.iter().map(|(name, item)| (paths::join(root, name), of_item(item)))).collect()
}

/// The host reads only the files of which the record knows nothing reliable.
pub fn questions<'a>(
    wanted: &'a Entries,
    old: &'a FileRecord,
    root: &str,
    policy: &Policy,
) -> BTreeMap<&'a str, Question> {
    let mut questions: BTreeMap<_, _> = old.entries.keys().map(|path| (path.as_str(), Question::default())).collect();
    for (path, entry) in wanted {
        let recorded = old.entries.get(path).filter(|_| !policy.ignored.intersects(Aspects::RIGHTS));
        let rights = match recorded.filter(|old| old.is_ours && old.kept.is_none() && old.kind == entry.kind) {
            _ if entry.kind == Kind::Link => Detail::Owner,
            Some(ours) if entry.kind.is_file() => Detail::Mode(ours.mode),
            _ => Detail::All,
        };
        let is_known = entry.kind.is_folder() || trusted(old, path, entry.kind).is_some();
        let content = (!is_known && !policy.ignored.intersects(Aspects::CONTENT)).then_some(entry.kind);
        questions.insert(path, Question { rights, content, probes: false });
        if let Some((folder, _)) = paths::split(path).filter(|_| depends_on_its_folder(path, entry, old, root, policy))
        {
            questions.entry(folder).or_default().probes = true;
        }
    }
    questions
}

/// Whether the mode of `wanted` has to be worked out anew from what its folder passes down.
fn depends_on_its_folder(path: &str, wanted: &Entry, old: &FileRecord, root: &str, policy: &Policy) -> bool {
    let is_settled =
        |old: &Entry| old.kept.is_some() || (old.kind, old.hash, old.mode) == (wanted.kind, wanted.hash, wanted.mode);
    let is_open = match wanted.kind {
        Kind::File | Kind::Executable => policy.modes.given.is_none(),
        Kind::Folder => path != root,
        Kind::Link | Kind::Parent => false,
    };
    is_open && !old.entries.get(path).is_some_and(is_settled)
}

fn trusted(old: &FileRecord, path: &str, kind: Kind) -> Option<Hash> {
    let is_alike = |entry: &&Entry| entry.kind == kind || (entry.kind.is_file() && kind.is_file());
    let entry = old.entries.get(path).filter(is_alike)?;
    (!entry.drift.intersects(Aspects::CONTENT)).then_some(entry.hash)
}

pub struct Planner<'a> {
    pub old: &'a FileRecord,
    pub survey: &'a Survey,
    pub root: &'a str,
}

impl Planner<'_> {
    pub fn is_ours(&self, path: &str) -> bool {
        self.old.entries.get(path).is_some_and(|entry| entry.is_ours) || self.survey.inherited.contains(path)
    }

    /// Also notes in `wanted` which entries are ours, and which rights each one gets.
    pub fn plan(&self, wanted: &mut Entries, tree: &Tree, policy: &Policy) -> Result<Plan, Failure> {
        let (mut plan, keeps_content) = (Plan::default(), policy.ignored.intersects(Aspects::CONTENT));
        // A folder that is not ours stays as open as it is. If its source is private, what we put in it has to be.
        let mut left_open: HashMap<&str, u32> = HashMap::new();
        for (path, entry) in wanted.iter_mut() {
            let (found, recorded) = (self.survey.at(path), self.old.entries.get(path).copied());
            if keeps_content && !found.present.is(entry.kind) {
                *entry = Entry { drift: Aspects::CONTENT, ..recorded.unwrap_or(*entry) };
                continue;
            }
            entry.is_ours = found.present == Present::Nothing || self.is_ours(path);
            let name = paths::below(self.root, path);
            let is_inside = name.is_some_and(|name| !name.is_empty());
            let closed_above = paths::split(path).and_then(|(folder, _)| left_open.get(folder)).copied();
            let lacking = name.map_or(0, |name| tree.items[name].lacking) | closed_above.unwrap_or_default();
            let is_probed = depends_on_its_folder(path, entry, self.old, self.root, policy);
            let passed_down = if is_probed { self.passed_down_to(path) } else { USUAL };
            entry.mode = policy.modes.of_ours(entry.kind, lacking, passed_down);

            // A rename replaces anything by a file, but neither a folder by a file nor a file by a folder.
            if found.present != Present::Nothing && (found.present == Present::Folder) != entry.kind.is_folder() {
                let is_replaceable =
                    found.present == Present::Link || (entry.is_ours && self.is_as_we_left_it(path, found.present));
                if !(is_inside && is_replaceable) {
                    return Err(in_the_way(path, self.root, found.present));
                }
                plan.removals.insert(path.clone(), found.present);
            }
            let has_content = keeps_content || trusted(self.old, path, entry.kind).or(found.hash) == Some(entry.hash);
            let is_there = found.present.is(entry.kind) && (entry.kind.is_folder() || has_content);
            entry.drift = recorded.map_or(Aspects::NONE, |old| old.drift & Aspects::CONTENT).when(keeps_content);
            // Only root can give a file to another owner. Anyone else has to write it again.
            let stays_with =
                |correction: &Option<String>| is_there && (correction.is_none() || policy.is_root() || keeps_content);
            match entry.kind {
                Kind::File | Kind::Executable => {
                    let (kind, is_ours, may_be_planted) =
                        (entry.kind, entry.is_ours, self.may_be_planted(path, policy));
                    let facts = Facts {
                        kind,
                        lacking,
                        passed_down,
                        is_ours,
                        recorded,
                        found,
                        may_be_planted,
                        lacks_acl_tools: self.survey.lacks_acl_tools,
                        is_irreplaceable: self.is_irreplaceable(path),
                    };
                    let decision = policy.decide(&facts).map_err(|NotTheOwner| anothers_file(path))?;
                    (entry.mode, entry.kept) = (decision.mode, decision.kept);
                    plan.add_file(path, &facts, stays_with(&decision.correction), decision);
                    // A default ACL would take from the mode with which it is unpacked.
                    if policy.modes.given.is_some() && plan.writes.last() == Some(path) {
                        plan.set_mode_in_draft(path, entry.mode);
                    }
                }
                Kind::Link => match policy.correction(found) {
                    owner if stays_with(&owner) => plan.adjust(path, Adjustment { mode: None, owner }),
                    _ => plan.writes.push(path.clone()),
                },
                _ if !is_there && is_inside => plan.writes.push(path.clone()),
                _ if !is_there => plan.folders.push(path.clone()),
                Kind::Folder if entry.is_ours => {
                    let mode = folder_mode(found, recorded, entry.mode).filter(|_| is_inside);
                    let closes = |mode: &u32| found.mode.is_some_and(|now| now & !mode & lacking != 0);
                    let mode = mode.filter(|mode| !policy.ignored.intersects(Aspects::MODE) || closes(mode));
                    plan.adjust(path, Adjustment { mode, owner: policy.correction(found) });
                }
                _ => drop(left_open.insert(path, modes::classes_with(lacking, 0o1))),
            }
        }
        Ok(plan)
    }

    fn passed_down_to(&self, path: &str) -> u32 {
        let folder = paths::above(path).find(|folder| self.survey.at(folder).present == Present::Folder);
        folder.and_then(|folder| self.survey.passed_down.get(folder)).copied().unwrap_or(USUAL)
    }

    fn is_irreplaceable(&self, path: &str) -> bool {
        let (file, folder) = (self.survey.at(path), self.survey.at(paths::above(path).next().unwrap_or("/")));
        file.present == Present::File && !file.is_read_only && (file.is_mount_point || folder.is_read_only)
    }

    /// By the rule with which Linux refuses such a write under `fs.protected_regular`.
    fn may_be_planted(&self, path: &str, policy: &Policy) -> bool {
        let (file, folder) = (self.survey.at(path), self.survey.at(paths::above(path).next().unwrap_or("/")));
        folder.mode.is_some_and(|mode| mode & STICKY_AND_OPEN == STICKY_AND_OPEN)
            && file.ids.zip(folder.ids).is_some_and(|(file, folder)| file.uid != folder.uid && file.uid != policy.uid)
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
            (present == Present::Folder) == entry.kind.is_folder()
                || (self.old.was_cut_short && entry.drift.intersects(Aspects::CONTENT))
        };
        present != Present::Nothing && self.old.entries.get(path).is_some_and(agrees)
    }
}

/// The mode to give a folder of ours that exists, if it needs another. Only the bits that we decide on change.
fn folder_mode(found: Found, recorded: Option<Entry>, wanted: u32) -> Option<u32> {
    let (now, before) = (found.mode?, recorded.filter(|old| old.kind == Kind::Folder).map_or(wanted, |old| old.mode));
    let unread = 0o077 & !modes::classes_with(wanted, 0o4);
    let mode = (now | wanted & !before) & !((READING | unread) & !wanted);
    (mode != now).then_some(mode)
}

impl Plan {
    pub fn changes_files(&self) -> bool {
        !(self.folders.is_empty() && self.writes.is_empty() && self.adjustments.is_empty() && self.removals.is_empty())
    }

    fn adjust(&mut self, path: &str, adjustment: Adjustment) {
        if adjustment != Adjustment::default() {
            self.adjustments.insert(path.to_owned(), adjustment);
        }
    }

    pub fn set_mode_in_draft(&mut self, path: &str, mode: u32) {
        if !self.in_place.contains(path) {
            self.draft_adjustments.entry(path.to_owned()).or_default().mode = Some(mode);
        }
    }

    fn add_file(&mut self, path: &str, facts: &Facts, stays: bool, Decision { mode, correction, route, .. }: Decision) {
        let found = facts.found;
        if stays || route == Route::InPlace {
            // `chown` clears the special bits, and so does writing.
            let needs_chmod =
                found.mode != Some(mode) || (mode & SPECIAL_BITS != 0 && (correction.is_some() || !stays));
            self.adjust(path, Adjustment { mode: needs_chmod.then_some(mode), owner: correction });
        }
        if stays {
            return;
        }
        self.writes.push(path.to_owned());
        let owner = match route {
            Route::InPlace => {
                self.in_place.insert(path.to_owned());
                self.irreplaceable.extend(facts.is_irreplaceable.then(|| path.to_owned()));
                return;
            }
            Route::Inheriting(owner) => {
                self.inheritors.extend((found.present == Present::File).then(|| path.to_owned()));
                Some(owner)
            }
            // Both `chown` and some kinds of `tar` clear these bits.
            Route::Fresh if mode & SPECIAL_BITS != 0 => None,
            Route::Fresh => return,
        };
        self.draft_adjustments.insert(path.to_owned(), Adjustment { mode: Some(mode), owner });
    }

    /// On a host that ignores letter case, removing `Logo.png` also removes the `logo.png` that seemed to be there already.
    pub fn rewrite_namesakes_of_removals(&mut self, wanted: &Entries) {
        let removed: HashSet<_> = self.removals.keys().map(|path| path.to_lowercase()).collect();
        let namesakes =
            wanted.iter().filter(|(path, entry)| !entry.kind.is_folder() && removed.contains(&path.to_lowercase()));
        for (path, entry) in namesakes {
            self.writes.push(path.clone());
            // The old file is gone by the time that it would be written to.
            self.in_place.remove(path);
            self.irreplaceable.remove(path);
            let mode = entry.kind.is_file().then_some(entry.mode);
            self.draft_adjustments.entry(path.clone()).or_insert(Adjustment { mode, owner: None });
        }
        self.writes.sort();
        self.writes.dedup();
    }
}

pub fn anothers_file(path: &str) -> Failure {
    let summary = text!("{} keeps the rights that it had, and this user may not change it", value(path));
    Failure::new(Stage::Files, Cause::Fatal, summary)
        .hint(hint!("set `sudo: true`, or take the file over by setting `owner` to the user who logs in and `group` to a group of that user"))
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
