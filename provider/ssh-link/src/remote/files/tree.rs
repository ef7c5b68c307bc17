//! What is to be placed on a host: one file, or a folder and everything in it.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
};

use ring::digest::SHA256;

use super::{
    chunks::ChunkList,
    exclude::Exclusions,
    local::{Listing, Summed, buffer, mode_of, sum_of, sum_of_file, top, unreadable},
    modes::{self, Modes},
    paths,
    reader::{Reader, Storage},
    record::FileRecord,
    stamp::Stamp,
};
use crate::base::{ByName, Failure, digest, files, hint, text};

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

#[derive(Clone)]
pub struct Item {
    pub kind: Kind,
    /// Of a file's content or a link's target.
    pub hash: Hash,
    pub size: u64,
    /// The XXH3 of a large file. It shows at a tenth of the cost of `hash` that the file has not changed since.
    pub checksum: Option<u64>,
    pub target: Option<Box<str>>,
    /// The bits for group and others that it lacks here.
    pub lacking: u32,
}

impl Item {
    pub(super) fn of(kind: Kind, mode: u32) -> Self {
        Self { kind, hash: Hash::default(), size: 0, checksum: None, target: None, lacking: modes::lacking(kind, mode) }
    }

    pub(super) fn of_file(mode: u32) -> Self {
        // As in git, only the owner's bit counts, since the others vary with the umask of a checkout.
        Self::of(if mode & 0o100 == 0 { Kind::File } else { Kind::Executable }, mode)
    }

    pub(super) fn of_link(target: &str) -> Self {
        Self { hash: hash_of(target.as_bytes()), target: Some(target.into()), ..Self::of(Kind::Link, 0o777) }
    }

    /// The file that `content` gives, which goes to `copy`.
    pub(super) fn of_stream(content: impl Read, mode: u32, copy: impl Write) -> io::Result<Self> {
        let (sum, size) = sum_of(content, copy, &mut buffer())?;
        Ok(Self { hash: shorten(sum.as_ref()), size, ..Self::of_file(mode) })
    }
}

/// Where the bytes of one file are.
#[derive(Clone)]
pub enum Content {
    Text(Vec<u8>),
    File(PathBuf),
    Spooled { offset: u64 },
}

enum Origin {
    Text(Vec<u8>),
    Disk {
        top: PathBuf,
        stamp: Stamp,
    },
    /// By name, and the spool.
    Contents(BTreeMap<String, Content>, Mutex<File>),
}

pub struct Tree {
    /// The input that it comes from.
    pub(super) field: &'static str,
    origin: Origin,
    /// By their names below the top, with `/` between the parts. The top itself has the empty name.
    pub(super) items: BTreeMap<String, Item>,
    digest: String,
    /// By name and size of chunk. Each is made once, for all hosts.
    chunk_lists: ByName<(String, u8), OnceLock<Option<Arc<ChunkList>>>>,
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
    fn new(field: &'static str, origin: Origin, digest: String, items: BTreeMap<String, Item>) -> Self {
        Self { field, origin, items, digest, chunk_lists: ByName::default() }
    }

    pub fn of_text(text: &str) -> Self {
        let sum = ring::digest::digest(&SHA256, text.as_bytes());
        let item = Item { hash: shorten(sum.as_ref()), size: text.len() as u64, ..Item::of(Kind::File, modes::USUAL) };
        let items = [(String::new(), item)].into();
        Self::new("content", Origin::Text(text.into()), hex::encode(sum), items)
    }

    /// Reads the whole file, and so blocks.
    pub fn of_file(field: &'static str, path: PathBuf) -> Result<Self, Unread> {
        let metadata = top(field, &path)?;
        if !metadata.is_file() {
            return Err(Failure::input(field, text!("names {}, which is not a file", files::show(&path)))
                .hint(hint!("copy a folder with `SshDirectory`"))
                .into());
        }
        let stamp = Stamp::of(&metadata);
        let Summed { sum, size, checksum } = sum_of_file(field, &path, &mut buffer())?;
        let item = Item { hash: shorten(sum.as_ref()), size, checksum, ..Item::of_file(mode_of(&metadata)) };
        Ok(Self::new(field, Origin::Disk { top: path, stamp }, hex::encode(sum), [(String::new(), item)].into()))
    }

