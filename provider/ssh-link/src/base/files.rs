//! Reading the user's files: `~`, size limits and encodings.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    time::Duration,
};

use super::{Cause, Failure, Stage, Text, describe, descriptors, hint, text, value};

/// For a `Match exec` or a network file system that hangs.
const READING_LIMIT: Duration = Duration::from_secs(60);

/// Runs `work`, which reads files, without holding up the streams on the runtime's thread. `what` names the files.
pub(crate) async fn off_thread<T: Send + 'static>(
    what: &'static str,
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let reading = tokio::task::spawn_blocking(|| descriptors::watching(work));
    tokio::time::timeout(READING_LIMIT, reading).await.ok().and_then(Result::ok).unwrap_or_else(|| {
        Err(Failure::new(Stage::Input, Cause::Fatal, text!("reading {} did not finish", what))
            .hint(hint!("check for a `Match exec` command or a network file system that hangs")))
    })
}

pub(crate) fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

pub fn expand_home(path: &str) -> PathBuf {
    let Some(rest) = path.strip_prefix('~') else { return path.into() };
    let (user, rest) = rest.split_once(std::path::is_separator).unwrap_or((rest, ""));
    let home = if user.is_empty() { Some(home()) } else { home_of(user) };
    home.map_or_else(|| path.into(), |home| home.join(rest))
}

#[cfg(unix)]
fn home_of(user: &str) -> Option<PathBuf> {
    Some(nix::unistd::User::from_name(user).ok()??.dir)
}

#[cfg(not(unix))]
fn home_of(_user: &str) -> Option<PathBuf> {
    None
}

/// Reads a text file of at most `limit` bytes.
pub(crate) fn read(path: &Path, limit: usize) -> io::Result<String> {
    read_bytes(path, limit).map(|bytes| decode(&bytes))
}

pub(crate) fn read_bytes(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    // Opening a pipe that has no writer would block for ever.
    #[cfg(unix)]
    if std::os::unix::fs::FileTypeExt::is_fifo(&path.metadata()?.file_type()) {
        return Err(io::Error::other("it is a pipe, and we read the file again at each connection"));
    }
    let mut bytes = Vec::new();
    File::open(path).inspect_err(descriptors::note)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than {}", size(limit))));
    }
    Ok(bytes)
}

/// UTF-8, or whatever a byte order mark says: PowerShell writes UTF-16.
pub(crate) fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// A limit that is a whole number of KiB or MiB, in words.
pub(crate) fn size(bytes: usize) -> String {
    if bytes >= 1 << 20 { format!("{} MiB", bytes >> 20) } else { format!("{} KiB", bytes >> 10) }
}

/// A path as part of a message.
pub(crate) fn show(path: &Path) -> Text {
    value(path.display())
}

pub(crate) fn unreadable(field: &str, path: &Path, error: &io::Error) -> Failure {
    Failure::input(field, text!("names {}, which cannot be read: {}", show(path), describe(error))).hint(hint!(
        "the file must be there on every machine that runs this stack; a relative path starts at the project"
    ))
}
