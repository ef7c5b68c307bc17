//! Registering the `SshTunnel` component and its children.

use std::collections::{BTreeSet, HashMap};

use pulumi_rpc::{
    Urn, Value,
    proto::{
        ConstructRequest, ConstructResponse, RegisterResourceRequest, ResourceInvokeRequest, construct_response,
        register_resource_request::PropertyDependencies,
    },
};
use ssh_link::base::{Reporter, Secrets, hint, own, text};
use tokio::sync::OnceCell;
use tonic::Status;

use super::{
    AwaitListener, Inputs, Outputs, PROVIDER_TYPE, TunnelEndpoint, TunnelTarget,
    addresses::{self, LOCAL_PORTS},
    bypass,
    replacement::{
        MachineHistory, RegisteredTunnel, TargetUpdate,
        vm::{self, Vm},
    },
    starter::Starters,
    stored,
};
use crate::{
    framework::{
        inputs,
        monitor::{Monitor, Registered},
        release::{self, VERSION},
        resource::Definition,
        schema::{Shape, example},
    },
    resources::{Component, Context, Function, Resource, machine::machine},
};

/// An older engine leaves a provider's old process running after an update, with its connections to the old VM.
const CLI_VERSIONS: &str = ">=3.232.0";

pub struct SshTunnel;

#[tonic::async_trait]
impl Component for SshTunnel {
    fn definition(&self) -> Definition {
        Definition::public::<Inputs, Outputs>("ssh:index:SshTunnel", example!("ssh_tunnel"))
    }

    async fn construct(&self, context: &Context, mut request: ConstructRequest) -> Result<ConstructResponse, Status> {
        let inputs = inputs::check::<Inputs>(Value::from_wire(request.inputs.take()))?.value;
        if !context.engine.version_is(CLI_VERSIONS).await? {
            let message = hint!("upgrade the CLI; waitForSsh and SshReady work on older ones")
                .below("SshTunnel needs Pulumi CLI 3.232 or later");
            return Err(Status::failed_precondition(message.render(&Secrets::default())));
        }
        // The provider refuses too, but a first preview does not start it, and the update would have made the VM by then.
        if let Some(("docker", docker)) = addresses::main_target(&inputs) {
            let uses_tls = docker.field("listen").as_str() == Some("tcp");
            let refused = bypass::refuse(uses_tls, |host| host.starts_with("tcp://127.0.0.1:"));
            refused.map_err(|failure| context.log.logger("", &inputs).failure(&failure))?;
        }
        let monitor = Monitor::new(&request.monitor_endpoint)?;

        let input_urns = request.input_dependencies.values().flat_map(|input| &input.urns);
        let upstream: Vec<String> =
            input_urns.chain(&request.dependencies).cloned().collect::<BTreeSet<_>>().into_iter().collect();

        // `deletedWith`, `replaceOnChanges`, `replaceWith` and `replacementTrigger` are never passed on: they would
        // replace the children and move the address.
        let component = monitor
            .register(RegisterResourceRequest {
                r#type: self.definition().token.into(),
                name: request.name.clone(),
                parent: request.parent.clone(),
                dependencies: upstream.clone(),
                providers: request.providers.clone(),
                aliases: request.aliases.clone(),
                protect: request.protect,
                retain_on_delete: request.retain_on_delete,
                // Hooks are given the inputs, and an update hook fires only when they change. Otherwise the first
                // child shows each change already.
                object: inputs.clone().into_wire().filter(|_| !request.resource_hooks.is_empty()),
                hooks: request.resource_hooks.clone(),
                ..RegisterResourceRequest::default()
            })
            .await?;
        let children = Children { monitor: &monitor, request: &request, parent: &component.urn, upstream, inputs };
        let (endpoint, outputs) = children.register(context).await?;

        let fields = Shape::of::<Outputs>().fields();
        let output = |name: &str| match outputs.field(name) {
            // Node takes an absent output for an unknown one in every preview.
            Value::Null if is_known(&outputs) && name == LOCAL_PORTS => Value::object([]),
            Value::Null if is_known(&outputs) => "".into(),
            value if is_known(&outputs) => value,
            _ if request.dry_run => addresses::unknown(name, &children.inputs),
            _ => addresses::when_skipped(name, &children.inputs),
        };
        let state = Value::object(fields.iter().map(|field| (field.name.as_str(), output(&field.name))));
        let on_endpoint = construct_response::PropertyDependencies { urns: vec![endpoint] };
        let state_dependencies = fields.iter().map(|field| (field.name.clone(), on_endpoint.clone())).collect();
        monitor.register_outputs(&component.urn, state.clone()).await?;
        Ok(ConstructResponse { urn: component.urn, state: state.into_wire(), state_dependencies })
    }
}

struct Children<'a> {
    monitor: &'a Monitor,
    request: &'a ConstructRequest,
    parent: &'a str,
    /// Everything that the component depends on.
    upstream: Vec<String>,
    inputs: Value,
}

