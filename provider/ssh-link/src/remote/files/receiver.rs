//! What a host has that can make an upload smaller: programs, and what earlier uploads have left in the journal.

use crate::{
    host::{journal::Holder, shell::script::HAS},
    remote::upload::Format,
};

#[derive(Default)]
pub struct Receiver {
    pub format: Option<Format>,
    pub has_tar: bool,
    /// The names of this resource's lists of chunks.
    pub chunk_lists: Vec<String>,
    /// The names of the notes of its uploads that were cut.
    pub upload_notes: Vec<String>,
}

impl Receiver {
    /// Prints one line, and starts no program.
    pub fn script(holder: &Holder) -> String {
        let programs = Format::BEST_FIRST.map(Format::program).join(" ");
        let entries = ["chunks", "upload"].map(|kind| entries_of(holder, kind)).join(" ");
        format!(
            r#"{HAS}; said=; for name in {programs} tar; do ! has $name || said="$said $name"; done
[ -z "$j_dir" ] || for name in {entries}; do [ ! -f "$name" ] || said="$said ${{name##*/}}"; done; echo "$said"
"#
        )
    }

    /// Takes that line off `printed`.
    pub fn read(printed: &mut Vec<u8>) -> Self {
        let end = memchr::memchr(b'\n', printed).map_or(0, |end| end + 1);
        let line = String::from_utf8_lossy(printed.drain(..end).as_slice()).into_owned();
        let mut words: Vec<_> = line.split_whitespace().collect();
        // They go into scripts as they are.
        words.retain(|word| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.'));
        words.sort_unstable();
        words.dedup();
        let named = |kind| words.iter().filter(|word| word.starts_with(kind)).map(|&word| word.to_owned()).collect();
        Self {
            format: Format::BEST_FIRST.into_iter().find(|format| words.contains(&format.program())),
            has_tar: words.contains(&"tar"),
            chunk_lists: named("chunks."),
            upload_notes: named("upload."),
        }
    }
}

/// Patterns for the journal's entries of one kind that belong to a resource, also under an earlier name or instance.
pub fn entries_of(Holder { resource, instance, .. }: &Holder, kind: &str) -> String {
    format!(r#""$j_dir"/{kind}.{resource}.* "$j_dir"/{kind}.*.{instance}.*"#)
}

pub fn in_journal(name: &str) -> String {
    format!(r#""$j_dir/{name}""#)
}
