//! The host keys that a stack's resources have recorded, as far as this operation has seen those resources.
//!
//! They decide for a resource that has no record of its own. Pulumi shows us resources in no fixed order, so a record
//! can also arrive after the login that it would have refused.

use std::{collections::HashMap, iter::once, sync::Mutex};

use russh::keys::PublicKey;

use super::{Pins, trust::label};
use crate::{
    base::{Cause, Failure, Hint, Stage, Text, digest, hint, lock, own, text},
    spec::{Connection, HostKeyChecking, SshHost, filled},
};

/// A host as the program names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostIdentity {
    machine: Option<String>,
    /// A digest of the way there. One private address can be another host behind each bastion.
    route: String,
    host: String,
    port: u16,
    /// The program says itself how these are judged.
    is_target_named: bool,
    is_any_jump_host_named: bool,
    /// Under `strict` and `off`, a record is kept and never demanded.
    ignores_records: bool,
}

/// What a change of the inputs says about the host's keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Renewal {
    #[default]
    None,
    /// There is a new machine, so what is known under its address is outdated.
    Machine,
    /// Any server on the way may have been rebuilt.
    Everything,
}

/// Which server of a route.
#[derive(Clone, Copy)]
pub(super) enum Server<'a> {
    Target,
    /// By its name in [`Pins`].
    JumpHost(&'a str),
}

/// By the URN of the resource.
#[derive(Default)]
pub struct StackKeys(Mutex<HashMap<String, Record>>);

struct Record {
    resource: String,
    keys: Pins,
    /// What was demanded of the login, if the record was made in this operation.
    demanded: Option<Pins>,
}

/// A key, and a resource that has recorded it.
pub(super) struct Witness {
    pub resource: String,
    pub key: PublicKey,
}

impl HostIdentity {
    pub fn new(connection: &Connection, machine: Option<&str>) -> Option<Self> {
        let address = |host: &SshHost| {
            host.address("").ok().map(|address| (address.host.to_lowercase(), address.port.unwrap_or(22)))
        };
        let (target, jump_hosts) = (&connection.target, connection.given_jump_hosts());
        let hops = || jump_hosts.iter().map(|(_, host)| *host);
        let carriers = hops().chain([target]).flat_map(|host| [&host.proxy_url, &host.proxy_command]).flatten();
        let way =
            hops().map(|host| format!("{:?}", address(host))).chain(carriers.map(|text| text.expose().to_owned()));
        let (host, port) = address(target)?;
        let ignores_records =
            |host: &SshHost| host.host_key_checking.is_some_and(|mode| mode != HostKeyChecking::AcceptNew);
        let has_host_key = |host: &SshHost| filled(host.host_key.as_ref()).is_some();
        Some(Self {
            machine: machine.map(str::to_owned),
            route: digest(way.chain(connection.ssh_config_path.clone())),
            host,
            port,
            is_target_named: has_host_key(target),
            is_any_jump_host_named: hops().any(|host| has_host_key(host) || ignores_records(host)),
            ignores_records: ignores_records(target),
        })
    }

    /// Whether the record of a resource on `other` speaks of that server of ours.
    fn shares(&self, other: &Self, server: Server, renewal: Renewal) -> bool {
        let has_same_address = (&self.route, &self.host) == (&other.route, &other.host);
        match (server, self.machine.as_ref().zip(other.machine.as_ref())) {
            _ if renewal == Renewal::Everything || (other.ignores_records && !other.is_target_named) => false,
            (Server::JumpHost(_), _) => renewal == Renewal::None && self.route == other.route,
            // Another port of one machine may belong to a container, with a key of its own.
            (Server::Target, Some((ours, theirs))) => ours == theirs && (!has_same_address || self.port == other.port),
            (Server::Target, None) => renewal == Renewal::None && has_same_address && self.port == other.port,
        }
    }
}

impl StackKeys {
    /// Notes the keys that a resource still demands. The error says that a login of this operation has seen others.
    pub fn note_stored(&self, urn: &str, resource: &str, keys: Pins) -> Result<(), Failure> {
        let mut records = lock(&self.0);
        records.insert(urn.to_owned(), Record { resource: resource.to_owned(), keys, demanded: None });
        let stored = records.values().filter(|record| record.demanded.is_none());
        let mut contradicted = records.values().filter(|login| contradiction(login, &once(&records[urn])).is_some());
        contradicted.find_map(|login| contradiction(login, &stored)).map_or(Ok(()), Err)
    }

    /// Notes the keys that a resource has `seen` and will record. The error says that other resources have others.
    pub fn note_login(&self, urn: &str, resource: &str, demanded: &Pins, seen: &Pins) -> Result<(), Failure> {
        let keys = seen.clone().for_resource(demanded.identity.clone(), Renewal::None);
        let login = Record { resource: resource.to_owned(), keys, demanded: Some(demanded.clone()) };
        let mut records = lock(&self.0);
        contradiction(&login, &records.values()).map_or(Ok(()), Err)?;
        records.insert(urn.to_owned(), login);
        Ok(())
    }

    pub(super) fn witnesses(&self, asking: &Pins, server: Server) -> Vec<Witness> {
        witnesses(asking, server, lock(&self.0).values())
    }
}

