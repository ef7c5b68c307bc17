//! From a route to a logged-in session: carriers, the two clients, pacing and the dialer.

mod attempt;
mod banner;
mod batched_logins;
mod builtin;
mod carrier;
mod dialer;
#[cfg(test)]
#[cfg(unix)]
pub(crate) mod fake;
mod jump_host;
mod liveness;
mod mismatch;
mod network;
#[cfg(unix)]
mod openssh;
mod retry;
mod shared_login;
mod sign_in;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod verdict;

pub(crate) use self::{
    attempt::Attempt,
    retry::{AFTER_REJECTION, REJECTION_PATIENCE},
};
pub use self::{attempt::Purpose, dialer::Dialer, shared_login::SharedLogin};
