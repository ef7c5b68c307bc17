//! Retrying without getting locked out.

mod pacer;
mod policy;

pub use pacer::Pacer;
pub use policy::{HEDGE_AFTER, REJECTION_PATIENCE};