    pub(super) fn of_download(file: File) -> io::Result<Self> {
        let (sum, size) = sum_of(&file, io::sink(), &mut buffer())?;
        let items = [(String::new(), Item { hash: shorten(sum.as_ref()), size, ..Item::of_file(0o644) })].into();
        let origin = Origin::Contents([(String::new(), Content::Spooled { offset: 0 })].into(), file.into());
        Ok(Self::new("asset", origin, hex::encode(sum), items))
    }

    /// Reads every file, and so blocks. No symlink below `path` is followed.
    pub fn of_folder(path: PathBuf, exclude: &[String]) -> Result<Self, Unread> {
        let (field, excluded) = ("source", Exclusions::new(exclude)?);
        if !top(field, &path)?.is_dir() {
            return Err(Failure::input(field, text!("names {}, which is not a folder", files::show(&path)))
                .hint(hint!("copy one file with `SshFile`"))
                .into());
        }
        let (items, stamp) =
            Listing { field, is_excluded: &|name, is_folder| excluded.cover(name, is_folder) }.read(&path)?;
        Ok(Self::new(field, Origin::Disk { top: path, stamp }, digest_of(&items), items))
    }

    pub(super) fn of_contents(
        field: &'static str,
        items: BTreeMap<String, Item>,
        contents: BTreeMap<String, Content>,
        spool: File,
    ) -> Self {
        Self::new(field, Origin::Contents(contents, spool.into()), digest_of(&items), items)
    }

    pub(super) fn open_top(field: &str, path: &Path) -> Result<File, Unread> {
        top(field, path)?;
        Ok(File::open(path).map_err(|error| unreadable(field, path, &error))?)
    }

    /// What `record` says was copied, without its content. It serves to change rights alone.
    pub fn of_record(record: &FileRecord) -> Self {
        let items = record.entries.iter().filter_map(|(path, entry)| {
            Some((
                paths::below(&record.root, path)?.to_owned(),
                Item { hash: entry.hash, ..Item::of(entry.kind, entry.mode) },
            ))
        });
        Self::new("source", Origin::Text(Vec::new()), String::new(), items.collect())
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

    /// Whether there is something at `name`, or a symlink on the way to it.
    pub(crate) fn leads_to(&self, name: &str) -> bool {
        let is_link =
            |slash: (usize, &str)| self.items.get(&name[..slash.0]).is_some_and(|item| item.kind == Kind::Link);
        self.items.contains_key(name) || name.match_indices('/').any(is_link)
    }

    /// From `offset` to the size that the file had when it was hashed.
    pub(super) fn open(&self, name: &str, offset: u64) -> Result<Reader<'_>, Failure> {
        let open = |path: &Path| match File::open(path) {
            Ok(file) => Ok(Storage::File(file, 0)),
            Err(error) => Err(unreadable(self.field, path, &error)),
        };
        let storage = match &self.origin {
            Origin::Text(bytes) => Storage::Memory(bytes),
            Origin::Disk { top, .. } if name.is_empty() => open(top)?,
            Origin::Disk { top, .. } => open(&top.join(name))?,
            Origin::Contents(contents, spool) => match &contents[name] {
                Content::Text(bytes) => Storage::Memory(bytes),
                Content::File(path) => open(path)?,
                Content::Spooled { offset } => Storage::Spool(spool, *offset),
            },
        };
        Ok(Reader::new(storage, offset..self.items[name].size))
    }

    /// Reads the file, and so blocks. `None` if it cannot be read, or has shrunk. Sending it whole then says so.
    pub(super) fn chunks(&self, name: &str, average_bits: u8) -> Option<Arc<ChunkList>> {
        let listing = || {
            let list = ChunkList::of(self.open(name, 0).ok()?, average_bits).ok()?;
            (list.chunks.iter().map(|chunk| chunk.length).sum::<u64>() == self.items[name].size).then(|| list.into())
        };
        self.chunk_lists.get((name.to_owned(), average_bits)).get_or_init(listing).clone()
    }

    /// Whether reading it again is sure to give the same. It looks at every name, and so blocks.
    pub fn is_current(&self, exclude: &[String]) -> bool {
        let Origin::Disk { top, stamp } = &self.origin else { return false };
        let now = || {
            if !self.is_folder() {
                return Some(Stamp::of(&fs::metadata(top).ok()?));
            }
            let excluded = Exclusions::new(exclude).ok()?;
            let listing =
                Listing { field: self.field, is_excluded: &|name, is_folder| excluded.cover(name, is_folder) };
            Some(listing.names(top).ok()?.1)
        };
        stamp.is_reliable() && now() == Some(*stamp)
    }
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
