//! How several of our processes share one address: parallel previews, or an old and a new configuration in one run.
//!
//! Each process also listens on a socket or pipe of its own, which shows its siblings that it is alive, and whose name
//! tells its [`Role`]. Other versions of the plugin rely on how this works, so it is frozen.
//!
//! Where the address is a port or a pipe, a process can hand a client over to a sibling: it connects to that one's
//! own listener, sends the byte [`HAND_OVER`], and relays.

#[cfg(unix)]
mod folder_watch;
#[cfg(windows)]
mod owner;
#[cfg(windows)]
mod pipe_client;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::{LocalListener, Membership, Port};
#[cfg(windows)]
pub use windows::{LocalListener, Membership, Port};

pub const HAND_OVER: u8 = b'H';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The tunnel of a Pulumi operation.
    Operation,
    /// The tunnel of `exec`. An operation may know of a newer machine, so this serves clients only while none is alive.
    Fallback,
    /// A fallback that leads to no host, and so leaves a socket's address even with another fallback.
    Standby,
}
