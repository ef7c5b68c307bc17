//! Everything that a tunnel needs in order to open.

use std::{sync::Arc, time::Duration};

use super::{Certificates, LocalAddress, Role};
use crate::{route::Pins, spec::Connection, wait::Target};

#[derive(Clone)]
pub struct Settings {
    pub address: LocalAddress,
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
    pub role: Role,
}
