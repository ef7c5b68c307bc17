//! The output of `docker save`, which goes into a temporary file and can be read while it grows.
//!
//! It says only at its end which file is which layer, and a wrong guess about the host's layers needs it a second time.

use std::{
    collections::HashMap,
    env,
    fs::File,
    io::{self, Seek, SeekFrom, Write},
    sync::{Arc, Mutex, Weak},
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, watch},
    task::spawn_blocking,
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    local::{self, Link, LocalImage},
    saved::{Saved, Span},
};
use crate::base::{Cause, Failure, Stage, describe, hint, lock, quote, text};

const WRITE_BYTES: usize = 1024 * 1024;
/// Each is as large as its image, so only this many are in use at once, and one more is prepared.
const MAX_IN_USE: usize = 2;

/// So that an image which goes to several hosts is saved once.
pub struct Spools {
    by_request: Mutex<HashMap<String, Weak<Spool>>>,
    /// The one that is prepared has a place of its own. It may wait for a host, and must not hold up those that are ready.
    prepared: Arc<Semaphore>,
    in_use: Arc<Semaphore>,
}

impl Default for Spools {
    fn default() -> Self {
        let [prepared, in_use] = [1, MAX_IN_USE].map(|count| Arc::new(Semaphore::new(count)));
        Self { by_request: Mutex::default(), prepared, in_use }
    }
}

impl Spools {
    /// `None` if another image is being prepared, or this one is in use. The caller keeps the result while it waits for
    /// its host, and must not take up a place for images in use meanwhile.
    pub fn prepare(&self, image: &LocalImage) -> Result<Option<Arc<Spool>>, Failure> {
        let spool = match self.prepared.clone().try_acquire_owned() {
            Ok(place) => Some(self.begin_in(place, image)?),
            Err(_) => self.existing(image),
        };
        Ok(spool.filter(|spool| Arc::ptr_eq(spool.place.semaphore(), &self.prepared)))
    }

    pub async fn begin(&self, image: &LocalImage) -> Result<Arc<Spool>, Failure> {
        if let Some(spool) = self.existing(image) {
            return Ok(spool);
        }
        let place = self.in_use.clone().acquire_owned().await.map_err(|error| unreadable(&io::Error::other(error)))?;
        self.begin_in(place, image)
    }

    fn existing(&self, image: &LocalImage) -> Option<Arc<Spool>> {
        lock(&self.by_request).get(&image.save_request()).and_then(Weak::upgrade)
    }

    fn begin_in(&self, place: OwnedSemaphorePermit, image: &LocalImage) -> Result<Arc<Spool>, Failure> {
        let (mut spools, request) = (lock(&self.by_request), image.save_request());
        if let Some(spool) = spools.get(&request).and_then(Weak::upgrade) {
            return Ok(spool);
        }
        let file = Arc::new(Mutex::new(tempfile::tempfile().map_err(|error| no_room(&error))?));
        let (progress, written) = watch::channel(0);
        let saving = save(request.clone(), image.inspected.layers().to_vec(), file.clone(), progress);
        let task = AbortOnDropHandle::new(tokio::spawn(saving));
        let outcome = task.map(|ended| ended.unwrap_or_else(|error| Err(unreadable(&error.into())))).boxed().shared();
        let spool = Arc::new(Spool { file, written, outcome, place });
        spools.insert(request, Arc::downgrade(&spool));
        Ok(spool)
    }
}

/// It fills without being awaited, and stops when it is dropped.
pub struct Spool {
    /// It has no name, so it goes when this process does.
    file: Arc<Mutex<File>>,
    written: watch::Receiver<u64>,
    outcome: Shared<BoxFuture<'static, Result<Arc<Saved>, Failure>>>,
    place: OwnedSemaphorePermit,
}

impl Spool {
    pub(super) async fn finished(&self) -> Result<Arc<Saved>, Failure> {
        self.outcome.clone().await
    }

    /// Waits for these bytes. `None` means that the file ends before them.
    pub(super) async fn read(&self, span: Span) -> Result<Option<Vec<u8>>, Failure> {
        if self.written.clone().wait_for(|written| *written >= span.offset.saturating_add(span.size)).await.is_err() {
            return self.finished().await.map(|_| None);
        }
        let file = self.file.clone();
        blocking(move || span.read(&lock(&file))).await.map(Some).map_err(|error| unreadable(&error))
    }
}

async fn save(
    request: String,
    layers: Vec<String>,
    file: Arc<Mutex<File>>,
    progress: watch::Sender<u64>,
) -> Result<Arc<Saved>, Failure> {
    let mut link = Link::open().await?;
    let receiving = async {
        let mut incoming = link.http().download(&request).await?;
        if incoming.head.status != 200 {
            return Ok(Err(local::not_given(&incoming.whole().await?.message())));
        }
        let mut has_more = true;
        while has_more {
            let (mut bytes, file) = (Vec::with_capacity(2 * WRITE_BYTES), file.clone());
            while has_more && bytes.len() < WRITE_BYTES {
                has_more = incoming.read_into(&mut bytes).await?;
            }
            match blocking(move || append(&lock(&file), &bytes)).await {
                Ok(size) => progress.send_modify(|written| *written = size),
                Err(error) => return Ok(Err(no_room(&error))),
            }
        }
        Ok(Ok(()))
    };
    match receiving.await {
        Ok(received) => received?,
        Err(error) => return Err(link.explain(&error).await),
    }
    let saved = blocking(move || Saved::read(&lock(&file), &layers)).await;
    saved.map(Arc::new).map_err(|error| unreadable(&error))
}

/// Returns the new size.
fn append(mut file: &File, bytes: &[u8]) -> io::Result<u64> {
    let start = file.seek(SeekFrom::End(0))?;
    file.write_all(bytes).map(|()| start + bytes.len() as u64)
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    spawn_blocking(work).await?
}

fn no_room(error: &io::Error) -> Failure {
    let folder = quote(&env::temp_dir().display().to_string());
    let summary = text!("a temporary copy of the image could not be kept in {}: {}", folder, describe(error));
    Failure::new(Stage::Input, Cause::Fatal, summary)
        .hint(hint!("make room there for the whole image, or set TMPDIR (TMP on Windows) to a folder that has it"))
}

pub(super) fn unreadable(error: &io::Error) -> Failure {
    local::not_given("").evidence(text!("what it sent cannot be read: {}", quote(&error.to_string())))
}
