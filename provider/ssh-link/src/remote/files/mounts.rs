//! What is mounted at some paths and above them, by Linux's /proc/self/mountinfo.

use super::paths;
use crate::host::shell::script::word;

/// Each mount point as that file spells it, and whether it is read-only. A later one hides an earlier one.
pub struct Mounts<'a>(Vec<(&'a str, bool)>);

impl<'a> Mounts<'a> {
    /// The arguments with which `grep -F` finds the lines that bear on the folder `base` and on what is below it.
    pub fn patterns(base: &str) -> String {
        let above = paths::above(base).map(|folder| format!(" {} r", spelled(folder)));
        let patterns = above.chain([format!(" {}", spelled(base))]).map(|pattern| format!("-e {}", word(&pattern)));
        patterns.collect::<Vec<_>>().join(" ")
    }

    pub fn parse(lines: &'a str) -> Self {
        let mount = |line: &'a str| {
            let mut fields = line.split(' ').skip(4);
            Some((fields.next()?, fields.next()?.starts_with("ro")))
        };
        Self(lines.lines().filter_map(mount).collect())
    }

    pub fn has_one_at(&self, path: &str) -> bool {
        let path = spelled(path);
        self.0.iter().any(|(point, _)| *point == path)
    }

    /// The `test -w` of `BusyBox` does not see this.
    pub fn make_read_only(&self, path: &str) -> bool {
        let path = spelled(path);
        let holding = self.0.iter().filter(|(point, _)| paths::below(point, &path).is_some());
        holding.max_by_key(|(point, _)| point.len()).is_some_and(|(_, is_read_only)| *is_read_only)
    }
}

fn spelled(path: &str) -> String {
    path.replace('\\', r"\134").replace(' ', r"\040").replace('\t', r"\011").replace('\n', r"\012")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_and_latest_mount_counts() {
        let lines = "1 0 8:1 / / ro,relatime - ext4\n2 1 0:1 /x /a\\040b ro - ext4\n3 2 0:2 / /a\\040b rw - tmpfs\nodd";
        let mounts = Mounts::parse(lines);
        let answers =
            ["/a b", "/a b/c", "/a bc", "/x"].map(|path| (mounts.has_one_at(path), mounts.make_read_only(path)));
        assert_eq!(answers, [(true, false), (false, false), (false, true), (false, true)]);
    }
}
