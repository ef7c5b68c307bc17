//! How long an input may be. Each limit is far above what people bring, and below what OpenSSH would refuse.

use crate::base::{Failure, files, hint, own, text};

pub const MAX_JUMP_HOSTS: usize = 16;

#[derive(Clone, Copy)]
pub enum Limit {
    /// A user name, a path or a URL.
    Name,
    /// A password, or a command that we build on. Windows allows a variable of the environment no more.
    Line,
    /// A command for the host's shell. Linux allows one argument of a program no more.
    Script,
}

impl Limit {
    /// A NUL ends a C string, so sshd drops the connection over one, and no path or argument can hold it.
    pub fn check(self, field: &str, given: Option<impl AsRef<str>>) -> Result<(), Failure> {
        let Some(given) = given else { return Ok(()) };
        let check_it = hint!("check that this is the value that you meant to give");
        let (bytes, hint) = match self {
            Self::Name => (4 * 1024, check_it),
            Self::Line => (32 * 1024, check_it),
            Self::Script => (128 * 1024, hint!("put a long script in a file on the host, and run that")),
        };
        if given.as_ref().len() >= bytes {
            let problem = text!("is too long: it must be under {}", own(files::size(bytes)));
            Err(Failure::input(field, problem).hint(hint))
        } else if given.as_ref().contains('\0') {
            Err(Failure::input(field, "contains a NUL character, which it cannot carry")
                .hint(hint!("remove it; text that was read from a UTF-16 file as UTF-8 is full of them")))
        } else {
            Ok(())
        }
    }
}
