//! Reading known_hosts files. A large one takes a good part of a second to parse, and hundreds of waits may need it.

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
    sync::Mutex,
};

use crate::{
    base::{ByName, Failure, digest, files, lock},
    formats::known_hosts::HostKeys,
};

const MAX_FILE_BYTES: usize = 16 * 1024 * 1024;

#[derive(Default)]
pub struct KnownHostsCache(ByName<PathBuf, File>);

#[derive(Default)]
struct File {
    /// Readers queue here, so that one file takes one thread and has one copy of its text in memory.
    turn: tokio::sync::Mutex<()>,
    parsed: Mutex<Parsed>,
}

#[derive(Default)]
struct Parsed {
    digest: String,
    all: HostKeys,
    by_host: HashMap<(String, u16), HostKeys>,
}

impl KnownHostsCache {
    /// The lines of the file that bear on one host. It is read every time, so that an edit counts at once, and parsed
    /// only when it has changed. The inner error says why the file cannot be read.
    pub async fn look_up(&self, path: &Path, host: &str, port: u16) -> Result<io::Result<HostKeys>, Failure> {
        let file = self.0.get(path.to_owned());
        let _turn = file.turn.lock().await;
        let (file, path, host) = (file.clone(), path.to_owned(), host.to_owned());
        files::off_thread("known_hosts", move || {
            Ok(files::read(&path, MAX_FILE_BYTES).map(|text| lock(&file.parsed).look_up(&text, host, port)))
        })
        .await
    }
}

impl Parsed {
    fn look_up(&mut self, text: &str, host: String, port: u16) -> HostKeys {
        let digest = digest([text]);
        if self.digest != digest {
            *self = Self { digest, all: HostKeys::from_known_hosts(text), by_host: HashMap::new() };
        }
        self.by_host.entry((host, port)).or_insert_with_key(|(host, port)| self.all.only_for(host, *port)).clone()
    }
}
