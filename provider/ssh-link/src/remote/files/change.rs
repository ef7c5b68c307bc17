//! The scripts that carry a plan out.
//!
//! What is sent is first unpacked into a draft folder inside the folder that it is meant for. Only we can enter that, and
//! it is on the same file system. Nothing else changes until all of it has arrived, and then each file comes by a rename.

use std::collections::BTreeMap;

use super::{
    paths,
    plan::{Entries, Plan},
    record::Look,
    survey::Present,
    tree::Kind,
};
use crate::remote::shell::script::{PUT, in_batches, printing, word};

/// The script's status when it changed nothing, except for making the folders at or above `path`.
pub const DRAFT_FAILED: u32 = 10;
/// The same, where the files could not be given to their owner or group.
pub const CHOWN_FAILED: u32 = 11;
const SETUID_BITS: u32 = 0o7000;
/// Fails if a symlink has taken the place of a folder since we looked.
const ENTER: &str =
    r#"enter() { cd -P "$1" && [ "$PWD" = "$1" ] || { printf '%s\n' "$1 is no longer a real folder" >&2; exit 1; }; }"#;

pub struct Change<'a> {
    pub plan: &'a Plan,
    pub wanted: &'a Entries,
    pub look: &'a Look,
    /// What `chown` is given for a new file, unless the writer's own user and group will do.
    pub new_owner: Option<String>,
    /// The name of the draft folders.
    pub draft: String,
    /// The start of that name, which earlier drafts have too.
    pub prefix: String,
    /// Folders in which earlier drafts may be left.
    pub to_sweep: Vec<&'a str>,
    /// What we made and other resources want too, by the name of each one's note.
    pub bequests: BTreeMap<String, Vec<String>>,
}

/// A path that is sent, and the folder that holds its draft.
pub struct Drafted<'a> {
    pub path: &'a str,
    pub folder: &'a str,
}

