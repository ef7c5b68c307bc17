//! ssh_config, read as OpenSSH reads it.
//!
//! The `ssh2-config` crate supports neither `Match` nor tokens, so it cannot agree with `ssh -G`.
//!
//! We are more lenient than `ssh` in one way: a mistake in an option that we do not use, or that does not
//! apply to the host, is no error. The file may have been written for any version of OpenSSH.

mod criteria;
#[cfg(unix)]
mod dump;
mod include;
mod line;
mod local;
mod options;
mod reader;
mod settings;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod tokens;

use std::{path::PathBuf, time::Duration};

#[cfg(unix)]
pub use dump::from_dump;
pub use local::local_user;
#[cfg(unix)]
pub use options::refusal_hint;
use reader::Root;

use crate::base::{Cause, Failure, Hint, Stage, Text, files};

pub const MAX_FILE_BYTES: usize = 1024 * 1024;
pub const MAX_INCLUDE_DEPTH: usize = 16;
/// Files read in all. A file counts each time it is included.
pub const MAX_FILES: usize = 1000;
pub const MAX_TOTAL_BYTES: usize = 8 * MAX_FILE_BYTES;
/// `IdentityFile` lines that apply to one host, and likewise `CertificateFile` lines, as in OpenSSH.
pub const MAX_IDENTITIES: usize = 100;

/// `user` and `port` are as on ssh's command line: they win, and they feed `Match` and tokens.
#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    pub host: &'a str,
    pub user: Option<&'a str>,
    pub port: Option<u16>,
    pub default_user: &'a str,
}

#[derive(Clone, Debug)]
pub enum Source {
    /// `~/.ssh/config`, then the system's file, each where it exists.
    Default,
    /// This file alone, as with `ssh -F`. It must exist.
    File(PathBuf),
    None,
}

/// `summary` quotes no value but the message of `RefuseConnection`, since a value may hold a secret.
fn mistake(summary: impl Into<Text>, hint: Hint) -> Failure {
    Failure::new(Stage::Input, Cause::Fatal, summary).hint(hint)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Agent {
    Disabled,
    Socket(PathBuf),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Proxy {
    /// Outermost first, each `[user@]host[:port]` or an `ssh://` URL, with tokens expanded.
    Jump(Vec<String>),
    /// As written: its tokens need quoting when they are expanded.
    Command(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Bind {
    Address(String),
    Interface(String),
}

/// Something that the user's own files ask for, and that we do not do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unhonoured {
    /// With its file and line.
    pub name: Text,
    /// The stage that may fail for want of it. `None` is any.
    pub bears_on: Option<Stage>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AddressFamily {
    #[default]
    Any,
    Ipv4,
    Ipv6,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "each is an option of its own")]
pub struct Settings {
    pub host_name: String,
    pub port: u16,
    pub user: String,
    /// Only those configured, never OpenSSH's defaults.
    pub identity_files: Vec<PathBuf>,
    /// `IdentityFile none`
    pub no_default_identities: bool,
    pub certificate_files: Vec<PathBuf>,
    pub identities_only: bool,
    /// `None` means `SSH_AUTH_SOCK`.
    pub identity_agent: Option<Agent>,
    pub proxy: Option<Proxy>,
    /// The `ProxyCommand` hands over a connected socket, and does not carry the bytes itself.
    pub proxy_passes_socket: bool,
    /// Where on this machine a connection starts from.
    pub bind: Option<Bind>,
    /// The user's files, then the global ones.
    pub known_hosts_files: Vec<PathBuf>,
    pub strict_host_key_checking: bool,
    /// `StrictHostKeyChecking no`, with which `ssh` lets a key log in to a host whose own key has changed.
    pub tolerates_changed_host_key: bool,
    /// `NoHostAuthenticationForLocalhost`
    pub trusts_loopback: bool,
    pub revoked_host_keys: Vec<PathBuf>,
    pub host_key_alias: Option<String>,
    pub connect_timeout: Option<Duration>,
    pub address_family: AddressFamily,
    pub no_public_key: bool,
    pub no_password: bool,
    pub no_keyboard_interactive: bool,
    /// Algorithms that the user's own files ask for.
    pub added_algorithms: Vec<String>,
    pub unhonoured: Vec<Unhonoured>,
    /// The user's own files, with those they include.
    pub files_read: Vec<PathBuf>,
}

pub fn resolve(source: &Source, query: &Query) -> Result<Settings, Failure> {
    let own_folder = files::home().join(".ssh");
    let roots = match source {
        Source::Default => default_roots(own_folder, local::system_folder()),
        Source::File(path) => vec![Root { path: path.clone(), folder: own_folder, own: true }],
        Source::None => Vec::new(),
    };
    reader::read(&roots, query)
}

fn default_roots(own_folder: PathBuf, system_folder: PathBuf) -> Vec<Root> {
    let own = Root { path: own_folder.join("config"), folder: own_folder, own: true };
    let system = Root { path: system_folder.join("ssh_config"), folder: system_folder, own: false };
    // Without a home folder the path is relative, and would name a file in the project.
    [own, system].into_iter().filter(|root| root.path.is_absolute() && root.path.exists()).collect()
}
