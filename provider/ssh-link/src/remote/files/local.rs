//! Reading files and folders on this machine.

use std::{
    collections::BTreeMap,
    fs::{self, File, Metadata},
    io::{self, Read, Write},
    path::Path,
    sync::mpsc,
    thread,
};

use ring::digest::{Context, Digest, SHA256};
use xxhash_rust::xxh3::Xxh3Default;

use super::{
    modes,
    stamp::Stamp,
    tree::{Item, Kind, Unread, shorten},
};
use crate::base::{Failure, Text, describe, files, hint, text, value};

/// State holds a record of each, and the engine writes all of state after every step.
const MAX_ENTRIES: usize = 200_000;
const MAX_DEPTH: usize = 100;
/// For less, a thread costs more than it saves.
const READ_AHEAD_FROM_BYTES: u64 = 4 << 20;
const BLOCK_BYTES: usize = 1 << 20;

pub fn top(field: &str, path: &Path) -> Result<Metadata, Unread> {
    fs::metadata(path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Unread::Missing(
            Failure::input(field, text!("names {}, which does not exist", files::show(path))).hint(hint!(
                "a relative `source` starts at the project; if another resource makes it, name that in `dependsOn`"
            )),
        ),
        _ => unreadable(field, path, &error).into(),
    })
}

/// Reads a local folder.
pub struct Listing<'a> {
    pub field: &'static str,
    /// It gets a name below the top, and whether that is a folder.
    pub is_excluded: &'a dyn Fn(&str, bool) -> bool,
}

impl Listing<'_> {
    pub fn read(&self, top: &Path) -> Result<(BTreeMap<String, Item>, Stamp), Failure> {
        // All names come first, so that a folder beyond the limits is refused before anything is read.
        let ((mut items, stamp), mut buffer) = (self.names(top)?, buffer());
        for (name, item) in items.iter_mut().filter(|(_, item)| item.kind.is_file()) {
            let Summed { sum, size, checksum } = sum_of_file(self.field, &top.join(name), &mut buffer)?;
            (item.hash, item.size, item.checksum) = (shorten(sum.as_ref()), size, checksum);
        }
        Ok((items, stamp))
    }

    /// The items have no hashes or sizes yet.
    pub fn names(&self, top: &Path) -> Result<(BTreeMap<String, Item>, Stamp), Failure> {
        // The mode of the top is left out: a build's temporary folder is private, and what is in it is not meant to be.
        let mut items = BTreeMap::from([(String::new(), Item::of(Kind::Folder, modes::USUAL))]);
        let (mut folders, mut stamp, field) = (vec![String::new()], Stamp::empty(), self.field);
        while let Some(folder) = folders.pop() {
            let failed = |error| unreadable(field, &top.join(&folder), &error);
            for entry in fs::read_dir(top.join(&folder)).map_err(failed)? {
                let entry = entry.map_err(failed)?;
                let (own_name, failed) = (entry.file_name(), |error| unreadable(field, &entry.path(), &error));
                let name = format!("{folder}{}", own_name.to_string_lossy());
                if (self.is_excluded)(&name, entry.file_type().map_err(failed)?.is_dir()) {
                    continue;
                }
                let refused = |problem: &'static str| cannot_copy(field, text!("has {}, {}", value(&name), problem));
                own_name.to_str().ok_or_else(|| refused("whose name is not UTF-8"))?;
                let metadata = entry.metadata().map_err(failed)?;
                stamp.add(&name, &metadata);
                let item = if metadata.is_symlink() {
                    let target = fs::read_link(entry.path()).map_err(failed)?;
                    let target = target.to_str().ok_or_else(|| refused("a symlink whose target is not UTF-8"))?;
                    Item::of_link(&target.replace(std::path::MAIN_SEPARATOR, "/"))
                } else if metadata.is_dir() {
                    folders.push(format!("{name}/"));
                    Item::of(Kind::Folder, mode_of(&metadata))
                } else if metadata.is_file() {
                    Item::of_file(mode_of(&metadata))
                } else {
                    return Err(refused("which is a socket, a pipe or a device"));
                };
                check_limits(field, &name, items.len())?;
                items.insert(name, item);
            }
        }
        Ok((items, stamp))
    }
}

/// For `name`, which is to join `count` others.
pub fn check_limits(field: &str, name: &str, count: usize) -> Result<(), Failure> {
    if name.matches('/').count() >= MAX_DEPTH {
        return Err(cannot_copy(field, text!("is nested more than {} deep, at {}", MAX_DEPTH, value(name))));
    }
    if count > MAX_ENTRIES {
        return Err(cannot_copy(field, text!("has more than {} files and folders, which is the limit", MAX_ENTRIES)));
    }
    Ok(())
}

fn cannot_copy(field: &str, problem: Text) -> Failure {
    Failure::input(field, problem).hint(hint!("leave out with `exclude` what the host does not need"))
}

pub fn unreadable(field: &str, path: &Path, error: &io::Error) -> Failure {
    Failure::input(field, text!("has {}, which cannot be read: {}", files::show(path), describe(error)))
}

#[cfg(unix)]
pub fn mode_of(metadata: &Metadata) -> u32 {
    std::os::unix::fs::PermissionsExt::mode(&metadata.permissions())
}

#[cfg(not(unix))]
pub fn mode_of(metadata: &Metadata) -> u32 {
    if metadata.is_dir() { modes::USUAL } else { 0o644 }
}

pub fn buffer() -> Vec<u8> {
    vec![0; 256 * 1024]
}

pub struct Summed {
    pub sum: Digest,
    pub size: u64,
    /// See [`Item::checksum`].
    pub checksum: Option<u64>,
}

pub fn sum_of_file(field: &str, path: &Path, buffer: &mut [u8]) -> Result<Summed, Failure> {
    let mut summing = |file: File| {
        if file.metadata()?.len() >= READ_AHEAD_FROM_BYTES {
            return sum_reading_ahead(&file);
        }
        sum_of(file, io::sink(), buffer).map(|(sum, size)| Summed { sum, size, checksum: None })
    };
    File::open(path).and_then(&mut summing).map_err(|error| unreadable(field, path, &error))
}

/// Another thread reads while this one hashes.
fn sum_reading_ahead(file: &File) -> io::Result<Summed> {
    let ((sender, blocks), mut context) = (mpsc::sync_channel(2), Context::new(&SHA256));
    thread::scope(|scope| {
        let reading = scope.spawn(move || {
            let (mut size, mut checksum) = (0, Xxh3Default::new());
            loop {
                let mut block = Vec::with_capacity(BLOCK_BYTES);
                size += file.take(BLOCK_BYTES as u64).read_to_end(&mut block)? as u64;
                checksum.update(&block);
                if block.is_empty() || sender.send(block).is_err() {
                    return Ok::<_, io::Error>((size, Some(checksum.digest())));
                }
            }
        });
        for block in blocks {
            context.update(&block);
        }
        let (size, checksum) = reading.join().map_err(|_| io::ErrorKind::Other)??;
        Ok(Summed { sum: context.finish(), size, checksum })
    })
}

/// With its size.
pub fn sum_of(mut bytes: impl Read, mut copy: impl Write, buffer: &mut [u8]) -> io::Result<(Digest, u64)> {
    let (mut context, mut size) = (Context::new(&SHA256), 0);
    while let count @ 1.. = bytes.read(buffer)? {
        context.update(&buffer[..count]);
        copy.write_all(&buffer[..count])?;
        size += count as u64;
    }
    Ok((context.finish(), size))
}
