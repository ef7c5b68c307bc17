//! The built-in client, on russh.

mod algorithms;
mod channels;
mod handler;
mod handshake;
mod inbox;
mod login;
mod stall;
mod wire;

pub use algorithms::is_legacy;
#[cfg(unix)]
pub use algorithms::list_algorithms;
pub use handshake::establish;
