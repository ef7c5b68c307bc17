//! How to reach and log in to a host.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Address, MAX_JUMP_HOSTS, ProxyUrl, Secret, address, filled, limits::Limit};
use crate::{
    base::{Failure, Text, digest, hint, own, text, value},
    formats::{keys, known_hosts::HostKeys},
};

/// How to reach and log in to a host. It takes every field of pulumi-command's `remote.Connection`, and adds more.
///
/// With no credential given, it tries the identities in ssh_config, the SSH agent, `~/.ssh/id_*` and no authentication.
/// Files, ssh_config and `SSH_AUTH_SOCK` are read at each connection, and never stored.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Connection {
    #[serde(flatten)]
    pub target: SshHost,
    /// One bastion to go through, as in pulumi-command.
    pub proxy: Option<SshHost>,
    /// A chain of up to 16 bastions to go through, outermost first. They take `hostKeyChecking`, `knownHostsPath` and
    /// `perDialTimeout` from the connection unless they set their own.
    pub jump_hosts: Option<Vec<SshHost>>,
    /// The ssh_config file to read, or `none`. Fields set here win over it. Default: `~/.ssh/config` and the system's
    /// file, where they exist.
    pub ssh_config_path: Option<String>,
    /// The SSH client to use. Default: `builtin`.
    pub client: Option<Client>,
}

/// The SSH client that makes the connection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "SshClient")]
pub enum Client {
    /// The client inside the plugin. It needs no `ssh` program.
    #[default]
    Builtin,
    /// The system's `ssh`, 8.5 or later, for FIDO keys, GSSAPI, `Match exec` and the rest. Not on Windows, and not with
    /// `password`.
    Openssh,
}

/// A bastion on the way to the host, with its own credentials and host key.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "JumpHost")]
pub struct SshHost {
    /// A name, an IPv4 or IPv6 address, or an ssh_config alias. `host:port`, `user@host`, `ssh://user@host:port`
    /// and `10.0.0.5/24` work too.
    pub host: String,
    /// The SSH port. Default: from ssh_config, then 22.
    #[schemars(range(min = 1, max = 65535))]
    pub port: Option<u16>,
    /// The user to log in as. Default: from ssh_config, then `root`.
    pub user: Option<String>,
    /// The text of a private key, in OpenSSH, PEM (PKCS#1, SEC1, PKCS#8) or PuTTY format.
    #[schemars(extend("credential" = true))]
    pub private_key: Option<Secret>,
    /// The passphrase of an encrypted private key.
    #[schemars(extend("credential" = true))]
    pub private_key_password: Option<Secret>,
    /// The path of a private key file. A certificate beside it, named `<path>-cert.pub`, is used too.
    #[schemars(extend("credential" = true))]
    pub private_key_path: Option<String>,
    /// An OpenSSH user certificate, as text or as a path. Its key may be inline, in a file or in the agent.
    #[schemars(extend("credential" = true))]
    pub certificate: Option<String>,
    /// The SSH agent's socket, or its named pipe on Windows. If that is gone, `SSH_AUTH_SOCK` is used.
    #[schemars(extend("credential" = true))]
    pub agent_socket_path: Option<String>,
    /// The user's password. It also answers a keyboard-interactive password prompt, and is tried three times at most.
    #[schemars(extend("credential" = true))]
    pub password: Option<Secret>,
    /// The host's key, one or more lines: a public key, a `SHA256:` fingerprint, a known_hosts or ssh-keyscan line,
    /// or a `@cert-authority` line. The host must match one of them.
    pub host_key: Option<String>,
    /// How the host's key is checked. Default: `accept-new`, or `strict` if ssh_config says so.
    pub host_key_checking: Option<HostKeyChecking>,
    /// A known_hosts file to obey. It is never written.
    pub known_hosts_path: Option<String>,
    /// A proxy through which to reach the outermost hop: `socks5://` or `http://` (CONNECT), with or without
    /// `user:password@`.
    #[schemars(extend("credential" = true))]
    pub proxy_url: Option<Secret>,
    /// A command through which to reach the outermost hop, as `ProxyCommand` in ssh_config, with `%h`, `%p`, `%r` and
    /// `%n`.
    #[schemars(extend("credential" = true, "command" = true))]
    pub proxy_command: Option<Secret>,
    /// Also offer SHA-1 and CBC algorithms and DSA host keys, for old appliances. Default: false, unless ssh_config adds one.
    pub legacy_algorithms: Option<bool>,
    /// Seconds for one attempt, from the name lookup to the login. Default: 15. 0 is no limit.
    #[schemars(range(min = 0), extend("credential" = true))]
    pub per_dial_timeout: Option<f64>,
    /// Accepted for pulumi-command's connection objects, and ignored: `timeoutSeconds` ends a wait.
    pub dial_error_limit: Option<i64>,
}

