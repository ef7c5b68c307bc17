//! The formats of other programs, read with no network and no policy.

pub mod algorithms;
pub mod http;
pub mod keys;
pub mod known_hosts;
pub mod revoked_keys;
pub mod ssh_config;
pub mod tokens;
