//! The local ports of a tunnel's forwards and of its SOCKS proxy. This is stored state.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{LocalAddress, address::random_hex};
use crate::{
    base::{Cause, Failure, Stage, Text, hint, own, text},
    spec::{Targets, forward_field},
    wait::Target,
};

pub(super) const SOCKS_USER: &str = "pulumi";

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Ports {
    #[serde(default)]
    pub forwards: BTreeMap<String, LocalAddress>,
    pub socks: Option<SocksPort>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct SocksPort {
    pub address: LocalAddress,
    pub password: String,
}

impl SocksPort {
    /// Kubernetes refuses the scheme `socks5h`. Like every Go program, it leaves names to the proxy under this one too.
    pub fn url(&self) -> String {
        format!("socks5://{SOCKS_USER}:{}@{}:{}", self.password, self.address.host(), self.address.port())
    }
}

impl Ports {
    /// Refuses a port that the inputs name twice. `local_port` is that of the tunnel's target.
    pub fn check_inputs(targets: &Targets, local_port: Option<u16>) -> Result<(), Failure> {
        let mut fields = BTreeMap::from_iter(local_port.map(|port| (port, Text::from("localPort"))));
        for (field, port) in named_ports(targets) {
            if let Some(other) = fields.insert(port, field.clone()) {
                let summary = text!("`{}` and `{}` are the same port", other, field);
                return Err(Failure::new(Stage::Input, Cause::Fatal, summary)
                    .hint(hint!("change one, or leave it out so that a free port is chosen")));
            }
        }
        Ok(())
    }

    /// Keeps each of the `earlier` ports, unless the inputs name another. `main` is the address of the tunnel's target,
    /// and `earlier_main` what that was.
    pub fn choose(
        targets: &Targets,
        main: &LocalAddress,
        earlier: &Self,
        earlier_main: Option<&LocalAddress>,
    ) -> Result<Self, Failure> {
        let in_use = |port: u16, field: Text| {
            let summary = text!("another `localPort` asks for port {}, which is in use as `{}`", own(port), field);
            Failure::new(Stage::Input, Cause::Fatal, summary)
                .hint(hint!("ask for another port, or give both of them a `localPort`"))
        };
        let mut asked_for: BTreeSet<u16> = named_ports(targets).map(|(_, port)| port).collect();
        if Target::new(targets)?.has_main() && !asked_for.insert(main.port()) {
            return Err(in_use(main.port(), "localPort".into()));
        }
        // The operation that removes a forward or the target still listens on its port.
        let before = || earlier.addresses().chain(earlier_main);
        let mut taken: BTreeSet<u16> = before().map(LocalAddress::port).chain(asked_for.clone()).collect();
        let mut choose = |name: &str, field: Text, wanted: Option<u16>, own_before: Option<&LocalAddress>| {
            let kept = own_before.map(LocalAddress::port);
            if let Some(port) = kept.filter(|port| wanted.is_none() && asked_for.contains(port)) {
                return Err(in_use(port, field));
            }
            let port = wanted.or(kept).map_or_else(|| main.free_port_for(name, &taken), Ok)?;
            taken.insert(port);
            // Processes share a port only under one id, so that stays with the port when a forward is renamed.
            Ok(before().find(|each| each.port() == port).map_or_else(|| main.beside(port), LocalAddress::without_tls))
        };
        let mut ports = Self::default();
        for (name, forward) in targets.forwards.iter().flatten() {
            let field = forward_field(name, "localPort");
            ports.forwards.insert(name.clone(), choose(name, field, forward.local_port, earlier.forwards.get(name))?);
        }
        if let Some(socks) = &targets.socks {
            let before = earlier.socks.as_ref();
            ports.socks = Some(SocksPort {
                address: choose("", "socks.localPort".into(), socks.local_port, before.map(|socks| &socks.address))?,
                password: before.map_or_else(random_hex::<16>, |socks| Ok(socks.password.clone()))?,
            });
        }
        Ok(ports)
    }

    pub fn is_empty(&self) -> bool {
        self.addresses().next().is_none()
    }

    pub fn addresses(&self) -> impl Iterator<Item = &LocalAddress> {
        self.forwards.values().chain(self.socks.iter().map(|socks| &socks.address))
    }
}

/// Each `localPort` that is set, with its field.
fn named_ports(targets: &Targets) -> impl Iterator<Item = (Text, u16)> {
    let forwards = targets.forwards.iter().flatten();
    let socks = targets.socks.iter().filter_map(|socks| Some(("socks.localPort".into(), socks.local_port?)));
    forwards.filter_map(|(name, forward)| Some((forward_field(name, "localPort"), forward.local_port?))).chain(socks)
}

#[cfg(test)]
mod tests {
    use proptest::{collection, prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::{super::address::FREE_PORTS, *};

    fn choose(forwards: &serde_json::Value, earlier: &Ports) -> Result<Ports, Failure> {
        choose_beside(&LocalAddress::private_socket().unwrap(), forwards, earlier)
    }

    /// Asking whether a sibling holds a busy port takes a runtime, and any port may be busy.
    #[tokio::main(flavor = "current_thread")]
    async fn choose_beside(
        main: &LocalAddress,
        forwards: &serde_json::Value,
        earlier: &Ports,
    ) -> Result<Ports, Failure> {
        let targets = serde_json::from_value(json!({"forwards": forwards, "socks": {}})).unwrap();
        Ports::choose(&targets, main, earlier, None)
    }

    #[test]
    fn a_port_that_another_program_holds_is_passed_over() {
        let main = LocalAddress::private_socket().unwrap();
        let first_choice = main.candidate_ports("web").u16(FREE_PORTS);
        // If this fails, the port is busy all the same.
        let _stranger = std::net::TcpListener::bind(("127.0.0.1", first_choice));
        let ports = choose_beside(&main, &json!({"web": {"port": 1}}), &Ports::default()).unwrap();
        assert_ne!(ports.forwards["web"].port(), first_choice);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(14), ..ProptestConfig::default() })]

        #[test]
        fn no_change_of_the_set_moves_a_port_or_gives_one_twice(sets in collection::vec(collection::btree_set("[a-f]", 0..5), 1..5)) {
            let mut earlier = choose(&json!({}), &Ports::default()).unwrap();
            for names in sets {
                let now = choose(&names.iter().map(|name| (name.clone(), json!({"port": 1}))).collect(), &earlier).unwrap();
                for (name, address) in &now.forwards {
                    match earlier.forwards.get(name) {
                        Some(before) => prop_assert_eq!(address, before),
                        None => prop_assert!(earlier.addresses().all(|other| other.port() != address.port())),
                    }
                }
                prop_assert_eq!(now.addresses().map(LocalAddress::port).collect::<BTreeSet<_>>().len(), names.len() + 1);
                prop_assert_eq!(now.socks.as_ref().map(SocksPort::url), earlier.socks.as_ref().map(SocksPort::url));
                earlier = now;
            }
        }
    }

    #[test]
    fn a_renamed_forward_shares_its_port_with_the_process_that_has_the_old_name() {
        let earlier = choose(&json!({"old": {"port": 1, "localPort": 5000}}), &Ports::default()).unwrap();
        let now = choose(&json!({"new": {"port": 1, "localPort": 5000}}), &earlier).unwrap();
        assert_eq!(now.forwards["new"], earlier.forwards["old"]);
    }
}
