//! What a tunnel leads to, checked and ready to open.

use crate::{Failure, docker::Daemon, spec::Targets};

#[derive(Clone, Debug)]
pub enum Target {
    Docker(Daemon),
}

impl Target {
    pub fn new(targets: &Targets) -> Result<Self, Failure> {
        Daemon::new(&targets.docker.clone().unwrap_or_default()).map(Self::Docker)
    }

    pub fn is_docker(&self) -> bool {
        matches!(self, Self::Docker(_))
    }
}
