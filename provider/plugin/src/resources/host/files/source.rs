//! Reading what a resource is to copy.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use ssh_link::{
    base::{Failure, files::expand_home, lock},
    remote::files::{Archive, Asset, Tree, Unread},
};

const PROJECT_FILES: [&str; 3] = ["Pulumi.yaml", "Pulumi.yml", "Pulumi.json"];

#[derive(Clone, PartialEq, Eq)]
pub enum Source {
    Text(String),
    File(String),
    Folder { path: String, exclude: Vec<String> },
    Asset(Asset),
    Archive { archive: Archive, exclude: Vec<String> },
}

/// What `Check` has read, by URN, for the create or update that follows it.
#[derive(Default)]
pub struct Trees(Mutex<HashMap<String, (Source, Arc<Tree>)>>);

impl Trees {
    pub async fn read_and_keep(&self, urn: &str, source: Source) -> Result<Arc<Tree>, Unread> {
        lock(&self.0).remove(urn);
        let tree = source.read().await?;
        lock(&self.0).insert(urn.to_owned(), (source, tree.clone()));
        Ok(tree)
    }

    pub async fn take_or_read(&self, urn: &str, source: &Source) -> Result<Arc<Tree>, Unread> {
        let kept = lock(&self.0).remove(urn).filter(|(kept, _)| kept == source);
        match kept {
            Some((_, tree)) => Ok(tree),
            None => source.read().await,
        }
    }
}

impl Source {
    async fn read(&self) -> Result<Arc<Tree>, Unread> {
        let source = self.clone();
        let reading = tokio::task::spawn_blocking(move || match source {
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
