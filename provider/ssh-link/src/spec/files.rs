//! Where files go on the host, and whose they are.

use super::{Limit, filled};
use crate::base::{Failure, hint};

pub fn check_owner(field: &str, name: Option<&str>) -> Result<(), Failure> {
    Limit::Name.check(field, name)?;
    if name.is_some_and(|name| name.starts_with('-') || name.contains(|c: char| c == ':' || c.is_control())) {
        return Err(Failure::input(field, "is neither a name nor a number")
            .hint(hint!("give the user in `owner` and the group in `group`, each by itself")));
    }
    Ok(())
}

/// `None` if no mode is given.
pub fn parse_mode(mode: Option<&String>) -> Result<Option<u32>, Failure> {
    let parse = |text: &str| {
        let digits = text.strip_prefix("0o").unwrap_or(text);
        let is_octal = digits.len() >= 3 && digits.bytes().all(|digit| digit.is_ascii_digit());
        u32::from_str_radix(digits, 8).ok().filter(|mode| is_octal && *mode <= 0o7777).ok_or_else(|| {
            Failure::input("mode", "is not an octal file mode")
                .hint(hint!("write it as three or four digits from 0 to 7, such as \"0644\""))
        })
    };
    filled(mode).map(parse).transpose()
}

pub fn check_host_path(path: &str) -> Result<(), Failure> {
    if path.split('/').any(|name| name == "..") {
        return Err(Failure::input("path", "has `..` in it, which leads elsewhere after a symlink")
            .hint(hint!("write the path without `..`")));
    }
    check_readable_path(path)
}

/// For a file that is only read, where `..` does no harm.
pub fn check_readable_path(path: &str) -> Result<(), Failure> {
    if path.trim().is_empty() {
        return Err(Failure::input("path", "is empty"));
    }
    Limit::Name.check("path", Some(path)).and_then(|()| check_home("path", path))
}

/// A shell would read `~app` or `$HOME` as a home. We would make a folder of that name.
pub(super) fn check_home(field: &str, path: &str) -> Result<(), Failure> {
    if matches!(path.split('/').next(), Some("$HOME" | "${HOME}")) {
        return Err(Failure::input(field, "starts with `$HOME`, and no variable is expanded there")
            .hint(hint!("start it with `~/` for the home of the user who logs in")));
    }
    if path.strip_prefix('~').is_some_and(|rest| !rest.is_empty() && !rest.starts_with('/')) {
        return Err(Failure::input(field, "starts with `~` and a name, and only the login's own `~/` is understood")
            .hint(hint!("write that user's home out, such as /home/app")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mode_is_octal_however_it_is_written() {
        let parse = |text: &str| parse_mode(Some(&text.to_owned())).ok();
        for text in ["644", "0644", "0o644", " 0644\n", "00644"] {
            assert_eq!(parse(text), Some(Some(0o644)), "{text}");
        }
        for text in ["rw-r--r--", "0o", "6", "0888", "+644", "17777", "u+x", "０６４４"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
