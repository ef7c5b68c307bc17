//! Where the bytes of an image come from.

use std::{io, sync::Arc};

use super::{
    content_store::ContentStore,
    local::LocalImage,
    saved::{Saved, Span},
    spool::{Spool, Spools, unreadable},
};
use crate::base::{Cause, Failure, Reporter, Stage, hint, quote, text};

pub enum Export {
    /// Only the layers that are needed are read.
    Blobs(ContentStore, Arc<Saved>),
    Spooled(Arc<Spool>),
}

impl Export {
    pub async fn begin(image: &LocalImage, spools: &Spools, reporter: &dyn Reporter) -> Result<Self, Failure> {
        if image.inspected.is_in_a_containerd_store() {
            match ContentStore::find(&image.inspected).await {
                Ok((store, saved)) => return Ok(Self::Blobs(store, Arc::new(saved))),
                Err(error) => reporter.debug(&text!("using `docker save`, after: {}", quote(&error.to_string()))),
            }
        }
        Ok(Self::Spooled(spools.begin(image).await?))
    }

    pub async fn described(&self) -> Result<Arc<Saved>, Failure> {
        match self {
            Self::Blobs(_, saved) => Ok(saved.clone()),
            Self::Spooled(spool) => spool.finished().await,
        }
    }

    /// `span` lies in that of the layer with this digest.
    pub async fn read(&self, digest: &str, span: Span) -> Result<Vec<u8>, Failure> {
        let bytes = match self {
            Self::Blobs(store, _) => Some(store.read(digest, span).await.map_err(|error| lost_layer(&error))?),
            Self::Spooled(spool) => spool.read(span).await?,
        };
        let whole = bytes.filter(|bytes| bytes.len() as u64 == span.size);
        whole.ok_or_else(|| unreadable(&io::ErrorKind::UnexpectedEof.into()))
    }
}

fn lost_layer(error: &io::Error) -> Failure {
    Failure::new(Stage::Input, Cause::Fatal, "the local Docker daemon could not give a layer of the image")
        .quoting("it says", &error.to_string())
        .hint(hint!("if the image was removed or Docker was restarted here during the copy, run Pulumi again"))
}
