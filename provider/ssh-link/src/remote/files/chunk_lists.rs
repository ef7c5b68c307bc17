//! The lists of chunks in the journal: reading them to find deltas, and keeping only those of the files that are there.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use futures_util::future::join;
use tokio::task::spawn_blocking;

use super::{
    chunks::{self, ChunkList},
    delta::Delta,
    receiver::in_journal,
    tree::{Hash, Tree},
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
        // The new files are read while the old lists are on their way. Their chunks are mostly of the usual size.
        let reading = spawn_blocking({
            let tree = tree.clone();
            move || {
                let usual = |name: &str| list_for(&tree, name, chunks::average_bits_for(tree.items[name].size));
                files.into_iter().map(|file| (usual(&file.name), file)).collect::<Vec<_>>()
            }
        });
        let (answer, read) = join(shell.ask(&script), reading).await;
        let (printed, tree) = (answer?.stdout, tree.clone());
        let comparing = spawn_blocking(move || {
            let delta = |((new, file), old): ((Option<ChunkList>, Successor), &[u8])| {
                let old = ChunkList::decode(old).filter(|old| old.suits(tree.items[&file.name].size))?;
                let new = new.filter(|new| new.average_bits == old.average_bits);
                let new = new.or_else(|| list_for(&tree, &file.name, old.average_bits))?;
                Some((file.path, Delta::between(&old, new)?))
            };
            read.unwrap_or_default().into_iter().zip(sized_items(&printed)).filter_map(delta).collect()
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

/// `None` if the file cannot be read, or has shrunk. Sending it whole then says so.
pub fn list_for(tree: &Tree, name: &str, average_bits: u8) -> Option<ChunkList> {
    let size = tree.items[name].size;
    let list = ChunkList::of(tree.open(name, 0).ok()?, average_bits).ok()?;
    (list.chunks.iter().map(|chunk| chunk.length).sum::<u64>() == size).then_some(list)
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
