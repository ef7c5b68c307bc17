//! What one resource has placed on its host. This is stored state.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD as BASE64};
use miniz_oxide::{deflate::compress_to_vec, inflate::decompress_to_vec};
use serde::{Deserialize, Serialize};

use super::{
    paths,
    tree::{Hash, Kind, Tree},
};

const FORMAT: &str = "v1:";
/// The position of a kind here is its number in state.
const KINDS: [Kind; 5] = [Kind::File, Kind::Executable, Kind::Link, Kind::Folder, Kind::Parent];
const KIND_BITS: u8 = 0x0f;
const OURS: u8 = 0x10;
const STALE: u8 = 0x20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// Random. It tells this resource from any other, also from its own replacement, which has the same URN.
    pub(super) token: String,
    /// Where `path` led, with no symlink in it.
    pub(super) root: String,
    pub(super) look: Look,
    /// The last copy may have left drafts behind, and its stale entries may be old or new.
    pub(super) was_cut_short: bool,
    /// By absolute path. Every folder above an entry is one too.
    #[serde(skip)]
    pub(super) entries: BTreeMap<String, Entry>,
}

/// The modes and owners that the entries were given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Look {
    pub file_mode: u32,
    pub executable_mode: u32,
    pub owner: String,
    pub group: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub kind: Kind,
    pub hash: Hash,
    /// Nothing was there before, so we may delete it.
    pub is_ours: bool,
    /// The host has, or may have, something else.
    pub is_stale: bool,
}

/// The names of what an update would touch.
#[derive(Default)]
pub struct Differences {
    pub added: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
}

impl Look {
    pub fn mode(&self, kind: Kind) -> u32 {
        if kind == Kind::Executable { self.executable_mode } else { self.file_mode }
    }
}

impl Record {
    pub fn empty() -> Self {
        Self { token: format!("{:016x}", fastrand::u64(..)), ..Self::default() }
    }

    /// The record of the same resource on a new machine.
    #[must_use]
    pub fn emptied(self) -> Self {
        Self { token: self.token, ..Self::default() }
    }

    pub fn has_stale_entries(&self) -> bool {
        self.entries.values().any(|entry| entry.is_stale)
    }

    /// Folders are named only when they are empty or stale, since their files say the rest.
    pub fn differences(&self, tree: &Tree) -> Differences {
        let mut found = Differences::default();
        for (name, item) in &tree.items {
            let has_content = || tree.items.range(format!("{name}/")..format!("{name}0")).next().is_some();
            match self.entries.get(&paths::join(&self.root, name)).filter(|_| !self.root.is_empty()) {
                _ if item.kind.is_folder() && (name.is_empty() || has_content()) => {}
                None => found.added.push(name.clone()),
                Some(old) if old.is_stale || (old.kind, old.hash) != (item.kind, item.hash) => {
                    found.changed.push(name.clone());
                }
                Some(_) => {}
            }
        }
        let is_leaf = |path: &str| self.entries.range(format!("{path}/")..format!("{path}0")).next().is_none();
        let ours = self.entries.iter().filter(|(path, entry)| entry.is_ours && is_leaf(path));
        let names = ours.filter_map(|(path, _)| paths::below(&self.root, path));
        found.removed.extend(names.filter(|name| !tree.items.contains_key(*name)).map(str::to_owned));
        found
    }

    /// The start of the names of this resource's temporary files.
    pub(super) fn prefix(&self) -> String {
        prefix(&self.token)
    }

    /// The header as a line of JSON, then for each entry its flags, its path and a NUL, then the hashes of the files and
    /// links. All of that is deflated. The hashes stand apart so that they do not spoil the compression of the paths.
    pub fn encode(&self) -> String {
        let mut bytes = serde_json::to_vec(self).unwrap_or_default();
        bytes.push(b'\n');
        for (path, entry) in &self.entries {
            let kind = (0u8..).zip(KINDS).find(|(_, kind)| *kind == entry.kind).map_or(0, |(number, _)| number);
            bytes.push(0x40 | kind | if entry.is_ours { OURS } else { 0 } | if entry.is_stale { STALE } else { 0 });
            bytes.extend(path.bytes().chain([0]));
        }
        bytes.push(0);
        bytes.extend(self.entries.values().filter(|entry| !entry.kind.is_folder()).flat_map(|entry| entry.hash));
        format!("{FORMAT}{}", BASE64.encode(compress_to_vec(&bytes, 3)))
    }

