//! When a logged-in link counts as dead, and what we say then, with either client.

use std::time::Duration;

/// A quiet server is sent a keepalive this often. Silence is counted in these steps, so that a suspended process does
/// not wake to find every link dead.
pub const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(5);
pub const DEAD_AFTER_INTERVALS: u32 = 4;

pub const WENT_SILENT: &str = "the server did not answer keepalives for 20 s";
pub const CLOSED_BY_SERVER: &str = "the server closed the connection";
