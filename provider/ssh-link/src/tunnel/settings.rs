//! Everything that a tunnel needs in order to open.

use std::{sync::Arc, time::Duration};

use super::{Certificates, LocalAddress, Ports, Role};
use crate::{route::Pins, spec::Connection, wait::Target};

#[derive(Clone)]
pub struct Settings {
    /// Of the target. Nothing listens on it in a tunnel that has none.
    pub address: LocalAddress,
    pub ports: Ports,
    /// Required for an address that uses TLS.
    pub certificates: Option<Certificates>,
    pub connection: Arc<Connection>,
    pub pins: Pins,
    pub target: Target,
    /// How long a client is held while we dial.
    pub reconnect: Duration,
    /// A shorter time for a preview whose host is down, after which the tunnel also dials no more.
    pub reconnect_in_preview: Option<Duration>,
    pub poll: Option<Duration>,
    /// The digest of the Docker daemon that the last wait reached.
    pub daemon: Option<String>,
    /// If the host proves to be gone, act as an empty Docker daemon with this API version.
    pub api_version_if_gone: Option<String>,
    /// For the ports that ask their clients for no credential.
    pub allows_other_users: bool,
    pub role: Role,
}

impl Settings {
    /// All that the tunnel listens on.
    pub fn addresses(&self) -> impl Iterator<Item = &LocalAddress> {
        self.target.has_main().then_some(&self.address).into_iter().chain(self.ports.addresses())
    }
}
