//! Keys are made afresh by the real ssh-keygen, openssl and puttygen.

mod certificates;
mod formats;
mod mistakes;
mod sloppy;

use std::process::{Command, Stdio};

use proptest::test_runner::{Config, RngSeed};
use russh::keys::ssh_key::{Certificate, PublicKey};
use tempfile::TempDir;

const PASSPHRASE: &str = "pässw0rd!$x";

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(22), failure_persistence: None, ..Config::default() }
}

/// A scratch folder in which the tools run.
pub(crate) struct Workshop(TempDir);

impl Workshop {
    pub fn new() -> Self {
        let workshop = Self(TempDir::new().unwrap());
        workshop.write("passphrase", PASSPHRASE);
        workshop.write("empty", "");
        workshop
    }

    /// Words are split at spaces; `''` is an empty one. The error is stderr.
    pub fn try_run(&self, line: &str) -> Result<String, String> {
        let mut words = line.split_whitespace().map(|word| if word == "''" { "" } else { word });
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(self.0.path()).env("HOME", self.0.path()).stdin(Stdio::null());
        let output = command.output().unwrap_or_else(|error| panic!("cannot start `{line}`: {error}"));
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    pub fn run(&self, line: &str) -> String {
        self.try_run(line).unwrap_or_else(|stderr| panic!("`{line}` failed: {stderr}"))
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    /// Makes `name` and `name.pub`.
    pub fn key(&self, name: &str, options: &str) -> PublicKey {
        self.run(&format!("ssh-keygen -q -N '' -C me@laptop -f {name} {options}"));
        self.read(&format!("{name}.pub")).parse().unwrap()
    }

    /// Makes `name-cert.pub`.
    pub fn sign(&self, authority: &str, name: &str, options: &str) -> Certificate {
        self.run(&format!("ssh-keygen -q -s {authority} -I test {options} {name}.pub"));
        self.read(&format!("{name}-cert.pub")).parse().unwrap()
    }

    /// The text of `name` after `ssh-keygen -p`. Few rounds keep unoptimised builds quick.
    fn rewritten(&self, name: &str, options: &str) -> String {
        self.run(&format!("cp {name} copy"));
        self.run(&format!("ssh-keygen -q -p -a 1 -f copy {options}"));
        self.read("copy")
    }

    fn putty(&self, name: &str, version: u8, passphrase_file: &str) -> String {
        let parameters = format!("version={version},memory=64,passes=2");
        self.run(&format!("puttygen {name} -P --new-passphrase {passphrase_file} --ppk-param {parameters} -o out.ppk"));
        self.read("out.ppk")
    }
}
