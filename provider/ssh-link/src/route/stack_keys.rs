//! The host keys that a stack's resources have recorded, as far as this operation has seen those resources.
//!
//! They decide for a resource that has no record of its own. Pulumi shows us resources in no fixed order, so a record
//! can also arrive after the login that it would have refused.

use std::{collections::HashMap, iter::once, sync::Mutex};

use russh::keys::PublicKey;

use super::{Pins, pins::jump_host_name, trust::label};
use crate::{
    base::{Cause, Failure, Hint, Stage, Text, digest, hint, lock, own, text},
    spec::{Connection, HostKeyChecking, SshHost, filled},
};

/// A host as the program names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostIdentity {
    machine: Option<String>,
    target: Stop,
    jump_hosts: Vec<Stop>,
}

/// One server of a route.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Stop {
    /// A digest of the way there. One private address can be another host behind each bastion.
    route: String,
    host: String,
    port: u16,
    /// Under `strict` and `off`, a record is kept and never demanded.
    ignores_its_record: bool,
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
        let (target, mut way, mut stops) = (&connection.target, Vec::new(), Vec::new());
        let carriers = |host: &SshHost| -> Vec<_> {
            [&host.proxy_url, &host.proxy_command].into_iter().flatten().map(|text| text.expose().to_owned()).collect()
        };
        way.extend(connection.ssh_config_path.clone());
        // A proxy comes before the first server, whichever server's settings name it.
        let jump_hosts = connection.given_jump_hosts();
        way.extend(jump_hosts.iter().map(|(_, host)| *host).chain([target]).flat_map(carriers));
        for spec in jump_hosts.iter().map(|(_, host)| *host).chain([target]) {
            let address = spec.address("").ok()?;
            let (host, port) = (address.host.to_lowercase(), address.port.unwrap_or(22));
            let has_another_mode = spec.host_key_checking.is_some_and(|mode| mode != HostKeyChecking::AcceptNew);
            let ignores_its_record = has_another_mode && filled(spec.host_key.as_ref()).is_none();
            let route = digest(way.clone());
            way.push(jump_host_name(&host, port));
            stops.push(Stop { route, host, port, ignores_its_record });
        }
        Some(Self { machine: machine.map(str::to_owned), target: stops.pop()?, jump_hosts: stops })
    }

    /// The key that a resource with `keys` demands of that server of ours, in whichever role it has the server.
    fn key_among<'a>(&self, keys: &'a Pins, server: Server, renewal: Renewal) -> Option<&'a str> {
        let other = keys.identity.as_ref().filter(|_| renewal != Renewal::Everything)?;
        let ours = match (server, self.machine.as_ref().zip(other.machine.as_ref())) {
            (Server::Target, Some((ours, theirs))) if ours == theirs => {
                // Another port of one machine may belong to a container, with a key of its own.
                let is_another_server =
                    self.target.is_on_the_host_of(&other.target) && self.target.port != other.target.port;
                return keys.demanded(server).filter(|_| !is_another_server && !other.target.ignores_its_record);
            }
            _ if renewal != Renewal::None => return None,
            (Server::Target, _) => &self.target,
            (Server::JumpHost(name), _) => match self.jump_hosts.iter().find(|stop| stop.name() == name) {
                Some(stop) => stop,
                // Only ssh_config knows it by this name.
                None => return keys.demanded(server).filter(|_| self.target.route == other.target.route),
            },
        };
        let is_ours = |stop: &Stop| stop.is_on_the_host_of(ours) && stop.port == ours.port && !stop.ignores_its_record;
        let is_another_machine = matches!(server, Server::Target) && self.machine.is_some() && other.machine.is_some();
        match other.jump_hosts.iter().find(|stop| is_ours(stop)) {
            Some(stop) => keys.demanded(Server::JumpHost(&stop.name())),
            None => keys.demanded(Server::Target).filter(|_| is_ours(&other.target) && !is_another_machine),
        }
    }
}

impl Stop {
    fn name(&self) -> String {
        jump_host_name(&self.host, self.port)
    }

    fn is_on_the_host_of(&self, other: &Self) -> bool {
        (&self.route, &self.host) == (&other.route, &other.host)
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
    let key_of =
        |record: &'a Record| Some((identity.key_among(&record.keys, server, asking.renewal)?, &record.resource));
    let by_key: HashMap<_, _> = records.filter_map(key_of).collect();
    let witness = |(key, resource): (&str, &String)| {
        Some(Witness { resource: resource.clone(), key: PublicKey::from_openssh(key).ok()? })
    };
    by_key.into_iter().filter_map(witness).collect()
}

/// The first key that `login` took on trust, and of whose type the `others` have only different ones.
fn contradiction<'a>(login: &Record, others: &(impl Iterator<Item = &'a Record> + Clone)) -> Option<Failure> {
    let demanded = login.demanded.as_ref()?;
    login.keys.servers_judged_by_records().filter(|server| demanded.demanded(*server).is_none()).find_map(|server| {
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
                .evidence("if it is not your host, change those secrets and `pulumi state delete` the new resource")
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
    use std::sync::Arc;

    use serde_json::{Value as Json, json};

    use super::*;
    use crate::{
        formats::keys::bare,
        session::fake::{FakeTransport, host_key},
    };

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
        let vm = json!({"host": "vm"});
        for (goes_by_records, own, late, passes) in
            [(true, None, 1, true), (true, None, 2, false), (true, Some(1), 2, true), (false, None, 2, true)]
        {
            let (keys, mut session) = (StackKeys::default(), Arc::new(FakeTransport::default()).session());
            Arc::get_mut(&mut session).unwrap().peer.goes_by_records = goes_by_records;
            keys.note_login("new", "new", &pins(&vm, None, Renewal::None, own), &Pins::of(&session)).unwrap();
            let noted = keys.note_stored("old", "old", pins(&vm, None, Renewal::None, Some(late)));
            assert_eq!(noted.is_ok(), passes, "{goes_by_records} {own:?} {late}");
        }
    }
}
