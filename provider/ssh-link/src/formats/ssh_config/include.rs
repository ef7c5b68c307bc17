//! Finding the files that an `Include` names.

use std::path::{Component, Path, PathBuf, is_separator};

use glob::Pattern;

use super::MAX_FILES;
use crate::base::{descriptors, files};

/// The matching files in the order of glob(3), and at most one more than the limit allows.
pub fn find(pattern: &str, folder: &Path) -> Vec<PathBuf> {
    let (base, rest) = if pattern.starts_with('~') {
        let (home, rest) = pattern.split_once(is_separator).unwrap_or((pattern, ""));
        (files::expand_home(home), rest)
    } else {
        (folder.into(), pattern)
    };
    // To the `glob` crate `**` is a whole tree. To OpenSSH it is `*`.
    let mut flat: Vec<char> = rest.chars().collect();
    flat.dedup_by(|a, b| *a == '*' && *b == '*');
    let full = Path::new(&Pattern::escape(&base.to_string_lossy())).join(String::from_iter(flat));
    let mut found: Vec<_> = match glob::glob(&full.to_string_lossy()) {
        Ok(paths) => paths
            .filter_map(|found| found.inspect_err(|error| descriptors::note(error.error())).ok())
            .filter(|path| !is_hidden(path, &full))
            .take(MAX_FILES + 1)
            .collect(),
        Err(_) => vec![base.join(rest)],
    };
    found.retain(|path| path.exists() && !path.is_dir());
    found.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    found
}

/// A wildcard does not match a leading dot. The crate's option for this panics on a name that is not UTF-8.
fn is_hidden(path: &Path, pattern: &Path) -> bool {
    let dotted = |part: Component| part.as_os_str().as_encoded_bytes().starts_with(b".");
    path.components().zip(pattern.components()).any(|(name, wanted)| dotted(name) && !dotted(wanted))
}
