//! Absolute paths on the host, with no `.`, `..` or slash at the end.

/// The folder and the name in it. `None` for `/`.
pub fn split(path: &str) -> Option<(&str, &str)> {
    let (folder, name) = path.rsplit_once('/').filter(|(_, name)| !name.is_empty())?;
    Some((if folder.is_empty() { "/" } else { folder }, name))
}

/// The folders above `path`, nearest first.
pub fn above(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(split(path), |(folder, _)| split(folder)).map(|(folder, _)| folder)
}

/// An empty `name` stands for `folder` itself.
pub fn join(folder: &str, name: &str) -> String {
    if name.is_empty() { folder.to_owned() } else { format!("{}/{name}", folder.trim_end_matches('/')) }
}

/// The reverse of [`join`].
pub fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    if path == folder { Some("") } else { path.strip_prefix(folder.trim_end_matches('/'))?.strip_prefix('/') }
}

/// Whether one is at or below the other.
pub fn overlap(one: &str, other: &str) -> bool {
    below(one, other).is_some() || below(other, one).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_root_folder_is_no_special_case() {
        assert_eq!(above("/a/b c/d").collect::<Vec<_>>(), ["/a/b c", "/a", "/"]);
        assert_eq!([join("/", "a"), join("/a", "b"), join("/", "")], ["/a", "/a/b", "/"]);
        assert_eq!([below("/", "/a"), below("/a", "/a"), below("/a", "/ab")], [Some("a"), Some(""), None]);
    }
}
