//! Asking the host what it has at some paths, in one request.

use std::collections::{BTreeMap, HashSet};

use super::{
    causes, modes,
    mounts::Mounts,
    paths,
    record::{self, Ids, Look},
    tree::{Hash, Kind, hash_of},
};
use crate::{
    base::{Cause, Failure, Stage, hint, text, value},
    host::shell::{
        Answer, Shell,
        script::{HAS, in_batches, trimmed, word},
    },
};

const FUNCTIONS: &str = include_str!("survey.sh");
pub const DESCRIBE: &str = include_str!("describe.sh");
pub const SUMS: &str = include_str!("sums.sh");
const NO_SUM_TOOL: u32 = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Present {
    #[default]
    Nothing,
    File,
    Link,
    Folder,
    /// A socket, a pipe or a device.
    Other,
}

impl Present {
    pub fn is(self, kind: Kind) -> bool {
        self == if kind.is_file() {
            Self::File
        } else if kind.is_folder() {
            Self::Folder
        } else {
            Self::Link
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
#[allow(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Found {
    pub present: Present,
    /// For a symlink, these two are of what it leads to.
    pub mode: Option<u32>,
    pub ids: Option<Ids>,
    /// Than the one in the `Look`.
    pub has_other_owner: bool,
    pub has_other_group: bool,
    pub hash: Option<Hash>,
    /// To this user.
    pub is_read_only: bool,
    pub is_mount_point: bool,
}

/// How closely to look at a path.
#[derive(Clone, Copy, Default)]
pub struct Question {
    pub rights: Detail,
    /// Hash it, if it is of this kind.
    pub content: Option<Kind>,
    /// Find out what this folder passes down.
    pub probes: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    #[default]
    None,
    /// Whether it has the owner and group in the `Look`.
    Owner,
    /// Also its mode, which is likely to be this one.
    Mode(u32),
    /// Also its user and group ids.
    All,
}

#[derive(Default)]
pub struct Survey {
    pub(super) found: BTreeMap<String, Found>,
    /// The mode that a new folder gets, by the folder that it is made in.
    pub passed_down: BTreeMap<String, u32>,
    /// What other resources made, and share with this one or have left to it.
    pub inherited: HashSet<String>,
    /// The host has no program that gives a new file the ACL of an old one.
    pub lacks_acl_tools: bool,
    /// Its folder, in which we can always write.
    pub journal: Option<String>,
}

/// Every folder above a path must be asked about too.
pub struct Questions<'a> {
    pub paths: BTreeMap<&'a str, Question>,
    /// Paths below this folder are sent without it, which halves the request.
    pub base: &'a str,
    pub look: &'a Look,
    /// The resource's.
    pub token: &'a str,
    /// The files in which other resources have left their paths to this one, as words.
    pub notes: &'a str,
    pub may_write: bool,
}

impl Survey {
    pub fn at(&self, path: &str) -> Found {
        self.found.get(path).copied().unwrap_or_default()
    }

    /// For a place at which nothing exists below the folder `deepest`.
    pub fn of_nothing_below(deepest: &str) -> Self {
        let folder = |path: &str| (path.to_owned(), Found { present: Present::Folder, ..Found::default() });
        Self { found: paths::above(deepest).chain([deepest]).map(folder).collect(), ..Self::default() }
    }
}

impl Questions<'_> {
    pub async fn ask(&self, shell: &mut Shell) -> Result<Survey, Failure> {
        self.judge(&shell.ask(&self.script()).await?)
    }

