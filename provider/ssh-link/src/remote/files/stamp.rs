//! Telling from their metadata that local files have not changed since they were read.

use std::{
    fs::Metadata,
    time::{Duration, SystemTime},
};

use xxhash_rust::xxh3::xxh3_128;

/// Some file systems keep times in steps of this, so a file that has just changed can change again unseen.
const TIME_STEP: Duration = Duration::from_secs(2);

/// Of some files, before they are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp(Option<u128>);

impl Stamp {
    pub fn empty() -> Self {
        Self(Some(0))
    }

    pub fn of(metadata: &Metadata) -> Self {
        let mut stamp = Self::empty();
        stamp.add("", metadata);
        stamp
    }

    pub fn add(&mut self, name: &str, metadata: &Metadata) {
        let is_settled = |changed: &SystemTime| changed.elapsed().is_ok_and(|age| age > TIME_STEP);
        let facts = last_change(metadata).filter(|(changed, _)| is_settled(changed));
        let hash = facts.map(|facts| xxh3_128(format!("{facts:?} {} {name}", metadata.len()).as_bytes()));
        // A sum, since a folder's entries come in no fixed order.
        self.0 = self.0.zip(hash).map(|(sum, hash)| sum.wrapping_add(hash));
    }

    pub fn is_reliable(self) -> bool {
        self.0.is_some()
    }
}

/// With the file's device and inode. Unlike the time of the last write, no program can set this one.
#[cfg(unix)]
fn last_change(metadata: &Metadata) -> Option<(SystemTime, [u64; 2])> {
    use std::os::unix::fs::MetadataExt;
    let since_1970 = Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
    Some((SystemTime::UNIX_EPOCH.checked_add(since_1970)?, [metadata.dev(), metadata.ino()]))
}

#[cfg(not(unix))]
fn last_change(_: &Metadata) -> Option<(SystemTime, [u64; 2])> {
    None
}
