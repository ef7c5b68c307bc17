//! The little of Docker's API that a tunnel has to know.

mod daemon;
pub mod empty;
pub mod http;

pub use daemon::Daemon;