    pub fn decode(text: &str) -> Option<Self> {
        let bytes = decompress_to_vec(&BASE64.decode(text.strip_prefix(FORMAT)?).ok()?).ok()?;
        let (header, mut rest) = split_at_first(&bytes, b'\n')?;
        let mut record: Self = serde_json::from_slice(header).ok()?;
        loop {
            let (line, after) = split_at_first(rest, 0)?;
            rest = after;
            let Some((flags, path)) = line.split_first() else { break };
            let kind = *KINDS.get(usize::from(flags & KIND_BITS))?;
            let entry = Entry { kind, hash: Hash::default(), is_ours: flags & OURS != 0, is_stale: flags & STALE != 0 };
            record.entries.insert(String::from_utf8(path.to_vec()).ok()?, entry);
        }
        for entry in record.entries.values_mut().filter(|entry| !entry.kind.is_folder()) {
            let (hash, after) = rest.split_first_chunk()?;
            (entry.hash, rest) = (*hash, after);
        }
        // The token goes into scripts as it is.
        (rest.is_empty() && u64::from_str_radix(&record.token, 16).is_ok()).then_some(record)
    }
}

pub fn prefix(token: &str) -> String {
    format!(".pulumi-ssh-{token}")
}

fn split_at_first(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    memchr::memchr(separator, bytes).map(|at| (&bytes[..at], &bytes[at + 1..]))
}

#[cfg(test)]
mod tests {
    use proptest::{collection, prelude::*, sample, test_runner::RngSeed};

    use super::*;

    fn entries() -> impl Strategy<Value = Entry> {
        (sample::select(KINDS.to_vec()), any::<(Hash, bool, bool)>()).prop_map(|(kind, (hash, is_ours, is_stale))| {
            Entry { kind, hash: if kind.is_folder() { Hash::default() } else { hash }, is_ours, is_stale }
        })
    }

    #[test]
    fn the_first_format_is_still_read() {
        let stored = "v1:RY2xagJBFEWnTmmb7qVdGM0MIdkmRSSQwpDEIpBudJ9J2GHfMjuDARESEvILgYCdvaC1jeUWfoEW/oGNzSLoirh2h3\
            O5nA5YCjECHxqBqGBZCoGyiZdSgAeGyOYLp9hyFce50UQh+B1ovWusUYDgy/OyB/iBTWdVo5BXwgNqR2jy+/75asjF\
            4EdO664HbZXcOFt/I5MHWkon2D2pclbdpVj9EGQPB+LqaHnAngrW7LFg4yLGwt9hspHrRS/8vN+8XD+nf1+l9HScZp\
            PK6P9sVrsozQe3i7v+6jtbZtMf3AI";
        let record = Record::decode(stored).unwrap();
        let entries: Vec<_> =
            record.entries.iter().map(|(path, entry)| (path.as_str(), entry.kind, entry.is_ours)).collect();
        assert_eq!(
            entries,
            [
                ("/", Kind::Parent, false),
                ("/opt", Kind::Parent, false),
                ("/opt/app", Kind::Folder, true),
                ("/opt/app/a", Kind::File, true),
                ("/opt/app/d", Kind::Folder, true),
                ("/opt/app/l", Kind::Link, true),
                ("/opt/app/run", Kind::Executable, true),
            ]
        );
        assert_eq!(record.entries["/opt/app/run"].hash, super::super::tree::hash_of(b"#!"));
        assert_eq!(
            (record.root.as_str(), record.look.owner.as_str(), record.look.file_mode),
            ("/opt/app", "app", 0o644)
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(13), ..ProptestConfig::default() })]

        #[test]
        fn a_record_survives_state(root in r"/[^\x00]{0,9}", entries in collection::btree_map(r"/[^\x00]{0,9}", entries(), 0..9)) {
            let record = Record { root, entries, ..Record::empty() };
            prop_assert_eq!(Record::decode(&record.encode()), Some(record));
        }

        #[test]
        fn damage_is_no_panic(bytes in any::<Vec<u8>>()) {
            let header = serde_json::to_vec(&Record::empty()).unwrap();
            let damaged = [header, b"\n".to_vec(), bytes].concat();
            let _ = Record::decode(&format!("{FORMAT}{}", BASE64.encode(compress_to_vec(&damaged, 1))));
        }
    }
}
