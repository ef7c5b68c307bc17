//! One host to log in to, with every setting decided.

use std::{net::IpAddr, path::PathBuf, time::Duration};

use super::{Carrier, Pins, Renewal, Resolver, Stop, credentials::Credentials};
use crate::{
    base::{Cause, Failure, Place, Text, digest, files, hint, own, text, value},
    formats::{
        algorithms,
        known_hosts::{HostKeys, Presented},
        ssh_config::{AddressFamily, Bind, Source, Unhonoured},
    },
    session::Peer,
    spec::{Address, Client, HostKeyChecking, filled, seconds},
};

const DEFAULT_DIAL_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Hop {
    pub place: Place,
    pub host: String,
    pub port: u16,
    pub user: String,
    pub carrier: Carrier,
    pub family: AddressFamily,
    pub bind: Option<Bind>,
    pub credentials: Credentials,
    /// Equal for two hops at one server that would fare the same, from the key exchange to the login.
    pub login_name: String,
    pub host_key_rules: HostKeyRules,
    pub legacy_algorithms: bool,
    pub dial_timeout: Duration,
    /// For `client: "openssh"`: the config that `ssh` reads, and the name that it looks up there.
    pub system_ssh: Option<(Source, String)>,
    /// Its path in the inputs. Empty if it comes from `ProxyJump`.
    field: String,
    /// What ssh_config asks for and we do not do.
    unhonoured: Vec<Unhonoured>,
}

pub struct HostKeyRules {
    pub checking: HostKeyChecking,
    pub given: Option<HostKeys>,
    pub pinned: Option<String>,
    /// What the resource knows of the whole route, by which the records of other resources are found.
    pub pins: Pins,
    /// An entry in the usual files that has another key only warns.
    pub tolerates_outdated_entry: bool,
    pub revocation_lists: Vec<PathBuf>,
    /// The file that `knownHostsPath` names.
    pub named_file: Option<PathBuf>,
    /// The files that `ssh` would read.
    pub usual_files: Vec<PathBuf>,
    pub alias: Option<String>,
}

impl HostKeyRules {
    /// Records count only where the user names no other authority.
    pub(super) fn goes_by_records(&self) -> bool {
        self.given.is_none() && self.checking == HostKeyChecking::AcceptNew
    }
}

impl Hop {
    pub(super) fn new(stop: Stop, is_target: bool, resolver: &Resolver) -> Result<Self, Failure> {
        let Stop { field, spec, alias, settings } = stop;
        let (field, connection) = (field.unwrap_or_default(), &resolver.connection.target);
        let uses_system_ssh = resolver.client == Client::Openssh;
        let name = text!("{}@{}", value(&settings.user), Address::show(&settings.host_name, settings.port));
        let pinned = if is_target {
            resolver.pins.of_target(&field)
        } else {
            resolver.pins.of_jump_host(&field, &settings.host_name, settings.port)
        };
        let from_config =
            if settings.strict_host_key_checking { HostKeyChecking::Strict } else { HostKeyChecking::AcceptNew };
        let dial_timeout =
            spec.per_dial_timeout.or(connection.per_dial_timeout).map(seconds).or(settings.connect_timeout);
        let named_file = filled(spec.known_hosts_path.as_ref()).or(filled(connection.known_hosts_path.as_ref()));
        let credentials = Credentials::load(&spec, &field, &settings, resolver.client, resolver.keys)?;
        let given_checking = spec.host_key_checking.or(connection.host_key_checking);
        let checking = given_checking.unwrap_or(from_config);
        let host = &settings.host_name;
        let is_loopback = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        // As in `ssh`, only a key may log in to such a host, since a password could be used elsewhere.
        let config_tolerates = (settings.tolerates_changed_host_key && spec.password().is_none())
            || (settings.trusts_loopback && is_loopback);
        let tolerates_outdated_entry =
            resolver.pins.renewal != Renewal::None || (given_checking.is_none() && config_tolerates);
        let trust = (
            checking,
            &pinned,
            named_file,
            resolver.pins.renewal,
            resolver.pins.identity.as_ref().filter(|_| is_target),
        );
        let rest = format!("{:?}", (resolver.client, &resolver.source, trust, &settings.user));
        Ok(Self {
            login_name: digest([spec.digest(), credentials.digest(), rest]),
            place: if is_target {
                Place::Target(name.into())
            } else {
                Place::OnTheWay(text!("jump host {}", name).into())
            },
            carrier: Carrier::Direct,
            credentials,
            host_key_rules: HostKeyRules {
                checking,
                given: spec.given_host_keys(&field)?,
                pinned,
                pins: resolver.pins.clone(),
                tolerates_outdated_entry,
                revocation_lists: settings.revoked_host_keys,
                named_file: named_file.map(files::expand_home),
                usual_files: settings.known_hosts_files,
                alias: settings.host_key_alias,
            },
            legacy_algorithms: spec
                .legacy_algorithms
                .unwrap_or_else(|| settings.added_algorithms.iter().any(|name| algorithms::is_legacy(name))),
            dial_timeout: match dial_timeout {
                Some(Duration::ZERO) => Duration::MAX,
                limit => limit.unwrap_or(DEFAULT_DIAL_TIMEOUT),
            },
            system_ssh: uses_system_ssh.then(|| (resolver.source.clone(), alias)),
            family: settings.address_family,
            bind: settings.bind,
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
        format!("{before}{}>{}", self.carrier.network(), Address::join(&self.host, self.port))
    }

    pub fn peer(&self, server_version: String, presented: Presented) -> Peer {
        let goes_by_records = self.host_key_rules.goes_by_records();
        Peer {
            host: self.host.clone(),
            port: self.port,
            user: self.user.clone(),
            server_version,
            presented,
            goes_by_records,
        }
    }

    /// Adds what the user should know about any failure of this hop.
    pub fn annotate(&self, failure: Failure) -> Failure {
        let mut failure = failure.at(&self.place);
        // Silence, and this machine's own trouble, are not put right by a setting.
        let has_a_setting_to_fix = !matches!(failure.cause, Cause::NoAnswer | Cause::Local);
        if !self.is_target() && failure.place.as_ref() == Some(&self.place) && has_a_setting_to_fix {
            failure = failure.extend_hint(
                ". ",
                match self.field.as_str() {
                    "" => hint!("This jump host comes from `ProxyJump`, so its settings go in ssh_config"),
                    field => hint!("This jump host's settings go in `{}`", own(field)),
                },
            );
        }
        let may_explain = |option: &&Unhonoured| option.bears_on.is_none_or(|stage| stage == failure.stage);
        let suspects: Vec<_> = self.unhonoured.iter().filter(may_explain).map(|option| option.name.clone()).collect();
        if suspects.is_empty() || failure.cause == Cause::Local {
            return failure;
        }
        let failure = failure.evidence(text!("not honoured in ssh_config: {}", Text::join(suspects, "; ")));
        match failure.hint.clone().filter(|_| cfg!(unix)) {
            Some(usual) => failure
                .hint(hint!("if `ssh` gets in, set `client: \"openssh\"`, which honours that. Otherwise: {}", usual)),
            None => failure,
        }
    }
}
