mod differential;
mod mistakes;
mod reading;
mod sloppy;

use std::{fs, path::PathBuf};

use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

use super::{Failure, Query, Settings, reader};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(22), failure_persistence: None, ..Config::default() }
}

fn query(host: &str) -> Query<'_> {
    Query { host, user: None, port: None, default_user: "fallback" }
}

/// Stands for `~/.ssh`, with the system's folder in `etc`. `DIR` in a file's text is the folder's path.
struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        for (name, text) in files {
            folder.write(name, text);
        }
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text.replace("DIR", self.0.path().to_str().unwrap())).unwrap();
        // `ssh` refuses to include a file that others may write.
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
    }

    fn resolve(&self, host: &str) -> Result<Settings, Failure> {
        reader::read(&super::default_roots(self.0.path().into(), self.path("etc")), &query(host))
    }

    fn anonymise(&self, text: &str) -> String {
        text.replace(self.0.path().to_str().unwrap(), "DIR")
    }

    fn refusal(&self) -> String {
        let error = self.resolve("web").unwrap_err();
        assert!(!error.hint.as_ref().unwrap().0.plain().is_empty());
        self.anonymise(&error.summary.plain())
    }
}

fn settings(config: &str, host: &str) -> Settings {
    Settings { files_read: Vec::new(), ..Folder::with(&[("config", config)]).resolve(host).unwrap() }
}
