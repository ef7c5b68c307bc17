//! The scripts that carry a plan out.
//!
//! What is sent is first unpacked into draft folders. Nothing else changes until all of it is on the disk, and then each
//! file comes by a rename, unless it cannot be replaced or has to keep rights that a new file cannot be given.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    drafts::{Drafted, Drafts},
    durability, paths,
    plan::{Adjustment, Entries, Plan},
    receiving::Receiving,
    resume::{self, UploadNote},
    staging::Staging,
    survey::Present,
    tree::Kind,
};
use crate::host::shell::script::{HAS, in_batches, in_groups, trimmed, word};

/// The script's status when it changed nothing, except for making the folders at or above `path`.
pub const DRAFT_FAILED: u32 = 10;
/// The same, where the files could not be given to their owner or group.
pub const CHOWN_FAILED: u32 = 11;
/// The same, where this user may not write to a file that has to be written in place. The script prints its path.
pub const NOT_WRITABLE: u32 = 12;
/// The same, where another change has come between the survey and this one.
pub const OVERTAKEN: u32 = 13;
/// The same, where a disk is too small for the payload. The script prints what `has_room` says.
pub const NO_ROOM: u32 = 14;
/// The same, where a file that was put together from what the host had is not the one that is wanted, or
/// has no room.
pub const NOT_REUSABLE: u32 = 15;
const IN_PLACE: &str = include_str!("in_place.sh");
const INHERIT: &str = include_str!("inherit.sh");
pub const FUNCTIONS: &str = include_str!("change.sh");

pub struct Change<'a> {
    pub plan: &'a Plan,
    pub wanted: &'a Entries,
    /// What `chown` is given for a new file, unless the writer's own user and group will do.
    pub new_owner: Option<String>,
    pub drafts: Drafts<'a>,
    pub receiving: Receiving,
    /// SELinux labels some files by their names, which a rename does not do.
    pub relabels: bool,
    /// The start of the name of a draft folder, which earlier drafts have too.
    pub prefix: String,
    /// Folders in which earlier drafts may be left.
    pub to_sweep: Vec<&'a str>,
    pub journal: JournalChange,
    /// For a release, which commits the drafts itself.
    pub staging: Option<Staging<'a>>,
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

