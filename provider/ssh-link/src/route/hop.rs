//! One host to log in to, with every setting decided.

use std::{path::PathBuf, time::Duration};

use super::{Resolver, Stop};
use crate::{
    Cause, Failure, Pins, Place, Stage, builtin,
    carrier::Carrier,
    credentials::Credentials,
    files,
    known_hosts::HostKeys,
    spec::{Address, Client, HostKeyChecking, filled, seconds},
    ssh_config::{AddressFamily, Source},
};

const DEFAULT_DIAL_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Hop {
    pub place: Place,
    pub host: String,
    pub port: u16,
    pub user: String,
    pub carrier: Carrier,
    pub family: AddressFamily,
    pub credentials: Credentials,
    pub host_key_rules: HostKeyRules,
    pub legacy_algorithms: bool,
    pub dial_timeout: Duration,
    /// For `client: "openssh"`: the config that `ssh` reads, and the name that it looks up there.
    pub system_ssh: Option<(Source, String)>,
    /// Its path in the inputs. Empty if it comes from `ProxyJump`.
    pub field: String,
    /// What ssh_config asks for and we do not do.
    unhonoured: Vec<String>,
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
    pub(super) fn new(stop: Stop, is_target: bool, resolver: &Resolver) -> Result<Self, Failure> {
        let Stop { field, spec, alias, settings } = stop;
        let (field, connection) = (field.unwrap_or_default(), &resolver.connection.target);
        let uses_system_ssh = resolver.client == Client::Openssh;
        if uses_system_ssh && !settings.unhonoured.is_empty() {
            let options = settings.unhonoured.join(", ");
            return Err(Failure::new(Stage::Input, Cause::Fatal, format!("ssh_config sets {options} for {alias}"))
                .hint("the plugin opens the TCP connection for `ssh`, so use `proxyCommand` in its place"));
        }
        let name = format!("{}@{}", settings.user, Address::join(&settings.host_name, settings.port));
        let pinned = if is_target {
            resolver.pins.target.as_ref()
        } else {
            resolver.pins.jump_hosts.get(&Pins::jump_host_name(&settings.host_name, settings.port))
        };
        let from_config =
            if settings.strict_host_key_checking { HostKeyChecking::Strict } else { HostKeyChecking::AcceptNew };
        let dial_timeout =
            spec.per_dial_timeout.or(connection.per_dial_timeout).map(seconds).or(settings.connect_timeout);
        let named_file = filled(spec.known_hosts_path.as_ref()).or(filled(connection.known_hosts_path.as_ref()));
        Ok(Self {
            place: if is_target { Place::Target(name) } else { Place::OnTheWay(format!("jump host {name}")) },
            carrier: Carrier::Direct,
            credentials: Credentials::load(&spec, &field, &settings, resolver.client, resolver.keys)?,
            host_key_rules: HostKeyRules {
                checking: spec.host_key_checking.or(connection.host_key_checking).unwrap_or(from_config),
                given: spec.given_host_keys(&field)?,
                pinned: pinned.cloned(),
                named_file: named_file.map(files::expand_home),
                usual_files: settings.known_hosts_files,
                alias: settings.host_key_alias,
            },
            legacy_algorithms: spec
                .legacy_algorithms
                .unwrap_or_else(|| settings.added_algorithms.iter().any(|name| builtin::is_legacy(name))),
            dial_timeout: match dial_timeout {
                Some(Duration::ZERO) => Duration::MAX,
                limit => limit.unwrap_or(DEFAULT_DIAL_TIMEOUT),
            },
            system_ssh: uses_system_ssh.then(|| (resolver.source.clone(), alias)),
            family: settings.address_family,
            field,
            unhonoured: settings.unhonoured,
            host: settings.host_name,
            port: settings.port,
            user: settings.user,
        })
    }

    pub fn is_target(&self) -> bool {
        matches!(self.place, Place::Target(_))
    }

    /// Tells this server apart from one at the same address on another network. `before` names the previous hop.
    pub fn server_name(&self, before: &str) -> String {
        let carrier = match &self.carrier {
            Carrier::Direct => String::new(),
            Carrier::Proxy(proxy) => proxy.place().to_string(),
            Carrier::Command(command) => command.digest(),
        };
        format!("{before}{carrier}>{}", Address::join(&self.host, self.port))
    }

    /// Adds what the user should know about any failure of this hop.
    pub fn annotate(&self, failure: Failure) -> Failure {
        let mut failure = failure.at(&self.place);
        if !self.is_target()
            && failure.place.as_ref() == Some(&self.place)
            && failure.hints.iter().any(|hint| hint.contains('`'))
        {
            failure.hints.push(match self.field.as_str() {
                "" => "this jump host comes from `ProxyJump`, so its settings go in ssh_config".into(),
                field => format!("this jump host's settings go in `{field}`"),
            });
        }
        if self.unhonoured.is_empty() {
            return failure;
        }
        failure
            .evidence(format!("not honoured in ssh_config: {}", self.unhonoured.join("; ")))
            .hint("if `ssh` needs those to get in, set `client: \"openssh\"`")
    }
}
