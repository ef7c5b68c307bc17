//! Retrying without getting locked out.

mod pacer;
mod password;
mod policy;
#[cfg(test)]
mod tests;

pub use pacer::Pacer;
pub use password::{PasswordBudget, PasswordLimit, PasswordSetback};
pub use policy::{AFTER_REJECTION, HEDGE_AFTER, Pace, REJECTION_PATIENCE};
