//! The stack transform that finds the resources behind each tunnel, and gives them that tunnel's options.
//!
//! Those are the resources that name a provider which is configured from the tunnel's outputs.

use std::{
    collections::{HashMap, HashSet},
    sync::Mutex,
};

use pulumi_rpc::{Amendment, HookedUpdate, Registration, Urn, Value};
use ssh_link::base::{Reporter, lock, own, text};
use tokio::sync::OnceCell;
use tonic::Status;

use super::{PROVIDER_TYPE, leader::Leader, reporter::left_behind};
use crate::{framework::monitor::Monitor, resources::Context};

/// One transform serves all tunnels, since the engine calls each transform for every resource.
#[derive(Default)]
pub struct Followers {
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

/// Call this before the tunnel's outputs reach the program.
pub async fn enlist(context: &Context, monitor: &Monitor, leader: Leader) -> Result<(), Status> {
    let followers = &context.followers;
    if leader.course.vm.is_ok() {
        let (shared, watching) = (followers.clone(), leader.clone());
        let hook = context.callbacks.offer_hook(move |provider| lock(&shared.stack).see_update(&watching, provider));
        monitor.register_hook(leader.hook(), hook.await?).await?;
    }
    let (shared, in_this_stack) = (followers.clone(), leader.urn.clone());
    let needs_transform = leader.course.vm.is_ok() || leader.course.expects_followers;
    lock(&followers.stack).tunnels.push(leader);
    if !needs_transform {
        return Ok(());
    }
    let transform = move |resource: &Registration| {
        let urn = Urn(&in_this_stack).beside(&resource.parent, &resource.kind, &resource.name);
        Ok(lock(&shared.stack).amend(&urn, resource.clone()))
    };
    let register = async || monitor.register_stack_transform(context.callbacks.offer_transform(transform).await?).await;
    followers.is_registered.get_or_try_init(register).await.copied()
}

impl Stack {
    fn amend(&mut self, urn: &str, mut resource: Registration) -> Amendment {
        // The engine hands a parent's `deletedWith` down, even to a child that does not live on the VM. That looks just
        // like one that the program set, except that a program sets a trigger beside it.
        let has_inherited =
            self.tied.get(&resource.parent) == Some(&resource.deleted_with) && !resource.has_replacement_trigger;
        if has_inherited {
            resource.deleted_with.clear();
        }
        let is_ours = resource.kind.starts_with("ssh:") || resource.kind == PROVIDER_TYPE;
        let amendment = match &resource.configuration {
            _ if is_ours || !resource.is_custom => Amendment::default(),
            Some(configuration) => self.see_provider(urn, &resource.depends_on, configuration),
            None => self.steer(urn, &resource),
        };
        Amendment { deleted_with: amendment.deleted_with.or(has_inherited.then(String::new)), ..amendment }
    }

    fn see_provider(&mut self, urn: &str, depends_on: &[String], configuration: &Value) -> Amendment {
        self.providers.extend(
            self.leader_of(depends_on, configuration)
                .map(|leader| (urn.to_owned(), leader.seen_by(urn, configuration))),
        );
        let may_configure = |tunnel: &&Leader| {
            tunnel.configures(depends_on, configuration)
                || (depends_on.contains(&tunnel.urn) && configuration.has_unknowns())
        };
        let watching = self.tunnels.iter().filter(|tunnel| tunnel.course.vm.is_ok()).filter(may_configure);
        Amendment { before_update: watching.map(Leader::hook).collect(), ..Amendment::default() }
    }

    /// This comes after the provider's registration, and before those of its resources.
    fn see_update(&mut self, tunnel: &Leader, provider: &HookedUpdate) {
        match self.providers.get_mut(&provider.urn) {
            None if tunnel.has_configured(provider) => {
                self.providers
                    .insert(provider.urn.clone(), tunnel.clone().seen_by(&provider.urn, &provider.old_inputs));
            }
            // Our trigger would replace its resources, and the deletes of the old copies would come through this tunnel.
            Some(leader) if leader.urn == tunnel.urn && tunnel.takes_over_from_another(provider) => {
                leader.course.vm = Err("its provider has come from another tunnel");
                self.warned.insert(tunnel.urn.clone());
                tunnel.logger.warn(&left_behind(text!(
                    "the provider `{}` changes to this tunnel from another, and its resources do not follow. If this is \
                     another machine, it stays empty, and what runs on the first one is no longer managed.",
                    own(Urn(&provider.urn).name())
                )));
            }
            _ => {}
        }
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
        let amendment = course.amendment(resource, triggered.cloned().collect());
        self.tied.extend(amendment.deleted_with.clone().map(|vm| (urn.to_owned(), vm)));
        self.triggered.extend(amendment.replacement_trigger.as_ref().map(|_| (urn.to_owned(), tunnel.clone())));
        if let Some(warning) = course.danger_to_data(resource) {
            logger.warn(&warning);
        }
        if let Some(warning) = course.warning(resource, &amendment)
            && self.warned.insert(tunnel.clone())
        {
            logger.warn(&warning);
        }
        amendment
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        framework::log::Log,
        resources::tunnel::{arrival::Arrival, course::Course, vm::ManagedVm},
    };

    #[tokio::test]
    async fn a_provider_with_tunnels_to_two_machines_is_tied_to_neither() {
        let tunnel = |name: &str, vm: &str| Leader {
            urn: name.into(),
            endpoint: format!("{name}-endpoint"),
            outputs: Value::Null,
            has_ports: false,
            course: Course {
                vm: Ok(ManagedVm { urn: vm.into(), is_protected: false }),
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
            stack
                .leader_of(&urns.map(str::to_owned), &Value::Null)
                .and_then(|leader| leader.course.vm.ok())
                .map(|vm| vm.urn)
        };
        assert_eq!(vm_of(["a-endpoint", "b-endpoint"]).as_deref(), Some("east"));
        assert_eq!(vm_of(["a", "c-endpoint"]).as_deref(), Some("west"));
        assert_eq!(vm_of(["a-endpoint", "c-endpoint"]), None);
    }
}
