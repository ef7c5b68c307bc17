//! The `SshTunnel` component and the resources that it is made of. docs/architecture.md says why it has this shape.
//!
//! The children's types, `tunnelV1` and everything in `stored` are in users' state: they are frozen.

mod addresses;
pub mod bypass;
mod construct;
mod dropped;
mod endpoint;
mod preview;
pub mod provider;
mod replacement;
pub mod reporter;
mod starter;
pub mod stored;
mod target;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use ssh_link::{
    base::Failure,
    spec::{Limit, Targets},
    tunnel::{LocalAddress, Ports},
    wait::Target,
};

pub use self::{
    construct::SshTunnel,
    endpoint::{AwaitListener, DemandRefresh, TunnelEndpoint},
    replacement::{DeleteOrder, StackTransform, TakeUpdate, TargetUpdates, VolumeTrigger},
    starter::TunnelStarter,
    target::TunnelTarget,
};
use super::waiting::WaitInputs;
use crate::framework::inputs::Validate;

pub const PROVIDER_TYPE: &str = "pulumi:providers:ssh";

/// A local address that leads to a host's Docker daemon, or to a port, socket or command there. With `forwards` and
/// `socks`, the same tunnel also leads to any number of services that the host can reach.
///
/// Its outputs resolve once the target has answered. The address stays the same with a new key or route, and listens
/// during `preview`, `up`, `refresh` and `destroy`. With `--target`, the last two need `--run-program`. It needs
/// Pulumi CLI 3.232 or later.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    #[serde(flatten)]
    wait: WaitInputs,
    /// The id of the VM that the target lives on. When it changes, the tunnel waits for the new machine and records its
    /// host key, and Docker's resources are made again there. So are those of other providers that use the tunnel, if
    /// this stack manages the VM and does not retain it. Both need Pulumi CLI 3.277 or later.
    machine: Option<String>,
    /// When one of these changes, wait again and record the host keys afresh. Put the id of a bastion here.
    #[allow(dead_code, reason = "compared as property values")]
    triggers: Option<Vec<serde_json::Value>>,
    /// The port to listen on at 127.0.0.1, for every target but a Docker socket. Default: a free port, chosen once, or
    /// for Docker once for each VM.
    #[schemars(range(min = 1, max = 65535))]
    local_port: Option<u16>,
    /// Seconds for which a client is held while the tunnel connects or reconnects. Default: 120, and 10 in a
    /// preview if the host is down.
    #[schemars(range(min = 0))]
    #[allow(dead_code, reason = "read from the stored configuration")]
    reconnect_seconds: Option<f64>,
    /// Let every user of this machine connect to the `forwards`, and to a `tcp`, `socket` or `stdio` target, as a client in
    /// a container needs. Default: false, with which only your own user and root can. macOS and Windows admit everyone.
    #[allow(dead_code, reason = "read from the stored configuration")]
    allow_other_users: Option<bool>,
    #[serde(flatten)]
    targets: Targets,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
#[allow(dead_code, reason = "describes the property values that `addresses` and `target` make")]
pub struct Outputs {
    /// The target's local address as a URL, for the Docker provider's `host`. Without a target, one that cannot exist.
    /// With `machine`, it changes when a Docker tunnel moves to a new VM, unless `localPort` is set.
    docker_host: String,
    /// The local IP address. For a Docker socket in a tunnel without `forwards`, the path of the local socket.
    local_host: String,
    /// The target's local port. It is 0 for a socket, and without a target.
    local_port: u16,
    /// The port at `localHost` of each of the `forwards`, by its name.
    local_ports: BTreeMap<String, u16>,
    /// With `socks`, the proxy's URL, with its user and password. Otherwise empty.
    #[schemars(extend("secret" = true))]
    socks_url: Option<String>,
    /// The host's public key, as one bare line.
    host_key: String,
    /// With `docker.listen: "tcp"`, the Docker provider's `caMaterial`. Otherwise empty.
    #[schemars(extend("secret" = true))]
    ca_material: Option<String>,
    /// With `docker.listen: "tcp"`, the Docker provider's `certMaterial`. Otherwise empty.
    #[schemars(extend("secret" = true))]
    cert_material: Option<String>,
    /// With `docker.listen: "tcp"`, the Docker provider's `keyMaterial`. Otherwise empty.
    #[schemars(extend("secret" = true))]
    key_material: Option<String>,
}

impl Validate for Inputs {
    fn validate(&self, is_known: bool) -> Result<(), Failure> {
        self.wait.validate()?;
        Limit::Name.check("machine", self.machine.as_ref())?;
        self.targets.check_limits()?;
        let target = Target::new(&self.targets)?;
        if is_known {
            LocalAddress::check_inputs(&target, self.local_port)?;
            Ports::check_inputs(&self.targets, self.local_port)?;
        }
        Ok(())
    }
}
