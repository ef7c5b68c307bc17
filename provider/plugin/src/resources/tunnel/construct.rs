//! Registering the `SshTunnel` component and its children.

use std::collections::{BTreeSet, HashMap};

use pulumi_rpc::{
    MAX_MESSAGE_BYTES, Value,
    proto::{
        self, ConstructRequest, ConstructResponse, RegisterResourceRequest, construct_response,
        register_resource_request::{CustomTimeouts, PropertyDependencies},
        resource_monitor_client::ResourceMonitorClient,
    },
};
use ssh_link::base::{Secrets, hint};
use tonic::{Status, transport::Channel};

use super::{AwaitListener, Inputs, Outputs, PROVIDER_TYPE, TunnelEndpoint, TunnelTarget, stored};
use crate::framework::{
    context::Context,
    inputs,
    release::{self, VERSION},
    resource::{Component, Definition, Function, Resource},
    schema::{Shape, example},
};

/// An older engine leaves a provider's old process running after an update, with its connections to the old VM.
const CLI_VERSIONS: &str = ">=3.232.0";
const UNKNOWN_ID: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";
/// The endpoint's constant input, which carries its dependencies.
const ANCHOR: &str = "anchor";
/// The endpoint's input and output that holds the component's outputs.
const OUTPUTS: &str = "outputs";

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
        let client = ResourceMonitorClient::new(pulumi_rpc::channel(&request.monitor_endpoint)?);
        let mut monitor = Monitor(client.max_decoding_message_size(MAX_MESSAGE_BYTES));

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
                ..RegisterResourceRequest::default()
            })
            .await?;
        let endpoint = Children { monitor: &mut monitor, request: &request, parent: &component.urn, upstream }
            .register(inputs)
            .await?;

        let fields = Shape::of::<Outputs>().fields();
        let outputs = endpoint.state.field(OUTPUTS);
        let output = |name: &str| match outputs.field(name) {
            // Node takes an absent output for an unknown one in every preview.
            Value::Null if is_known(&outputs) => "".into(),
            value if is_known(&outputs) => value,
            _ if request.dry_run => Value::Unknown,
            _ => skipped_output(name),
        };
        let state = Value::object(fields.iter().map(|field| (field.name.as_str(), output(&field.name)))).into_wire();
        let on_endpoint = construct_response::PropertyDependencies { urns: vec![endpoint.urn] };
        let state_dependencies = fields.iter().map(|field| (field.name.clone(), on_endpoint.clone())).collect();
        let outputs = proto::RegisterResourceOutputsRequest { urn: component.urn.clone(), outputs: state.clone() };
        monitor.0.register_resource_outputs(outputs).await?;
        Ok(ConstructResponse { urn: component.urn, state, state_dependencies })
    }
}

/// Outside a preview, Node turns an unknown into `undefined`, and to the Docker provider that is the local daemon.
fn skipped_output(name: &str) -> Value {
    match name {
        "dockerHost" => "unix:///dev/null/the-ssh-tunnel-was-skipped".into(),
        "localHost" => "the-ssh-tunnel-was-skipped.invalid".into(),
        _ => Value::Unknown,
    }
}

struct Children<'a> {
    monitor: &'a mut Monitor,
    request: &'a ConstructRequest,
    parent: &'a str,
    /// Everything that the component depends on.
    upstream: Vec<String>,
}

impl Children<'_> {
    /// Returns the endpoint.
    async fn register(self, inputs: Value) -> Result<Registered, Status> {
        let request = self.request;
        let by_input = request.input_dependencies.iter().map(|(name, input)| (name.clone(), input.urns.clone()));
        let target = RegisterResourceRequest {
            dependencies: self.upstream.clone(),
            ignore_changes: request.ignore_changes.clone(),
            custom_timeouts: request.custom_timeouts.clone().map(|given| CustomTimeouts {
                create: given.create,
                update: given.update,
                delete: given.delete,
            }),
            ..self.child(TunnelTarget.definition().token, inputs.clone(), &by_input.collect())
        };
        let target = self.monitor.register(target).await?;
        let recorded =
            if is_known(&target.state) { target.state.field(stored::RECORDED_OUTPUT) } else { Value::Unknown };

        let configuration = stored::configuration(recorded, &inputs);
        let is_configured = !configuration.has_unknowns();
        let on_target = HashMap::from([(stored::CONFIG_KEY.to_owned(), vec![target.urn.clone()])]);
        let provider = self.child(PROVIDER_TYPE, Value::object([(stored::CONFIG_KEY, configuration)]), &on_target);
        let provider = self.monitor.register(provider).await?;
        let has_id = !provider.id.is_empty() && provider.id != UNKNOWN_ID;
        let reference = format!("{}::{}", provider.urn, if has_id { &provider.id } else { UNKNOWN_ID });
        if has_id && is_configured {
            // Some engines configure a provider in the background. An invoke waits for that, and returns its error.
            let (tok, args) = (AwaitListener.definition().token.into(), Value::object([]).into_wire());
            self.monitor.0.invoke(proto::ResourceInvokeRequest { tok, args, provider: reference.clone() }).await?;
        }

        // The outputs pass through the endpoint as its inputs, so that they are unknown while nothing listens.
        let outputs = match target.state {
            Value::Object(mut outputs) if is_configured => {
                outputs.remove(stored::RECORDED_OUTPUT);
                Value::Object(outputs)
            }
            _ => Value::Unknown,
        };
        // A VM that is replaced delete-first makes the engine diff whatever has an input that depends on it. Through
        // the anchor it loads the tunnel before it loads the Docker provider.
        let dependencies = HashMap::from([(OUTPUTS.into(), vec![target.urn]), (ANCHOR.into(), self.upstream.clone())]);
        let endpoint = RegisterResourceRequest {
            provider: reference,
            version: String::new(),
            plugin_download_url: String::new(),
            ..self.child(
                TunnelEndpoint.definition().token,
                Value::object([(OUTPUTS, outputs), (ANCHOR, Value::Bool(true))]),
                &dependencies,
            )
        };
        self.monitor.register(endpoint).await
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

struct Registered {
    urn: String,
    id: String,
    state: Value,
}

/// False in a preview of a change, and for a child that the engine skipped.
fn is_known(outputs: &Value) -> bool {
    outputs.field("dockerHost").as_str().is_some()
}

struct Monitor(ResourceMonitorClient<Channel>);

impl Monitor {
    async fn register(&mut self, request: RegisterResourceRequest) -> Result<Registered, Status> {
        let request = RegisterResourceRequest {
            accept_secrets: true,
            supports_partial_values: true,
            supports_result_reporting: true,
            alias_specs: true,
            object: request.object.or_else(|| Value::object([]).into_wire()),
            ..request
        };
        let response = self.0.register_resource(request).await?.into_inner();
        // Going on after a failed child makes the engine panic under `--continue-on-error`.
        if response.result() != proto::Result::Success {
            return Err(Status::aborted("the tunnel could not be set up; the error on its child resource says why"));
        }
        Ok(Registered { urn: response.urn, id: response.id, state: Value::from_wire(response.object) })
    }
}