    pub fn judge(&self, answer: &Answer) -> Result<Survey, Failure> {
        if answer.status == NO_SUM_TOOL {
            return Err(Failure::new(Stage::Files, Cause::Fatal, "the host has no program that computes SHA-256")
                .hint(hint!("install `sha256sum` there, or `sha256`, `shasum` or `openssl`")));
        }
        if let Some((cause, hint)) = causes::missing_program(&answer.stderr.text()) {
            let summary = text!("the host could not list its files, since {}", cause);
            return Err(Failure::new(Stage::Files, Cause::Fatal, summary).hint(hint));
        }
        let (letters, mut survey) = self.read(&answer.stdout);
        let unlisted = || {
            Failure::new(Stage::Files, Cause::Fatal, "the host could not list its files")
                .quoting("host says", &answer.stderr.text())
        };
        if answer.status != 0 || letters.len() != self.paths.len() {
            return Err(unlisted());
        }
        let mut closed = HashSet::new();
        // A folder sorts before what is in it.
        for ((path, question), letter) in self.paths.iter().zip(letters) {
            let folder = paths::split(path).map(|(folder, _)| folder);
            // What is reached through a symlink lies somewhere else, and is none of our business.
            if folder.is_some_and(|folder| survey.at(folder).present != Present::Folder) {
                survey.found.remove(*path);
                continue;
            }
            if let Some(folder) = folder.filter(|folder| closed.contains(folder)) {
                return Err(is_closed(folder));
            }
            let found = survey.found.entry((*path).to_owned()).or_default();
            found.is_read_only |= letter.is_ascii_uppercase();
            let letter = letter.to_ascii_lowercase();
            found.present = match letter {
                b'-' => Present::Nothing,
                b'f' => Present::File,
                b'l' => Present::Link,
                b'd' | b'x' => Present::Folder,
                _ => Present::Other,
            };
            match question.rights {
                Detail::Mode(expected) => found.mode = found.mode.or(Some(expected)),
                // A guess could open a private file.
                Detail::All if letter == b'f' && found.mode.is_none() => {
                    return Err(unlisted().evidence(text!("neither `stat` nor `ls` described {}", value(path))));
                }
                _ => {}
            }
            closed.extend((letter == b'x').then_some(*path));
        }
        Ok(survey)
    }

