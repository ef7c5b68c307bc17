//! The ways to run the binary: as the engine's plugin, or as a command of the user's.

pub mod exec;
pub mod probe;
pub mod serve;
mod service;
