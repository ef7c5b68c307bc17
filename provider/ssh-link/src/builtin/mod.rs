//! The built-in client, on russh.

mod algorithms;
mod channels;
mod handler;
mod handshake;
mod inbox;
mod login;
mod wire;

pub use algorithms::{is_legacy, list_algorithms};
pub use handshake::establish;
