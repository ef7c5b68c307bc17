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

pub struct Room<'a> {
    /// A folder that has all the others below it.
    pub base: &'a str,
    pub survey: &'a Survey,
    pub is_root: bool,
    /// Whether the content can be compressed.
    pub shrinks: bool,
}

impl<'a> Room<'a> {
    /// The commands that fail for lack of room. `needs` has folders, with the bytes that come to them.
    pub fn checks(&self, needs: impl Iterator<Item = (&'a str, u64)>) -> Vec<String> {
        let mut by_disk: BTreeMap<&str, u64> = BTreeMap::new();
        for (folder, bytes) in needs {
            let mut upwards = [folder].into_iter().chain(paths::above(folder));
            let top = upwards.find(|folder| *folder == self.base || self.survey.at(folder).is_mount_point);
            *by_disk.entry(top.unwrap_or(folder)).or_default() += bytes;
        }
        by_disk.retain(|_, bytes| *bytes >= MIN_CHECKED_BYTES);
        let [is_root, shrinks] = [self.is_root, self.shrinks].map(|is_so| if is_so { "yes" } else { "" });
        let defining =
            (!by_disk.is_empty()).then(|| format!("{}is_root={is_root} shrinks={shrinks}", trimmed(FUNCTIONS)));
        let check = |(top, bytes): (&str, u64)| format!("has_room {} {}", word(top), bytes / 1024);
        defining.into_iter().chain(by_disk.into_iter().map(check)).collect()
    }
}

/// From what `has_room` has printed.
pub fn lacking(printed: &str, is_secret: bool) -> Failure {
    let mut fields = printed.splitn(3, ' ');
    let mut size =
        || megabytes(fields.next().and_then(|kib| kib.parse::<u64>().ok()).unwrap_or(0).saturating_mul(1024));
    let (needed, free) = (size(), size());
    let needed = if is_secret { "".into() } else { text!("they need {}, and ", needed) };
    Failure::new(Stage::Files, Cause::Fatal, "the host could not store the files, since its disk is full")
        .evidence(text!("{}{} has {} free", needed, value(fields.next().unwrap_or_default()), free))
        .evidence("none was changed")
        .hint(causes::make_room())
}
