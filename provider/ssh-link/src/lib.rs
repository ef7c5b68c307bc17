//! SSH with no Pulumi in it: connections, waiting for a host, commands, files, tunnels, and the diagnosis of what fails.
//!
//! Each folder is a layer that uses only those before it. tools/check_layers.py holds the order.

pub mod base;
pub mod connect;
mod docker;
mod formats;
pub mod host;
mod pool;
pub mod remote;
pub mod route;
pub mod session;
pub mod spec;
pub mod tunnel;
pub mod wait;
