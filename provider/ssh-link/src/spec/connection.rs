//! How to reach and log in to a host.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Address, Secret, address, filled};
use crate::{Failure, keys, known_hosts::HostKeys};

/// How to reach and log in to a host.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Connection {
    #[serde(flatten)]
    pub target: SshHost,
}

/// A bastion on the way to the host, with its own credentials and host key.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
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
    /// The host's key, one or more lines: a public key, a `SHA256:` fingerprint, a known_hosts or ssh-keyscan line,
    /// or a `@cert-authority` line. The host must match one of them.
    pub host_key: Option<String>,
    /// How the host's key is checked. Default: `accept-new`.
    pub host_key_checking: Option<HostKeyChecking>,
    /// Seconds for one attempt, from the name lookup to the login. Default: 15. 0 is no limit.
    #[schemars(range(min = 0), extend("credential" = true))]
    pub per_dial_timeout: Option<f64>,
    /// Accepted for pulumi-command's connection objects, and ignored: `timeoutSeconds` ends a wait.
    pub dial_error_limit: Option<i64>,
}

/// How a host's key is checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum HostKeyChecking {
    /// Trust the key seen when the host becomes ready, keep it in state, and demand it from then on.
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
        self.target.validate("connection")
    }
}

impl SshHost {
    /// `host`, `user` and `port` taken together. `field` is this host's path in the inputs.
    pub fn address(&self, field: &str) -> Result<Address, Failure> {
        let host_field = format!("{field}.host");
        let mut address = Address::parse(&self.host).map_err(|problem| Failure::input(&host_field, problem))?;
        let clash = |name: &str, in_host: &dyn std::fmt::Display, given: &dyn std::fmt::Display| {
            Failure::input(&host_field, format!("says {name} {in_host}, but `{field}.{name}` says {given}"))
                .hint(format!("give the {name} in one place only"))
        };
        if let Some(user) = filled(self.user.as_ref()) {
            address::check_user(user).map_err(|problem| Failure::input(&format!("{field}.user"), problem))?;
            let chosen = address.user.get_or_insert_with(|| user.to_owned());
            if chosen != user {
                return Err(clash("user", chosen, &user));
            }
        }
        if let Some(port) = self.port {
            let chosen = *address.port.get_or_insert(port);
            if chosen != port {
                return Err(clash("port", &chosen, &port));
            }
        }
        Ok(address)
    }

    pub(crate) fn passphrase(&self) -> Option<&str> {
        self.private_key_password.as_ref().map(Secret::expose).filter(|text| !text.is_empty())
    }

    pub(crate) fn given_host_keys(&self, field: &str) -> Result<Option<HostKeys>, Failure> {
        filled(self.host_key.as_ref()).map(HostKeys::from_input).transpose().map_err(|problem| {
            Failure::input(&format!("{field}.hostKey"), problem)
                .hint("give a line of `ssh-keyscan` output, the host's public key, or its SHA256: fingerprint")
        })
    }

    fn validate(&self, field: &str) -> Result<(), Failure> {
        self.address(field)?;
        self.given_host_keys(field)?;
        if let Some(key) = &self.private_key {
            keys::check_private_key(key.expose(), self.passphrase().is_some())
                .map_err(|error| Failure::input(&format!("{field}.privateKey"), &error).hint(error.hint()))?;
        }
        Ok(())
    }
}