/// How a host's key is checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum HostKeyChecking {
    /// Trust the key seen when the host becomes ready, unless another resource or known_hosts has a different one. Keep
    /// it in state, and demand it from then on.
    #[default]
    AcceptNew,
    /// Demand a key from `hostKey` or a known_hosts file.
    Strict,
    /// Accept any key, unless `hostKey` is set.
    Off,
}

impl Connection {
    /// Finds the mistakes that need no file and no network to find.
    pub fn validate(&self) -> Result<(), Failure> {
        if let Some(given) = self.jump_hosts.as_ref().filter(|given| given.len() > MAX_JUMP_HOSTS) {
            let problem = text!("has {} hosts, and the limit is {}", given.len(), MAX_JUMP_HOSTS);
            return Err(Failure::input("connection.jumpHosts", problem)
                .hint(hint!("list only the bastions on the way to this host")));
        }
        Limit::Name.check("connection.sshConfigPath", self.ssh_config_path.as_ref())?;
        let jump_hosts = self.given_jump_hosts();
        if self.proxy.is_some() && jump_hosts.len() > 1 {
            return Err(Failure::input("connection.proxy", "and `connection.jumpHosts` are both set")
                .hint(hint!("put every bastion in `jumpHosts`, outermost first")));
        }
        let mut carriers = Vec::new();
        let hosts =
            jump_hosts.iter().map(|(field, host)| (field.as_str(), *host)).chain([("connection", &self.target)]);
        for (index, (field, host)) in hosts.enumerate() {
            host.validate(field, self.client.unwrap_or_default())?;
            for (name, value) in [("proxyUrl", &host.proxy_url), ("proxyCommand", &host.proxy_command)] {
                if value.as_ref().and_then(Secret::filled).is_none() {
                    continue;
                }
                if index > 0 && index < jump_hosts.len() {
                    return Err(Failure::input(
                        &format!("{field}.{name}"),
                        "is set, but that hop is reached through a jump host",
                    )
                    .hint(hint!("set it on the connection or on the first jump host")));
                }
                carriers.push(format!("{field}.{name}"));
            }
        }
        match carriers.as_slice() {
            [first, second, ..] => {
                Err(Failure::input(first, text!("and `{}` are both set", own(second))).hint(hint!("keep one of them")))
            }
            _ => Ok(()),
        }
    }

    /// Equal for two connections with the same inputs.
    pub(crate) fn digest(&self) -> String {
        digest(serde_json::to_vec(self))
    }

    /// The bastions in the inputs, outermost first, each with its path there.
    pub(crate) fn given_jump_hosts(&self) -> Vec<(String, &SshHost)> {
        let chain = self.jump_hosts.iter().flatten().enumerate();
        let chain = chain.map(|(index, host)| (format!("connection.jumpHosts[{index}]"), host));
        self.proxy.iter().map(|host| ("connection.proxy".to_owned(), host)).chain(chain).collect()
    }
}

