//! The scripts that carry a plan out.
//!
//! What is sent is first unpacked into a draft folder inside the folder that it is meant for. Only we can enter that, and
//! it is on the same file system. Nothing else changes until all of it has arrived, and then each file comes by a rename,
//! unless it has to keep rights that a new file cannot be given.

use std::collections::BTreeMap;

use super::{
    paths,
    plan::{Adjustment, Entries, Plan},
    survey::Present,
    tree::Kind,
};
use crate::host::shell::script::{in_batches, in_groups, trimmed, word};

/// The script's status when it changed nothing, except for making the folders at or above `path`.
pub const DRAFT_FAILED: u32 = 10;
/// The same, where the files could not be given to their owner or group.
pub const CHOWN_FAILED: u32 = 11;
/// The same, where this user may not write to a file that has to be written in place. The script prints its path.
pub const NOT_WRITABLE: u32 = 12;
/// The same, where another change has come between the survey and this one.
pub const OVERTAKEN: u32 = 13;
const IN_PLACE: &str = include_str!("in_place.sh");
const INHERIT: &str = include_str!("inherit.sh");
/// Fails if a symlink has taken the place of a folder since we looked.
const ENTER: &str =
    r#"enter() { cd -P "$1" && [ "$PWD" = "$1" ] || { printf '%s\n' "$1 is no longer a real folder" >&2; exit 1; }; }"#;

pub struct Change<'a> {
    pub plan: &'a Plan,
    pub wanted: &'a Entries,
    /// What `chown` is given for a new file, unless the writer's own user and group will do.
    pub new_owner: Option<String>,
    /// The name of the draft folders.
    pub draft: String,
    /// The start of that name, which earlier drafts have too.
    pub prefix: String,
    /// Folders in which earlier drafts may be left.
    pub to_sweep: Vec<&'a str>,
    pub journal: JournalChange,
}

#[derive(Default)]
pub struct JournalChange {
    /// Of the places that the change depends on, as words.
    pub topics: String,
    /// Runs before the first change, and stops that if it fails.
    pub claiming: String,
    /// What we made and other resources want too, by each one's instance.
    pub bequests: BTreeMap<String, Vec<String>>,
    /// Runs after the last change.
    pub finishing: String,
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
            let name =
                paths::below(folder, path).filter(|name| !name.contains('/') && !self.plan.in_place.contains(path));
            arrivals.entry(folder).or_default().extend(name.map(here));
        }
        let drafts: Vec<_> = arrivals.keys().map(|folder| word(&paths::join(folder, &self.draft))).collect();
        let mut commit = self.removing();
        for (draft, names) in drafts.iter().zip(arrivals.values()) {
            commit.push(format!("enter {draft}"));
            commit.extend(in_batches("mv -f", names.clone()).into_iter().map(|batch| batch + " .."));
        }
        // Rights are taken away before the content or the owner changes and given after, so nobody has too many meanwhile.
        let adjusted = &self.plan.adjustments;
        commit.extend(in_folders(adjusted, |change| Some(format!("chmod {}", taking_away(change.mode?)))));
        let giving = [in_folders(adjusted, chown), in_folders(adjusted, chmod)].concat();
        let commit = [as_data(commit), self.for_files_in_place("overwrite"), as_data(giving)].concat();
        let leftovers = drafts.iter().cloned().chain(self.end_mark().as_deref().map(word));
        let JournalChange { topics, claiming, .. } = &self.journal;
        let alone = |step| format!("j_alone {OVERTAKEN} {step} {topics}");
        // Other resources may want these folders too, so they are made in place, and the claim says that we made them.
        let making = self.plan.folders.last().map(|deepest| format!("umask 022; mkdir -p {}", word(deepest)));
        let claiming = format!("{{ {claiming}; }} || exit {DRAFT_FAILED}");
        let (first, second) = if making.is_some() { (claiming.as_str(), ":") } else { (":", claiming.as_str()) };
        [
            format!(
                r#"is_overtaken() {{ [ -n "$j_dir" ] && j_has_news {topics}; }}; ! is_overtaken || exit {OVERTAKEN}"#
            ),
            ENTER.to_owned(),
            if self.plan.in_place.is_empty() { String::new() } else { trimmed(IN_PLACE) },
            self.sweeping(),
            format!("make_folders() {{ {first}; {} || exit {DRAFT_FAILED}; }}", making.as_deref().unwrap_or(":")),
            format!("draft() ( {} )", self.drafting(base, &drafts, &arrivals)),
            format!("commit() {{ {second}\n{}{}\n}}", all_of(&commit, 1), self.noting()),
            // A folder that a draft needs may just have been removed.
            format!(
                "draft_or_blame() {{ draft || {{ set -- $?; ! is_overtaken || return {OVERTAKEN}; return $1; }}; }}"
            ),
            format!(
                "{} && draft_or_blame && {}",
                making.map_or(":".into(), |_| alone("make_folders")),
                alone("commit")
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
        let mut unpack = Vec::new();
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
        [
            all_of(&unpack, DRAFT_FAILED),
            all_of(&self.for_files_in_place("can_overwrite"), NOT_WRITABLE),
            all_of(&self.for_files_in_place("reserve_room"), DRAFT_FAILED),
            all_of(&as_data(own), CHOWN_FAILED),
            all_of(&self.inheriting(), DRAFT_FAILED),
            all_of(&self.in_drafts(chown), CHOWN_FAILED),
            all_of(&self.in_drafts(chmod), DRAFT_FAILED),
        ]
        .concat()
    }

    fn for_files_in_place(&self, function: &str) -> Vec<String> {
        let mut lines = Vec::new();
        for (folder, names) in by_folder(&self.plan.in_place) {
            lines.push(format!("enter {}", word(&paths::join(folder, &self.draft))));
            lines.extend(in_batches(function, names.into_iter().map(|(_, name)| name)));
        }
        lines
    }

    fn inheriting(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (folder, names) in by_folder(&self.plan.inheritors) {
            lines.push(format!("enter {}", word(&paths::join(folder, &self.draft))));
            let old_files =
                names.into_iter().filter_map(|(path, _)| Some(word(&format!("../{}", paths::split(path)?.1))));
            lines.extend(in_batches("inherit", old_files));
        }
        if !lines.is_empty() {
            lines.insert(0, trimmed(INHERIT) + ":");
        }
        lines
    }

    /// The commands that adjust what is sent, before it is in its place.
    fn in_drafts(&self, command: fn(&Adjustment) -> Option<String>) -> Vec<String> {
        let adjusted = self.drafted().filter_map(|each| {
            self.plan.draft_adjustments.get(each.path).map(|change| (each.in_draft(&self.draft), change.clone()))
        });
        as_data(in_folders(&adjusted.collect(), command))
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

    /// A note that cannot be written costs only that its files stay.
    fn noting(&self) -> String {
        let bequeath = |(heir, made): (&String, &Vec<String>)| {
            let printing = in_groups(in_batches(r"printf '%s\000'", made.iter().map(|path| word(path))));
            format!("[ -z \"$j_dir\" ] || (umask 077; {{\n{printing}\n}} >>\"$j_dir/made.{heir}\") 2>/dev/null")
        };
        in_groups(
            self.journal.bequests.iter().map(bequeath).chain([self.journal.finishing.clone(), ":".into()]).collect(),
        )
    }
}

impl Drafted<'_> {
    pub fn in_draft(&self, draft: &str) -> String {
        paths::join(&paths::join(self.folder, draft), paths::below(self.folder, self.path).unwrap_or_default())
    }
}

