//! Files that a program gives as texts, local files, downloads and archives, gathered into a [`Tree`].

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufReader, Read, Seek, Write},
    path::PathBuf,
    process::{Command, Stdio},
};

use flate2::read::MultiGzDecoder;
use tar::EntryType;
use zip::ZipArchive;

use super::{
    exclude::Exclusions,
    local::{Listing, check_limits},
    modes::USUAL,
    tree::{Content, Item, Kind, Tree, Unread, hash_of},
};
use crate::base::{Failure, Text, describe, files, hint, quote, text, value};

const FIELD: &str = "archive";
const MAX_LINK_BYTES: u64 = 4096;

/// The content of one file.
#[derive(Clone, PartialEq, Eq)]
pub enum Asset {
    Text(String),
    File(PathBuf),
    Url(String),
}

#[derive(Clone, PartialEq, Eq)]
pub enum Archive {
    /// A folder, or a tar or zip file.
    Path(PathBuf),
    Url(String),
    Asset(Asset),
    /// By their names, in which `.` is the top.
    Members(BTreeMap<String, Self>),
}

impl Asset {
    /// Reads all of it, and so blocks.
    pub fn read(&self) -> Result<Tree, Unread> {
        match self {
            Self::Text(text) => Ok(Tree::of_text(text)),
            Self::File(path) => Tree::of_file("asset", path.clone()),
            Self::Url(url) => Ok(Tree::of_download(download("asset", url)?).map_err(|error| no_room("asset", &error))?),
        }
    }
}

impl Archive {
    /// Reads all of it, and so blocks.
    pub fn read(&self, exclude: &[String]) -> Result<Tree, Unread> {
        let mut bundle = Bundle::new(Exclusions::new(exclude)?)?;
        bundle.add_archive("", self)?;
        Ok(Tree::of_contents(FIELD, bundle.items, bundle.contents, bundle.spool))
    }
}

struct Bundle {
    excluded: Exclusions,
    items: BTreeMap<String, Item>,
    contents: BTreeMap<String, Content>,
    /// What has been unpacked. It has no name, so nothing of it can be left behind.
    spool: File,
}

impl Bundle {
    fn new(excluded: Exclusions) -> Result<Self, Failure> {
        let (items, spool) = ([(String::new(), Item::of(Kind::Folder, USUAL))].into(), temporary_file(FIELD)?);
        Ok(Self { excluded, items, contents: BTreeMap::new(), spool })
    }

    fn add_archive(&mut self, at: &str, archive: &Archive) -> Result<(), Unread> {
        match archive {
            Archive::Members(members) => {
                members.iter().try_for_each(|(name, member)| self.add_archive(&join(at, name)?, member))?;
            }
            Archive::Asset(Asset::Text(text)) => {
                let item =
                    Item { hash: hash_of(text.as_bytes()), size: text.len() as u64, ..Item::of(Kind::File, USUAL) };
                self.add(at, item, Some(Content::Text(text.clone().into())))?;
            }
            Archive::Asset(Asset::File(path)) => {
                let item = Tree::of_file(FIELD, path.clone())?.items.into_values().next();
                item.into_iter().try_for_each(|item| self.add(at, item, Some(Content::File(path.clone()))))?;
            }
            Archive::Asset(Asset::Url(url)) => self.add_file(at, download(FIELD, url)?, 0o644)?,
            Archive::Path(path) if path.is_dir() => {
                let excluded = &self.excluded;
                let listing = Listing {
                    field: FIELD,
                    is_excluded: &|name, is_folder| excluded.cover(&below(at, name), is_folder),
                };
                for (name, item) in listing.read(path)?.0 {
                    let content = item.kind.is_file().then(|| Content::File(path.join(&name)));
                    self.add(&below(at, &name), item, content)?;
                }
            }
            Archive::Path(path) => self.unpack(at, Tree::open_top(FIELD, path)?)?,
            Archive::Url(url) => self.unpack(at, download(FIELD, url)?)?,
        }
        Ok(())
    }

    /// The first bytes say which kind of archive it is, since a URL need not end in its name.
    fn unpack(&mut self, at: &str, mut file: File) -> Result<(), Failure> {
        let mut start = Vec::new();
        Read::by_ref(&mut file).take(2).read_to_end(&mut start).and_then(|_| file.rewind()).map_err(damaged)?;
        match &start[..] {
            b"PK" if ZipArchive::new(&file).is_ok() => self.unzip(at, &file),
            [0x1f, 0x8b] => self.untar(at, MultiGzDecoder::new(file)),
            _ => file.rewind().map_err(damaged).and_then(|()| self.untar(at, BufReader::new(file))),
        }
    }

