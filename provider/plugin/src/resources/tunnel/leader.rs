//! A tunnel as the resources behind it see it, and how to tell that a provider is configured from it.

use pulumi_rpc::{HookedUpdate, Value};

use super::course::Course;
use crate::framework::log::Logger;

#[derive(Clone)]
pub struct Leader {
    /// Of the component.
    pub urn: String,
    pub endpoint: String,
    pub outputs: Value,
    pub course: Course,
    pub logger: Logger,
}

impl Leader {
    /// Most SDKs make whatever uses an output depend on the endpoint. YAML names only the component, as a mere
    /// `dependsOn` does, so there the address has to show in the configuration.
    pub fn configures(&self, depends_on: &[String], configuration: &Value) -> bool {
        depends_on.contains(&self.endpoint)
            || (depends_on.contains(&self.urn) && has_address(configuration, &self.outputs))
    }

    /// The name of the hook that shows this tunnel the update of such a provider.
    pub fn hook(&self) -> String {
        format!("ssh:watch:{}", self.urn)
    }

    /// In a preview where the address is unknown, only the old configuration can show that a YAML provider uses it.
    pub fn has_configured(&self, provider: &HookedUpdate) -> bool {
        let earlier = self.course.arrival.earlier_address.clone().map(Value::from);
        has_address(&provider.old_inputs, earlier.as_ref().unwrap_or(&self.outputs))
    }

    pub fn takes_over_from_another(&self, provider: &HookedUpdate) -> bool {
        let had_a_tunnel =
            has_text(&provider.old_inputs, |text| text.contains("pulumi-ssh-") || text.contains("127.0.0.1"));
        let has_this_one = provider.inputs.has_unknowns() || has_address(&provider.inputs, &self.outputs);
        had_a_tunnel && has_this_one && !self.has_configured(provider)
    }
}

fn has_address(configuration: &Value, outputs: &Value) -> bool {
    let (host, port, url) = (outputs.field("localHost"), outputs.field("localPort"), outputs.field("dockerHost"));
    let Some(host) = host.as_str() else { return false };
    if port == Value::Number(0.0) {
        return has_text(configuration, |text| text.contains(host) || Some(text) == url.as_str());
    }
    let digits = port.to_json().to_string();
    let has_port = configuration.any(&|value| *value == port)
        || has_text(configuration, |text| text.split(|c: char| !c.is_ascii_digit()).any(|number| number == digits));
    has_port && has_text(configuration, |text| text.contains(host) || text.contains("localhost"))
}

fn has_text(value: &Value, test: impl Fn(&str) -> bool) -> bool {
    value.any(&|inner| inner.as_str().is_some_and(&test))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_address_is_found_in_whatever_form_a_provider_takes_it() {
        let socket =
            json!({"localHost": "/tmp/t/docker.sock", "localPort": 0, "dockerHost": "unix:///tmp/t/docker.sock"});
        let port = json!({"localHost": "127.0.0.1", "localPort": 5432, "dockerHost": "tcp://127.0.0.1:5432"});
        for (outputs, configuration, expected) in [
            (&socket, json!({"host": "unix:///tmp/t/docker.sock"}), true),
            (&socket, json!({"host": "unix:///var/run/docker.sock", "retries": 0}), false),
            (&port, json!({"host": "127.0.0.1", "port": 5432}), true),
            (&port, json!({"host": "localhost", "port": "5432"}), true),
            (&port, json!({"kubeconfig": "clusters:\n- server: https://127.0.0.1:5432\n"}), true),
            (&port, json!({"host": "db.example.org", "port": 5432}), false),
            (&port, json!({"host": "127.0.0.1:54321"}), false),
        ] {
            let secret = Value::from(configuration.clone()).into_secret();
            assert_eq!(has_address(&secret, &outputs.clone().into()), expected, "{configuration}");
        }
        assert!(!has_address(&Value::object([("host", Value::Unknown)]), &Value::Unknown));
    }
}
