//! Refusing a copy for which a disk has no room, before it is sent.

use std::collections::BTreeMap;

use super::{causes, paths, survey::Survey};
use crate::{
    base::{Cause, Failure, Stage, text, value},
    host::shell::script::{trimmed, word},
    remote::upload::megabytes,
};

const FUNCTIONS: &str = include_str!("room.sh");
/// Less is sent sooner than `df` is asked.
const MIN_CHECKED_BYTES: u64 = 1 << 20;

/// The commands that fail for lack of room. `needs` has folders at or below `base`, with the bytes that come to them.
pub fn checks<'a>(
    needs: impl Iterator<Item = (&'a str, u64)>,
    base: &'a str,
    survey: &Survey,
    is_root: bool,
) -> Vec<String> {
    let mut by_disk: BTreeMap<&str, u64> = BTreeMap::new();
    for (folder, bytes) in needs {
        let mut upwards = [folder].into_iter().chain(paths::above(folder));
        let top = upwards.find(|folder| *folder == base || survey.at(folder).is_mount_point).unwrap_or(folder);
        *by_disk.entry(top).or_default() += bytes;
    }
    by_disk.retain(|_, bytes| *bytes >= MIN_CHECKED_BYTES);
    let defining = (!by_disk.is_empty()).then(|| trimmed(FUNCTIONS) + ":");
    let root = if is_root { "root" } else { "''" };
    let check = |(top, bytes): (&str, u64)| format!("has_room {} {} {root}", word(top), bytes / 1024);
    defining.into_iter().chain(by_disk.into_iter().map(check)).collect()
}

/// From what `has_room` has printed.
pub fn lacking(printed: &str) -> Failure {
    let mut fields = printed.splitn(3, ' ');
    let mut size =
        || megabytes(fields.next().and_then(|kib| kib.parse::<u64>().ok()).unwrap_or(0).saturating_mul(1024));
    let (needed, free) = (size(), size());
    Failure::new(Stage::Files, Cause::Fatal, "the host could not store the files, since its disk is full")
        .evidence(text!("they need {}, and {} has {} free", needed, value(fields.next().unwrap_or_default()), free))
        .evidence("none was changed")
        .hint(causes::make_room())
}
