//! The built-in client, on russh.

mod channel;
mod connection;
mod handler;
mod handshake;
mod login;
mod wire;

pub use handshake::establish;
