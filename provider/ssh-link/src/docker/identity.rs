//! Telling one Docker daemon from another.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::{Api, ask_all};
use crate::{
    base::digest,
    session::{Request, Session},
};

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
    #[serde(skip)]
    pub newest: NewestContainers,
}

/// When a daemon's newest containers were created, in seconds by its own clock. It is 0 if there is none.
#[derive(Clone, Copy, Debug, Default)]
pub struct NewestContainers {
    pub any: u64,
    /// Among those that were in the data folder when the daemon started.
    pub inherited: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Container {
    id: String,
    created: u64,
}

impl NewestContainers {
    pub(crate) async fn find(session: &Session, way: &Request, api: &Api) -> Option<Self> {
        let listed = ask_all(session, way, api, &["GET /containers/json?all=1".into()]).await?;
        let containers: Vec<Container> = listed.first()?.json()?;
        let any = containers.iter().map(|container| container.created).max()?;
        // A daemon keeps its events only in memory.
        let filter = utf8_percent_encode(r#"{"event":["create"]}"#, NON_ALPHANUMERIC);
        let events =
            ask_all(session, way, api, &[format!("GET /events?since=1&until={}&filters={filter}", any + 1)]).await;
        let events = events.and_then(|mut replies| replies.pop()).map(|reply| reply.body).unwrap_or_default();
        let events = String::from_utf8_lossy(&events);
        let inherited = containers.iter().filter(|container| !events.contains(&container.id));
        Some(Self { any, inherited: inherited.map(|container| container.created).max().unwrap_or_default() })
    }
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
