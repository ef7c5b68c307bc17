//! The stack transform that finds the resources behind each tunnel, and gives them that tunnel's options.
//!
//! Those are the resources that name a provider which is configured from the tunnel's outputs.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
};

use pulumi_rpc::{Amendment, HookedUpdate, Registration, Urn, Value};
use ssh_link::base::{Reporter, Text, lock, own, text};
use tokio::sync::OnceCell;
use tonic::Status;

use super::{
    super::{PROVIDER_TYPE, reporter::left_behind},
    DeleteOrder, RegisteredTunnel, VolumeTrigger,
    dependencies::Dependencies,
    docker_options, port_options,
};
use crate::framework::{callbacks::Callbacks, monitor::Monitor};

/// One transform serves all tunnels, since the engine calls each transform for every resource.
#[derive(Default)]
pub struct StackTransform {
    is_registered: OnceCell<()>,
    is_registered_for_invokes: OnceCell<()>,
    stack: Mutex<Stack>,
    dependencies: Dependencies,
}

/// What the operation has registered so far. Every key is a URN.
#[derive(Default)]
struct Stack {
    tunnels: Vec<Arc<RegisteredTunnel>>,
    providers: HashMap<String, Provider>,
    /// The resources that we gave a `deletedWith`, with its value.
    tied: HashMap<String, String>,
    /// The volumes that we gave `retainOnDelete`.
    retained: HashSet<String>,
    replaced_endpoints: HashSet<String>,
    /// The tunnels that have warned.
    warned: HashSet<String>,
}

/// One that is configured from a tunnel.
#[derive(Clone)]
struct Provider {
    tunnel: Arc<RegisteredTunnel>,
    is_at_docker_address: bool,
    /// It used another tunnel until this operation.
    has_changed_tunnels: bool,
    /// The URN of its `DeleteOrder`.
    delete_order: Option<String>,
}

impl StackTransform {
    /// Call this before the tunnel's outputs reach the program.
    pub async fn add(
        self: &Arc<Self>,
        callbacks: &Callbacks,
        monitor: &Monitor,
        tunnel: RegisteredTunnel,
    ) -> Result<(), Status> {
        let tunnel = Arc::new(tunnel);
        lock(&self.stack).tunnels.push(tunnel.clone());
        if gives_options(&tunnel) {
            let (this, watching) = (self.clone(), tunnel.clone());
            let hook = callbacks.offer_hook(move |provider| lock(&this.stack).see_update(&watching, provider));
            monitor.register_hook(tunnel.hook(), hook.await?).await?;
        } else if !tunnel.is_docker {
            return Ok(());
        }
        if tunnel.history.lacked_triggers {
            tunnel.demand_refresh_in_a_retry(monitor).await?;
        }
        if tunnel.update.upcoming != Value::Null {
            let this = self.clone();
            let redirect = move |function: &str, provider: &str| lock(&this.stack).provider_for(function, provider);
            let register =
                async || monitor.register_invoke_transform(callbacks.offer_invoke_transform(redirect).await?).await;
            self.is_registered_for_invokes.get_or_try_init(register).await?;
        }
        self.register(callbacks, monitor, tunnel.urn.clone()).await
    }

    /// For an endpoint whose provider is not running in this preview, and so cannot ask for the replacement itself. The
    /// trigger cannot be part of its registration, since the Python SDK's transforms fail on one.
    pub async fn replace_in_preview(
        self: &Arc<Self>,
        callbacks: &Callbacks,
        monitor: &Monitor,
        endpoint: String,
    ) -> Result<(), Status> {
        lock(&self.stack).replaced_endpoints.insert(endpoint.clone());
        self.register(callbacks, monitor, endpoint).await
    }

    async fn register(
        self: &Arc<Self>,
        callbacks: &Callbacks,
        monitor: &Monitor,
        any_urn: String,
    ) -> Result<(), Status> {
        let (this, own_monitor) = (self.clone(), monitor.clone());
        let transform = move |resource: Registration| {
            let (this, monitor) = (this.clone(), own_monitor.clone());
            let urn = Urn(&any_urn).beside(&resource.parent, &resource.kind, &resource.name);
            async move { this.amend(&monitor, &urn, resource).await }
        };
        let register = async || monitor.register_stack_transform(callbacks.offer_transform(transform).await?).await;
        self.is_registered.get_or_try_init(register).await.copied()
    }

