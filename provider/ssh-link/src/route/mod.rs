//! A connection's inputs and the user's ssh_config, resolved into the hops to dial. This is done at every dial.

mod carrier;
pub(crate) mod credentials;
mod hop;
mod known_hosts_cache;
mod pins;
mod stack_keys;
#[cfg(unix)]
pub(crate) mod system_ssh;
mod trust;

use self::credentials::KeyCache;
pub(crate) use self::{carrier::Carrier, hop::Hop, known_hosts_cache::KnownHostsCache, trust::Trust};
pub use self::{
    pins::Pins,
    stack_keys::{HostIdentity, Renewal, StackKeys},
};
use crate::{
    base::{Cause, Failure, Stage, Text, files, hint, text, value},
    formats::ssh_config::{self, Proxy, Query, Settings, Source},
    spec::{Address, Client, Connection, MAX_JUMP_HOSTS, Secret, SshHost, check_host, filled},
};

pub(crate) struct Route {
    /// Outermost first.
    pub jump_hosts: Vec<Hop>,
    pub target: Hop,
}

/// One host with what ssh_config says about it.
struct Stop {
    /// Its path in the inputs, or `None` if it comes from `ProxyJump`.
    field: Option<String>,
    spec: SshHost,
    /// The name as typed, before `HostName`.
    alias: String,
    settings: Settings,
}

struct Resolver<'a> {
    connection: &'a Connection,
    source: Source,
    client: Client,
    pins: &'a Pins,
    keys: &'a KeyCache,
}

impl Route {
    /// Reads files and may decrypt keys, so keep it off the async thread.
    pub fn resolve(connection: &Connection, pins: &Pins, keys: &KeyCache) -> Result<Self, Failure> {
        let resolver = Resolver::new(connection, pins, keys);
        let target = resolver.target()?;
        let given = connection.given_jump_hosts().into_iter();
        let mut stops: Vec<_> =
            given.map(|(field, host)| resolver.stop(Some(field), host.clone())).collect::<Result<_, _>>()?;
        let carrier = resolver.complete(&mut stops, &target)?;

        let jump_hosts = stops.into_iter().map(|stop| Hop::new(stop, false, &resolver)).collect::<Result<_, _>>()?;
        let mut route = Self { jump_hosts, target: Hop::new(target, true, &resolver)? };
        route.jump_hosts.first_mut().unwrap_or(&mut route.target).carrier = carrier;
        Ok(route)
    }

    /// The target's host, port and user. It reads ssh_config, but needs no credentials and no jump hosts.
    pub fn destination(connection: &Connection) -> Result<(String, u16, String), Failure> {
        let Settings { host_name, port, user, .. } =
            Resolver::new(connection, &Pins::default(), &KeyCache::default()).target()?.settings;
        Ok((host_name, port, user))
    }
}

impl<'a> Resolver<'a> {
    fn new(connection: &'a Connection, pins: &'a Pins, keys: &'a KeyCache) -> Self {
        let source = match filled(connection.ssh_config_path.as_ref()) {
            None => Source::Default,
            Some(path) if path.eq_ignore_ascii_case("none") => Source::None,
            Some(path) => Source::File(files::expand_home(path)),
        };
        Self { connection, source, client: connection.client.unwrap_or_default(), pins, keys }
    }

    fn target(&self) -> Result<Stop, Failure> {
        self.stop(Some("connection".into()), self.connection.target.clone())
    }

    fn stop(&self, field: Option<String>, spec: SshHost) -> Result<Stop, Failure> {
        let address = match &field {
            Some(field) => spec.address(field)?,
            None => Address::parse_as_ssh(&spec.host)
                .map_err(|problem| config_problem(text!("a `ProxyJump` host {}", problem)))?,
        };
        // A `ProxyJump` host is logged in to as `ssh` would.
        let default_user = if field.is_some() { "root".to_owned() } else { ssh_config::local_user() };
        let query = Query {
            host: &address.host,
            user: address.user.as_deref(),
            port: address.port,
            default_user: &default_user,
        };
        let settings = match self.client {
            Client::Builtin => ssh_config::resolve(&self.source, &query)?,
            #[cfg(unix)]
            Client::Openssh => system_ssh::settings(&self.source, &query)?,
            #[cfg(not(unix))]
            Client::Openssh => {
                return Err(Failure::input("connection.client", "is \"openssh\", which does not work on Windows")
                    .hint(hint!("remove `client`: the built-in one reads ssh_config and uses the agent too")));
            }
        };
        check_host(&settings.host_name)
            .map_err(|problem| config_problem(text!("the `HostName` for {} {}", value(&address.host), problem)))?;
        Ok(Stop { field, spec, alias: address.host, settings })
    }

    /// Adds the jump hosts that ssh_config puts before the outermost one, and finds how that is reached.
    fn complete(&self, jump_hosts: &mut Vec<Stop>, target: &Stop) -> Result<Carrier, Failure> {
        loop {
            let outermost = jump_hosts.first().unwrap_or(target);
            for Stop { field, spec, .. } in [outermost, target] {
                let field = field.as_deref().unwrap_or_default();
                if let Some(proxy) = spec.proxy(field)? {
                    return Ok(Carrier::Proxy(proxy));
                }
                if let Some(command) = spec.proxy_command.as_ref().and_then(Secret::filled) {
                    return command_carrier(command, outermost, false).map_err(|problem| {
                        Failure::input(&format!("{field}.proxyCommand"), problem).hint(hint!(
                            "write the value into the command yourself, quoted as it needs; `%%` is a percent sign"
                        ))
                    });
                }
            }
            let earlier = match &outermost.settings.proxy {
                None => return Ok(Carrier::Direct),
                Some(Proxy::Command(command)) => {
                    return command_carrier(command, outermost, outermost.settings.proxy_passes_socket).map_err(
                        |problem| {
                            config_problem(text!("the `ProxyCommand` for {} {}", value(&outermost.alias), problem))
                        },
                    );
                }
                Some(Proxy::Jump(hosts)) if jump_hosts.len() + hosts.len() > MAX_JUMP_HOSTS || hosts.is_empty() => {
                    return Err(config_problem("`ProxyJump` goes round in a loop, or through more than 16 hosts"));
                }
                Some(Proxy::Jump(hosts)) => {
                    let stop = |host: &String| self.stop(None, SshHost { host: host.clone(), ..SshHost::default() });
                    hosts.iter().map(stop).collect::<Result<Vec<_>, _>>()?
                }
            };
            jump_hosts.splice(..0, earlier);
        }
    }
}

fn command_carrier(template: &str, stop: &Stop, passes_socket: bool) -> Result<Carrier, Text> {
    if template.eq_ignore_ascii_case("none") {
        return Ok(Carrier::Direct);
    }
    let Settings { host_name, port, user, host_key_alias, .. } = &stop.settings;
    let (port, key_alias) = (port.to_string(), host_key_alias.as_ref().unwrap_or(&stop.alias));
    let tokens = [('h', host_name.as_str()), ('p', &port), ('r', user), ('n', &stop.alias), ('k', key_alias)];
    Ok(Carrier::Command { line: carrier::fill_in(template, &tokens)?, passes_socket })
}

fn config_problem(problem: impl Into<Text>) -> Failure {
    Failure::new(Stage::Input, Cause::Fatal, text!("in ssh_config, {}", problem.into()))
        .hint(hint!("correct the file, or set `sshConfigPath: \"none\"` to read none"))
}