/// Runs the commands until one fails, and then leaves with `status`.
fn all_of(commands: &[String], status: u32) -> String {
    in_groups(commands.iter().map(|command| format!("{command} || exit {status}")).collect()) + "\n:\n"
}

/// Makes a long list of commands the input of a new shell, which holds one line at a time. The whole list, parsed, would take
/// bash hundreds of MB, and each program that it starts would cost a copy of that.
fn as_data(commands: Vec<String>) -> Vec<String> {
    const MAX_PARSED: usize = 200;
    if commands.len() <= MAX_PARSED {
        return commands;
    }
    let lines: Vec<_> = commands.iter().map(|command| format!("{command} || exit\n")).collect();
    let pieces = [format!("{ENTER}\n")].into_iter().chain(lines.chunks(20).map(<[String]>::concat));
    vec![format!("{{\n{}\n}} | sh -s", in_groups(pieces.map(|piece| format!("put {}", word(&piece))).collect()))]
}

/// Runs `command` on each path for which it is one, from inside that path's folder.
fn in_folders(all: &BTreeMap<String, Adjustment>, command: fn(&Adjustment) -> Option<String>) -> Vec<String> {
    let mut lines = Vec::new();
    for (folder, names) in by_folder(all.keys()) {
        let mut by_command: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (command, name) in names.into_iter().filter_map(|(path, name)| Some((command(&all[path])?, name))) {
            by_command.entry(command).or_default().push(name);
        }
        lines.extend((!by_command.is_empty()).then(|| format!("enter {}", word(folder))));
        lines.extend(by_command.into_iter().flat_map(|(command, names)| in_batches(&command, names)));
    }
    lines
}

fn chown(change: &Adjustment) -> Option<String> {
    Some(format!("chown -h {}", word(change.owner.as_ref()?)))
}

fn chmod(change: &Adjustment) -> Option<String> {
    Some(format!("chmod {:o}", change.mode?))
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