    async fn amend(&self, monitor: &Monitor, urn: &str, mut resource: Registration) -> Result<Amendment, Status> {
        // The engine hands a parent's `deletedWith` down, even to a child that does not live on the VM. That looks just
        // like one that the program set, except that a program sets a trigger beside it.
        let has_inherited = lock(&self.stack).tied.get(&resource.parent) == Some(&resource.deleted_with)
            && resource.replacement_trigger == Value::Null;
        if has_inherited {
            resource.deleted_with.clear();
        }
        let is_ours = resource.kind.starts_with("ssh:") || resource.kind == PROVIDER_TYPE;
        let provider = lock(&self.stack).providers.get(Urn::of_provider(&resource.provider).0).cloned();
        let is_replaced = lock(&self.stack).replaced_endpoints.contains(urn);
        let options = match (&resource.configuration, provider) {
            _ if is_replaced => Amendment { replacement_trigger: Some(Value::Unknown), ..Amendment::default() },
            _ if is_ours || !resource.is_custom => Amendment::default(),
            (Some(configuration), _) => {
                let options = lock(&self.stack).see_provider(urn, &resource, configuration);
                self.order_deletes(monitor, urn, &resource).await?;
                options
            }
            (None, Some(provider)) => self.options_behind(monitor, &provider, &resource).await?,
            (None, None) => Amendment::default(),
        };
        let is_tied_by_us = options.deleted_with.clone().filter(|other| *other != resource.deleted_with);
        lock(&self.stack).tied.extend(is_tied_by_us.map(|other| (urn.to_owned(), other)));
        let retain_on_delete = lock(&self.stack).see_retention(urn, &resource, options.retain_on_delete);
        Ok(Amendment {
            deleted_with: options.deleted_with.or(has_inherited.then(String::new)),
            retain_on_delete,
            ..options
        })
    }

    async fn order_deletes(&self, monitor: &Monitor, urn: &str, registration: &Registration) -> Result<(), Status> {
        let provider = lock(&self.stack).providers.get(urn).cloned();
        if let Some(provider) =
            provider.filter(|provider| provider.is_at_docker_address && provider.tunnel.gives_docker_triggers())
        {
            let delete_order = DeleteOrder::register(monitor, &provider.tunnel, registration).await?;
            lock(&self.stack).providers.insert(urn.into(), Provider { delete_order, ..provider });
        }
        Ok(())
    }

    async fn options_behind(
        &self,
        monitor: &Monitor,
        provider: &Provider,
        resource: &Registration,
    ) -> Result<Amendment, Status> {
        let tunnel = &*provider.tunnel;
        if !provider.is_at_docker_address || resource.kind == docker_options::REGISTRY_IMAGE {
            // Our trigger would replace the resource, and the old copy's delete would come through this tunnel.
            if provider.has_changed_tunnels {
                return Ok(Amendment::default());
            }
            lock(&self.stack).warn_once(tunnel, port_options::warning(tunnel, resource));
            if port_options::takes_no_trigger(resource) {
                tunnel.demand_refresh_in_a_retry(monitor).await?;
            }
            return Ok(port_options::for_resource(tunnel, resource));
        }
        self.dependencies.prepare(monitor, tunnel, resource).await?;
        lock(&self.stack).warn_once(tunnel, docker_options::warning(tunnel, resource));
        if !tunnel.gives_docker_triggers() {
            return Ok(Amendment::default());
        }
        let mut options = docker_options::for_resource(tunnel, resource);
        // Of the options that make a dependency, only this one can be added by a transform. That resource is never replaced.
        options.replace_with.extend(provider.delete_order.clone());
        if resource.kind == docker_options::VOLUME {
            VolumeTrigger::apply(monitor, tunnel, resource, provider.has_changed_tunnels, &mut options).await?;
        } else if provider.has_changed_tunnels {
            // State has the other tunnel's trigger. With none in between, this tunnel's replaces nothing.
            options.replacement_trigger = Some(Value::Null);
        } else {
            options.replacement_trigger = Some(tunnel.history.trigger(resource.replacement_trigger.clone()));
        }
        Ok(options)
    }
}

fn gives_options(tunnel: &RegisteredTunnel) -> bool {
    tunnel.vm.is_ok() || tunnel.gives_docker_triggers()
}

impl Stack {
    fn see_provider(&mut self, urn: &str, provider: &Registration, configuration: &Value) -> Amendment {
        let (depends_on, host) = (&provider.depends_on, configuration.field("host"));
        let for_docker = self.tunnels.iter().filter(|_| provider.kind == docker_options::PROVIDER);
        let for_docker = for_docker.filter(|tunnel| tunnel.is_docker_host(depends_on, &host));
        if let Some(tunnel) = for_docker.max_by_key(|tunnel| depends_on.contains(&tunnel.endpoint)).cloned() {
            let mut options = docker_options::for_provider(&tunnel, provider, configuration);
            // After a move, a new address replaces the provider, and no update is left to see.
            options.before_update.extend((gives_options(&tunnel) && tunnel.history.moves == 0).then(|| tunnel.hook()));
            self.providers
                .insert(urn.into(), Provider { is_at_docker_address: true, ..Provider::behind_a_port(tunnel) });
            return options;
        }
        if let Some(tunnel) = self.tunnel_of(depends_on, configuration) {
            self.providers.insert(urn.into(), Provider::behind_a_port(tunnel));
        }
        let may_configure = |tunnel: &&Arc<RegisteredTunnel>| {
            tunnel.configures(depends_on, configuration)
                || (depends_on.contains(&tunnel.urn) && configuration.has_unknowns())
        };
        let watching = self.tunnels.iter().filter(|tunnel| tunnel.vm.is_ok()).filter(may_configure);
        Amendment { before_update: watching.map(|tunnel| tunnel.hook()).collect(), ..Amendment::default() }
    }

