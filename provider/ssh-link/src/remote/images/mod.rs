//! Copying an image from the local Docker daemon to the host's, and taking it away again.
//!
//! The image is loaded without a name, and gets that only once the daemon has shown it to be whole.

mod archive;
mod claims;
mod content_store;
mod daemon;
mod export;
mod inspected;
mod load;
mod local;
mod manifest;
mod saved;
mod spool;

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use tokio::sync::Mutex;

use self::{
    archive::Archive,
    claims::LockedClaims,
    daemon::{HostDaemon, refused},
    export::Export,
    inspected::Inspected,
    spool::Spools,
};
pub use self::{claims::Held, local::LocalImage, spool::Spool};
use crate::{
    base::{ByName, Deadline, Failure, Stage, text, value},
    docker::Daemon,
    host::{HostClient, journal::Claimant},
    spec::{DockerDaemon, ImageName},
};

/// For a refresh or a delete, where the daemon should be up already.
const BRIEF_WAIT: Duration = Duration::from_secs(10);

/// What all the image resources of one process share.
#[derive(Default)]
pub struct SharedImages {
    spools: Spools,
    /// By host key, so that no name is removed while another resource gives it.
    naming: ByName<String, Mutex<()>>,
    /// By host key and lowest layer. Images with the same base go one after the other, so that it is sent once.
    loading: ByName<(String, Option<String>), Mutex<()>>,
}

impl SharedImages {
    /// Has a classic store put the image together while the host is waited for. Keep the result until the copy is done.
    pub fn prepare(&self, image: &LocalImage) -> Result<Option<Arc<Spool>>, Failure> {
        if image.inspected.is_in_a_containerd_store() { Ok(None) } else { self.spools.prepare(image) }
    }
}

pub struct Wanted<'a> {
    /// It is needed only if the host lacks the image.
    pub source: Result<LocalImage, Failure>,
    /// The id under which this very image has been on this host.
    pub known_id: Option<&'a str>,
    pub name: Option<&'a ImageName>,
    pub is_on_a_new_machine: bool,
    /// How many earlier images stay, even if nothing uses them.
    pub keep: usize,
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
    pub claimant: Claimant<'a>,
}

pub fn check_daemon(docker: &DockerDaemon) -> Result<(), Failure> {
    Daemon::new(&docker.as_target()?).map(drop)
}