impl Change<'_> {
    /// What lies in a new folder is drafted within that folder's draft, and arrives with it.
    pub fn drafted(&self) -> impl Iterator<Item = Drafted<'_>> {
        let is_sent = |path: &str| self.plan.writes.binary_search_by(|sent| sent.as_str().cmp(path)).is_ok();
        let folder_of = move |path| paths::above(path).find(|folder| !is_sent(folder)).unwrap_or("/");
        self.plan.writes.iter().map(move |path| Drafted { path, folder: folder_of(path) })
    }

    /// The archive's last entry, which shows that it came whole.
    pub fn end_mark(&self) -> Option<String> {
        self.drafted().next().map(|first| paths::join(first.folder, &format!("{}.end", self.draft)))
    }

    /// If anything is sent, this reads an archive whose names start at the folder `base`.
    pub fn script(&self, base: &str) -> String {
        let mut arrivals: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for Drafted { path, folder } in self.drafted() {
            let name = paths::below(folder, path).filter(|name| !name.contains('/'));
            arrivals.entry(folder).or_default().extend(name.map(here));
        }
        let drafts: Vec<_> = arrivals.keys().map(|folder| word(&paths::join(folder, &self.draft))).collect();
        let mut commit = self.removing();
        for (draft, names) in drafts.iter().zip(arrivals.values()) {
            commit.push(format!("enter {draft}"));
            commit.extend(in_batches("mv -f", names.clone()).into_iter().map(|batch| batch + " .."));
        }
        commit.extend(self.adjusting());
        let leftovers = drafts.iter().cloned().chain(self.end_mark().as_deref().map(word));
        [
            ENTER.to_owned(),
            self.sweeping(),
            format!(
                "( {} ) && ( {} ) && {{ {}; }}",
                self.drafting(base, &drafts, &arrivals),
                all_of(&commit, 1),
                self.noting()
            ),
            "status=$?".into(),
            in_batches("rm -rf", leftovers).join("\n"),
            "exit $status".into(),
        ]
        .join("\n")
    }

    fn sweeping(&self) -> String {
        let sweep = format!(
            r#"sweep() {{ for folder; do for left in "$folder"/{}-*; do [ ! -e "$left" ] || rm -rf "$left"; done; done; }}"#,
            self.prefix
        );
        [vec![sweep], in_batches("sweep", self.to_sweep.iter().map(|folder| word(folder)))].concat().join("\n")
    }

    fn drafting(&self, base: &str, drafts: &[String], arrivals: &BTreeMap<&str, Vec<String>>) -> String {
        let mut unpack = vec!["umask 022".to_owned()];
        unpack.extend(self.plan.folders.last().map(|deepest| format!("mkdir -p {}", word(deepest))));
        if let Some(end_mark) = self.end_mark() {
            // `mkdir -m` can clear the setgid bit, by which files take the group of their folder.
            unpack.push("umask 077".into());
            unpack.extend(in_batches("mkdir", drafts.to_vec()));
            // A default ACL overrides the umask.
            let closing = r" -prune \( -perm -010 -o -perm -001 \) -exec chmod go-rwx {} \;";
            unpack.extend(in_batches("find", drafts.to_vec()).into_iter().map(|batch| batch + closing));
            unpack.push(format!("(enter {}; umask 0; unset TAR_OPTIONS; tar -xmof -)", word(base)));
            unpack.push(format!("[ -e {} ]", word(&end_mark)));
        }
        let mut own = Vec::new();
        if let Some(owner) = self.new_owner.as_deref().map(word) {
            let top = self.plan.folders.last().filter(|folder| self.wanted[*folder].kind == Kind::Folder);
            own.extend(top.map(|top| format!("chown -h {owner} {}", word(top))));
            // The draft folder itself stays ours, so that nobody can tamper with what is in it.
            for (draft, names) in drafts.iter().zip(arrivals.values()) {
                own.push(format!("enter {draft}"));
                own.extend(in_batches(&format!("chown -hR {owner}"), names.clone()));
            }
        }
        // Both `chown` and some kinds of `tar` clear these bits.
        let mut finish = Vec::new();
        for kind in [Kind::File, Kind::Executable].into_iter().filter(|kind| self.look.mode(*kind) & SETUID_BITS != 0) {
            let files = self.drafted().filter(|each| self.wanted[each.path].kind == kind);
            let names = files.map(|each| word(&each.in_draft(&self.draft)));
            finish.extend(in_batches(&format!("chmod {:o}", self.look.mode(kind)), names));
        }
        [all_of(&unpack, DRAFT_FAILED), all_of(&own, CHOWN_FAILED), all_of(&finish, DRAFT_FAILED)].concat()
    }

    fn removing(&self) -> Vec<String> {
        let mut lines = Vec::new();
        // A folder's turn comes after those of all the folders in it.
        for (folder, names) in by_folder(self.plan.removals.keys()).into_iter().rev() {
            let (folders, files): (Vec<_>, Vec<_>) =
                names.into_iter().partition(|(path, _)| self.plan.removals[*path] == Present::Folder);
            lines.push(format!("enter {}", word(folder)));
            lines.extend(in_batches("rm -f", files.into_iter().map(|(_, name)| name)));
            // A folder stays if others have put something in it.
            let batches = in_batches("rmdir", folders.into_iter().map(|(_, name)| name));
            lines.extend(batches.into_iter().map(|batch| format!("{batch} 2>/dev/null || :")));
        }
        lines
    }

    fn adjusting(&self) -> Vec<String> {
        let group = self.look.group.as_ref().map(|group| format!(":{group}")).unwrap_or_default();
        let mut lines = Vec::new();
        for (folder, names) in by_folder(&self.plan.adjustments) {
            let of_kind = |kind| {
                names.iter().filter(move |(path, _)| self.wanted[*path].kind == kind).map(|(_, name)| name.clone())
            };
            let chmod = |mode: &dyn Fn(u32) -> String| {
                let of = |kind| in_batches(&format!("chmod {}", mode(self.look.mode(kind))), of_kind(kind));
                [of(Kind::File), of(Kind::Executable)].concat()
            };
            lines.push(format!("enter {}", word(folder)));
            // Rights are taken away before the owner changes and given after it, so that nobody has too many meanwhile.
            lines.extend(chmod(&taking_away));
            let chown = format!("chown -h {}", word(&format!("{}{group}", self.look.owner)));
            lines.extend(in_batches(&chown, names.iter().map(|(_, name)| name.clone())));
            lines.extend(chmod(&|mode| format!("{mode:o}")));
        }
        lines
    }

    /// Our own note has been read, and what it lists is in the record now. A note that cannot be written costs only that
    /// its files stay.
    fn noting(&self) -> String {
        let bequeath = |(note, made): (&String, &Vec<String>)| {
            format!(r#"(umask 077; {{ {}; }} >>"$HOME/{note}") 2>/dev/null; "#, printing(&(made.join("\0") + "\0")))
        };
        let bequests: String = self.bequests.iter().map(bequeath).collect();
        format!(r#"{PUT}; {bequests}[ ! -e "$HOME/{0}" ] || rm -f "$HOME/{0}"; :"#, self.prefix)
    }
}

impl Drafted<'_> {
    pub fn in_draft(&self, draft: &str) -> String {
        paths::join(&paths::join(self.folder, draft), paths::below(self.folder, self.path).unwrap_or_default())
    }
}

/// Runs the commands until one fails, and then leaves with `status`.
fn all_of(commands: &[String], status: u32) -> String {
    commands
        .iter()
        .flat_map(|command| [command.clone(), format!(" || exit {status}\n")])
        .chain([":\n".into()])
        .collect()
}

fn here(name: &str) -> String {
    word(&format!("./{name}"))
}

/// Each path with its name as a word, under the folder that it is in.
fn by_folder<'a>(all: impl IntoIterator<Item = &'a String>) -> BTreeMap<&'a str, Vec<(&'a String, String)>> {
    let mut folders: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (path, (folder, name)) in all.into_iter().filter_map(|path| Some((path, paths::split(path)?))) {
        folders.entry(folder).or_default().push((path, here(name)));
    }
    folders
}

/// The argument with which `chmod` removes the rights of the group and of others that `mode` lacks, and adds none.
fn taking_away(mode: u32) -> String {
    let lacking =
        |bits: u32| [(4, 'r'), (2, 'w'), (1, 'x')].into_iter().filter(move |(bit, _)| bits & bit == 0).map(|(_, c)| c);
    format!("u-s,g-s{},o-t{}", lacking(mode >> 3).collect::<String>(), lacking(mode).collect::<String>())
}
