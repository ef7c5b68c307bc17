//! What a host has that can make an upload smaller: programs, and what earlier uploads have left in the journal.

use std::collections::BTreeMap;

use memchr::{memchr, memmem};

use super::{
    payload::LARGE_BYTES,
    tree::{Hash, Tree},
};
use crate::{
    base::random_name,
    host::{
        journal::Holder,
        shell::script::{HAS, trimmed, word},
    },
    remote::upload::Format,
};

const FUNCTIONS: &str = include_str!("receiver.sh");

#[derive(Default)]
pub struct Receiver {
    pub format: Option<Format>,
    pub has_tar: bool,
    /// The names of this resource's lists of chunks.
    pub chunk_lists: Vec<String>,
    /// The content of those that are of other files than the wanted ones, by the file's hash.
    pub old_chunk_lists: BTreeMap<Hash, Vec<u8>>,
    /// The names of the notes of its uploads that were cut.
    pub upload_notes: Vec<String>,
}

/// It is asked after another script, in the same request.
pub struct ReceiverQuestion {
    mark: String,
}

impl ReceiverQuestion {
    pub fn new() -> Self {
        Self { mark: random_name() }
    }

    pub fn script(&self, holder: &Holder, wanted: &Tree) -> String {
        let programs = Format::BEST_FIRST.map(Format::program).join(" ");
        let large = wanted.items.values().filter(|item| item.size >= LARGE_BYTES);
        let hashes = word(&large.map(|item| hex::encode(item.hash)).collect::<Vec<_>>().join(" "));
        let [lists, notes] = ["chunks", "upload"].map(|kind| entries_of(holder, kind));
        format!(
            r#"
{HAS}
{}printf {}; print_programs {programs} tar
if [ -z "$j_dir" ]; then echo; else print_names {lists} {notes}; echo; print_old_lists {hashes} {lists}; fi"#,
            trimmed(FUNCTIONS),
            self.mark
        )
    }

    /// Takes the answer off the end of `printed`.
    pub fn read(&self, printed: &mut Vec<u8>) -> Receiver {
        let answer = printed.split_off(memmem::find(printed, self.mark.as_bytes()).unwrap_or(printed.len()));
        let mut rest = answer.get(self.mark.len()..).unwrap_or_default();
        let mut words: Vec<_> = take_line(&mut rest).unwrap_or_default().split(' ').collect();
        // They go into scripts as they are.
        words.retain(|word| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.'));
        words.sort_unstable();
        words.dedup();
        let named = |kind| words.iter().filter(|word| word.starts_with(kind)).map(|&word| word.to_owned()).collect();
        Receiver {
            format: Format::BEST_FIRST.into_iter().find(|format| words.contains(&format.program())),
            has_tar: words.contains(&"tar"),
            chunk_lists: named("chunks."),
            old_chunk_lists: std::iter::from_fn(|| take_list(&mut rest)).collect(),
            upload_notes: named("upload."),
        }
    }
}

fn take_line<'a>(rest: &mut &'a [u8]) -> Option<&'a str> {
    let line = rest.split_off(..=memchr(b'\n', rest)?)?;
    str::from_utf8(line).ok().map(str::trim)
}

fn take_list(rest: &mut &[u8]) -> Option<(Hash, Vec<u8>)> {
    let (name, size) = take_line(rest)?.split_once(' ')?;
    Some((hash_in(name)?, rest.split_off(..size.trim().parse().ok()?)?.to_vec()))
}

/// Of the file whose list of chunks has this name.
pub fn hash_in(name: &str) -> Option<Hash> {
    hex::decode(name.rsplit('.').next()?).ok()?.try_into().ok()
}

/// Patterns for the journal's entries of one kind that belong to a resource, also under an earlier name or instance.
pub fn entries_of(Holder { resource, instance, .. }: &Holder, kind: &str) -> String {
    format!(r#""$j_dir"/{kind}.{resource}.* "$j_dir"/{kind}.*.{instance}.*"#)
}

pub fn in_journal(name: &str) -> String {
    format!(r#""$j_dir/{name}""#)
}
