//! A tunnel as the resources behind it see it, and how to tell that a provider is configured from it.

use pulumi_rpc::{HookedUpdate, Urn, Value};

use super::{
    addresses::{LOCAL_PORTS, SOCKS_URL, has_text, shows_in},
    course::Course,
};
use crate::framework::log::Logger;

#[derive(Clone)]
pub struct Leader {
    /// Of the component.
    pub urn: String,
    pub endpoint: String,
    pub outputs: Value,
    pub course: Course,
    /// It has `forwards` or `socks`.
    pub has_ports: bool,
    pub logger: Logger,
}

impl Leader {
    /// Most SDKs make whatever uses an output depend on the endpoint. YAML names only the component, as a mere
    /// `dependsOn` does, so there the address has to show in the configuration.
    pub fn configures(&self, depends_on: &[String], configuration: &Value) -> bool {
        depends_on.contains(&self.endpoint)
            || (depends_on.contains(&self.urn) && shows_in(configuration, &self.outputs))
    }

    /// The tunnel as this provider uses it. Beside Docker, it may be behind a forward or the proxy.
    pub fn seen_by(self, provider: &str, configuration: &Value) -> Self {
        let of_ports = Value::object([LOCAL_PORTS, SOCKS_URL].map(|name| (name, self.outputs.field(name))));
        let is_for_docker = Urn(provider).kind().starts_with("pulumi:providers:docker");
        let is_behind_a_port = self.has_ports && (!is_for_docker || shows_in(configuration, &of_ports));
        Self {
            course: if is_behind_a_port && self.course.is_docker { self.course.behind_a_port() } else { self.course },
            ..self
        }
    }

    /// The name of the hook that shows this tunnel the update of such a provider.
    pub fn hook(&self) -> String {
        format!("ssh:watch:{}", self.urn)
    }

    /// In a preview where the address is unknown, only the old configuration can show that a YAML provider uses it.
    pub fn has_configured(&self, provider: &HookedUpdate) -> bool {
        let earlier = self.course.arrival.earlier_address.clone().map(Value::from);
        shows_in(&provider.old_inputs, earlier.as_ref().unwrap_or(&self.outputs))
    }

    pub fn takes_over_from_another(&self, provider: &HookedUpdate) -> bool {
        let had_a_tunnel =
            has_text(&provider.old_inputs, |text| text.contains("pulumi-ssh-") || text.contains("127.0.0.1"));
        let has_this_one = provider.inputs.has_unknowns() || shows_in(&provider.inputs, &self.outputs);
        had_a_tunnel && has_this_one && !self.has_configured(provider)
    }
}
