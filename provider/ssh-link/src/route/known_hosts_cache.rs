//! Reading known_hosts files. A large one takes a good part of a second to parse, and hundreds of waits may need it.

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use crate::{
    base::{digest, files, lock},
    formats::known_hosts::HostKeys,
};

const MAX_FILE_BYTES: usize = 16 * 1024 * 1024;

#[derive(Default)]
pub struct KnownHostsCache(Mutex<HashMap<PathBuf, Arc<Mutex<Parsed>>>>);

#[derive(Default)]
struct Parsed {
    digest: String,
    all: HostKeys,
    by_host: HashMap<(String, u16), HostKeys>,
}

impl KnownHostsCache {
    /// The lines of the file that bear on one host. It is read every time, so that an edit counts at once, and parsed
    /// only when it has changed. This blocks.
    pub fn look_up(&self, path: &Path, host: &str, port: u16) -> io::Result<HostKeys> {
        let file = lock(&self.0).entry(path.to_owned()).or_default().clone();
        // Held while reading too, so that only one copy of the text is in memory.
        let mut file = lock(&file);
        let text = files::read(path, MAX_FILE_BYTES)?;
        let digest = digest([&text]);
        if file.digest != digest {
            *file = Parsed { digest, all: HostKeys::from_known_hosts(&text), by_host: HashMap::new() };
        }
        let Parsed { all, by_host, .. } = &mut *file;
        Ok(by_host.entry((host.to_owned(), port)).or_insert_with(|| all.only_for(host, port)).clone())
    }
}