    /// A child inherits the `retainOnDelete` that we gave its parent. That looks just like its own, so it is taken
    /// back only from the kinds of Docker's that hold no data.
    fn see_retention(&mut self, urn: &str, resource: &Registration, ours: Option<bool>) -> Option<bool> {
        if ours == Some(true) && !resource.is_retained {
            self.retained.insert(urn.into());
        }
        let holds_no_data = resource.kind.starts_with("docker:")
            && ![docker_options::VOLUME, docker_options::REGISTRY_IMAGE].contains(&resource.kind.as_str());
        ours.or((holds_no_data && self.retained.contains(&resource.parent)).then_some(false))
    }

    /// This comes after the provider's registration, and before those of its resources.
    fn see_update(&mut self, tunnel: &Arc<RegisteredTunnel>, update: &HookedUpdate) {
        match self.providers.get_mut(&update.urn) {
            None if tunnel.has_unknown_address() && tunnel.has_configured(update) => {
                self.providers.insert(update.urn.clone(), Provider::behind_a_port(tunnel.clone()));
            }
            Some(provider) if provider.tunnel.urn == tunnel.urn && tunnel.takes_over_from_another(update) => {
                provider.has_changed_tunnels = true;
                self.warned.insert(tunnel.urn.clone());
                tunnel.logger.warn(&left_behind(text!(
                    "the provider `{}` changes to this tunnel from another, and its resources do not follow. If this is \
                     another machine, it stays empty, and what runs on the first one is no longer managed.",
                    own(Urn(&update.urn).name())
                )));
            }
            _ => {}
        }
    }

    /// `None` also for a provider that uses tunnels to several machines.
    fn tunnel_of(&self, depends_on: &[String], configuration: &Value) -> Option<Arc<RegisteredTunnel>> {
        let mut tunnels = self.tunnels.iter().filter(|tunnel| tunnel.configures(depends_on, configuration));
        let first = tunnels.next()?;
        tunnels.all(|other| other.vm == first.vm).then(|| first.clone())
    }

    /// In a preview that cannot reach the host, a lookup such as `getNetwork` would fail on the empty daemon. The tunnel's own provider
    /// has an unknown configuration then, so the engine answers for it with an empty result.
    fn provider_for(&self, function: &str, provider: &str) -> Option<String> {
        let Provider { tunnel, is_at_docker_address, .. } = self.providers.get(Urn::of_provider(provider).0)?;
        let asks_the_daemon = *is_at_docker_address && !function.contains("Registry");
        (asks_the_daemon && tunnel.update.upcoming != Value::Null).then(|| tunnel.own_provider.clone())
    }

    fn warn_once(&mut self, tunnel: &RegisteredTunnel, warning: Option<Text>) {
        if let Some(warning) = warning
            && self.warned.insert(tunnel.urn.clone())
        {
            tunnel.logger.warn(&warning);
        }
    }
}

impl Provider {
    fn behind_a_port(tunnel: Arc<RegisteredTunnel>) -> Self {
        Self { tunnel, is_at_docker_address: false, has_changed_tunnels: false, delete_order: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_container_does_not_inherit_the_retention_that_we_gave_its_volume() {
        let mut stack = Stack::default();
        let retained = Registration { is_retained: true, ..Registration::default() };
        stack.see_retention("by us", &Registration::default(), Some(true));
        stack.see_retention("by the program", &retained, Some(true));
        for (parent, kind, option) in [
            ("by us", "docker:index/container:Container", Some(false)),
            ("by us", "cloud:index:Bucket", None),
            ("by the program", "docker:index/container:Container", None),
        ] {
            let child = Registration { parent: parent.into(), kind: kind.into(), ..retained.clone() };
            assert_eq!(stack.see_retention("child", &child, None), option);
        }
    }

    #[tokio::test]
    async fn a_provider_with_tunnels_to_two_machines_is_tied_to_neither() {
        let tunnel = |(name, vm): (&str, &str)| {
            Arc::new(RegisteredTunnel {
                urn: name.into(),
                endpoint: format!("{name}-endpoint"),
                ..RegisteredTunnel::to(vm)
            })
        };
        let stack =
            Stack { tunnels: [("a", "east"), ("b", "east"), ("c", "west")].map(tunnel).into(), ..Stack::default() };
        let vm_of = |urns: [&str; 2]| stack.tunnel_of(&urns.map(str::to_owned), &Value::Null)?.vm.clone().ok();
        assert_eq!(vm_of(["a-endpoint", "b-endpoint"]).as_deref(), Some("east"));
        assert_eq!(vm_of(["a", "c-endpoint"]).as_deref(), Some("west"));
        assert_eq!(vm_of(["a-endpoint", "c-endpoint"]), None);
    }
}
