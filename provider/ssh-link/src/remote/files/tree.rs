//! What is to be placed on a host: one file, or a folder and everything in it.

use std::{
    collections::BTreeMap,
    fs::{self, File, Metadata},
    io::{self, Read},
    path::{Path, PathBuf},
};

use ring::digest::{Context, SHA256};

use super::{
    exclude::Exclusions,
    modes::{self, Modes},
    paths,
    record::FileRecord,
};
use crate::base::{Failure, Text, describe, digest, files, hint, text, value};

/// State holds a record of each, and the engine writes all of state after every step.
const MAX_ENTRIES: usize = 200_000;
const MAX_DEPTH: usize = 100;

/// The first half of a SHA-256, which keeps state small and is still far beyond chance.
pub type Hash = [u8; 16];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Executable,
    Link,
    Folder,
    /// A folder above `path`.
    Parent,
}

impl Kind {
    pub fn is_file(self) -> bool {
        matches!(self, Self::File | Self::Executable)
    }

    pub fn is_folder(self) -> bool {
        matches!(self, Self::Folder | Self::Parent)
    }
}

pub struct Item {
    pub kind: Kind,
    /// Of a file's content or a link's target.
    pub hash: Hash,
    pub size: u64,
    pub target: Option<Box<str>>,
    /// The bits for group and others that it lacks here.
    pub lacking: u32,
}

impl Item {
    fn of(kind: Kind, mode: u32) -> Self {
        Self { kind, hash: Hash::default(), size: 0, target: None, lacking: modes::lacking(kind, mode) }
    }

    fn of_file(metadata: &Metadata) -> Self {
        let mode = mode_of(metadata);
        // As in git, only the owner's bit counts, since the others vary with the umask of a checkout.
        Self::of(if mode & 0o100 == 0 { Kind::File } else { Kind::Executable }, mode)
    }
}

enum Origin {
    Text(Vec<u8>),
    Disk(PathBuf),
}

pub struct Tree {
    origin: Origin,
    /// By their names below the top, with `/` between the parts. The top itself has the empty name.
    pub(super) items: BTreeMap<String, Item>,
    digest: String,
}

/// Why there is no [`Tree`].
pub enum Unread {
    /// Something that runs later may still make it.
    Missing(Failure),
    Refused(Failure),
}

impl From<Unread> for Failure {
    fn from(unread: Unread) -> Self {
        let (Unread::Missing(failure) | Unread::Refused(failure)) = unread;
        failure
    }
}

impl From<Failure> for Unread {
    fn from(failure: Failure) -> Self {
        Self::Refused(failure)
    }
}

impl Tree {
    pub fn of_text(text: &str) -> Self {
        let sum = ring::digest::digest(&SHA256, text.as_bytes());
        let item = Item { hash: shorten(sum.as_ref()), size: text.len() as u64, ..Item::of(Kind::File, modes::USUAL) };
        Self { origin: Origin::Text(text.into()), items: [(String::new(), item)].into(), digest: hex::encode(sum) }
    }

    /// Reads the whole file, and so blocks.
    pub fn of_file(path: PathBuf) -> Result<Self, Unread> {
        let metadata = top(&path)?;
        if !metadata.is_file() {
            return Err(Failure::input("source", text!("names {}, which is not a file", files::show(&path)))
                .hint(hint!("copy a folder with `SshDirectory`"))
                .into());
        }
        let (sum, size) = sum_of_file(&path, &mut buffer())?;
        let item = Item { hash: shorten(sum.as_ref()), size, ..Item::of_file(&metadata) };
        Ok(Self { origin: Origin::Disk(path), items: [(String::new(), item)].into(), digest: hex::encode(sum) })
    }

    /// Reads every file, and so blocks. No symlink below `path` is followed.
    pub fn of_folder(path: PathBuf, exclude: &[String]) -> Result<Self, Unread> {
        let excluded = Exclusions::new(exclude)?;
        if !top(&path)?.is_dir() {
            return Err(Failure::input("source", text!("names {}, which is not a folder", files::show(&path)))
                .hint(hint!("copy one file with `SshFile`"))
                .into());
        }
        // All names come first, so that a folder beyond the limits is refused before anything is read.
        let (mut items, mut buffer) = (list(&path, &excluded)?, buffer());
        for (name, item) in items.iter_mut().filter(|(_, item)| item.kind.is_file()) {
            let (sum, size) = sum_of_file(&path.join(name), &mut buffer)?;
            (item.hash, item.size) = (shorten(sum.as_ref()), size);
        }
        let digest = digest_of(&items);
        Ok(Self { origin: Origin::Disk(path), items, digest })
    }

    /// What `record` says was copied, without its content. It serves to change rights alone.
    pub fn of_record(record: &FileRecord) -> Self {
        let items = record.entries.iter().filter_map(|(path, entry)| {
            Some((
                paths::below(&record.root, path)?.to_owned(),
                Item { hash: entry.hash, ..Item::of(entry.kind, entry.mode) },
            ))
        });
        Self { origin: Origin::Text(Vec::new()), items: items.collect(), digest: String::new() }
    }