impl SshHost {
    /// `host`, `user` and `port` taken together. `field` is this host's path in the inputs.
    pub fn address(&self, field: &str) -> Result<Address, Failure> {
        let host_field = format!("{field}.host");
        let mut address = Address::parse(&self.host).map_err(|problem| Failure::input(&host_field, problem))?;
        let clash = |name: &'static str, in_host: Text, given: Text| {
            let problem = text!("says {} {}, but `{}.{}` says {}", name, in_host, own(field), name, given);
            Failure::input(&host_field, problem).hint(hint!("give the {} in one place only", name))
        };
        if let Some(user) = filled(self.user.as_ref()) {
            address::check_user(user).map_err(|problem| Failure::input(&format!("{field}.user"), problem))?;
            let chosen = address.user.get_or_insert_with(|| user.to_owned());
            if chosen != user {
                return Err(clash("user", value(chosen), value(user)));
            }
        }
        if let Some(port) = self.port {
            let chosen = *address.port.get_or_insert(port);
            if chosen != port {
                return Err(clash("port", value(chosen), value(port)));
            }
        }
        Ok(address)
    }

    /// Equal for two hosts with the same inputs.
    pub(crate) fn digest(&self) -> String {
        digest(serde_json::to_vec(self))
    }

    pub(crate) fn passphrase(&self) -> Option<&str> {
        self.private_key_password.as_ref().map(Secret::expose).filter(|text| !text.is_empty())
    }

    pub(crate) fn given_host_keys(&self, field: &str) -> Result<Option<HostKeys>, Failure> {
        filled(self.host_key.as_ref()).map(HostKeys::from_input).transpose().map_err(|problem| {
            Failure::input(&format!("{field}.hostKey"), own(problem))
                .hint(hint!("give a line of `ssh-keyscan` output, the host's public key, or its SHA256: fingerprint"))
        })
    }

    pub(crate) fn password(&self) -> Option<&Secret> {
        self.password.as_ref().filter(|password| !password.expose().is_empty())
    }

    pub(crate) fn proxy(&self, field: &str) -> Result<Option<ProxyUrl>, Failure> {
        self.proxy_url.as_ref().and_then(Secret::filled).map(ProxyUrl::parse).transpose().map_err(|problem| {
            Failure::input(&format!("{field}.proxyUrl"), problem).hint(hint!(
                "write it as socks5://host:port or http://host:port, with any user:password@ before the host"
            ))
        })
    }

    fn validate(&self, field: &str, client: Client) -> Result<(), Failure> {
        for (name, limit, given) in [
            ("user", Limit::Name, self.user.as_deref()),
            ("privateKeyPath", Limit::Name, self.private_key_path.as_deref()),
            ("agentSocketPath", Limit::Name, self.agent_socket_path.as_deref()),
            ("knownHostsPath", Limit::Name, self.known_hosts_path.as_deref()),
            ("proxyUrl", Limit::Name, self.proxy_url.as_ref().map(Secret::expose)),
            ("certificate", Limit::Line, self.certificate.as_deref()),
            ("password", Limit::Line, self.password.as_ref().map(Secret::expose)),
            ("proxyCommand", Limit::Line, self.proxy_command.as_ref().map(Secret::expose)),
        ] {
            limit.check(&format!("{field}.{name}"), given)?;
        }
        self.address(field)?;
        self.given_host_keys(field)?;
        self.proxy(field)?;
        if client == Client::Openssh && self.password().is_some() {
            return Err(Failure::input(&format!("{field}.password"), "cannot be used with `client: \"openssh\"`")
                .hint(hint!("remove `client` to use the built-in one, which takes passwords")));
        }
        let checked =
            self.private_key.as_ref().map(|key| keys::check_private_key(key.expose(), self.passphrase().is_some()));
        match checked {
            Some(Err(keys::KeyError::SecurityKey)) if client == Client::Openssh => Ok(()),
            Some(Err(error)) => Err(Failure::input(&format!("{field}.privateKey"), error).hint(error.hint())),
            _ => Ok(()),
        }
    }
}
