//! SSH with no Pulumi in it: connections, waiting for a host, tunnels, and the diagnosis of what fails.

mod banner;
mod builtin;
mod carrier;
pub mod cleanup;
mod credentials;
mod dialer;
mod digest;
mod docker;
mod failure;
mod files;
#[cfg(windows)]
mod job;
mod keys;
mod known_hosts;
mod login_advice;
#[cfg(unix)]
mod openssh;
mod process;
mod retry;
mod route;
mod session;
mod shell;
pub mod spec;
mod ssh_config;
mod sync;
mod target;
mod trace;
mod trust;
pub mod tunnel;
pub mod wait;

pub use dialer::Dialer;
pub use digest::digest;
pub use failure::{Cause, Failure, Place, Stage};
pub use session::Peer;
pub use shell::quote as shell_quote;
pub use target::Target;
pub use trace::Step;
pub use trust::Pins;

/// Where progress and trouble are shown.
pub trait Reporter: Send + Sync {
    /// What we are waiting for. Each status replaces the one before.
    fn status(&self, text: &str);
    fn warn(&self, text: &str);
    /// The whole diagnosis of an attempt that will be retried.
    fn debug(&self, text: &str);
}
