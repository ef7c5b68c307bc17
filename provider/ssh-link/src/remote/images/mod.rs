//! Copying an image from the local Docker daemon to the host's, and taking it away again.
//!
//! The image is loaded without a name, and gets that only once the daemon has shown it to be whole.

mod archive;
mod claims;
mod daemon;
mod inspected;
mod load;
mod local;
mod manifest;
mod saved;
mod spool;

use std::{sync::Arc, time::Duration};

use tokio::sync::Mutex;

use self::{
    archive::Archive,
    claims::Claims,
    daemon::{HostDaemon, refused},
    inspected::Inspected,
    spool::Spools,
};
pub use self::{claims::Held, local::LocalImage, spool::Spool};
use crate::{
    base::{ByName, Failure, Stage, text, value},
    docker::Daemon,
    host::{HostClient, HostId},
    spec::{DockerDaemon, ImageName},
};

/// For a refresh or a delete, where the daemon should be up already.
const BRIEF_WAIT: Duration = Duration::from_secs(10);

/// What all the image resources of one process share.
#[derive(Default)]
pub struct SharedImages {
    claims: Claims,
    spools: Spools,
    /// By host key, so that no name is removed while another resource gives it.
    naming: ByName<String, Mutex<()>>,
    /// By host key and lowest layer. Images with the same base go one after the other, so that it is sent once.
    loading: ByName<(String, Option<String>), Mutex<()>>,
}

impl SharedImages {
    /// Says that the resource `instance` stays, so that no other removes what it holds.
    pub fn claim(&self, instance: &str, host_id: HostId, held: Held) {
        self.claims.set(instance, host_id, held);
    }

    /// Has the local daemon put the image together while the host is waited for. Keep the result until the copy is done.
    pub fn prepare(&self, image: &LocalImage) -> Result<Option<Arc<Spool>>, Failure> {
        // Otherwise only the host can say which of its platforms is wanted.
        image.inspected.is_described().then(|| self.spools.begin(image)).transpose()
    }
}

pub struct Wanted<'a> {
    /// It is needed only if the host lacks the image.
    pub source: Result<LocalImage, Failure>,
    /// The id under which this very image has been on this host.
    pub known_id: Option<&'a str>,
    pub name: Option<&'a ImageName>,
    pub is_on_a_new_machine: bool,
}

pub enum Found {
    InPlace,
    /// Our name has been taken off, or given to another image.
    Displaced,
    Gone,
}

pub struct Images<'a> {
    pub host: &'a HostClient,
    pub shared: &'a SharedImages,
    pub docker: DockerDaemon,
    pub host_id: HostId,
    /// A random name in state, which tells a resource from its replacement.
    pub instance: &'a str,
}

pub fn check_daemon(docker: &DockerDaemon) -> Result<(), Failure> {
    Daemon::new(&docker.as_target()?).map(drop)
}

