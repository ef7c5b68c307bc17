//! From a route to a logged-in session: carriers, the two clients, pacing and the dialer.

mod attempt;
mod banner;
mod builtin;
mod carrier;
mod dialer;
#[cfg(test)]
#[cfg(unix)]
pub(crate) mod fake;
mod jump_host;
mod network;
#[cfg(unix)]
mod openssh;
mod retry;
mod shared_login;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod verdict;

pub(crate) use self::{attempt::Attempt, retry::REJECTION_PATIENCE};
pub use self::{attempt::Purpose, dialer::Dialer};
