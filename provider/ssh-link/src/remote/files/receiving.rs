//! The part of a change's script that reads the payload, and leaves every file whole in its draft folder.

use super::{
    change::{DRAFT_FAILED, NO_ROOM, NOT_REUSABLE, OVERTAKEN, all_of, here},
    resume::{Kept, UploadNote},
    survey::SUMS,
};
use crate::{
    host::shell::script::{in_batches, in_groups, trimmed, word},
    remote::upload::Format,
};

const REBUILD: &str = include_str!("rebuild.sh");
const EARLY_SYNC_BYTES: u64 = 32 << 20;

#[derive(Default)]
pub struct Receiving {
    pub format: Option<Format>,
    /// The name in its draft folder and the size of a file that comes without an archive, and so needs no `tar`.
    pub bare_file: Option<(String, u64)>,
    pub is_secret: bool,
    pub room_checks: Vec<String>,
    /// For the further room that it takes to put files together from parts.
    pub reuse_room_checks: Vec<String>,
    /// Removes the uploads that are not taken up.
    pub dropping_uploads: String,
    /// `None` without a journal.
    pub note: Option<UploadNote>,
    pub kept: Option<Kept>,
    /// These copy what old files can give to new ones, while the payload is on its way.
    pub reusing: Vec<String>,
    /// The size of the largest such new file, and its path.
    pub largest_old_file: Option<(u64, String)>,
    /// These complete such files and resumed ones, and check them.
    pub rebuilding: Vec<String>,
    /// These bring the journal's lists of chunks up to date. A list that is missing costs only time.
    pub listing_chunks: Vec<String>,
}

impl Receiving {
    pub fn is_resumable(&self) -> bool {
        self.note.as_ref().is_some_and(|note| note.is_resumable)
    }

    /// `drafts` are the draft folders, as words. An archive's names start at the folder `base`.
    pub fn script(&self, base: &str, drafts: &[String], end_mark: Option<&str>) -> String {
        let unpacking = end_mark.map(|end_mark| self.unpacking(base, drafts, end_mark)).unwrap_or_default();
        // The `sha256sum` of many systems does not use the processor's instructions for SHA-256.
        let functions = format!("{}{}choose_sum 'openssl dgst -sha256 -r'\n", trimmed(SUMS), trimmed(REBUILD));
        let functions = if self.rebuilding.is_empty() { "" } else { &functions };
        let listing = in_groups(self.listing_chunks.clone());
        format!("{functions}{unpacking}{}{{ :\n{listing}\n}} 2>/dev/null\n", all_of(&self.rebuilding, NOT_REUSABLE))
    }

    fn unpacking(&self, base: &str, drafts: &[String], end_mark: &str) -> String {
        let expanding = self.format.map(|format| format!("{} -dc | ", format.program())).unwrap_or_default();
        let reading = match &self.bare_file {
            Some((name, size)) => {
                let name = here(name);
                format!("(enter {}; {expanding}cat >{name} && [ $(wc -c <{name}) = {size} ])", drafts[0])
            }
            None => format!("(enter {}; {expanding}unpack) && [ -e {} ]", word(base), word(end_mark)),
        };
        let making = match &self.kept {
            Some(kept) => all_of(&kept.taking_up(drafts), NOT_REUSABLE),
            None => all_of(&in_batches("mkdir", drafts.to_vec()), DRAFT_FAILED),
        };
        let reusing = match in_groups(self.reusing.clone()) {
            lines if lines.is_empty() => lines,
            lines => format!("{{\n{lines}\n}} </dev/null >/dev/null 2>&1 &\n"),
        };
        // A shell that may have begun to commit must not be stopped, so its name goes before its note does.
        let [naming, unnaming] =
            [r#"set_reader "$j_self""#, "set_reader ''"].map(|call| in_groups(in_batches(call, drafts.to_vec())));
        // `mkdir -m` can clear the setgid bit, by which files take the group of their folder. If the note is gone, a later
        // attempt has the drafts.
        format!(
            r#"{}{}umask 077; unset GZIP is_swept; {}
{making}{}{naming}
{reusing}{reading}; status=$?; wait
{unnaming}
[ $status = 0 ] || {{ [ -z "$note" ] || [ -e "$note" ] || exit {OVERTAKEN}; exit {DRAFT_FAILED}; }}
[ -z "$note" ] || rm "$note" || exit {OVERTAKEN}
[ -z "$is_swept" ] || exit {OVERTAKEN}
"#,
            all_of(&self.room_checks, NO_ROOM),
            all_of(&self.reuse_room_checks, NOT_REUSABLE),
            self.note.as_ref().map_or("note=".into(), UploadNote::writing),
            all_of(&in_batches("close", drafts.to_vec()), DRAFT_FAILED),
        )
    }
}

/// One command that runs `lines` in two halves side by side. Most of their time goes into starting processes.
pub fn side_by_side(mut lines: Vec<String>) -> String {
    let second = in_groups(lines.split_off(lines.len() / 2));
    format!("{{ {{ :\n{}\n}} &\n{second}\nwait; }} 2>/dev/null", in_groups(lines))
}

/// The same for the lines that fill most of the file `$to`. A large one starts on its way to the disk after each
/// quarter, which leaves little for the sync before the rename to wait for.
pub fn writing_out(lines: Vec<String>, size: u64) -> String {
    if size < EARLY_SYNC_BYTES {
        return side_by_side(lines);
    }
    let quarter = |lines: &[String]| side_by_side(lines.to_vec()) + r#"; (sync "$to" &)"#;
    lines.chunks(lines.len().div_ceil(4).max(1)).map(quarter).collect::<Vec<_>>().join("\n")
}
