//! Reading the user's files: `~`, size limits and encodings.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use crate::{Failure, failure::describe, keys};

pub fn home() -> PathBuf {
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
pub fn read(path: &Path, limit: usize) -> io::Result<String> {
    // Opening a pipe that has no writer would block for ever.
    #[cfg(unix)]
    if std::os::unix::fs::FileTypeExt::is_fifo(&path.metadata()?.file_type()) {
        return Err(io::Error::other("it is a pipe, and we read the file again at each connection"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        let limit = if limit >= 1 << 20 { format!("{} MiB", limit >> 20) } else { format!("{} KiB", limit >> 10) };
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than {limit}")));
    }
    Ok(keys::decode_text(&bytes))
}

pub fn unreadable(field: &str, path: &Path, error: &io::Error) -> Failure {
    Failure::input(field, format!("names {}, which cannot be read: {}", path.display(), describe(error)))
        .hint("the file must be there on every machine that runs this stack; a relative path starts at the project")
}