impl Children<'_> {
    /// Returns the endpoint's URN, and the component's outputs.
    async fn register(&self, context: &Context) -> Result<(String, Value), Status> {
        let logger = context.log.logger(self.parent, &self.inputs);
        let vm = vm::find(context, self.monitor, self.request, machine(&self.inputs).as_ref()).await?;
        let target_provider = self.request.providers.get("ssh").cloned().unwrap_or_default();
        let (target, update) = self.update_target(&vm, &target_provider).await?;
        let id =
            target.id().map_or_else(|| if self.request.dry_run { Value::Unknown } else { Value::Null }, Value::from);
        let recorded =
            if is_known(&target.state) { target.state.field(stored::RECORDED_OUTPUT) } else { Value::Unknown };
        // Under `--target` or `ignoreChanges`, the record can be of another machine than the program's.
        let known = if recorded == Value::Unknown { &self.inputs } else { &recorded };
        let machine = machine(known).unwrap_or_default();
        let history = MachineHistory::of(if update.history == Value::Null { known } else { &update.history });
        let history = MachineHistory { era: history.era_or(&machine), ..history };
        let vm = vm.and_then(|urn| if machine == Value::Null { vm::NO_MACHINE } else { Ok(urn) });
        if let Some(earlier) =
            update.earlier_vm.as_ref().filter(|earlier| update.is_new_vm && vm.as_ref().is_ok_and(|vm| vm != *earlier))
        {
            logger.warn(&text!(
                "the tunnel leaves the VM `{}` for another resource. Nothing is stopped or deleted there, so if \
                 that VM stays, what runs on it is no longer managed.",
                own(Urn(earlier).name())
            ));
        }

        // See preview.rs: the target's process listens in place of the provider's.
        let is_held_open = is_known(&target.state) && recorded == Value::Unknown;
        let configuration = stored::configuration(recorded, &self.inputs);
        let is_listening = is_held_open || !configuration.has_unknowns();
        let provider = self.register_provider(&target.urn, configuration, &update.dropped).await?;
        let starters = Starters::new(Urn(self.parent), &self.request.aliases, &provider);
        self.monitor.register(starters.for_tunnel()).await?;

        // The outputs pass through the endpoint as its inputs, so that they are unknown if the engine skips it.
        let outputs = match target.state {
            Value::Object(mut outputs) if is_listening => {
                outputs.remove(stored::RECORDED_OUTPUT);
                Value::Object(outputs)
            }
            _ => Value::Unknown,
        };
        let of_machine = self.request.input_dependencies.get("machine").into_iter().flat_map(|input| &input.urns);
        let sources = of_machine.cloned().chain([target.urn]).collect();
        let endpoint = self.endpoint(&provider, outputs.clone(), sources, history.generation);
        if self.request.dry_run && update.starts_a_generation() {
            let urn = Urn(self.parent).beside(self.parent, &endpoint.r#type, &endpoint.name);
            context.stack_transform.replace_in_preview(&context.callbacks, self.monitor, urn).await?;
        }
        let endpoint = self.monitor.register(endpoint).await?;
        let outputs = if is_held_open { outputs } else { endpoint.state.field(TunnelEndpoint::OUTPUTS) };
        let tunnel = RegisteredTunnel {
            urn: self.parent.into(),
            id,
            endpoint: endpoint.urn.clone(),
            upstream: self.upstream.clone(),
            own_provider: provider,
            starters,
            target_provider,
            outputs: outputs.clone(),
            is_docker: addresses::is_for_docker(&self.inputs),
            is_in_preview: self.request.dry_run,
            vm,
            machine,
            history,
            update,
            has_demanded_refresh: OnceCell::new(),
            logger,
        };
        context.stack_transform.add(&context.callbacks, self.monitor, tunnel).await?;
        Ok((endpoint.urn, outputs))
    }

    /// Registers the target, and asks `provider` what this operation has done with it.
    async fn update_target(&self, vm: &Vm, provider: &str) -> Result<(Registered, TargetUpdate), Status> {
        // A plain `--refresh` comes before the program. With `--run-program`, it is part of each registration.
        let urn = Urn(self.parent).beside(self.parent, TunnelTarget.definition().token, &self.request.name);
        let was_refreshed_first = vm != &vm::NO_MACHINE
            && TargetUpdate::ask(self.monitor, provider, &urn).await.is_ok_and(|so_far| so_far.was_refreshed);
        let target = self.register_target(vm).await?;
        let update = match TargetUpdate::ask(self.monitor, provider, &target.urn).await {
            // Without an id the target is new or skipped, and its provider may not be running.
            Err(_) if !target.has_id() => TargetUpdate::default(),
            asked => asked?,
        };
        // Under `--continue-on-error` the engine previews what it skips. It panics if it has to skip a provider too.
        if update.is_previewed && !self.request.dry_run {
            return Err(Status::aborted(
                "the tunnel could not be set up, because a resource that it depends on has failed",
            ));
        }
        let was_refreshed = update.was_refreshed || was_refreshed_first;
        Ok((target, TargetUpdate { was_refreshed, refreshes_each_resource: update.was_refreshed, ..update }))
    }

    async fn register_target(&self, vm: &Vm) -> Result<Registered, Status> {
        let request = self.request;
        let mut inputs = self.inputs.clone();
        if let (Some(machine), Value::Object(inputs)) = (machine(&self.inputs), &mut inputs) {
            // A saved plan must not promise what only the update can find out.
            let urn = if machine.has_unknowns() { Value::Unknown } else { vm.as_deref().unwrap_or_default().into() };
            inputs.insert(TunnelTarget::MACHINE_URN.into(), urn);
        }
        let by_input = request.input_dependencies.iter().map(|(name, input)| (name.clone(), input.urns.clone()));
        let target = RegisterResourceRequest {
            dependencies: self.upstream.clone(),
            ignore_changes: request.ignore_changes.clone(),
            custom_timeouts: request.custom_timeouts.clone(),
            ..self.child(TunnelTarget.definition().token, inputs, &by_input.collect())
        };
        self.monitor.register(target).await
    }

    /// Returns the provider's reference.
    async fn register_provider(&self, target: &str, configuration: Value, dropped: &Value) -> Result<String, Status> {
        let is_configured = !configuration.has_unknowns();
        let on_target = HashMap::from([(stored::CONFIG_KEY.to_owned(), vec![target.to_owned()])]);
        let provider = self.child(PROVIDER_TYPE, Value::object([(stored::CONFIG_KEY, configuration)]), &on_target);
        let provider = self.monitor.register(provider).await?;
        let reference = provider.reference();
        if provider.has_id() && is_configured {
            // Some engines configure a provider in the background. An invoke waits for that, and returns its error.
            let dropped = (*dropped != Value::Null).then(|| stored::configuration(dropped.clone(), &self.inputs));
            let arguments = Value::object([
                (AwaitListener::DROPPED, dropped.unwrap_or_default()),
                (AwaitListener::URN, provider.urn.as_str().into()),
            ]);
            let to = ResourceInvokeRequest { provider: reference.clone(), ..ResourceInvokeRequest::default() };
            self.monitor.invoke(AwaitListener.definition().token, arguments, to).await?;
        }
        Ok(reference)
    }

    /// `sources` are the URNs that the outputs come from.
    fn endpoint(
        &self,
        provider: &str,
        outputs: Value,
        sources: Vec<String>,
        generation: u64,
    ) -> RegisterResourceRequest {
        // A VM that is replaced delete-first makes the engine diff whatever has an input that depends on it. Through
        // the anchor it loads the tunnel before it loads the Docker provider.
        let dependencies = HashMap::from([
            (TunnelEndpoint::OUTPUTS.into(), sources),
            (TunnelEndpoint::ANCHOR.into(), self.upstream.clone()),
        ]);
        let generation = (generation > 0).then(|| (TunnelEndpoint::GENERATION, serde_json::json!(generation).into()));
        let inputs = [(TunnelEndpoint::OUTPUTS, outputs), (TunnelEndpoint::ANCHOR, Value::Bool(true))];
        RegisterResourceRequest {
            provider: provider.into(),
            // Each new machine replaces it, and the delete of its old copy can stop a run.
            protect: Some(false),
            retain_on_delete: Some(false),
            version: String::new(),
            plugin_download_url: String::new(),
            ..self.child(
                TunnelEndpoint.definition().token,
                Value::object(inputs.into_iter().chain(generation)),
                &dependencies,
            )
        }
    }

    fn child(&self, kind: &str, inputs: Value, dependencies: &HashMap<String, Vec<String>>) -> RegisterResourceRequest {
        // With no entries at all, the engine takes every input to depend on everything.
        let names = match &inputs {
            Value::Object(fields) => fields.keys().cloned().collect(),
            _ => Vec::new(),
        };
        let of_input = |name: String| {
            let urns = dependencies.get(&name).cloned().unwrap_or_default();
            (name, PropertyDependencies { urns })
        };
        RegisterResourceRequest {
            r#type: kind.into(),
            name: self.request.name.clone(),
            parent: self.parent.into(),
            custom: true,
            object: inputs.into_wire(),
            dependencies: dependencies.values().flatten().cloned().collect::<BTreeSet<_>>().into_iter().collect(),
            property_dependencies: names.into_iter().map(of_input).collect(),
            version: VERSION.into(),
            plugin_download_url: release::plugin_download_url().unwrap_or_default(),
            ..RegisterResourceRequest::default()
        }
    }
}

/// False in the preview of a new machine or address, and for a child that the engine skipped.
fn is_known(outputs: &Value) -> bool {
    outputs.field("dockerHost").as_str().is_some()
}
