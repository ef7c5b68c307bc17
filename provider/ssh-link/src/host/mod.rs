//! Getting to a host in order to work on it: one login for all resources, the shells on it, and whether it is gone.
//!
//! Work goes through a `sh` that we keep running there and send scripts to. That needs nothing installed, works under any
//! login shell, keeps users' text out of every process's arguments, and costs one round trip for each request.

mod client;
mod destination;
mod elevation;
mod identity;
pub mod journal;
mod login;
mod presence;
pub(crate) mod shell;
#[cfg(test)]
#[cfg(unix)]
mod tests;

pub use self::{
    client::HostClient,
    destination::{Destination, HostLogins, Patience},
    identity::HostId,
    presence::ConnectFailure,
};
pub(crate) use self::{client::needs_sh, presence::Presence};
