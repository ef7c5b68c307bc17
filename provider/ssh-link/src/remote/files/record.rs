//! What one resource has placed on its host. This is stored state.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD as BASE64};
use bytes::{Buf, BufMut};
use miniz_oxide::{deflate::compress_to_vec, inflate::decompress_to_vec};
use serde::{Deserialize, Serialize};

use super::{
    aspects::Aspects,
    modes::{Modes, USUAL},
    tree::{Hash, Kind},
};
use crate::base::random_name;

const FORMAT: &str = "v2:";
const FIRST_FORMAT: &str = "v1:";
/// The position of a kind here is its number in state.
const KINDS: [Kind; 5] = [Kind::File, Kind::Executable, Kind::Link, Kind::Folder, Kind::Parent];
const KIND_BITS: u8 = 0x0f;
const OURS: u8 = 0x10;
/// Only in the first format, which does not say how an entry differs.
const STALE: u8 = 0x20;
const KEPT: u8 = 0x80;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FileRecord {
    /// Random. It tells this resource from any other, also from its own replacement, which has the same URN.
    pub(super) token: String,
    /// Where `path` led, with no symlink in it.
    pub(super) root: String,
    pub(super) look: Look,
    /// The last copy may have left drafts behind, and the entries with drift may be old or new.
    pub(super) was_cut_short: bool,
    /// By absolute path. Every folder above an entry is one too.
    #[serde(skip)]
    pub(super) entries: BTreeMap<String, Entry>,
}