impl Change<'_> {
    /// If anything is sent, this reads the payload. The names in an archive start at the folder `base`.
    pub fn script(&self, base: &str) -> String {
        if let Some(staging) = &self.staging {
            return staging.script(self, base);
        }
        [
            self.preparing(base),
            self.committing(&Vec::from_iter(&self.plan.removals)),
            format!("{} && {}", self.making_drafts(), self.alone("commit")),
            "status=$?".into(),
            self.dropping_drafts(),
            "[ $status = 0 ] || exit $status".into(),
            self.syncing(),
        ]
        .join("\n")
    }

    /// By folder, the names that come to it by a rename.
    fn arrivals(&self) -> BTreeMap<&str, Vec<&str>> {
        let mut arrivals: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for Drafted { path, folder } in self.drafts.all() {
            let name =
                paths::below(folder, path).filter(|name| !name.contains('/') && !self.plan.in_place.contains(path));
            arrivals.entry(folder).or_default().extend(name);
        }
        arrivals
    }

    fn draft_folders(&self) -> Vec<String> {
        self.drafts.folders().into_iter().map(|folder| word(&self.drafts.of_folder(folder))).collect()
    }

    fn alone(&self, function: &str) -> String {
        format!("j_alone {OVERTAKEN} {function} {}", self.journal.topics)
    }

    fn claiming(&self) -> String {
        format!("{{ {}; }} || exit {DRAFT_FAILED}", self.journal.claiming)
    }

    pub fn functions(&self) -> String {
        let in_place = if self.plan.in_place.is_empty() { "" } else { IN_PLACE };
        let has_uploads = self.receiving.is_resumable() || !self.receiving.dropping_uploads.is_empty();
        let resuming = if has_uploads { resume::FUNCTIONS } else { "" };
        // The cause of a failure is read from what the host says.
        format!(
            "export LC_ALL=C\n{HAS}\n{}",
            [FUNCTIONS, durability::FUNCTIONS, in_place, resuming].map(trimmed).concat()
        )
    }

    /// Leaves if the plan is outdated, and defines what [`Self::making_drafts`] needs.
    pub fn preparing(&self, base: &str) -> String {
        // Other resources may want these folders too, so they are made in place, and the claim says that we made them.
        let making = self.plan.folders.last().map_or(":".into(), |deepest| {
            format!("{}; umask 022; mkdir -p {} || exit {DRAFT_FAILED}", self.claiming(), word(deepest))
        });
        let topics = &self.journal.topics;
        [
            format!(
                r#"is_overtaken() {{ [ -n "$j_dir" ] && j_has_news {topics}; }}; ! is_overtaken || exit {OVERTAKEN}"#
            ),
            self.functions(),
            self.receiving.dropping_uploads.clone(),
            self.sweeping(),
            format!("make_folders() {{ {making}; }}"),
            format!("draft() ( fork; {} )", self.drafting(base, &self.draft_folders(), &self.arrivals())),
            // A folder that a draft needs may just have been removed.
            format!(
                "draft_or_blame() {{ draft || {{ set -- $?; ! is_overtaken || return {OVERTAKEN}; return $1; }}; }}"
            ),
        ]
        .join("\n")
    }

    pub fn making_drafts(&self) -> String {
        let making = if self.plan.folders.is_empty() { ":".into() } else { self.alone("make_folders") };
        format!("{making} && draft_or_blame")
    }

    /// Defines `commit`.
    pub fn committing(&self, removals: &[(&String, &Present)]) -> String {
        let mut commit = removing(removals);
        for (draft, (folder, names)) in self.draft_folders().iter().zip(&self.arrivals()) {
            let is_link = |name: &&str| self.wanted[&paths::join(folder, name)].kind == Kind::Link;
            let (links, others): (Vec<_>, Vec<_>) = names.iter().copied().partition(is_link);
            commit.push(format!("enter {draft}"));
            commit.extend(in_batches("mv -f", others.into_iter().map(here)).into_iter().map(|batch| batch + " .."));
            commit.extend(in_batches("move_links", links.into_iter().map(here)));
        }
        commit.extend(self.relabelling());
        // Rights are taken away before the owner and then the content change, and given after, so nobody has too many meanwhile.
        let adjusted = &self.plan.adjustments;
        commit.extend(in_folders(adjusted, |change| Some(format!("chmod {}", taking_away(change.mode?)))));
        commit.extend(in_folders(adjusted, chown));
        let giving = as_data(in_folders(adjusted, chmod));
        let commit = [as_data(commit), self.for_files(&self.plan.in_place, "overwrite"), giving].concat();
        let claiming = if self.plan.folders.is_empty() { self.claiming() } else { ":".into() };
        format!("commit() {{ {claiming}\n{}{}\n}}", all_of(&commit, 1), self.noting())
    }

    /// For the shell that has made them.
    pub fn dropping_drafts(&self) -> String {
        self.removing_drafts("rm -rf")
    }

    /// For any shell, while the one that makes them may still be at work.
    pub fn discarding_drafts(&self) -> String {
        self.removing_drafts("drop_drafts")
    }

    /// Those of an upload that is not whole are kept for the next attempt.
    fn removing_drafts(&self, command: &str) -> String {
        let end_mark = self.drafts.end_mark().as_deref().map(word);
        let note = self.receiving.note.as_ref();
        let mut lines = Vec::from_iter(note.and_then(UploadNote::setting_aside));
        let paths = self.draft_folders().into_iter().chain(end_mark).chain(note.and_then(UploadNote::path_to_remove));
        lines.extend(in_batches(command, paths));
        lines.join("\n")
    }

    pub fn syncing(&self) -> String {
        all_of(&durability::after_the_change(self.plan, self.wanted, &self.drafts), 1)
    }

    fn sweeping(&self) -> String {
        let folders = || self.to_sweep.iter().map(|folder| word(folder)).chain([r#"${j_dir:+"$j_dir"}"#.into()]);
        // Kept drafts may have lost their note, as with a change of the user whose journal it is.
        let kept = self.receiving.kept.is_none().then(|| resume::kept_prefix(&self.prefix));
        let sweeps =
            [&self.prefix].into_iter().chain(&kept).map(|prefix| in_batches(&format!("sweep {prefix}"), folders()));
        let foreign =
            in_batches(&format!("sweep_foreign {}", self.prefix), self.drafts.folders().into_iter().map(word));
        sweeps.flatten().chain(foreign).collect::<Vec<_>>().join("\n")
    }

    fn drafting(&self, base: &str, drafts: &[String], arrivals: &BTreeMap<&str, Vec<&str>>) -> String {
        let mut own = Vec::new();
        if let Some(owner) = self.new_owner.as_deref().map(word) {
            let top = self.plan.folders.last().filter(|folder| self.wanted[*folder].kind == Kind::Folder);
            own.extend(top.map(|top| format!("chown -h {owner} {}", word(top))));
            // The draft folder itself stays ours, so that nobody can tamper with what is in it.
            for (draft, names) in drafts.iter().zip(arrivals.values()) {
                own.push(format!("enter {draft}"));
                own.extend(in_batches(&format!("chown -hR {owner}"), names.iter().copied().map(here)));
            }
        }
        [
            self.receiving.script(base, drafts, self.drafts.end_mark().as_deref()),
            all_of(&self.for_files(&self.plan.in_place, "can_overwrite"), NOT_WRITABLE),
            all_of(&self.for_files(&self.plan.in_place, "reserve_room"), DRAFT_FAILED),
            all_of(&self.for_files(&self.plan.irreplaceable, "keep_old_content"), DRAFT_FAILED),
            all_of(&as_data(own), CHOWN_FAILED),
            all_of(&self.inheriting(), DRAFT_FAILED),
            all_of(&self.in_drafts(chown), CHOWN_FAILED),
            all_of(&self.in_drafts(chmod), DRAFT_FAILED),
            all_of(&durability::before_the_renames(self.plan, self.wanted, &self.drafts), DRAFT_FAILED),
        ]
        .concat()
    }

    /// Runs a function of `in_place.sh`.
    fn for_files(&self, files: &BTreeSet<String>, function: &str) -> Vec<String> {
        let mut lines = Vec::new();
        for (folder, names) in by_folder(files) {
            let (draft, way_back) = (word(&self.drafts.of_folder(folder)), word(self.drafts.way_back(folder)));
            lines.push(format!("to={way_back}; enter {draft}"));
            lines.extend(in_batches(function, names.into_iter().map(|(_, name)| name)));
        }
        lines
    }

    /// A file that was there before keeps its label.
    fn relabelling(&self) -> Vec<String> {
        if !self.relabels {
            return Vec::new();
        }
        let Plan { inheritors, in_place, folders, .. } = self.plan;
        let is_new = |Drafted { path, folder }: &Drafted| {
            paths::above(path).next() == Some(folder) && !inheritors.contains(*path) && !in_place.contains(*path)
        };
        let arrived = self.drafts.all().filter(is_new).map(|each| word(each.path));
        let batches =
            [in_batches("restorecon", folders.iter().map(|path| word(path))), in_batches("restorecon -R", arrived)];
        batches.concat().into_iter().map(|batch| format!("(PATH=$PATH:/sbin; {batch}) >/dev/null 2>&1 || :")).collect()
    }

    fn inheriting(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (folder, names) in by_folder(&self.plan.inheritors) {
            lines.push(format!("enter {}", word(&self.drafts.of_folder(folder))));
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
        let adjusted = self.drafts.all().filter_map(|each| {
            self.plan.draft_adjustments.get(each.path).map(|change| (self.drafts.of(&each), change.clone()))
        });
        as_data(in_folders(&adjusted.collect(), command))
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

pub fn removing(removals: &[(&String, &Present)]) -> Vec<String> {
    let (mut lines, kinds) = (Vec::new(), removals.iter().copied().collect::<BTreeMap<_, _>>());
    // A folder's turn comes after those of all the folders in it.
    for (folder, names) in by_folder(kinds.keys().copied()).into_iter().rev() {
        let (folders, files): (Vec<_>, Vec<_>) =
            names.into_iter().partition(|(path, _)| *kinds[*path] == Present::Folder);
        lines.push(format!("enter {}", word(folder)));
        lines.extend(in_batches("rm -f", files.into_iter().map(|(_, name)| name)));
        // A folder stays if others have put something in it.
        let batches = in_batches("rmdir", folders.into_iter().map(|(_, name)| name));
        lines.extend(batches.into_iter().map(|batch| format!("{batch} 2>/dev/null || :")));
    }
    lines
}

/// Runs the commands until one fails, and then leaves with `status`.
pub fn all_of(commands: &[String], status: u32) -> String {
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
    let pieces = [trimmed(FUNCTIONS)].into_iter().chain(lines.chunks(20).map(<[String]>::concat));
    vec![format!("{{\n{}\n}} | sh -s", in_groups(pieces.map(|piece| format!("put {}", word(&piece))).collect()))]
}

/// Runs `command` on each path for which it is one, from inside that path's folder.
pub fn in_folders(all: &BTreeMap<String, Adjustment>, command: fn(&Adjustment) -> Option<String>) -> Vec<String> {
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

pub fn chown(change: &Adjustment) -> Option<String> {
    Some(format!("chown -h {}", word(change.owner.as_ref()?)))
}

pub fn chmod(change: &Adjustment) -> Option<String> {
    Some(format!("chmod {:o}", change.mode?))
}

pub fn here(name: &str) -> String {
    word(&format!("./{name}"))
}

/// Each path with its name as a word, under the folder that it is in.
pub fn by_folder<'a>(all: impl IntoIterator<Item = &'a String>) -> BTreeMap<&'a str, Vec<(&'a String, String)>> {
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
