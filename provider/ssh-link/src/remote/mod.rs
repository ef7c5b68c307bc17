//! Working on a host: running commands, and placing files and images.

pub mod command;
pub mod files;
pub mod images;
