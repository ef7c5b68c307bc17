//! What an update would do to a resource's files, as far as that shows without the host.

use std::collections::BTreeSet;

use super::{
    aspects::Aspects,
    modes::{Modes, OTHERS, READING},
    paths,
    record::{Entry, FileRecord},
    tree::Tree,
};

/// Names below `path`. The one file of an `SshFile` has the empty name.
#[derive(Default)]
pub struct Differences {
    pub removed: Vec<String>,
    /// The same, with a folder that leaves `source` in the place of all that is in it.
    pub removed_in_short: Vec<String>,
    /// These become unreadable for users who can read them now.
    pub closed: Vec<String>,
    pub added: Vec<String>,
    pub changed: Vec<String>,
}

impl Differences {
    /// A folder is named only when it is empty or becomes private, since its files say the rest.
    pub fn between(record: &FileRecord, tree: &Tree, modes: Modes) -> Self {
        let mut found = Self::default();
        for (name, item) in &tree.items {
            let old = record.entries.get(&paths::join(&record.root, name)).filter(|_| !record.root.is_empty());
            if old.is_some_and(|old| is_closed_by(old, modes.withheld(item.kind, item.lacking))) {
                found.closed.push(name.clone());
            }
            let has_content = || tree.items.range(format!("{name}/")..format!("{name}0")).next().is_some();
            match old {
                _ if item.kind.is_folder() && (name.is_empty() || has_content()) => {}
                None => found.added.push(name.clone()),
                Some(old) if old.drift != Aspects::NONE || (old.kind, old.hash) != (item.kind, item.hash) => {
                    found.changed.push(name.clone());
                }
                Some(_) => {}
            }
        }
        let is_leaf = |path: &str| record.entries.range(format!("{path}/")..format!("{path}0")).next().is_none();
        let ours = record.entries.iter().filter(|(path, entry)| entry.is_ours && is_leaf(path));
        let names = ours.filter_map(|(path, _)| paths::below(&record.root, path));
        found.removed.extend(names.filter(|name| !tree.items.contains_key(*name)).map(str::to_owned));

        let topmost = |name: &String| {
            let slash = name.match_indices('/').map(|(at, _)| at).find(|at| !tree.items.contains_key(&name[..*at]));
            slash.map_or(name.as_str(), |at| &name[..=at]).to_owned()
        };
        found.removed_in_short.extend(found.removed.iter().map(topmost).collect::<BTreeSet<_>>());
        found
    }
}

fn is_closed_by(old: &Entry, withheld: u32) -> bool {
    if old.is_ours && old.kept.is_none() {
        old.mode & withheld & READING != 0
    } else {
        old.kind.is_file() && withheld & 0o004 != 0 && old.mode & OTHERS != 0
    }
}
