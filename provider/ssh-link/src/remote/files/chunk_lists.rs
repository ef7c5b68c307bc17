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
    receiver::in_journal,
    record::FileRecord,
    tree::{Hash, Item, Tree},
};
use crate::{
    base::Failure,
    host::{
        journal::Holder,
        shell::{Shell, script::in_batches},
    },
};

pub struct ChunkLists<'a> {
    pub holder: &'a Holder,
    /// Those that the journal has.
    pub names: &'a [String],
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
    pub async fn deltas(
        &self,
        mut files: Vec<Successor>,
        tree: &Arc<Tree>,
        shell: &mut Shell,
    ) -> Result<BTreeMap<String, Delta>, Failure> {
        let list_of = |file: &Successor| self.names.iter().find(|name| name.ends_with(&hex::encode(file.old_hash)));
        files.retain(|file| list_of(file).is_some());
        if files.is_empty() {
            return Ok(BTreeMap::new());
        }
        let lists = files.iter().filter_map(list_of).map(|name| in_journal(name));
        let script = format!(
            r#"lists() {{ for list; do if [ -r "$list" ]; then wc -c <"$list" && cat "$list"; else echo 0; fi; done; }}
{}"#,
            in_batches("lists", lists).join("\n")
        );
        let (printed, tree) = (shell.ask(&script).await?.stdout, tree.clone());
        let comparing = spawn_blocking(move || {
            let delta = |(file, old): (Successor, &[u8])| {
                let old = ChunkList::decode(old).filter(|old| old.suits(tree.items[&file.name].size))?;
                Some((file.path, Delta::between(&old, tree.chunks(&file.name, old.average_bits)?)?))
            };
            files.into_iter().zip(sized_items(&printed)).filter_map(delta).collect()
        });
        Ok(comparing.await.unwrap_or_default())
    }

    /// The commands that leave just the lists of files with these hashes, under this instance's name.
    pub fn pruning(&self, wanted: impl Iterator<Item = Hash>) -> Vec<String> {
        let wanted: HashSet<_> = wanted.take_while(|_| !self.names.is_empty()).collect();
        let (mut lines, mut unwanted) = (Vec::new(), Vec::new());
        for name in self.names {
            let hash = name.rsplit('.').next().and_then(|digits| Hash::try_from(hex::decode(digits).ok()?).ok());
            match hash.filter(|hash| wanted.contains(hash)).map(|hash| self.name_for(hash)) {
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

/// Each follows a line with its size.
fn sized_items(mut printed: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (line, rest) = printed.split_at(memchr::memchr(b'\n', printed)? + 1);
        let item;
        (item, printed) = rest.split_at_checked(str::from_utf8(line).ok()?.trim().parse().ok()?)?;
        Some(item)
    })
}
