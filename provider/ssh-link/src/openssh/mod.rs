//! The system's `ssh` as the client.
//!
//! We open the byte stream ourselves and hand it to an `ssh` control master, so routes, pacing and host key rules are
//! the same as for the built-in client. `ssh` does the key exchange and the login, and the `openssh` crate opens
//! streams through its control socket.

mod config;
mod log;
mod master;
mod streams;
mod workspace;

pub use config::settings;
pub use master::establish;

use crate::{Failure, failure::describe};

fn cannot_run(error: &std::io::Error) -> Failure {
    Failure::input("connection.client", format!("is \"openssh\", but `ssh` could not be run: {}", describe(error)))
        .hint("install the OpenSSH client and put it on PATH, or remove `client` to use the built-in one")
}
