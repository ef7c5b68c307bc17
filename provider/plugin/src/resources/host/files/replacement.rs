//! When a new `path` makes a new resource, and what that takes over from the old one.

use std::{collections::HashMap, sync::Mutex};

use ssh_link::{
    base::lock,
    remote::{files::Aspects, release::Activation},
};

use super::{FileInputs, State, ignored_aspects};
use crate::resources::host::{Change, Machine};

/// By URN, the state of a replaced resource with its `ignoreChanges`, of which a create learns nothing. If the new `path` turns
/// out to lead to the old place, what is ignored there must stay as it is.
#[derive(Default)]
pub struct Predecessors(Mutex<HashMap<String, (State, Aspects)>>);

impl Predecessors {
    pub(super) fn note<I: FileInputs>(&self, urn: &str, change: &Change<I>) {
        let ignored = ignored_aspects(change);
        if ignored != Aspects::NONE {
            lock(&self.0).insert(urn.to_owned(), (change.old.state.clone(), ignored));
        }
    }

    pub(super) fn take(&self, urn: &str) -> Option<(State, Aspects)> {
        lock(&self.0).remove(urn)
    }
}

/// A new machine has no old files. An unknown path mostly comes out the same, and to replace for it would fail under `protect`,
/// and delete the files along with a dependency that has `deleteBeforeReplace`. `activate` has to see the new files without the old.
pub(super) fn is_needed<I: FileInputs>(Change { new, old, machine, .. }: &Change<I>) -> bool {
    let path = new.placement().path;
    let before = [old.inputs.placement().path.as_str(), old.state.record().root()].map(names_in);
    let moves_at_once = matches!(new.activation(), Some(Activation::Command { .. }));
    *machine == Machine::Same && !moves_at_once && path.is_known && !before.contains(&names_in(path))
}

/// They start with `/` or `~`.
fn names_in(path: &str) -> Vec<&str> {
    let names = path.strip_prefix('~').unwrap_or(path).split('/').filter(|name| !matches!(*name, "" | "."));
    [if path.starts_with('/') { "/" } else { "~" }].into_iter().chain(names).collect()
}
