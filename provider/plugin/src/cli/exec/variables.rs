//! The variables that tell a command the ports of the tunnels.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use ssh_link::{spec::port_variable, tunnel::Settings};
use tokio::process::Command;

const LOCAL_PORT: &str = "PULUMI_SSH_LOCAL_PORT";

/// Each variable, with the value that each tunnel has for it.
#[derive(Default)]
pub struct Variables(BTreeMap<String, Vec<String>>);

impl Variables {
    pub fn add(&mut self, Settings { target, address, ports, .. }: &Settings) {
        let main = (target.has_main() && !target.is_docker()).then(|| (LOCAL_PORT.into(), address.port().to_string()));
        let forwards = ports.forwards.iter().map(|(name, address)| (port_variable(name), address.port().to_string()));
        let proxy = ports.socks.iter().map(|socks| ("PULUMI_SSH_SOCKS_URL".into(), socks.url()));
        for (name, value) in forwards.chain(main).chain(proxy) {
            self.0.entry(name).or_default().push(value);
        }
    }

    pub fn give_to(&self, command: &mut Command) {
        for (name, values) in &self.0 {
            if let [value] = &values[..] {
                command.env(name, value);
                continue;
            }
            // Neither tunnel's value will do, nor one that an outer `exec` has set.
            command.env_remove(name);
            // Several tunnels with a plain target are the usual case, and no cause for a warning.
            if name != LOCAL_PORT {
                let _ = writeln!(
                    io::stderr(),
                    "warning: {name} is not set, as several tunnels have it; choose one with --tunnel"
                );
            }
        }
    }
}
