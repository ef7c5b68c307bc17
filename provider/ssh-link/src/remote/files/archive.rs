//! Writing a payload as a tar archive, or as one file by itself, a piece at a time.

use std::{
    cell::Cell,
    io::{self, Read, Write},
    ops::Range,
    sync::Arc,
    thread,
    time::UNIX_EPOCH,
};

use tar::{Builder, EntryType, Header};
use tokio::sync::mpsc;

use super::{
    checked::CheckedReader,
    chunks::{ChunkList, average_bits_for},
    payload::LARGE_BYTES,
    tree::{Kind, Tree},
};
use crate::{
    base::{Failure, hint, text, value},
    remote::upload::{self, Piece},
};

/// Pieces grow from this size, so that the link soon has something to do.
const FIRST_PIECE_BYTES: usize = 256 << 10;
/// A longer name needs an entry of its own before the header.
const NAME_BYTES: usize = 100;
const HEADER_BYTES: u64 = 512;
/// Less is sent sooner than a program on the host starts.
const MIN_COMPRESSED_BYTES: u64 = 16 << 10;
const SAMPLES: u64 = 20;
const SAMPLE_BYTES: u64 = 16 << 10;

pub struct Payload {
    pub tree: Arc<Tree>,
    pub members: Vec<Member>,
    /// The name of the archive's last entry. Without one, the only member goes by itself.
    pub end_mark: Option<String>,
    /// These two count what an earlier attempt has sent too.
    pub files: usize,
    pub total: u64,
}

pub struct Member {
    /// Its name in the tree.
    pub name: String,
    pub packed_as: String,
    pub mode: u32,
    /// If only these parts of the file are sent. The host then checks the file that it makes of them.
    pub ranges: Option<Vec<Range<u64>>>,
    pub chunks: Option<Box<ChunksMember>>,
}

/// The file's list of chunks, which follows it.
pub struct ChunksMember {
    pub packed_as: String,
    pub known: Option<Arc<ChunkList>>,
}

impl Member {
    pub fn size(&self, tree: &Tree) -> u64 {
        let of_ranges = |ranges: &Vec<Range<u64>>| ranges.iter().map(|range| range.end - range.start).sum();
        self.ranges.as_ref().map_or(tree.items[&self.name].size, of_ranges)
    }
}

impl Payload {
    pub fn content_bytes(&self) -> u64 {
        self.members.iter().map(|member| member.size(&self.tree)).sum()
    }
}

/// Reads samples of the large files, and so blocks. Small ones always gain, if only by their headers.
pub fn is_worth_compressing(payload: &Payload) -> bool {
    let Payload { tree, members, .. } = payload;
    let total = payload.content_bytes() + HEADER_BYTES * members.len() as u64;
    let (mut start, mut samples) = (0, (0..SAMPLES).map(|number| total / (2 * SAMPLES) * (2 * number + 1)).peekable());
    let shrinks = |member: &Member| {
        let (size, whole) = (member.size(tree) + HEADER_BYTES, tree.items[&member.name].size);
        start += size;
        std::iter::from_fn(|| samples.next_if(|at| *at < start)).any(|at| {
            // Of a file that is sent in parts, the whole stands for them.
            let offset = u128::from(at + size - start) * u128::from(whole) / u128::from(size);
            whole < LARGE_BYTES || sample(tree, &member.name, offset).is_some_and(|sample| upload::shrinks(&sample))
        })
    };
    total >= MIN_COMPRESSED_BYTES && members.iter().any(shrinks)
}

fn sample(tree: &Tree, name: &str, offset: u128) -> Option<Vec<u8>> {
    let mut sample = Vec::new();
    tree.open(name, offset.try_into().ok()?).ok()?.take(SAMPLE_BYTES).read_to_end(&mut sample).ok()?;
    Some(sample)
}

/// Reads the files, and so blocks. After a failure the end is left out, so that the host uses none of the payload.
pub fn write(payload: &Payload, max_piece_bytes: usize, pieces: mpsc::Sender<Piece>) -> Result<(), Failure> {
    let (tree, read, limit) = (&payload.tree, Cell::new(0), FIRST_PIECE_BYTES.min(max_piece_bytes));
    let mut link = Pieces { sender: pieces, bytes: Vec::new(), limit, max_limit: max_piece_bytes, read: &read };
    let written = match (&payload.end_mark, payload.members.first()) {
        (Some(end_mark), _) => write_archive(tree, &payload.members, end_mark, &mut link),
        (None, Some(file)) => write_bare(tree, file, &mut link),
        (None, None) => Ok(()),
    };
    match written.and_then(|()| Ok(link.flush()?)) {
        Err(Stopped::Here(failure)) => Err(failure),
        Ok(()) | Err(Stopped::ByTheHost) => Ok(()),
    }
}

enum Stopped {
    Here(Failure),
    /// It has stopped listening, and says why itself.
    ByTheHost,
}

impl From<io::Error> for Stopped {
    fn from(_: io::Error) -> Self {
        Self::ByTheHost
    }
}