impl Images<'_> {
    /// `earlier` is what this resource has put on the host before, the oldest first. Those that stay there stay in it.
    pub fn put<'f>(&'f self, wanted: Wanted<'f>, earlier: &'f mut Vec<Held>) -> BoxFuture<'f, Result<Held, Failure>> {
        Box::pin(async move {
            let work = async {
                if wanted.is_on_a_new_machine {
                    self.host.wait_for_cloud_init().await?;
                }
                let mut daemon = HostDaemon::wait_for(self.host, &self.docker, self.host.deadline()).await?;
                let turn = self.shared.naming.get(self.claimant.host.host_key.clone());
                // Until the image is claimed, another resource may remove it.
                let (id, mut claims, _naming) = loop {
                    let id = self.bring(&mut daemon, wanted.source.clone(), wanted.known_id).await?;
                    let naming = turn.lock().await;
                    let claims = LockedClaims::open(self.host, &self.claimant).await?;
                    if inspect(&mut daemon, &id).await?.is_some() {
                        break (id, claims, naming);
                    }
                };
                let held = Held { id, name: wanted.name.map(ImageName::canonical) };
                if let Some(ImageName { repository, tag, .. }) = wanted.name {
                    let tagged =
                        daemon.ask(format!("POST /images/{}/tag?repo={repository}&tag={tag}", held.id)).await?;
                    if !tagged.is_ok() {
                        return Err(refused("name the image", &tagged));
                    }
                }
                let (mut still_there, kept) = (Vec::new(), newest_ids(earlier, &held, wanted.keep));
                for mut old in earlier.drain(..) {
                    old.name.take_if(|name| held.name.as_ref() == Some(name));
                    // An image goes with its last name.
                    let is_done = old.id == held.id && (old.name.is_none() || held.name.is_none());
                    let stays = kept.contains(&old.id)
                        || (!is_done && !matches!(take_away(&mut daemon, &old, &mut claims).await, Ok(true)));
                    if stays {
                        still_there.retain(|other| *other != old);
                        still_there.push(old);
                    }
                }
                *earlier = still_there;
                claims.close(Some(&held)).await?;
                Ok(held)
            };
            self.host.run_unless_interrupted(Stage::Image, work).await
        })
    }

    pub fn look<'f>(&'f self, held: &'f Held) -> BoxFuture<'f, Result<Found, Failure>> {
        Box::pin(async move {
            let work = async {
                let mut daemon = self.daemon_that_is_up().await?;
                Ok(match inspect(&mut daemon, held.name.as_ref().unwrap_or(&held.id)).await? {
                    Some(image) if image.id == held.id && image.is_whole() => Found::InPlace,
                    Some(_) => Found::Displaced,
                    None if inspect(&mut daemon, &held.id).await?.is_some() => Found::Displaced,
                    None => Found::Gone,
                })
            };
            self.host.run_unless_interrupted(Stage::Image, work).await
        })
    }

    pub fn remove<'f>(&'f self, all: &'f [Held]) -> BoxFuture<'f, Result<(), Failure>> {
        Box::pin(async move {
            let work = async {
                let mut daemon = self.daemon_that_is_up().await?;
                let turn = self.shared.naming.get(self.claimant.host.host_key.clone());
                let _naming = turn.lock().await;
                let mut claims = LockedClaims::open(self.host, &self.claimant).await?;
                for held in all {
                    if claims.may_be_incomplete() {
                        self.host.reporter().warn(&text!(
                        "the image {} stays, since the host has no writable place for the journal that says whether \
                         another resource needs it",
                        value(&held.id)
                    ));
                    } else if !take_away(&mut daemon, held, &mut claims).await? {
                        // An earlier name may have been secret, and Docker's own words have it too.
                        self.host
                            .reporter()
                            .warn(&text!("the image {} is in use, so it stays on the host", value(&held.id)));
                    }
                }
                claims.close(None).await
            };
            self.host.run_unless_interrupted(Stage::Image, work).await
        })
    }

    async fn daemon_that_is_up(&self) -> Result<HostDaemon<'_>, Failure> {
        HostDaemon::wait_for(self.host, &self.docker, Deadline::after(self.host.deadline().left().min(BRIEF_WAIT)))
            .await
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
        let turn =
            self.shared.loading.get((self.claimant.host.host_key.clone(), source.inspected.layers().first().cloned()));
        let _loading = turn.lock().await;
        // Only now, since an export that waited for its turn would hold one of the few places for them.
        let export = Box::pin(Export::begin(&source, &self.shared.spools, self.host.reporter())).await?;
        load::load(daemon, &Archive { export, image: &source.inspected }, self.host.reporter()).await
    }
}

/// Those of the last `count` images before `held`.
fn newest_ids(earlier: &[Held], held: &Held, count: usize) -> Vec<String> {
    let mut ids = Vec::new();
    for old in earlier.iter().rev().filter(|old| old.id != held.id) {
        if ids.len() < count && !ids.contains(&old.id) {
            ids.push(old.id.clone());
        }
    }
    ids
}

/// Removes our name, or else the image if it has none. Returns false if it is in use.
async fn take_away(daemon: &mut HostDaemon<'_>, held: &Held, claims: &mut LockedClaims<'_>) -> Result<bool, Failure> {
    let mut held = held.clone();
    if let Some(name) = &held.name
        && inspect(daemon, name).await?.is_none_or(|image| image.id != held.id)
    {
        held.name = None;
    }
    if claims.protect(&held)?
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

async fn inspect(daemon: &mut HostDaemon<'_>, reference: &str) -> Result<Option<Inspected>, Failure> {
    let reply = daemon.ask(Inspected::request(reference)).await?;
    match reply.json() {
        None if reply.status != 404 => Err(refused("describe the image", &reply)),
        found => Ok(found),
    }
}
