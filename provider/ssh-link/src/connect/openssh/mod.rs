//! The system's `ssh` as the client.
//!
//! We open the byte stream ourselves and hand it to an `ssh` control master, so routes, pacing and host key rules are
//! the same as for the built-in client. `ssh` does the key exchange and the login, and the `openssh` crate opens
//! streams through its control socket.

mod forwards;
mod log;
mod master;
mod relay;
mod streams;
mod workspace;

pub use master::establish;

const BUFFER_BYTES: usize = 64 * 1024;