/// The owner and group of the entries that are ours.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Look {
    pub owner: String,
    pub group: Option<String>,
    /// What the program has set holds for the files that were there before us too.
    #[serde(default)]
    pub given: Aspects,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub kind: Kind,
    pub hash: Hash,
    /// Nothing was there before, so we may delete it.
    pub is_ours: bool,
    /// How the host differs, or may differ.
    pub drift: Aspects,
    /// What we gave it, or left it with.
    pub mode: u32,
    /// Of a file that keeps the rights which it had before us. It returns to them when the program stops setting others.
    pub kept: Option<Rights>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rights {
    pub mode: u32,
    pub ids: Ids,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ids {
    pub uid: u32,
    pub gid: u32,
}

impl FileRecord {
    pub fn empty() -> Self {
        Self { token: random_name(), ..Self::default() }
    }

    /// The record of the same resource on a new machine.
    #[must_use]
    pub fn emptied(&self) -> Self {
        Self { token: self.token.clone(), ..Self::default() }
    }

    /// The same files, for the resource whose record `heir` is.
    #[must_use]
    pub fn passed_to(&self, heir: &Self) -> Self {
        Self { token: heir.token.clone(), ..self.clone() }
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// Where the files are on the host.
    pub fn root(&self) -> &str {
        &self.root
    }

    pub fn drift(&self) -> Aspects {
        self.entries.values().fold(Aspects::NONE, |drift, entry| drift | entry.drift)
    }

    /// The start of the names of this resource's temporary files.
    pub(super) fn prefix(&self) -> String {
        prefix(&self.token)
    }

    /// The header as a line of JSON; for each entry its flags, its path and a NUL; the hashes of the files and links; and
    /// for each entry its drift, its mode and any kept rights. All of that is deflated. The last two parts stand apart so
    /// that they do not spoil the compression of the paths.
    pub fn encode(&self) -> String {
        let mut bytes = serde_json::to_vec(self).unwrap_or_default();
        bytes.push(b'\n');
        for (path, entry) in &self.entries {
            let kind = (0u8..).zip(KINDS).find(|(_, kind)| *kind == entry.kind).map_or(0, |(number, _)| number);
            bytes.push(0x40 | kind | if entry.is_ours { OURS } else { 0 } | entry.kept.map_or(0, |_| KEPT));
            bytes.extend(path.bytes().chain([0]));
        }
        bytes.push(0);
        bytes.extend(self.entries.values().filter(|entry| !entry.kind.is_folder()).flat_map(|entry| entry.hash));
        for entry in self.entries.values() {
            bytes.put_u8(entry.drift.0);
            bytes.put_u32(entry.mode);
            bytes.extend(
                entry.kept.iter().flat_map(|kept| [kept.mode, kept.ids.uid, kept.ids.gid]).flat_map(u32::to_be_bytes),
            );
        }
        format!("{FORMAT}{}", BASE64.encode(compress_to_vec(&bytes, 3)))
    }

    pub fn decode(text: &str) -> Option<Self> {
        let encoded = text.strip_prefix(FORMAT).or_else(|| text.strip_prefix(FIRST_FORMAT))?;
        let bytes = decompress_to_vec(&BASE64.decode(encoded).ok()?).ok()?;
        let (header, mut rest) = split_at_first(&bytes, b'\n')?;
        let mut record: Self = serde_json::from_slice(header).ok()?;
        loop {
            let (line, after) = split_at_first(rest, 0)?;
            rest = after;
            let Some((flags, path)) = line.split_first() else { break };
            let entry = Entry {
                kind: *KINDS.get(usize::from(flags & KIND_BITS))?,
                hash: Hash::default(),
                is_ours: flags & OURS != 0,
                drift: Aspects::all().when(flags & STALE != 0),
                mode: 0,
                kept: (flags & KEPT != 0).then(Rights::default),
            };
            record.entries.insert(String::from_utf8(path.to_vec()).ok()?, entry);
        }
        for entry in record.entries.values_mut().filter(|entry| !entry.kind.is_folder()) {
            rest.try_copy_to_slice(&mut entry.hash).ok()?;
        }
        if text.starts_with(FIRST_FORMAT) {
            let modes = modes_in_first_format(header)?;
            record.entries.values_mut().for_each(|entry| entry.mode = modes.of_ours(entry.kind, 0, USUAL));
            let has_a_default_mode = matches!(modes.given_for(Kind::File), Some(0o600 | 0o644));
            record.look.given =
                Aspects::MODE.when(!has_a_default_mode) | Aspects::GROUP.when(record.look.group.is_some());
        } else {
            for entry in record.entries.values_mut() {
                (entry.drift, entry.mode) = (Aspects(rest.try_get_u8().ok()?), rest.try_get_u32().ok()?);
                if let Some(kept) = &mut entry.kept {
                    kept.mode = rest.try_get_u32().ok()?;
                    kept.ids = Ids { uid: rest.try_get_u32().ok()?, gid: rest.try_get_u32().ok()? };
                }
            }
        }
        // The token goes into scripts as it is.
        (rest.is_empty() && u64::from_str_radix(&record.token, 16).is_ok()).then_some(record)
    }
}

/// It has one mode for all plain files, and one for all executable ones.
fn modes_in_first_format(header: &[u8]) -> Option<Modes> {
    let header: serde_json::Value = serde_json::from_slice(header).ok()?;
    let mode = |name: &str| u32::try_from(header["look"][name].as_u64()?).ok();
    Some(Modes { given: Some([mode("fileMode")?, mode("executableMode")?]), is_secret: false })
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
        let rights = (0..=Aspects::all().0, 0..=0o7777u32, any::<Option<[u32; 3]>>());
        (sample::select(KINDS.to_vec()), any::<(Hash, bool)>(), rights).prop_map(
            |(kind, (hash, is_ours), (drift, mode, kept))| Entry {
                kind,
                hash: if kind.is_folder() { Hash::default() } else { hash },
                is_ours,
                drift: Aspects(drift),
                mode,
                kept: kept.map(|[mode, uid, gid]| Rights { mode, ids: Ids { uid, gid } }),
            },
        )
    }

    #[test]
    fn the_first_format_is_still_read() {
        let stored = "v1:RY2xagJBFEWnTmmb7qVdGM0MIdkmRSSQwpDEIpBudJ9J2GHfMjuDARESEvILgYCdvaC1jeUWfoEW/oGNzSLoirh2h3\
            O5nA5YCjECHxqBqGBZCoGyiZdSgAeGyOYLp9hyFce50UQh+B1ovWusUYDgy/OyB/iBTWdVo5BXwgNqR2jy+/75asjF\
            4EdO664HbZXcOFt/I5MHWkon2D2pclbdpVj9EGQPB+LqaHnAngrW7LFg4yLGwt9hspHrRS/8vN+8XD+nf1+l9HScZp\
            PK6P9sVrsozQe3i7v+6jtbZtMf3AI";
        let record = FileRecord::decode(stored).unwrap();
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
        assert_eq!((record.root.as_str(), record.look.owner.as_str()), ("/opt/app", "app"));
        assert_eq!(
            ["a", "run", "d"].map(|name| record.entries[&format!("/opt/app/{name}")].mode),
            [0o644, 0o755, 0o755]
        );
        assert_eq!(FileRecord::decode(&record.encode()), Some(record));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(13), ..ProptestConfig::default() })]

        #[test]
        fn a_record_survives_state(root in r"/[^\x00]{0,9}", entries in collection::btree_map(r"/[^\x00]{0,9}", entries(), 0..9)) {
            let record = FileRecord { root, entries, ..FileRecord::empty() };
            prop_assert_eq!(FileRecord::decode(&record.encode()), Some(record));
        }

        #[test]
        fn damage_is_no_panic(bytes in any::<Vec<u8>>()) {
            let header = serde_json::to_vec(&FileRecord::empty()).unwrap();
            let damaged = [header, b"\n".to_vec(), bytes].concat();
            let _ = FileRecord::decode(&format!("{FORMAT}{}", BASE64.encode(compress_to_vec(&damaged, 1))));
        }
    }
}