    pub fn script(&self) -> String {
        let words = |wanted: &dyn Fn(&str, Question) -> bool| {
            let chosen = self.paths.iter().filter(|(path, question)| wanted(path, **question));
            chosen.map(|(path, _)| word(&self.spell(path))).collect::<Vec<_>>()
        };
        let is_summed = |question: Question| question.content.is_some_and(Kind::is_file);
        let is_plain = |path: &str| !path.contains(['\n', '\r', '\\']);

        let (owner, group) = (word(&self.look.owner), word(self.look.group.as_deref().unwrap_or_default()));
        let mut lines = vec![
            format!("export LC_ALL=C; {HAS}"),
            trimmed(DESCRIBE),
            trimmed(SUMS),
            trimmed(FUNCTIONS),
            format!("owner={owner} group={group}"),
        ];
        lines.push(format!("cd {} 2>/dev/null", word(self.base)));
        if self.paths.values().any(|question| is_summed(*question)) {
            lines.push(format!("choose_sum || exit {NO_SUM_TOOL}"));
        }
        lines.extend(in_batches("kinds", words(&|_, _| true)));
        let mut by_detail: BTreeMap<Detail, Vec<String>> = BTreeMap::new();
        for (path, question) in &self.paths {
            by_detail.entry(question.rights).or_default().push(word(&self.spell(path)));
        }
        for (detail, names) in by_detail {
            lines.extend(match detail {
                Detail::None | Detail::Owner => continue,
                Detail::Mode(mode) => in_batches(&format!("describe_unless {mode:04o}"), names),
                Detail::All => in_batches("describe", names),
            });
        }
        lines.extend(in_batches("other_owner", words(&|_, question| question.rights != Detail::None)));
        lines.extend(self.may_write.then(|| r"copies_acls || printf 'a\000'".into()));
        lines.extend(self.may_write.then(|| format!("mounts {}", Mounts::patterns(self.base))));
        let probed = self.paths.iter().filter(|(_, question)| question.probes);
        lines
            .extend(in_batches("probe", probed.map(|(folder, _)| word(&paths::join(folder, &probe_name(self.token))))));
        lines.extend(in_batches("sums", words(&|path, question| is_summed(question) && is_plain(path))));
        lines.extend(in_batches("single_sums", words(&|path, question| is_summed(question) && !is_plain(path))));
        lines.extend(in_batches("targets", words(&|_, question| question.content == Some(Kind::Link))));
        lines.push(format!(r#"printf 'n\000'; for note in {}; do [ ! -f "$note" ] || cat "$note"; done"#, self.notes));
        lines.join("\n")
    }

    /// Either way it starts with `.` or `/`, and so is never taken for an option or for one of our own letters.
    fn spell(&self, path: &str) -> String {
        paths::below(self.base, path)
            .filter(|name| !name.is_empty())
            .map_or_else(|| path.to_owned(), |name| format!("./{name}"))
    }

    fn unspell(&self, spelled: &str) -> String {
        spelled.strip_prefix("./").map_or_else(|| spelled.to_owned(), |name| paths::join(self.base, name))
    }

    /// Returns the letters from `kinds` apart. An item that is a path belongs to the list that was last announced.
    fn read(&self, reply: &[u8]) -> (Vec<u8>, Survey) {
        let (mut letters, mut survey, mut list) = (Vec::new(), Survey::default(), 0);
        let mut items = reply.split(|byte| *byte == 0);
        while let Some(item) = items.next() {
            let Some((tag, rest)) = item.split_first() else { continue };
            let (whole, rest) = (String::from_utf8_lossy(item), String::from_utf8_lossy(rest));
            let mut note = |spelled: &str, change: &dyn Fn(&mut Found)| {
                change(survey.found.entry(self.unspell(spelled)).or_default());
            };
            match (tag, list) {
                (b'k', _) => letters.extend(rest.bytes()),
                (b'a', _) => survey.lacks_acl_tools = true,
                (b'j', _) => survey.journal = Some(rest.into_owned()),
                (b'm', _) => {
                    let mounts = Mounts::parse(&rest);
                    for path in self.paths.keys() {
                        let facts = (mounts.has_one_at(path), mounts.make_read_only(path));
                        note(path, &|found| (found.is_mount_point, found.is_read_only) = facts);
                    }
                }
                (b'r', _) => {
                    let probe = probe_name(self.token);
                    for (name, mode, ids) in described(&rest) {
                        match paths::split(name).filter(|(_, name)| *name == probe) {
                            Some((folder, _)) => drop(survey.passed_down.insert(folder.to_owned(), mode)),
                            None => note(name, &|found| (found.mode, found.ids) = (Some(mode), Some(ids))),
                        }
                    }
                }
                (b'.' | b'/', b'g') => note(&whole, &|found| found.has_other_group = true),
                (b'.' | b'/', b'o') => note(&whole, &|found| found.has_other_owner = true),
                (b'.' | b'/', _) => drop(survey.inherited.insert(whole.into_owned())),
                (b's', _) => {
                    for (name, hash) in named_sums(&rest) {
                        note(name, &|found| found.hash = hash);
                    }
                }
                (b'S', _) => {
                    let hash = parse_sum(&String::from_utf8_lossy(items.next().unwrap_or_default()));
                    note(&rest, &|found| found.hash = hash);
                }
                (b't', _) => {
                    let hash = items.next().and_then(|line| line.strip_suffix(b"\n")).map(hash_of);
                    note(&rest, &|found| found.hash = hash);
                }
                _ => list = *tag,
            }
        }
        (letters, survey)
    }
}

/// It starts as the name of a draft folder does, so that one which is left behind is removed as those are.
pub fn probe_name(token: &str) -> String {
    format!("{}-probe", record::prefix(token))
}

/// Reads an item that `describe` has printed.
pub fn described(item: &str) -> impl Iterator<Item = (&str, u32, Ids)> {
    item.split("//\n").filter_map(|line| {
        let mut fields = line.splitn(4, ' ');
        let (mode, uid, gid) = (modes::parse(fields.next()?)?, fields.next()?, fields.next()?);
        Some((fields.next()?, mode, Ids { uid: uid.parse().ok()?, gid: gid.parse().ok()? }))
    })
}

/// Reads the lines that a program like `sha256sum` prints.
pub fn named_sums(printed: &str) -> impl Iterator<Item = (&str, Option<Hash>)> {
    let lines = printed.lines().filter_map(|line| line.split_once(' '));
    lines.map(|(sum, name)| (name.trim_start_matches([' ', '*']), parse_sum(sum)))
}

fn parse_sum(hex: &str) -> Option<Hash> {
    u128::from_str_radix(hex.get(..32)?, 16).ok().map(u128::to_be_bytes)
}

pub fn is_closed(folder: &str) -> Failure {
    Failure::new(Stage::Files, Cause::Fatal, text!("this user may not enter the folder {}", value(folder)))
        .hint(hint!("set `sudo: true`, or open that folder to this user"))
}
