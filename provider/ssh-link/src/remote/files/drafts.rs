//! Where what is sent waits until all of it has arrived.
//!
//! A draft folder lies inside the folder that its files are meant for. Only we can enter it, and it is on the same file system.

use std::collections::{BTreeMap, BTreeSet};

use super::{paths, plan::Plan, survey::Survey};

pub struct Drafts<'a> {
    all: Vec<Drafted<'a>>,
    name: String,
    /// The drafts of folders that are closed to new files, and whose old files are written in place.
    elsewhere: BTreeMap<&'a str, String>,
}

/// A path that is sent, and the folder whose draft holds it.
#[derive(Clone, Copy)]
pub struct Drafted<'a> {
    pub path: &'a str,
    pub folder: &'a str,
}

impl<'a> Drafts<'a> {
    pub fn new(plan: &'a Plan, survey: &Survey, prefix: &str) -> Self {
        // What lies in a new folder is drafted within that folder's draft, and arrives with it.
        let is_sent = |path: &str| plan.writes.binary_search_by(|sent| sent.as_str().cmp(path)).is_ok();
        let folder_of = |path| paths::above(path).find(|folder| !is_sent(folder)).unwrap_or("/");
        let all = plan.writes.iter().map(|path| Drafted { path, folder: folder_of(path) }).collect();
        let mut drafts = Self { all, name: format!("{prefix}-{:08x}", fastrand::u32(..)), elsewhere: BTreeMap::new() };
        let mut needs_nothing_new = BTreeMap::new();
        for Drafted { path, folder } in drafts.all().filter(|each| survey.at(each.folder).is_read_only) {
            *needs_nothing_new.entry(folder).or_insert(true) &= plan.in_place.contains(path);
        }
        for (number, (folder, _)) in needs_nothing_new.into_iter().filter(|(_, is_so)| *is_so).enumerate() {
            let draft =
                survey.journal.as_ref().map(|journal| paths::join(journal, &format!("{}.{number}", drafts.name)));
            drafts.elsewhere.extend(draft.map(|draft| (folder, draft)));
        }
        drafts
    }

    pub fn all(&self) -> impl Iterator<Item = Drafted<'a>> {
        self.all.iter().copied()
    }

    /// Those that have a draft folder, sorted.
    pub fn folders(&self) -> Vec<&'a str> {
        self.all().map(|each| each.folder).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Whether the draft of `folder` is in that folder.
    pub fn is_inside(&self, folder: &str) -> bool {
        !self.elsewhere.contains_key(folder)
    }

    pub fn of_folder(&self, folder: &str) -> String {
        self.elsewhere.get(folder).cloned().unwrap_or_else(|| paths::join(folder, &self.name))
    }

    pub fn of(&self, Drafted { path, folder }: &Drafted) -> String {
        paths::join(&self.of_folder(folder), paths::below(folder, path).unwrap_or_default())
    }

    /// The way from a folder's draft to that folder.
    pub fn way_back<'b>(&self, folder: &'b str) -> &'b str {
        if self.is_inside(folder) { ".." } else { folder }
    }

    /// The folder at which the archive's names start, given one that has all the files below it.
    pub fn base<'b>(&self, above_the_files: &'b str) -> &'b str {
        if self.elsewhere.is_empty() { above_the_files } else { "/" }
    }

    /// The archive's last entry, which shows that it came whole.
    pub fn end_mark(&self) -> Option<String> {
        self.all().next().map(|first| self.of_folder(first.folder) + ".end")
    }
}
