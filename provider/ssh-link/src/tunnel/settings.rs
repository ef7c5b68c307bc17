//! Everything that a tunnel needs in order to open.

use std::{sync::Arc, time::Duration};

use super::{Certificates, DockerAddress, LocalAddress, Ports, Role};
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
    /// The empty daemon claims this version.
    pub docker_api_version: String,
    /// If the host proves to be gone, the empty daemon answers for it.
    pub may_be_gone: bool,
    /// The addresses of earlier machines, where the empty daemon answers.
    pub retired: Vec<DockerAddress>,
    /// In a preview, the address of a machine that cannot be reached yet.
    pub upcoming: Option<DockerAddress>,
    /// For the ports that ask their clients for no credential.
    pub allows_other_users: bool,
    pub role: Role,
}

impl Settings {
    /// For a preview in which the tunnel cannot lead anywhere. The Docker providers in state still have to start.
    #[must_use]
    pub fn without_a_host(mut self, upcoming: Option<DockerAddress>) -> Self {
        if self.target.is_docker() && upcoming.as_ref().is_none_or(|upcoming| upcoming.address != self.address) {
            self.retired.push(self.docker_address());
        }
        self.target.main = None;
        Self { ports: Ports::default(), upcoming, role: Role::Standby, ..self }
    }

    pub fn docker_address(&self) -> DockerAddress {
        DockerAddress { address: self.address.clone(), certificates: self.certificates.clone() }
    }

    /// All that leads to the host.
    pub fn addresses(&self) -> impl Iterator<Item = &LocalAddress> {
        self.target.has_main().then_some(&self.address).into_iter().chain(self.ports.addresses())
    }
}
