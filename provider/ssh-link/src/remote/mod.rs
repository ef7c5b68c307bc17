//! Working on a host: running commands, and placing files and images.
//!
//! Commands and files go through a `sh` that we keep running there and send scripts to. That needs nothing installed, works under any
//! login shell, keeps users' text out of every process's arguments, and costs one round trip for each request.

pub mod command;
pub mod files;
mod host;
pub mod images;
mod login;
mod shell;
mod site;
mod visit;

pub use self::{
    login::{Destination, Hosts, Patience, Unreached},
    site::Site,
    visit::{Interruption, Visit},
};
