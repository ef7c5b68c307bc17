//! Working on a host: running commands, placing files and images, releasing them, and reading.

pub mod command;
pub mod compose;
pub mod files;
pub mod images;
pub mod read;
pub mod release;
mod upload;
