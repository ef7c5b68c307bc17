//! A tunnel as this operation has registered it, and how to tell that a provider is configured from it.

use pulumi_rpc::{HookedUpdate, Registration, Value, proto::RegisterResourceRequest};
use tokio::sync::OnceCell;
use tonic::Status;

use super::{
    super::{
        DemandRefresh,
        addresses::{LOCAL_PORTS, SOCKS_URL, has_text, shows_in},
        starter::Starters,
    },
    MachineHistory, TargetUpdate,
    vm::Vm,
};
use crate::framework::{
    log::Logger,
    monitor::Monitor,
    release::{self, VERSION},
};

pub struct RegisteredTunnel {
    /// Of the component.
    pub urn: String,
    /// Of its target, so it outlasts a new name with an alias. Unknown until that exists.
    pub id: Value,
    pub endpoint: String,
    /// Everything that the component depends on.
    pub upstream: Vec<String>,
    /// The reference of its private provider.
    pub own_provider: String,
    pub starters: Starters,
    /// The reference of the provider that serves its target. Empty for the default.
    pub target_provider: String,
    pub outputs: Value,
    pub is_docker: bool,
    pub is_in_preview: bool,
    pub vm: Vm,
    /// The value of `machine` for the host that the tunnel really leads to.
    pub machine: Value,
    pub history: MachineHistory,
    pub update: TargetUpdate,
    pub has_demanded_refresh: OnceCell<()>,
    pub logger: Logger,
}

impl RegisteredTunnel {
    /// Most SDKs make whatever uses an output depend on the endpoint. YAML names only the component, as a mere
    /// `dependsOn` does, so there the address has to show in the configuration.
    pub fn configures(&self, depends_on: &[String], configuration: &Value) -> bool {
        depends_on.contains(&self.endpoint)
            || (depends_on.contains(&self.urn) && shows_in(configuration, &self.outputs))
    }

    /// Whether a Docker provider's `host` is the tunnel's Docker address, and not one of its forwards.
    pub fn is_docker_host(&self, depends_on: &[String], host: &Value) -> bool {
        let is_its_address = if host.has_unknowns() {
            self.has_unknown_address()
        } else {
            shows_in(host, &self.outputs.without(LOCAL_PORTS).without(SOCKS_URL))
        };
        self.is_docker && is_its_address && (depends_on.contains(&self.endpoint) || depends_on.contains(&self.urn))
    }

    pub fn has_unknown_address(&self) -> bool {
        self.outputs.field("dockerHost").as_str().is_none()
    }

    pub fn gives_docker_triggers(&self) -> bool {
        self.is_docker && self.history.era != Value::Null
    }

    /// The name of the hook that shows this tunnel the update of a provider.
    pub fn hook(&self) -> String {
        format!("ssh:watch:{}", self.urn)
    }

    /// In a preview where the address is unknown, only the old configuration can show that a YAML provider uses it.
    pub fn has_configured(&self, provider: &HookedUpdate) -> bool {
        let earlier = self.update.earlier_address.clone().map(Value::from);
        shows_in(&provider.old_inputs, earlier.as_ref().unwrap_or(&self.outputs))
    }

    pub fn takes_over_from_another(&self, provider: &HookedUpdate) -> bool {
        let had_a_tunnel =
            has_text(&provider.old_inputs, |text| text.contains("pulumi-ssh-") || text.contains("127.0.0.1"));
        let has_this_one = provider.inputs.has_unknowns() || shows_in(&provider.inputs, &self.outputs);
        had_a_tunnel && has_this_one && !self.has_configured(provider)
    }

    /// A private resource that stands beside `other` and follows its aliases, and so outlasts a change of the tunnel.
    pub fn companion(&self, other: &Registration, kind: &str, suffix: &str, inputs: Value) -> RegisterResourceRequest {
        RegisterResourceRequest {
            r#type: kind.into(),
            name: format!("{}{suffix}", other.name),
            parent: other.parent.clone(),
            aliases: other.aliases_for(kind, suffix),
            custom: true,
            object: inputs.into_wire(),
            dependencies: vec![self.endpoint.clone()],
            protect: Some(false),
            provider: self.target_provider.clone(),
            version: VERSION.into(),
            plugin_download_url: release::plugin_download_url().unwrap_or_default(),
            ..RegisterResourceRequest::default()
        }
    }

    /// For resources that no trigger would take to the new machine, if this operation were the retry of a failed one.
    pub async fn demand_refresh_in_a_retry(&self, monitor: &Monitor) -> Result<(), Status> {
        let is_covered = self.update.starts_a_generation() || self.update.was_refreshed;
        if self.is_in_preview || self.history.generation == 0 || is_covered {
            return Ok(());
        }
        let demand = || DemandRefresh::call(monitor, &self.own_provider, self.history.generation);
        self.has_demanded_refresh.get_or_try_init(demand).await.copied()
    }
}

#[cfg(test)]
impl RegisteredTunnel {
    /// An unchanged Docker tunnel to a managed VM.
    pub fn to(vm: &str) -> Self {
        Self {
            urn: "tunnel".into(),
            id: "target".into(),
            endpoint: "endpoint".into(),
            upstream: Vec::new(),
            own_provider: String::new(),
            starters: Starters::default(),
            target_provider: String::new(),
            outputs: Value::Null,
            is_docker: true,
            is_in_preview: false,
            vm: Ok(vm.into()),
            machine: "id".into(),
            history: MachineHistory { era: "id".into(), ..MachineHistory::default() },
            update: TargetUpdate::default(),
            has_demanded_refresh: OnceCell::new(),
            logger: crate::framework::log::Log::new(None).logger("", &Value::Null),
        }
    }
}
