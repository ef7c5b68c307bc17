//! Going on with an upload that was cut. resume.sh says how its drafts are kept.
//!
//! Only the very same upload is taken up, so the kept drafts have no file that is not wanted, and each has its mode.

use std::collections::HashMap;

use super::{
    change::{FUNCTIONS as CHANGE, here},
    paths,
    payload::LARGE_BYTES,
    receiver::{entries_of, in_journal},
    survey::{SUMS, named_sums},
    tree::Hash,
};
use crate::{
    base::{Failure, random_name},
    host::{
        journal::Holder,
        shell::{
            Shell,
            script::{HAS, in_groups, trimmed, word},
        },
    },
};

pub const FUNCTIONS: &str = include_str!("resume.sh");

/// One attempt's entry in the journal.
pub struct UploadNote {
    name: String,
    /// For each draft folder, that and the place to keep it.
    places: Vec<(String, String)>,
    /// If not, the note only lets a later attempt remove the drafts.
    pub is_resumable: bool,
}

impl UploadNote {
    /// `drafts` are the draft folders, each with a folder on its disk that stays if the copy is taken back. An upload
    /// without a `key` is never taken up.
    pub fn new(
        holder: &Holder,
        prefix: &str,
        key: Option<&str>,
        drafts: impl Iterator<Item = (String, String)>,
    ) -> Self {
        let (attempt, is_resumable, key) = (random_name(), key.is_some(), key.unwrap_or("none"));
        let place = |(number, (draft, folder)): (usize, (String, String))| {
            (draft, paths::join(&folder, &format!("{}-{attempt}.{number}", kept_prefix(prefix))))
        };
        Self {
            name: format!("upload.{}.{}.{key}.{attempt}", holder.resource, holder.instance),
            places: drafts.enumerate().map(place).collect(),
            is_resumable,
        }
    }

    /// Sets `$note`. Without room for a note, the upload is merely not kept.
    pub fn writing(&self) -> String {
        let lines = self.places.iter().map(|(draft, kept)| format!("each {} {}", word(draft), word(kept)));
        let text = word(&lines.collect::<Vec<_>>().join("\n"));
        // A sync would be much of the time of a small copy.
        let writing =
            if self.is_resumable { format!("j_write {} {text}", self.name) } else { format!(r#"put {text} >"$note""#) };
        format!("note={}; {{ {writing}; }} 2>/dev/null || note=", in_journal(&self.name))
    }

    /// Does nothing once the upload is whole.
    pub fn setting_aside(&self) -> Option<String> {
        self.is_resumable.then(|| format!("set_upload_aside {}", in_journal(&self.name)))
    }

    /// As a word, if it is to be removed with the drafts.
    pub fn path_to_remove(&self) -> Option<String> {
        (!self.is_resumable).then(|| in_journal(&self.name))
    }
}

/// The start of the names of kept folders, given that of the resource's draft folders.
pub fn kept_prefix(prefix: &str) -> String {
    format!("{prefix}.kept")
}

pub fn has_key(note: &str, key: &str) -> bool {
    note.split('.').nth(3) == Some(key)
}

/// Removes these uploads, whether or not they have been set aside since their names were read.
pub fn dropping<'a>(notes: impl Iterator<Item = &'a String>) -> String {
    let line = |note: &String| format!("drop_uploads {} {}\n", in_journal(note), in_journal(&kept_name(note)));
    notes.map(line).collect()
}

pub fn dropping_all(holder: &Holder) -> String {
    format!(r#"[ -z "$j_dir" ] || drop_uploads {}"#, entries_of(holder, "upload"))
}

fn kept_name(note: &str) -> String {
    format!("{}.kept", note.rsplit_once('.').map_or(note, |(start, _)| start))
}

/// A large file, or the new parts of one, of which an earlier attempt may have left the start.
pub struct Partial {
    /// Of its draft folder.
    pub draft_number: usize,
    /// These are below that folder.
    pub name: String,
    pub rest: String,
    /// The file that a delta goes into. It is made afresh, and so would only take room.
    pub rebuilt: Option<String>,
}

/// The drafts of an upload that was cut.
pub struct Kept {
    note: String,
    folders: Vec<String>,
    /// Of the small files, by the number of their folder and their name below it.
    pub hashes: HashMap<(usize, String), Hash>,
    /// Of each [`Partial`].
    pub sizes: Vec<u64>,
}

impl Kept {
    /// `None` unless all of the `count` draft folders are there.
    pub async fn find(
        shell: &mut Shell,
        note: &str,
        count: usize,
        partials: &[Partial],
    ) -> Result<Option<Self>, Failure> {
        let functions = format!("export LC_ALL=C; {HAS}\n{}", [CHANGE, SUMS, FUNCTIONS].map(trimmed).concat());
        let listing = format!(
            r#"{functions}set_upload_aside {}; each() {{ [ ! -d "$2" ] || printf '%s\000' "$2"; }}; . {}"#,
            in_journal(note),
            in_journal(&kept_name(note))
        );
        let printed = String::from_utf8_lossy(&shell.ask(&listing).await?.stdout).into_owned();
        let folders: Vec<_> = printed.split_terminator('\0').map(str::to_owned).collect();
        if folders.len() != count {
            return Ok(None);
        }
        let inside = |number: usize, work: &str| {
            format!("(enter {} && [ -O . ] && {work}); printf '\\000'", word(&folders[number]))
        };
        let sizing = partials.iter().map(|Partial { draft_number, name, rest, rebuilt }| {
            let (name, rest) = (here(name), here(rest));
            let removing = rebuilt.as_ref().map_or(":".into(), |name| format!("rm -f {}", here(name)));
            inside(*draft_number, &format!("{removing} && append {name} {rest} && wc -c <{name}"))
        });
        let summing_small_files = format!("find . -type f -size -{} -print0 | xargs -0 $sum", LARGE_BYTES / 512);
        let summing = (0..count).map(|number| inside(number, &summing_small_files));
        let script = format!("{functions}choose_sum\n{}", in_groups(sizing.chain(summing).collect()));
        let printed = String::from_utf8_lossy(&shell.ask(&script).await?.stdout).into_owned();
        let mut items = printed.split('\0');
        let sizes =
            partials.iter().map(|_| items.next().and_then(|size| size.trim().parse().ok()).unwrap_or(0)).collect();
        let mut hashes = HashMap::new();
        for (number, sums) in items.enumerate() {
            for (name, hash) in named_sums(sums) {
                hashes.extend(name.strip_prefix("./").map(|name| (number, name.to_owned())).zip(hash));
            }
        }
        Ok(Some(Self { note: kept_name(note), folders, hashes, sizes }))
    }

    /// The commands that make the kept folders the draft folders, which are words.
    pub fn taking_up(&self, drafts: &[String]) -> Vec<String> {
        let moves = self.folders.iter().zip(drafts).map(|(kept, draft)| format!("take_up {} {draft}", word(kept)));
        moves.chain([format!("rm {}", in_journal(&self.note))]).collect()
    }
}
