//! Writing files as a tar archive, or one file by itself, a piece at a time.

use std::{
    io::{self, BufWriter, Read, Write},
    time::UNIX_EPOCH,
};

use ring::digest::{Context, SHA256};
use tar::{Builder, EntryType, Header};
use tokio::sync::mpsc;

use super::tree::{Kind, Tree, shorten};
use crate::base::{Failure, hint, text, value};

const PIECE_BYTES: usize = 128 * 1024;
/// A longer name needs an entry of its own before the header.
const NAME_BYTES: usize = 100;

pub struct Member {
    /// Its name in the tree.
    pub name: String,
    pub packed_as: String,
    pub mode: u32,
}

/// Reads the files, and so blocks. After a failure `end_mark` is left out, so that the host uses none of the archive.
pub fn write(tree: &Tree, members: &[Member], end_mark: &str, pieces: mpsc::Sender<Vec<u8>>) -> Result<(), Failure> {
    let mut archive = Builder::new(BufWriter::with_capacity(PIECE_BYTES, Pieces(pieces)));
    for Member { name, packed_as, mode } in members {
        let item = &tree.items[name];
        let appended = match item.kind {
            Kind::Folder | Kind::Parent => {
                append(&mut archive, header(EntryType::Directory, *mode, 0), packed_as, "", io::empty())
            }
            Kind::Link => {
                let target = item.target.as_deref().unwrap_or_default();
                append(&mut archive, header(EntryType::Symlink, 0o777, 0), packed_as, target, io::empty())
            }
            Kind::File | Kind::Executable => {
                let mut content = Summing { inner: tree.open(name)?.take(item.size), context: Context::new(&SHA256) };
                let appended =
                    append(&mut archive, header(EntryType::Regular, *mode, item.size), packed_as, "", &mut content);
                let is_unheard = appended.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
                if !is_unheard && shorten(content.context.finish().as_ref()) != item.hash {
                    return Err(has_changed(tree, name));
                }
                appended
            }
        };
        // The host has stopped listening, and says why itself.
        if appended.is_err() {
            return Ok(());
        }
    }
    let _ = append(&mut archive, header(EntryType::Regular, 0o600, 0), end_mark, "", io::empty());
    Ok(())
}

/// The host goes by the size, so the last byte is held back until the content has proved to be the one that was planned.
pub fn write_bare(tree: &Tree, name: &str, pieces: mpsc::Sender<Vec<u8>>) -> Result<(), Failure> {
    let (item, mut last) = (&tree.items[name], Vec::new());
    let mut content = Summing { inner: tree.open(name)?.take(item.size), context: Context::new(&SHA256) };
    let mut link = BufWriter::with_capacity(PIECE_BYTES, Pieces(pieces));
    let copied = io::copy(&mut content.by_ref().take(item.size.saturating_sub(1)), &mut link);
    // The host has stopped listening, and says why itself.
    if copied.is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return Ok(());
    }
    if content.read_to_end(&mut last).is_err() || shorten(content.context.finish().as_ref()) != item.hash {
        return Err(has_changed(tree, name));
    }
    let _ = link.write_all(&last);
    Ok(())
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

struct Summing<R> {
    inner: R,
    context: Context,
}

impl<R: Read> Read for Summing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.context.update(&buffer[..count]);
        Ok(count)
    }
}

struct Pieces(mpsc::Sender<Vec<u8>>);

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(bytes.to_vec()).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
