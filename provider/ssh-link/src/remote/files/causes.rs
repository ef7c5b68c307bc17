//! Why a program on the host could not store a file, from its words in the C locale.

use crate::base::{Hint, Text, hint, quote, text};

/// What is wrong, as a clause, and what to do about it.
pub fn in_complaint(stderr: &str) -> Option<(Text, Hint)> {
    if let Some(missing) = missing_program(stderr) {
        return Some(missing);
    }
    // The reason ends a line, after any name of a file. The first is the cause of the others.
    stderr.lines().find_map(|line| of_reason(&line.rsplit(": ").next().unwrap_or_default().to_lowercase()))
}

pub fn missing_program(stderr: &str) -> Option<(Text, Hint)> {
    let endings = [": not found", ": command not found", ": inaccessible or not found"];
    let name =
        stderr.lines().find_map(|line| endings.iter().find_map(|end| line.strip_suffix(end))?.rsplit(' ').next())?;
    Some((
        text!("it has no `{}`", quote(name)),
        hint!("install `{}` there, with a command that this resource depends on", quote(name)),
    ))
}

pub fn make_room() -> Hint {
    hint!("make room for a second copy of what has changed; `df` and `df -i` show what is left")
}

fn of_reason(reason: &str) -> Option<(Text, Hint)> {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| reason.contains(phrase));
    let (cause, hint) = if says(&["no space left", "wrote only", "short write"]) {
        ("its disk is full", make_room())
    } else if says(&["quota exceeded", "file too large", "size limit exceeded"]) {
        (
            "this user has reached a limit",
            hint!("raise the user's disk quota, or the limit on file size that `ulimit -f` shows"),
        )
    } else if says(&["read-only file system"]) {
        ("the file system is read-only", hint!("mount it for writing, or choose another `path`"))
    } else if says(&["permission denied"]) {
        ("this user may not write there", hint!("set `sudo: true`, or give this user write access to the folder"))
    } else if says(&["not permitted"]) {
        (
            "the change is not permitted",
            hint!("if `lsattr` shows an `i` or an `a`, take that off with `chattr`; if not, set `sudo: true`"),
        )
    } else if says(&["resource busy"]) {
        ("something is mounted there", hint!("unmount it, or mount it for writing"))
    } else if says(&["text file busy"]) {
        (
            "a program that it cannot replace is running",
            hint!("stop that program first, or set `sudo: true` if its folder is root's"),
        )
    } else if says(&["name too long"]) {
        ("a name is too long for its file system", hint!("shorten that name; most file systems take 255 bytes"))
    } else {
        return None;
    };
    Some((cause.into(), hint))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reason_counts_and_a_files_name_does_not() {
        for (stderr, expected) in [
            ("sh: 12: tar: not found", Some("it has no `tar`")),
            ("sh: line 1: tar: command not found", Some("it has no `tar`")),
            ("tar: a: Wrote only 512 of 10240 bytes\ntar: b: Cannot open: Permission denied", Some("its disk is full")),
            ("cat: write error: Quota exceeded", Some("this user has reached a limit")),
            (
                "mkdir: can't create directory 'no space left: x': Read-only file system",
                Some("the file system is read-only"),
            ),
            ("mv: cannot move 'permission denied': Input/output error", None),
        ] {
            assert_eq!(in_complaint(stderr).map(|(cause, _)| cause.plain()).as_deref(), expected, "{stderr}");
        }
    }
}
