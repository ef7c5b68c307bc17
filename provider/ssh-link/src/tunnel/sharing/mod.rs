//! How several of our processes share one address: parallel previews, or an old and a new configuration in one run.
//!
//! Each process has a door of its own, which shows its siblings that it is alive. Other versions of the plugin rely on
//! how this works, so it is frozen.
//!
//! A door's name tells whether it belongs to a stand-in (`exec`), whose configuration may be older than an operation's.
//! A stand-in serves clients only while no operation's process is alive.
//!
//! Where the address is a port or a pipe, a process can hand a client over to a sibling: it connects to that one's
//! door, sends the byte [`HAND_OVER`], and relays.

#[cfg(windows)]
mod owner;
#[cfg(windows)]
mod pipe_client;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::{Door, Membership, Port};
#[cfg(windows)]
pub use windows::{Door, Membership, Port};

pub const HAND_OVER: u8 = b'H';