    /// A file's SHA-256. A folder's covers the names, kinds and contents in it, and no times or owners.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// Changes with anything that the host's copy depends on. For a tree with nothing private in it, it is what
    /// stored stacks have.
    pub fn fingerprint(&self, modes: Modes) -> String {
        let private = self.items.iter().filter(|_| !modes.is_secret).filter_map(|(name, item)| {
            Some(modes.withheld(item.kind, item.lacking))
                .filter(|bits| *bits != 0)
                .map(|bits| format!("{bits:o} {name}"))
        });
        let mut private = private.peekable();
        let content = digest_of(&self.items);
        if private.peek().is_none() { content } else { digest(private.chain([content])) }
    }

    pub(super) fn is_folder(&self) -> bool {
        self.items.get("").is_some_and(|top| top.kind.is_folder())
    }

    pub(super) fn open(&self, name: &str) -> Result<Box<dyn Read + '_>, Failure> {
        match &self.origin {
            Origin::Text(bytes) => Ok(Box::new(bytes.as_slice())),
            Origin::Disk(top) => {
                let path = if name.is_empty() { top.clone() } else { top.join(name) };
                Ok(Box::new(File::open(&path).map_err(|error| unreadable(&path, &error))?))
            }
        }
    }
}

fn top(path: &Path) -> Result<Metadata, Unread> {
    fs::metadata(path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Unread::Missing(
            Failure::input("source", text!("names {}, which does not exist", files::show(path))).hint(hint!(
                "a relative `source` starts at the project; if another resource makes it, name that in `dependsOn`"
            )),
        ),
        _ => unreadable(path, &error).into(),
    })
}

fn list(top: &Path, excluded: &Exclusions) -> Result<BTreeMap<String, Item>, Failure> {
    // The mode of the top is left out: a build's temporary folder is private, and what is in it is not meant to be.
    let mut items = BTreeMap::from([(String::new(), Item::of(Kind::Folder, modes::USUAL))]);
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        let failed = |error| unreadable(&top.join(&folder), &error);
        for entry in fs::read_dir(top.join(&folder)).map_err(failed)? {
            let entry = entry.map_err(failed)?;
            let (own_name, failed) = (entry.file_name(), |error| unreadable(&entry.path(), &error));
            let name = format!("{folder}{}", own_name.to_string_lossy());
            if excluded.cover(&name, entry.file_type().map_err(failed)?.is_dir()) {
                continue;
            }
            let refused = |problem: &'static str| cannot_copy(text!("has {}, {}", value(&name), problem));
            own_name.to_str().ok_or_else(|| refused("whose name is not UTF-8"))?;
            let metadata = entry.metadata().map_err(failed)?;
            let item = if metadata.is_symlink() {
                let target = fs::read_link(entry.path()).map_err(failed)?;
                let target = target.to_str().ok_or_else(|| refused("a symlink whose target is not UTF-8"))?;
                let target = target.replace(std::path::MAIN_SEPARATOR, "/");
                Item { hash: hash_of(target.as_bytes()), target: Some(target.into()), ..Item::of(Kind::Link, 0o777) }
            } else if metadata.is_dir() {
                folders.push(format!("{name}/"));
                Item::of(Kind::Folder, mode_of(&metadata))
            } else if metadata.is_file() {
                Item::of_file(&metadata)
            } else {
                return Err(refused("which is a socket, a pipe or a device"));
            };
            if name.matches('/').count() >= MAX_DEPTH {
                return Err(cannot_copy(text!("is nested more than {} deep, at {}", MAX_DEPTH, value(&name))));
            }
            if items.len() > MAX_ENTRIES {
                return Err(cannot_copy(text!("has more than {} files and folders, which is the limit", MAX_ENTRIES)));
            }
            items.insert(name, item);
        }
    }
    Ok(items)
}

fn cannot_copy(problem: Text) -> Failure {
    Failure::input("source", problem).hint(hint!("leave out with `exclude` what the host does not need"))
}

fn unreadable(path: &Path, error: &io::Error) -> Failure {
    Failure::input("source", text!("has {}, which cannot be read: {}", files::show(path), describe(error)))
}

#[cfg(unix)]
fn mode_of(metadata: &Metadata) -> u32 {
    std::os::unix::fs::PermissionsExt::mode(&metadata.permissions())
}

#[cfg(not(unix))]
fn mode_of(metadata: &Metadata) -> u32 {
    if metadata.is_dir() { modes::USUAL } else { 0o644 }
}

fn buffer() -> Vec<u8> {
    vec![0; 256 * 1024]
}

fn sum_of_file(path: &Path, buffer: &mut [u8]) -> Result<(ring::digest::Digest, u64), Failure> {
    let failed = |error| unreadable(path, &error);
    let (mut file, mut context, mut size) = (File::open(path).map_err(failed)?, Context::new(&SHA256), 0);
    while let count @ 1.. = file.read(buffer).map_err(failed)? {
        context.update(&buffer[..count]);
        size += count as u64;
    }
    Ok((context.finish(), size))
}

pub fn hash_of(bytes: &[u8]) -> Hash {
    shorten(ring::digest::digest(&SHA256, bytes).as_ref())
}

pub fn shorten(sum: &[u8]) -> Hash {
    sum.first_chunk().copied().unwrap_or_default()
}

/// Programs restart containers by this, so it is frozen.
fn digest_of(items: &BTreeMap<String, Item>) -> String {
    let kind = |item: &Item| match item.kind {
        Kind::File => b"file".as_slice(),
        Kind::Executable => b"executable",
        Kind::Link => b"link",
        Kind::Folder | Kind::Parent => b"folder",
    };
    digest(items.iter().flat_map(|(name, item)| [name.as_bytes(), kind(item), &item.hash]))
}
