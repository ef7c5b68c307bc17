//! The built-in client, on russh.

mod algorithms;
mod banner;
mod channels;
mod handler;
mod handshake;
mod inbox;
mod login;
mod wire;

pub use handshake::establish;