    fn untar(&mut self, at: &str, stream: impl Read) -> Result<(), Failure> {
        let mut archive = tar::Archive::new(stream);
        for entry in archive.entries().map_err(damaged)? {
            let entry = entry.map_err(damaged)?;
            let (kind, mode) = (entry.header().entry_type(), entry.header().mode().map_err(damaged)?);
            let name = join(at, &as_text(&entry.path_bytes())?)?;
            let target = as_text(&entry.link_name_bytes().unwrap_or_default())?;
            match kind {
                EntryType::XGlobalHeader => {}
                EntryType::Directory => self.add(&name, Item::of(Kind::Folder, mode), None)?,
                EntryType::Symlink => self.add(&name, Item::of_link(&target), None)?,
                EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                    self.add_file(&name, entry, mode)?;
                }
                EntryType::Link => {
                    let first = join(at, &target)?;
                    let first = self.items.get(&first).cloned().zip(self.contents.get(&first).cloned());
                    match first {
                        Some((item, content)) => self.add(&name, item, Some(content))?,
                        None if self.is_excluded(&name, false) => {}
                        None => return Err(refused(&name, "a hard link to a file that is left out")),
                    }
                }
                _ if self.is_excluded(&name, false) => {}
                _ => return Err(refused(&name, "which is a socket, a pipe or a device")),
            }
        }
        // A whole archive ends with a second empty block, and a gzip stream with its checksum.
        match io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(damaged)? {
            0 => Err(damaged(io::ErrorKind::UnexpectedEof.into())),
            _ => Ok(()),
        }
    }

    fn unzip(&mut self, at: &str, file: &File) -> Result<(), Failure> {
        let mut archive = ZipArchive::new(BufReader::new(file)).map_err(|error| damaged(error.into()))?;
        for index in 0..archive.len() {
            let entry = archive.by_index(index).map_err(|error| damaged(error.into()))?;
            // PowerShell writes backslashes.
            let (is_folder, name) = (entry.is_dir(), join(at, &entry.name().replace('\\', "/"))?);
            let mode = entry.unix_mode().filter(|mode| mode & 0o777 != 0);
            if is_folder {
                self.add(&name, Item::of(Kind::Folder, mode.unwrap_or(USUAL)), None)?;
            } else if entry.is_symlink() {
                let target = io::read_to_string(entry.take(MAX_LINK_BYTES)).map_err(damaged)?;
                self.add(&name, Item::of_link(&target), None)?;
            } else {
                self.add_file(&name, entry, mode.unwrap_or(0o644))?;
            }
        }
        Ok(())
    }

    fn add_file(&mut self, name: &str, content: impl Read, mode: u32) -> Result<(), Failure> {
        if self.is_excluded(name, false) {
            return Ok(());
        }
        let (item, content) = self.spool(content, mode)?;
        self.add(name, item, Some(content))
    }

    fn spool(&mut self, content: impl Read, mode: u32) -> Result<(Item, Content), Failure> {
        let offset = self.spool.stream_position().map_err(|error| no_room(FIELD, &error))?;
        let item = Item::of_stream(content, mode, &mut self.spool).map_err(|error| match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => no_room(FIELD, &error),
            _ => damaged(error),
        })?;
        Ok((item, Content::Spooled { offset }))
    }

    fn is_excluded(&self, name: &str, is_folder: bool) -> bool {
        !name.is_empty()
            && (self.excluded.cover(name, is_folder) || above(name).any(|folder| self.excluded.cover(folder, true)))
    }

    /// A later file takes the place of an earlier one, as when an archive is unpacked.
    fn add(&mut self, name: &str, item: Item, content: Option<Content>) -> Result<(), Failure> {
        if (name.is_empty() && item.kind.is_folder()) || self.is_excluded(name, item.kind.is_folder()) {
            return Ok(());
        }
        check_limits(FIELD, name, self.items.len())?;
        for folder in above(name) {
            // On the host, this would be written through a symlink.
            if !self.items.entry(folder.to_owned()).or_insert_with(|| Item::of(Kind::Folder, USUAL)).kind.is_folder() {
                return Err(refused(name, "which lies below a file or a symlink"));
            }
        }
        if self.items.get(name).is_some_and(|old| old.kind.is_folder() != item.kind.is_folder()) {
            return Err(refused(if name.is_empty() { "." } else { name }, "which is both a file and a folder"));
        }
        self.contents.extend(content.map(|content| (name.to_owned(), content)));
        self.items.insert(name.to_owned(), item);
        Ok(())
    }
}

