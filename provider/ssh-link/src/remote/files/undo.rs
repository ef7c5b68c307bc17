//! The commands that keep what a plan replaces, and those that take the plan back.

use std::collections::BTreeMap;

use super::{
    change::{by_folder, chmod, chown, in_folders},
    paths,
    plan::{Adjustment, Entries, Plan},
    survey::{Present, Survey},
};
use crate::host::shell::script::{in_batches, word};

pub const FUNCTIONS: &str = include_str!("undo.sh");

/// `survey` has the rights of every path. The commands find the step's folder in `$step`.
pub struct Undo<'a> {
    pub plan: &'a Plan,
    pub wanted: &'a Entries,
    pub survey: &'a Survey,
    /// The start of the name of a draft folder.
    pub prefix: &'a str,
}

impl Undo<'_> {
    /// Whether anything that an activation could have used was there before.
    pub fn has_earlier_files(&self) -> bool {
        self.wanted.keys().chain(self.plan.removals.keys()).any(|path| self.is_no_folder(path))
    }

    fn is_no_folder(&self, path: &str) -> bool {
        !matches!(self.survey.at(path).present, Present::Nothing | Present::Folder)
    }

    fn is_link(&self, path: &str) -> bool {
        self.survey.at(path).present == Present::Link
    }

    /// For each folder with files to keep: its path, the command that sets `$kept`, and the files with their names as words.
    fn kept(&self) -> impl Iterator<Item = (&str, String, Vec<(&String, String)>)> {
        let Plan { writes, removals, adjustments, .. } = self.plan;
        let links = adjustments.keys().filter(|path| self.is_link(path));
        let mut all: Vec<_> =
            writes.iter().chain(removals.keys()).chain(links).filter(|path| self.is_no_folder(path)).collect();
        all.sort_unstable();
        all.dedup();
        let numbered = by_folder(all).into_iter().enumerate();
        numbered.map(|(number, (folder, names))| (folder, format!("kept=$step/{}-{number}", self.prefix), names))
    }

    pub fn keeping(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (folder, setting, names) in self.kept() {
            lines.push(format!("{setting}; enter {}", word(folder)));
            let mut by_function: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for (path, name) in names {
                let function = match () {
                    () if self.plan.in_place.contains(path) => "keep_content",
                    () if self.is_link(path) => "keep_links",
                    () => "keep",
                };
                by_function.entry(function).or_default().push(name);
            }
            lines.extend(by_function.into_iter().flat_map(|(function, names)| in_batches(function, names)));
        }
        lines
    }

    /// They can run again, and after a commit that stopped halfway. Each needs a subshell of its own.
    pub fn undoing(&self) -> Vec<String> {
        let mut lines = self.removing_what_is_new();
        let folders = self.plan.removals.iter().filter(|(_, present)| **present == Present::Folder);
        for (path, found) in folders.map(|(path, _)| (path, self.survey.at(path))) {
            let (mode, ids) = (found.mode.unwrap_or(0o700), found.ids.unwrap_or_default());
            lines.push(format!("restore_folder {mode:o} {}:{} {}", ids.uid, ids.gid, word(path)));
        }
        for (folder, setting, names) in self.kept() {
            let (in_place, renamed): (Vec<_>, Vec<_>) =
                names.into_iter().partition(|(path, _)| self.plan.in_place.contains(*path));
            let entering = format!("{setting}; enter {}", word(folder));
            let restoring = format!("{entering}; restore {}-undo", self.prefix);
            lines.extend(in_batches(&restoring, renamed.into_iter().map(|(_, name)| name)));
            let overwriting = format!(r#"{entering}; to=$PWD; cd "$kept" && overwrite"#);
            lines.extend(in_batches(&overwriting, in_place.into_iter().map(|(_, name)| name)));
        }
        let rights = self.earlier_rights();
        let adjusting = [in_folders(&rights, chown), in_folders(&rights, chmod)].concat();
        lines.extend((!adjusting.is_empty()).then(|| adjusting.join(" || exit\n")));
        lines
    }

    fn removing_what_is_new(&self) -> Vec<String> {
        let is_new =
            |path: &&String| self.survey.at(path).present == Present::Nothing || self.plan.removals.contains_key(*path);
        let mut lines = Vec::new();
        for (folder, names) in by_folder(self.plan.writes.iter().filter(is_new)).into_iter().rev() {
            let (folders, files): (Vec<_>, Vec<_>) =
                names.into_iter().partition(|(path, _)| self.wanted[*path].kind.is_folder());
            let entering = format!("is_in {} || exit 0;", word(folder));
            // An old folder may still be in a new file's place, and a new folder stays if others have put something in it.
            let (were_folders, files): (Vec<_>, Vec<_>) =
                files.into_iter().partition(|(path, _)| self.plan.removals.contains_key(*path));
            for (command, names, ending) in [
                ("rm -f", files, ""),
                ("rm -f", were_folders, " 2>/dev/null || :"),
                ("rmdir", folders, " 2>/dev/null || :"),
            ] {
                let batches = in_batches(&format!("{entering} {command}"), names.into_iter().map(|(_, name)| name));
                lines.extend(batches.into_iter().map(|batch| batch + ending));
            }
        }
        lines
    }

    fn earlier_rights(&self) -> BTreeMap<String, Adjustment> {
        let earlier = |(path, change): (&String, &Adjustment)| {
            let found = self.survey.at(path);
            let owner = found.ids.filter(|_| change.owner.is_some()).map(|ids| format!("{}:{}", ids.uid, ids.gid));
            (path.clone(), Adjustment { mode: found.mode, owner })
        };
        self.plan.adjustments.iter().filter(|(path, _)| !self.is_link(path)).map(earlier).collect()
    }

    /// Each path that changes, and the folders above it up to `root`, a line for each.
    pub fn changed_paths(&self, root: &str) -> String {
        let Plan { writes, removals, adjustments, .. } = self.plan;
        let changed = writes.iter().chain(removals.keys()).chain(adjustments.keys());
        let mut all: Vec<_> = changed.flat_map(|path| paths::above(path).chain([path.as_str()])).collect();
        all.sort_unstable();
        all.dedup();
        let inside = all.into_iter().filter(|path| paths::below(root, path).is_some());
        inside.map(|path| path.replace('\n', r"\n") + "\n").collect()
    }
}
