//! The inputs as users write them. Doc comments on these types become the schema's descriptions.

mod address;
mod command;
mod connection;
mod files;
mod forwards;
mod image;
mod limits;
mod proxy_url;
mod secret;
mod sudo;
mod target;
mod waiting;

pub use address::Address;
pub(crate) use address::check_host;
pub use command::{Logging, Reboot, check_command, check_surroundings};
pub use connection::{Client, Connection, HostKeyChecking, SshHost};
pub use files::{check_host_path, check_owner, check_readable_path, parse_mode};
pub(crate) use forwards::forward_field;
pub use forwards::port_variable;
pub use image::{DockerDaemon, ImageName, ImageReference};
pub use limits::Limit;
pub(crate) use limits::MAX_JUMP_HOSTS;
pub use proxy_url::{ProxyKind, ProxyUrl};
pub use secret::Secret;
pub use sudo::Sudo;
pub use target::{DockerTarget, Listen, Targets};
pub use waiting::{Until, Waiting};

/// The text without stray spaces, unless it is blank.
pub fn filled(text: Option<&String>) -> Option<&str> {
    text.map(|text| text.trim()).filter(|text| !text.is_empty())
}

/// A number of seconds as a duration, capped where deadlines would overflow.
pub fn seconds(value: f64) -> std::time::Duration {
    std::time::Duration::try_from_secs_f64(value.min(1e9)).unwrap_or_default()
}
