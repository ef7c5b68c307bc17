//! The lists of chunks in the journal: reading them to find deltas, and keeping only those of the files that are there.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    thread,
};

use tokio::task::spawn_blocking;

use super::{
    chunks::{ChunkList, average_bits_for},
    delta::Delta,
    paths,
    payload::LARGE_BYTES,
    receiver::{Receiver, hash_in, in_journal},
    record::FileRecord,
    tree::{Hash, Item, Tree},
};
use crate::host::{journal::Holder, shell::script::in_batches};

pub struct ChunkLists<'a> {
    pub holder: &'a Holder,
    pub receiver: &'a Receiver,
}

/// A large file that takes the place of another.
pub struct Successor {
    pub path: String,
    /// In the tree.
    pub name: String,
    pub old_hash: Hash,
}

impl ChunkLists<'_> {
    pub fn name_for(&self, hash: Hash) -> String {
        format!("chunks.{}.{}.{}", self.holder.resource, self.holder.instance, hex::encode(hash))
    }

    /// By path, for those of `files` that can reuse enough.
    pub async fn deltas(&self, files: Vec<Successor>, tree: &Arc<Tree>) -> BTreeMap<String, Delta> {
        let with_list = |file: Successor| {
            let old = ChunkList::decode(self.receiver.old_chunk_lists.get(&file.old_hash)?)?;
            old.suits(tree.items[&file.name].size).then_some((file, old))
        };
        let (files, tree) = (files.into_iter().filter_map(with_list).collect::<Vec<_>>(), tree.clone());
        let delta = move |(file, old): (Successor, ChunkList)| {
            Some((file.path, Delta::between(&old, tree.chunks(&file.name, old.average_bits)?)?))
        };
        spawn_blocking(|| files.into_iter().filter_map(delta).collect()).await.unwrap_or_default()
    }

    /// The commands that leave just the lists of files with these hashes, under this instance's name.
    pub fn pruning(&self, wanted: impl Iterator<Item = Hash>) -> Vec<String> {
        let wanted: HashSet<_> = wanted.take_while(|_| !self.receiver.chunk_lists.is_empty()).collect();
        let (mut lines, mut unwanted) = (Vec::new(), Vec::new());
        for name in &self.receiver.chunk_lists {
            match hash_in(name).filter(|hash| wanted.contains(hash)).map(|hash| self.name_for(hash)) {
                Some(own) if own == *name => {}
                Some(own) => lines.push(format!("mv -f {} {}", in_journal(name), in_journal(&own))),
                None => unwanted.push(in_journal(name)),
            }
        }
        lines.extend(in_batches("rm -f", unwanted));
        lines
    }
}

/// Begins to list the chunks of the large files that differ from those in `old`, which can go on during the login.
pub fn list_changed_files(tree: &Arc<Tree>, old: &FileRecord) {
    let has_changed = |name: &str, item: &Item| {
        item.size >= LARGE_BYTES
            && old.entries.get(&paths::join(&old.root, name)).is_some_and(|old| old.hash != item.hash)
    };
    let changed = tree.items.iter().filter(|(name, item)| has_changed(name, item));
    let (changed, tree) = (changed.map(|(name, item)| (name.clone(), item.size)).collect::<Vec<_>>(), tree.clone());
    // Unlike a blocking task, a thread does not hold up the end of the process.
    if !changed.is_empty() {
        thread::spawn(move || {
            for (name, size) in changed {
                tree.chunks(&name, average_bits_for(size));
            }
        });
    }
}