fn write_archive(tree: &Tree, members: &[Member], end_mark: &str, link: &mut Pieces) -> Result<(), Stopped> {
    let read = link.read;
    let mut archive = Builder::new(link);
    for member @ Member { name, packed_as, mode, .. } in members {
        let item = &tree.items[name];
        match item.kind {
            Kind::Folder | Kind::Parent => {
                append(&mut archive, header(EntryType::Directory, *mode, 0), packed_as, "", io::empty())?;
            }
            Kind::Link => {
                let target = item.target.as_deref().unwrap_or_default();
                append(&mut archive, header(EntryType::Symlink, 0o777, 0), packed_as, target, io::empty())?;
            }
            Kind::File | Kind::Executable => thread::scope(|scope| {
                let listing = member.chunks.as_deref().map(|ChunksMember { packed_as, known }| {
                    let list = || known.clone().or_else(|| tree.chunks(name, average_bits_for(item.size)));
                    (packed_as, scope.spawn(list))
                });
                let (mut content, size) = (open(tree, member, read)?, member.size(tree));
                let appended =
                    append(&mut archive, header(EntryType::Regular, *mode, size), packed_as, "", &mut content);
                check(tree, member, content, appended)?;
                if let Some((packed_as, listing)) = listing {
                    let list = listing.join().ok().flatten().map(|list| list.encode()).unwrap_or_default();
                    append(&mut archive, header(EntryType::Regular, 0o600, list.len() as u64), packed_as, "", &*list)?;
                }
                Ok::<_, Stopped>(())
            })?,
        }
    }
    append(&mut archive, header(EntryType::Regular, 0o600, 0), end_mark, "", io::empty())?;
    Ok(archive.finish()?)
}

/// The host goes by the size, so the last byte is held back until the content has proved to be the one that was planned.
fn write_bare(tree: &Tree, file: &Member, link: &mut Pieces) -> Result<(), Stopped> {
    let (mut content, mut last) = (open(tree, file, link.read)?, Vec::new());
    let copied = io::copy(&mut content.by_ref().take(file.size(tree).saturating_sub(1)), link);
    let read = copied.and_then(|_| content.read_to_end(&mut last));
    check(tree, file, content, read.map(drop))?;
    Ok(link.write_all(&last)?)
}

fn open<'a>(tree: &'a Tree, member: &Member, read: &'a Cell<u64>) -> Result<CheckedReader<'a>, Stopped> {
    CheckedReader::open(tree, &member.name, member.ranges.clone(), read).map_err(Stopped::Here)
}

/// `copied` is how the reading and writing of `content` went.
fn check(tree: &Tree, member: &Member, content: CheckedReader, copied: io::Result<()>) -> Result<(), Stopped> {
    if copied.is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return Err(Stopped::ByTheHost);
    }
    if content.has_given_the_hashed_content() { Ok(()) } else { Err(Stopped::Here(has_changed(tree, &member.name))) }
}

pub fn broke_off(tree: &Tree) -> Failure {
    Failure::input(tree.field, "could not be read to its end")
}

fn has_changed(tree: &Tree, name: &str) -> Failure {
    let what = if name.is_empty() { "changed".into() } else { text!("has {}, which changed", value(name)) };
    Failure::input(tree.field, text!("{} while it was being copied", what)).hint(hint!(
        "run `pulumi up` again once nothing writes to it; if another resource does, name that in `dependsOn`"
    ))
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    // Only a `tar` that cannot use the host's own clock takes this.
    header.set_mtime(UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
    header.set_uid(0);
    header.set_gid(0);
    header
}

/// The crate's own setters would tidy a link's target, and read a name by the rules of this system rather than the host's.
fn append(
    archive: &mut Builder<impl Write>,
    mut entry: Header,
    name: &str,
    target: &str,
    content: impl Read,
) -> io::Result<()> {
    let fields = entry.as_old_mut();
    for (field, text, kind) in
        [(&mut fields.name, name, EntryType::GNULongName), (&mut fields.linkname, target, EntryType::GNULongLink)]
    {
        field.iter_mut().zip(text.bytes()).for_each(|(place, byte)| *place = byte);
        if text.len() >= NAME_BYTES {
            let text = [text.as_bytes(), &[0]].concat();
            let mut long = header(kind, 0o644, text.len() as u64);
            long.set_path("@LongLink")?;
            long.set_cksum();
            archive.append(&long, text.as_slice())?;
        }
    }
    entry.set_cksum();
    archive.append(&entry, content)
}

struct Pieces<'a> {
    sender: mpsc::Sender<Piece>,
    bytes: Vec<u8>,
    limit: usize,
    max_limit: usize,
    /// The bytes of content since the last piece.
    read: &'a Cell<u64>,
}

impl Write for Pieces<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = bytes.len().min(self.limit - self.bytes.len());
        self.bytes.reserve_exact(self.limit - self.bytes.len());
        self.bytes.extend_from_slice(&bytes[..count]);
        if self.bytes.len() == self.limit {
            self.limit = self.max_limit.min(2 * self.limit);
            self.flush()?;
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        let piece =
            Piece { bytes: std::mem::take(&mut self.bytes), content_bytes: self.read.take(), ..Piece::default() };
        self.sender.blocking_send(piece).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}
