//! Telling one Docker daemon from another.

use serde::Deserialize;

use crate::base::digest;

/// The part of a daemon's reply to `/info` that says which one it is.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Identity {
    #[serde(rename = "ID")]
    id: String,
    /// Two daemons on one host can share an ID, but not a data folder.
    docker_root_dir: String,
    name: String,
    #[serde(default)]
    containers: u64,
    /// Only Podman sends this.
    buildah_version: Option<String>,
}

impl Identity {
    /// For two replies that were asked for at the same time.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        (&self.id, &self.docker_root_dir, &self.name) == (&other.id, &other.docker_root_dir, &other.name)
    }

    /// What a stack records. It leaves out the host's name, which can change, and Podman's ID, which is new in each reply.
    pub fn digest(&self) -> String {
        digest([if self.buildah_version.is_some() { "" } else { &self.id }, &self.docker_root_dir])
    }

    pub fn has_no_containers(&self) -> bool {
        self.containers == 0
    }
}
