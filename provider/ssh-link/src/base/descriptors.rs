//! Running out of file descriptors, which must never be reported as a fault of the host or of an input.

use std::{cell::Cell, io};

use super::{Cause, Failure, Stage, hint};

thread_local! {
    static RAN_OUT: Cell<bool> = const { Cell::new(false) };
}

pub fn ran_out(error: &io::Error) -> bool {
    #[cfg(unix)]
    const CODES: [i32; 2] = [nix::libc::EMFILE, nix::libc::ENFILE];
    // ERROR_TOO_MANY_OPEN_FILES and WSAEMFILE.
    #[cfg(windows)]
    const CODES: [i32; 2] = [4, 10024];
    error.raw_os_error().is_some_and(|code| CODES.contains(&code))
}

/// For calls whose errors do not say why they failed, such as a name lookup.
pub fn are_exhausted() -> bool {
    socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).is_err_and(|error| ran_out(&error))
}

/// `usual`, unless `error` says that they have run out.
pub fn failure_or(error: &io::Error, stage: Stage, usual: Failure) -> Failure {
    if ran_out(error) { failure(stage) } else { usual }
}

pub fn failure(stage: Stage) -> Failure {
    let failure = Failure::new(stage, Cause::Local, "the plugin ran out of file descriptors");
    #[cfg(unix)]
    let failure =
        failure.evidence(super::text!("its limit: {} open files", rlimit::Resource::NOFILE.get_soft().unwrap_or(0)));
    failure.hint(hint!(
        "lower Pulumi's `--parallel`, or raise the hard limit behind `ulimit -n`: `nofile` in limits.conf, \
         `LimitNOFILE` for a systemd service, or `--ulimit nofile` for a container"
    ))
}

/// Runs blocking `work` that reads files. Many of those files are optional, so one that could not be opened for want of
/// a descriptor would pass for absent. If [`note`] saw that happen, the result is thrown away.
pub(super) fn watching<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    RAN_OUT.set(false);
    let result = work();
    if RAN_OUT.get() { Err(failure(Stage::Resolve)) } else { result }
}

pub fn note(error: &io::Error) {
    RAN_OUT.set(RAN_OUT.get() || ran_out(error));
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn work_that_missed_a_file_for_want_of_a_descriptor_is_not_trusted() {
        let read = |code| {
            watching(|| {
                note(&io::Error::from_raw_os_error(code));
                Ok(())
            })
        };
        assert_eq!(read(nix::libc::EMFILE).unwrap_err().cause, Cause::Local);
        assert!(read(nix::libc::ENOENT).is_ok());
    }
}
