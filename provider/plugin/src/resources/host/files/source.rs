//! Reading what a resource is to copy.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use ssh_link::{
    base::{ByName, Failure, files::expand_home, lock},
    remote::files::{Archive, Asset, Tree, Unread},
};
use tokio::task::spawn_blocking;

const PROJECT_FILES: [&str; 3] = ["Pulumi.yaml", "Pulumi.yml", "Pulumi.json"];

#[derive(Clone, PartialEq, Eq)]
pub enum Source {
    Text(String),
    File(String),
    Folder { path: String, exclude: Vec<String> },
    Asset(Asset),
    Archive { archive: Archive, exclude: Vec<String> },
}

/// A path and, for a folder, its exclusions.
type Place = (PathBuf, Option<Vec<String>>);

#[derive(Default)]
pub struct Trees {
    /// What `Check` has read, by URN, for the create or update that follows it.
    checked: Mutex<HashMap<String, (Source, Arc<Tree>)>>,
    /// What was last read there, so that a folder for many hosts is hashed once.
    latest: ByName<Place, tokio::sync::Mutex<Option<Arc<Tree>>>>,
}

impl Trees {
    pub async fn read_and_keep(&self, urn: &str, source: Source) -> Result<Arc<Tree>, Unread> {
        lock(&self.checked).remove(urn);
        let tree = self.read(&source).await?;
        lock(&self.checked).insert(urn.to_owned(), (source, tree.clone()));
        Ok(tree)
    }

    pub async fn take_or_read(&self, urn: &str, source: &Source) -> Result<Arc<Tree>, Unread> {
        let kept = lock(&self.checked).remove(urn).filter(|(kept, _)| kept == source);
        match kept {
            Some((_, tree)) => Ok(tree),
            None => self.read(source).await,
        }
    }

    async fn read(&self, source: &Source) -> Result<Arc<Tree>, Unread> {
        let place = match source {
            Source::File(path) => (in_project(path), None),
            Source::Folder { path, exclude } => (in_project(path), Some(exclude.clone())),
            _ => return source.read().await,
        };
        let (exclude, latest) = (place.1.clone().unwrap_or_default(), self.latest.get(place));
        let mut latest = latest.lock().await;
        if let Some(tree) = latest.take()
            && let Ok(Some(tree)) = spawn_blocking(move || tree.is_current(&exclude).then_some(tree)).await
        {
            return Ok(latest.insert(tree).clone());
        }
        Ok(latest.insert(source.read().await?).clone())
    }
}

impl Source {
    async fn read(&self) -> Result<Arc<Tree>, Unread> {
        let source = self.clone();
        let reading = spawn_blocking(move || match source {
            Self::Text(text) => Ok(Tree::of_text(&text)),
            Self::File(path) => Tree::of_file("source", in_project(&path)),
            Self::Folder { path, exclude } => Tree::of_folder(in_project(&path), &exclude),
            Self::Asset(asset) => asset.read(),
            Self::Archive { archive, exclude } => archive.read(&exclude),
        });
        reading.await.map_err(|_| Failure::input("source", "could not be read to its end"))?.map(Arc::new)
    }
}

/// The engine starts us in the program's folder, which lies below the project's if Pulumi.yaml sets `main`.
fn in_project(path: &str) -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    let is_project = |folder: &&Path| PROJECT_FILES.iter().any(|name| folder.join(name).is_file());
    here.ancestors().find(is_project).unwrap_or(&here).join(expand_home(path)).components().collect()
}
