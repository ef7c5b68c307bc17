//! What a tunnel leads to, as users write it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    forwards::{self, Forward, Socks},
    limits::Limit,
};
use crate::base::Failure;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Targets {
    /// Tunnel to the host's Docker daemon. Set at most one of `docker`, `tcp`, `socket` and `stdio`. This one is the
    /// default, unless `forwards` or `socks` is set.
    pub docker: Option<DockerTarget>,
    /// Tunnel to a TCP port that the host can reach.
    pub tcp: Option<TcpTarget>,
    /// Tunnel to a Unix socket on the host.
    pub socket: Option<SocketTarget>,
    /// Tunnel to the stdin and stdout of a command on the host.
    pub stdio: Option<StdioTarget>,
    /// Any number of TCP ports that the host can reach, by a name of your choice. Each gets a port in `localPorts`. They
    /// share the login with each other and with the target.
    pub forwards: Option<BTreeMap<String, Forward>>,
    /// Also listen as a SOCKS5 proxy, at `socksUrl`. The host resolves the names that clients ask for.
    pub socks: Option<Socks>,
}

impl Targets {
    /// For new inputs only: a stored tunnel has to open whatever it holds.
    pub fn check_limits(&self) -> Result<(), Failure> {
        let docker = self.docker.as_ref();
        Limit::Line.check("docker.command", docker.and_then(|docker| docker.command.as_ref()))?;
        Limit::Name.check("docker.socketPath", docker.and_then(|docker| docker.socket_path.as_ref()))?;
        Limit::Name.check("socket.path", self.socket.as_ref().map(|socket| &socket.path))?;
        self.forwards.iter().try_for_each(forwards::check)?;
        Limit::Script.check("stdio.command", self.stdio.as_ref().map(|stdio| &stdio.command))
    }
}

/// The Docker daemon on the host.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DockerTarget {
    /// The Docker command on the host, such as `sudo -n docker`, `podman` or a full path. Words are split as a shell
    /// would, and nothing is expanded. Setting it always means `system dial-stdio`. Default: `docker`.
    #[schemars(extend("command" = true))]
    pub command: Option<String>,
    /// The daemon's socket on the host. It is forwarded directly, which needs no Docker command there; where sshd
    /// forbids that, the command is pointed at it. Default: whichever daemon the command talks to.
    pub socket_path: Option<String>,
    /// Where the tunnel listens on this machine. Changing it moves the address. Default: `socket`.
    pub listen: Option<Listen>,
}

/// Where a Docker tunnel listens on this machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "DockerListen")]
pub enum Listen {
    /// An owner-only Unix socket, or named pipe on Windows.
    #[default]
    Socket,
    /// 127.0.0.1 with mutual TLS, for a stack shared between Windows and Unix. Give the Docker provider the tunnel's
    /// `caMaterial`, `certMaterial` and `keyMaterial` too.
    Tcp,
}

/// A TCP port that the host can reach.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct TcpTarget {
    /// The name or address, as seen from the SSH host. Default: `localhost`.
    pub host: Option<String>,
    /// The port.
    #[schemars(range(min = 1, max = 65535))]
    pub port: u16,
}

/// A Unix socket on the host.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct SocketTarget {
    /// The socket's path.
    pub path: String,
}

/// A command on the host that speaks on its stdin and stdout.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct StdioTarget {
    /// A shell command. It runs once for each connection, and once when the tunnel is created or changed.
    #[schemars(extend("command" = true))]
    pub command: String,
}