fn witnesses<'a>(asking: &Pins, server: Server, records: impl Iterator<Item = &'a Record>) -> Vec<Witness> {
    let Some(identity) = &asking.identity else { return Vec::new() };
    let shares = |record: &&Record| {
        record.keys.identity.as_ref().is_some_and(|other| identity.shares(other, server, asking.renewal))
    };
    let by_key: HashMap<_, _> =
        records.filter(shares).filter_map(|record| Some((record.keys.demanded(server)?, &record.resource))).collect();
    let witness = |(key, resource): (&str, &String)| {
        Some(Witness { resource: resource.clone(), key: PublicKey::from_openssh(key).ok()? })
    };
    by_key.into_iter().filter_map(witness).collect()
}

/// The first key that `login` took on trust, and of whose type the `others` have only different ones.
fn contradiction<'a>(login: &Record, others: &(impl Iterator<Item = &'a Record> + Clone)) -> Option<Failure> {
    let demanded = login.demanded.as_ref()?;
    let identity = demanded.identity.as_ref().filter(|identity| !identity.ignores_records)?;
    let target = (!identity.is_target_named).then_some(Server::Target);
    let jump_hosts = login.keys.jump_host_names().filter(|_| !identity.is_any_jump_host_named).map(Server::JumpHost);
    target.into_iter().chain(jump_hosts).filter(|server| demanded.demanded(*server).is_none()).find_map(|server| {
        let known = Some(witnesses(demanded, server, others.clone())).filter(|known| !known.is_empty())?;
        let seen = PublicKey::from_openssh(login.keys.demanded(server)?).ok()?;
        let other = known.iter().find(|known| known.key.algorithm() == seen.algorithm())?;
        let summary = text!(
            "`{}` has logged in to a host whose key is not the one that another resource recorded",
            own(&login.resource)
        );
        known.iter().all(|known| known.key.key_data() != seen.key_data()).then(|| {
            Failure::new(Stage::HostKey, Cause::Fatal, summary)
                .evidence(text!("host showed: {}", label(&seen)))
                .evidence(other.describe())
                .evidence("that record came too late to stop the login, so the host may have been sent secrets")
                .hint(another_key())
        })
    })
}

impl Witness {
    pub fn describe(&self) -> Text {
        text!("recorded by `{}`: {}", own(&self.resource), label(&self.key))
    }
}

pub(super) fn another_key() -> Hint {
    hint!(
        "if this is another VM, give every resource on it a `machine` that no other VM has had; if the server only has a \
         new key, set its `hostKey` to that; if neither, another machine is answering at this address"
    )
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::{formats::keys::bare, session::fake::host_key};

    fn pins(connection: &Json, machine: Option<&str>, renewal: Renewal, key: Option<u8>) -> Pins {
        let identity = HostIdentity::new(&serde_json::from_value(connection.clone()).unwrap(), machine);
        let stored: Pins = serde_json::from_value(json!({"target": key.map(|key| bare(&host_key(key).key))})).unwrap();
        stored.for_resource(identity, renewal)
    }

    #[test]
    fn a_record_speaks_for_the_same_machine_or_else_the_same_address() {
        use Renewal::{Everything, Machine};
        let (vm, a) = (json!({"host": "vm"}), Some("a"));
        for (recorded, its_machine, asking, machine, renewal, expected) in [
            (&vm, None, json!({"host": "app@VM:22"}), None, Renewal::None, true),
            (&vm, a, json!({"host": "vm"}), None, Renewal::None, true),
            (&vm, a, json!({"host": "10.0.0.5", "port": 2222}), a, Renewal::None, true),
            (&vm, a, json!({"host": "vm"}), a, Machine, true),
            (&vm, a, json!({"host": "vm"}), Some("b"), Renewal::None, false),
            (&vm, a, json!({"host": "vm:2222"}), a, Renewal::None, false),
            (&vm, None, json!({"host": "vm", "proxy": {"host": "gate"}}), None, Renewal::None, false),
            (&vm, None, json!({"host": "vm"}), a, Machine, false),
            (&vm, a, json!({"host": "vm"}), a, Everything, false),
            (&json!({"host": "vm", "hostKeyChecking": "off"}), a, json!({"host": "vm"}), a, Renewal::None, false),
        ] {
            let keys = StackKeys::default();
            keys.note_stored("old", "old", pins(recorded, its_machine, Renewal::None, Some(1))).unwrap();
            let found = keys.witnesses(&pins(&asking, machine, renewal, None), Server::Target);
            assert_eq!(!found.is_empty(), expected, "{asking} {machine:?} {renewal:?}");
        }
    }

    #[test]
    fn a_late_record_fails_only_a_login_that_took_its_key_on_trust() {
        let (vm, named) = (json!({"host": "vm"}), json!({"host": "vm", "hostKey": "x"}));
        for (connection, own, late, passes) in
            [(&vm, None, 1, true), (&vm, None, 2, false), (&vm, Some(1), 2, true), (&named, None, 2, true)]
        {
            let (keys, with) = (StackKeys::default(), |key| pins(connection, None, Renewal::None, key));
            keys.note_login("new", "new", &with(own), &with(Some(1))).unwrap();
            let noted = keys.note_stored("old", "old", pins(&vm, None, Renewal::None, Some(late)));
            assert_eq!(noted.is_ok(), passes, "{connection} {own:?} {late}");
        }
    }
}
