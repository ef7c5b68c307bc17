//! The host keys that a stack remembers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::stack_keys::{HostIdentity, Renewal, Server};
use crate::{
    base::digest,
    session::{Peer, Session},
    spec::Address,
};

/// The keys seen when a host became ready. This is stored state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Pins {
    /// Follows the target to a new address.
    target: Option<String>,
    /// By the digest of `host:port`, since map keys cannot be secret in state.
    jump_hosts: BTreeMap<String, String>,
    /// The hops whose record no longer counts, by their path in the inputs. Which record that is shows only once
    /// ssh_config has been read.
    #[serde(skip)]
    forgotten: Vec<String>,
    /// With this, the records of other resources on that host count where there is none here.
    #[serde(skip)]
    pub(super) identity: Option<HostIdentity>,
    #[serde(skip)]
    pub(super) renewal: Renewal,
    /// The servers of a login whose keys the records of other resources can contradict. `None` is the target.
    #[serde(skip)]
    judged_by_records: Vec<Option<String>>,
}

impl Pins {
    pub(crate) fn of(session: &Session) -> Self {
        let name = |peer: &Peer| jump_host_name(&peer.host, peer.port);
        let servers = session.via.iter().map(|peer| (peer, Some(name(peer)))).chain([(&session.peer, None)]);
        Self {
            target: Some(session.peer.host_key()),
            jump_hosts: session.via.iter().map(|peer| (name(peer), peer.host_key())).collect(),
            judged_by_records: servers.filter(|(peer, _)| peer.goes_by_records).map(|(_, name)| name).collect(),
            ..Self::default()
        }
    }

    #[must_use]
    pub fn for_resource(self, identity: Option<HostIdentity>, renewal: Renewal) -> Self {
        Self { identity, renewal, ..self }
    }

    /// Stops demanding the key of one hop, such as `connection` or `connection.jumpHosts[1]`.
    pub fn forget(&mut self, field: &str) {
        self.forgotten.push(field.to_owned());
    }

    /// The key of the host itself, whether or not it is still demanded.
    pub fn target(&self) -> Option<&str> {
        self.target.as_deref()
    }

    /// Whether a login that saw the keys in `seen` would surely have passed with these.
    pub(crate) fn admits(&self, seen: &Self) -> bool {
        let agrees = |(name, key)| seen.jump_hosts.get(name).is_none_or(|seen| seen == key);
        self.of_target("connection").is_none_or(|key| seen.target == Some(key)) && self.jump_hosts.iter().all(agrees)
    }

    /// For the records of other resources. Which jump host has been forgotten does not show here, so then none counts.
    pub(super) fn demanded(&self, server: Server) -> Option<&str> {
        let is_forgotten = |of_target| self.forgotten.iter().any(|field| (field == "connection") == of_target);
        match server {
            Server::Target => self.target.as_deref().filter(|_| !is_forgotten(true)),
            Server::JumpHost(name) => self.jump_hosts.get(name).map(String::as_str).filter(|_| !is_forgotten(false)),
        }
    }

    pub(super) fn servers_judged_by_records(&self) -> impl Iterator<Item = Server<'_>> {
        self.judged_by_records.iter().map(|name| name.as_deref().map_or(Server::Target, Server::JumpHost))
    }

    pub(super) fn of_target(&self, field: &str) -> Option<String> {
        self.unless_forgotten(field, self.target.as_ref())
    }

    pub(super) fn of_jump_host(&self, field: &str, host: &str, port: u16) -> Option<String> {
        self.unless_forgotten(field, self.jump_hosts.get(&jump_host_name(host, port)))
    }

    fn unless_forgotten(&self, field: &str, key: Option<&String>) -> Option<String> {
        key.filter(|_| !self.forgotten.iter().any(|forgotten| forgotten == field)).cloned()
    }

    /// Equal for two sets that demand the same.
    pub(crate) fn digest(&self) -> String {
        digest([format!("{self:?}")])
    }
}

pub(super) fn jump_host_name(host: &str, port: u16) -> String {
    digest([Address::join(&host.to_lowercase(), port)])
}