impl Images<'_> {
    /// `earlier` is what this resource has put on the host before. Those that are still in use stay in it.
    pub async fn put(&self, wanted: Wanted<'_>, earlier: &mut Vec<Held>) -> Result<Held, Failure> {
        let work = async {
            if wanted.is_on_a_new_machine {
                self.host.wait_for_cloud_init().await?;
            }
            let mut daemon = HostDaemon::wait_for(self.host, &self.docker, self.host.time_left()).await?;
            let id = self.bring(&mut daemon, wanted.source, wanted.known_id).await?;
            let held = Held { id, name: wanted.name.map(ImageName::canonical) };
            let turn = self.shared.naming.get(self.host_id.host_key.clone());
            let _naming = turn.lock().await;
            if let Some(ImageName { repository, tag, .. }) = wanted.name {
                let tagged = daemon.ask(format!("POST /images/{}/tag?repo={repository}&tag={tag}", held.id)).await?;
                if !tagged.is_ok() {
                    return Err(refused("name the image", &tagged));
                }
            }
            self.shared.claim(self.instance, self.host_id.clone(), held.clone());
            let mut still_there = Vec::new();
            for mut old in earlier.drain(..) {
                old.name.take_if(|name| held.name.as_ref() == Some(name));
                let is_done = old.id == held.id && old.name.is_none();
                if !is_done && !matches!(self.take_away(&mut daemon, &old).await, Ok(true)) {
                    still_there.push(old);
                }
            }
            *earlier = still_there;
            Ok(held)
        };
        self.host.run_unless_interrupted(Stage::Image, work).await
    }

    pub async fn look(&self, held: &Held) -> Result<Found, Failure> {
        let work = async {
            let mut daemon =
                HostDaemon::wait_for(self.host, &self.docker, self.host.time_left().min(BRIEF_WAIT)).await?;
            Ok(match inspect(&mut daemon, held.name.as_ref().unwrap_or(&held.id)).await? {
                Some(image) if image.id == held.id && image.is_whole() => Found::InPlace,
                Some(_) => Found::Displaced,
                None if inspect(&mut daemon, &held.id).await?.is_some() => Found::Displaced,
                None => Found::Gone,
            })
        };
        self.host.run_unless_interrupted(Stage::Image, work).await
    }

    pub async fn remove(&self, all: &[Held]) -> Result<(), Failure> {
        let work = async {
            let mut daemon =
                HostDaemon::wait_for(self.host, &self.docker, self.host.time_left().min(BRIEF_WAIT)).await?;
            let turn = self.shared.naming.get(self.host_id.host_key.clone());
            let _naming = turn.lock().await;
            self.shared.claims.release(self.instance);
            for held in all {
                if !self.take_away(&mut daemon, held).await? {
                    // An earlier name may have been secret, and Docker's own words have it too.
                    self.host
                        .reporter()
                        .warn(&text!("the image {} is in use, so it stays on the host", value(&held.id)));
                }
            }
            Ok(())
        };
        self.host.run_unless_interrupted(Stage::Image, work).await
    }

    /// Returns the image's id on the host.
    async fn bring(
        &self,
        daemon: &mut HostDaemon<'_>,
        source: Result<LocalImage, Failure>,
        known_id: Option<&str>,
    ) -> Result<String, Failure> {
        let ids: Vec<_> = known_id.into_iter().chain(source.as_ref().map(LocalImage::id)).map(str::to_owned).collect();
        if let Some(id) = load::find(daemon, &ids).await? {
            return Ok(id);
        }
        let source = source?.for_platform(&daemon.platform).await?;
        self.host.reporter().status(&text!("reading {} from the local Docker daemon", value(&source.reference.text)));
        let archive = Archive { spool: self.shared.spools.begin(&source)?, image: &source.inspected };
        let turn = self.shared.loading.get((self.host_id.host_key.clone(), source.inspected.layers().first().cloned()));
        let _loading = turn.lock().await;
        load::load(daemon, &archive, self.host.reporter()).await
    }

    /// Removes our name, or else the image if it has none. Returns false if it is in use.
    async fn take_away(&self, daemon: &mut HostDaemon<'_>, held: &Held) -> Result<bool, Failure> {
        let mut held = held.clone();
        if let Some(name) = &held.name
            && inspect(daemon, name).await?.is_none_or(|image| image.id != held.id)
        {
            held.name = None;
        }
        if self.shared.claims.protect(&self.host_id, &held)
            || (held.name.is_none() && inspect(daemon, &held.id).await?.is_none_or(|image| image.has_a_name()))
        {
            return Ok(true);
        }
        let reply = daemon.ask(format!("DELETE /images/{}?noprune=1", held.name.as_ref().unwrap_or(&held.id))).await?;
        match reply.status {
            409 => Ok(false),
            200..300 | 404 => Ok(true),
            _ => Err(refused("remove the image", &reply)),
        }
    }
}

async fn inspect(daemon: &mut HostDaemon<'_>, reference: &str) -> Result<Option<Inspected>, Failure> {
    let reply = daemon.ask(Inspected::request(reference)).await?;
    match reply.json() {
        None if reply.status != 404 => Err(refused("describe the image", &reply)),
        found => Ok(found),
    }
}
