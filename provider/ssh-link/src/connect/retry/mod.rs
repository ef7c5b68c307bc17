//! Retrying without getting locked out.

mod pacer;
mod password;
mod policy;

pub use pacer::Pacer;
pub use password::{PasswordBudget, PasswordLimit, PasswordSetback};
pub use policy::{HEDGE_AFTER, REJECTION_PATIENCE};