fn above(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('/').map(|(slash, _)| &name[..slash])
}

fn below(at: &str, name: &str) -> String {
    [at, name].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/")
}

/// The place of a member that the archive calls `name`.
fn join(at: &str, name: &str) -> Result<String, Failure> {
    let parts: Vec<_> = name.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if parts.contains(&"..") || name.starts_with('/') {
        return Err(refused(name, "which would lie outside `path`")
            .hint(hint!("make the archive with names that start at its top, without `..` or a leading `/`")));
    }
    if name.contains('\0') {
        return Err(refused(name, "whose name has a NUL character"));
    }
    Ok(below(at, &parts.join("/")))
}

fn as_text(name: &[u8]) -> Result<String, Failure> {
    String::from_utf8(name.into()).map_err(|_| refused(&String::from_utf8_lossy(name), "whose name is not UTF-8"))
}

fn refused(name: &str, problem: impl Into<Text>) -> Failure {
    Failure::input(FIELD, text!("has {}, {}", value(name), problem.into()))
}

#[allow(clippy::needless_pass_by_value, reason = "it is given to `map_err`")]
fn damaged(error: io::Error) -> Failure {
    Failure::input(FIELD, text!("is not a whole tar, tar.gz or zip file: {}", quote(&error.to_string())))
}

fn no_room(field: &str, error: &io::Error) -> Failure {
    let folder = files::show(&std::env::temp_dir());
    Failure::input(field, text!("needs a temporary file in {}, which cannot be written: {}", folder, describe(error)))
}

fn temporary_file(field: &str) -> Result<File, Failure> {
    tempfile::tempfile().map_err(|error| no_room(field, &error))
}

/// `curl` knows this machine's proxies and certificate authorities. The URL may have a token, and so is no argument.
fn download(field: &str, url: &str) -> Result<File, Failure> {
    let mut file = temporary_file(field)?;
    let mut running = || {
        let mut curl = Command::new("curl");
        curl.args(["--disable", "--silent", "--show-error", "--fail", "--location", "--globoff", "--config", "-"]);
        curl.args(["--proto", "=http,https", "--connect-timeout", "60", "--speed-limit", "1", "--speed-time", "60"]);
        let mut curl = curl.stdin(Stdio::piped()).stdout(file.try_clone()?).stderr(Stdio::piped()).spawn()?;
        curl.stdin.take().map_or(Ok(()), |mut stdin| writeln!(stdin, "url = {}", serde_json::json!(url)))?;
        let output = curl.wait_with_output()?;
        file.rewind().map(|()| output)
    };
    let failure = Failure::input(field, "could not be downloaded")
        .hint(hint!("check that `curl` is installed on this machine, and that it can fetch the URL"));
    match running() {
        Ok(output) if output.status.success() => Ok(file),
        Ok(output) => Err(failure.quoting("curl says", &String::from_utf8_lossy(&output.stderr))),
        Err(error) => Err(failure.evidence(text!("`curl` could not be run: {}", describe(&error)))),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection, prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(28), ..ProptestConfig::default() })]

        #[test]
        fn a_tree_has_only_plain_names_below_its_own_folders(names in collection::vec("(a|b|/|\\.){0,6}", 0..5)) {
            let members = names.iter().map(|name| (name.clone(), Archive::Asset(Asset::Text(name.clone()))));
            if let Ok(tree) = Archive::Members(members.collect()).read(&[]) {
                prop_assert!(tree.is_folder());
                for name in tree.items.keys().filter(|name| !name.is_empty()) {
                    prop_assert!(name.split('/').all(|part| !matches!(part, "" | "." | "..")));
                    prop_assert!(above(name).all(|folder| tree.items[folder].kind == Kind::Folder));
                }
                prop_assert_eq!(tree.items.len() == 1, names.is_empty());
            }
        }
    }
}
