//! The stack transform that finds the resources behind each tunnel, and gives them that tunnel's options.
//!
//! Those are the resources that name a provider which is configured from the tunnel's outputs.

use std::{
    collections::{HashMap, HashSet},
    sync::Mutex,
};

use pulumi_rpc::{Amendment, Registration, Urn, Value};
use ssh_link::base::{Reporter, lock};
use tokio::sync::OnceCell;
use tonic::Status;

use super::{PROVIDER_TYPE, course::Course};
use crate::framework::{context::Context, log::Logger, monitor::Monitor};

/// One transform serves all tunnels, since the engine calls each transform for every resource.
#[derive(Default)]
struct Followers {
    is_registered: OnceCell<()>,
    stack: Mutex<Stack>,
}

/// What the operation has registered so far. Every key is a URN.
#[derive(Default)]
struct Stack {
    tunnels: Vec<Leader>,
    providers: HashMap<String, Leader>,
    /// The resources that we gave a `deletedWith`, with its value.
    tied: HashMap<String, String>,
    /// The resources that we gave a `replacementTrigger`, with their tunnel.
    triggered: HashMap<String, String>,
    /// The tunnels that have warned.
    warned: HashSet<String>,
}

/// A tunnel, as far as the resources behind it are concerned.
#[derive(Clone)]
pub struct Leader {
    pub urn: String,
    pub endpoint: String,
    pub outputs: Value,
    pub course: Course,
    pub logger: Logger,
}

impl Leader {
    /// Call this before the tunnel's outputs reach the program.
    pub async fn enlist(self, context: &Context, monitor: &Monitor) -> Result<(), Status> {
        let followers = context.shared::<Followers>();
        let (shared, in_this_stack) = (followers.clone(), self.urn.clone());
        let needs_transform = self.course.vm.is_ok() || self.course.expects_followers;
        lock(&followers.stack).tunnels.push(self);
        if !needs_transform {
            return Ok(());
        }
        let transform = move |resource: &Registration| {
            let urn = Urn(&in_this_stack).beside(&resource.parent, &resource.kind, &resource.name);
            Ok(lock(&shared.stack).amend(urn, resource.clone()))
        };
        let register = async || monitor.register_stack_transform(context.transforms.offer(transform).await?).await;
        followers.is_registered.get_or_try_init(register).await.copied()
    }

    /// Most SDKs make whatever uses an output depend on the endpoint. YAML names only the component, as a mere
    /// `dependsOn` does, so there the address has to show in the configuration.
    fn configures(&self, depends_on: &[String], configuration: &Value) -> bool {
        depends_on.contains(&self.endpoint)
            || (depends_on.contains(&self.urn) && has_address(configuration, &self.outputs))
    }
}

fn has_address(configuration: &Value, outputs: &Value) -> bool {
    let has_text = |test: &dyn Fn(&str) -> bool| configuration.any(&|value| value.as_str().is_some_and(test));
    let (host, port) = (outputs.field("localHost"), outputs.field("localPort"));
    match host.as_str() {
        None => configuration.has_unknowns(),
        Some(socket) if port == Value::Number(0.0) => {
            let url = outputs.field("dockerHost");
            has_text(&|text| text.contains(socket) || Some(text) == url.as_str())
        }
        Some(host) => {
            let digits = port.to_json().to_string();
            let has_port = configuration.any(&|value| *value == port)
                || has_text(&|text| text.split(|c: char| !c.is_ascii_digit()).any(|number| number == digits));
            has_port && has_text(&|text| text.contains(host) || text.contains("localhost"))
        }
    }
}

impl Stack {
    fn amend(&mut self, urn: String, mut resource: Registration) -> Amendment {
        // The engine hands a parent's `deletedWith` down, even to a child that does not live on the VM.
        let has_inherited = self.tied.get(&resource.parent) == Some(&resource.deleted_with);
        if has_inherited {
            resource.deleted_with.clear();
        }
        let mut amendment = Amendment::default();
        if resource.is_custom && !resource.kind.starts_with("ssh:") && resource.kind != PROVIDER_TYPE {
            match &resource.configuration {
                Some(configuration) => {
                    self.providers
                        .extend(self.leader_of(&resource.depends_on, configuration).map(|leader| (urn, leader)));
                }
                None => amendment = self.steer(&urn, &resource),
            }
        }
        Amendment { deleted_with: amendment.deleted_with.or(has_inherited.then(String::new)), ..amendment }
    }

    fn leader_of(&self, depends_on: &[String], configuration: &Value) -> Option<Leader> {
        let mut leaders = self.tunnels.iter().filter(|tunnel| tunnel.configures(depends_on, configuration));
        let mut leader = leaders.clone().max_by_key(|leader| leader.course.expects_followers)?.clone();
        if leaders.any(|other| other.course.vm != leader.course.vm) {
            leader.course.vm = Err("its provider uses several tunnels, which do not have the same `machine`");
        }
        Some(leader)
    }

    fn steer(&mut self, urn: &str, resource: &Registration) -> Amendment {
        let Some(Leader { urn: tunnel, course, logger, .. }) =
            self.providers.get(Urn::of_provider(&resource.provider).0)
        else {
            return Amendment::default();
        };
        let triggered = resource.depends_on.iter().filter(|other| self.triggered.get(*other) == Some(tunnel));
        let (amendment, fate) = course.steer(resource, triggered.cloned().collect());
        self.tied.extend(amendment.deleted_with.clone().map(|vm| (urn.to_owned(), vm)));
        self.triggered.extend(amendment.replacement_trigger.as_ref().map(|_| (urn.to_owned(), tunnel.clone())));
        if let Some(warning) = course.warning(resource, fate)
            && self.warned.insert(tunnel.clone())
        {
            logger.warn(&warning);
        }
        amendment
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{framework::log::Log, resources::tunnel::arrival::Arrival};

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
        assert!(has_address(&Value::object([("host", Value::Unknown)]), &Value::Unknown));
        assert!(!has_address(&json!({"region": "eu"}).into(), &Value::Unknown));
    }

    #[tokio::test]
    async fn a_provider_with_tunnels_to_two_machines_is_tied_to_neither() {
        let tunnel = |name: &str, vm: &str| Leader {
            urn: name.into(),
            endpoint: format!("{name}-endpoint"),
            outputs: Value::Null,
            course: Course {
                vm: Ok(vm.into()),
                trigger: vm.into(),
                arrival: Arrival::default(),
                is_docker: true,
                expects_followers: false,
            },
            logger: Log::new(None).logger("", &Value::Null),
        };
        let stack =
            Stack { tunnels: vec![tunnel("a", "east"), tunnel("b", "east"), tunnel("c", "west")], ..Stack::default() };
        let vm_of = |urns: [&str; 2]| {
            stack.leader_of(&urns.map(str::to_owned), &Value::Null).and_then(|leader| leader.course.vm.ok())
        };
        assert_eq!(vm_of(["a-endpoint", "b-endpoint"]).as_deref(), Some("east"));
        assert_eq!(vm_of(["a", "c-endpoint"]).as_deref(), Some("west"));
        assert_eq!(vm_of(["a-endpoint", "c-endpoint"]), None);
    }
}
