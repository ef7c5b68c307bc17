//! A connection's inputs, resolved into the hops to dial.

use std::{path::PathBuf, time::Duration};

use crate::{
    Failure, Pins, Place,
    credentials::Credentials,
    files,
    known_hosts::HostKeys,
    spec::{Address, Connection, HostKeyChecking, seconds},
};

const DEFAULT_DIAL_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Hop {
    pub place: Place,
    pub host: String,
    pub port: u16,
    pub user: String,
    pub credentials: Credentials,
    pub host_key_rules: HostKeyRules,
    pub legacy_algorithms: bool,
    /// Zero is no limit.
    pub dial_timeout: Duration,
}

pub struct HostKeyRules {
    pub checking: HostKeyChecking,
    pub given: Option<HostKeys>,
    pub pinned: Option<String>,
    /// The file that `knownHostsPath` names.
    pub named_file: Option<PathBuf>,
    /// The files that `ssh` would read.
    pub usual_files: Vec<PathBuf>,
    pub alias: Option<String>,
}

impl Hop {
    pub fn resolve(connection: &Connection, pins: &Pins) -> Result<Self, Failure> {
        let (spec, field) = (&connection.target, "connection");
        let Address { user, host, port } = spec.address(field)?;
        let (user, port) = (user.unwrap_or_else(|| "root".into()), port.unwrap_or(22));
        Ok(Self {
            place: Place::Target(format!("{user}@{}", Address::join(&host, port))),
            credentials: Credentials::load(spec, field)?,
            host_key_rules: HostKeyRules {
                checking: spec.host_key_checking.unwrap_or_default(),
                given: spec.given_host_keys(field)?,
                pinned: pins.target.clone(),
                named_file: None,
                usual_files: vec![files::expand_home("~/.ssh/known_hosts")],
                alias: None,
            },
            legacy_algorithms: false,
            dial_timeout: spec.per_dial_timeout.map_or(DEFAULT_DIAL_TIMEOUT, seconds),
            host,
            port,
            user,
        })
    }

    pub fn is_target(&self) -> bool {
        matches!(self.place, Place::Target(_))
    }
}
