//! The gRPC methods, each handed to the function or resource that it is for.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use pulumi_rpc::{
    Struct, Urn, Value,
    proto::{self, resource_provider_server::ResourceProvider},
};
use ssh_link::{base::digest, spec::seconds};
use tonic::{Request, Response, Status};

use crate::{
    framework::{
        release::VERSION,
        resource::{Change, Ignored, Stored},
    },
    resources::{Context, PACKAGE, Resource, tunnel},
};

type Reply<T> = Result<Response<T>, Status>;

pub struct Service {
    context: Arc<Context>,
    lacks_old_inputs: AtomicBool,
}

impl Service {
    pub fn new(context: Arc<Context>) -> Self {
        Self { context, lacks_old_inputs: AtomicBool::new(false) }
    }

    /// Without the old inputs, a changed command would be stored and never run, and a delete would not find its host.
    fn resource(&self, urn: &str) -> Result<&'static dyn Resource, Status> {
        if self.lacks_old_inputs.load(Ordering::Relaxed) {
            let kind = Urn(urn).kind();
            return Err(Status::failed_precondition(format!("{kind} needs Pulumi CLI 3.89 or later; upgrade the CLI")));
        }
        PACKAGE.resource(urn)
    }

    fn note_host_keys(&self, resource: &dyn Resource, change: &Change) -> Result<(), Status> {
        let Some(keys) = resource.host_keys(change) else { return Ok(()) };
        let noted = self.context.dialer.stack_keys.note_stored(&change.urn, Urn(&change.urn).name(), keys);
        noted.map_err(|failure| self.context.log.logger(&change.urn, &Value::Null).failure(&failure))
    }
}

#[tonic::async_trait]
impl ResourceProvider for Service {
    async fn handshake(&self, _: Request<proto::ProviderHandshakeRequest>) -> Reply<proto::ProviderHandshakeResponse> {
        Ok(Response::new(proto::ProviderHandshakeResponse { accept_secrets: true }))
    }

    async fn get_plugin_info(&self, _: Request<()>) -> Reply<proto::PluginInfo> {
        Ok(Response::new(proto::PluginInfo { version: VERSION.into() }))
    }

    async fn get_schema(&self, _: Request<proto::GetSchemaRequest>) -> Reply<proto::GetSchemaResponse> {
        Ok(Response::new(proto::GetSchemaResponse { schema: PACKAGE.schema().to_string() }))
    }

    async fn configure(&self, request: Request<proto::ConfigureRequest>) -> Reply<proto::ConfigureResponse> {
        let request = request.into_inner();
        self.lacks_old_inputs.store(!request.sends_old_inputs_to_delete, Ordering::Relaxed);
        self.context.hosts.operation.note_provider_id(request.id().to_owned());
        tunnel::provider::configure(&self.context, request.urn.as_deref(), &Value::from_wire(request.args.clone()))
            .await?;
        Ok(Response::new(proto::ConfigureResponse { accept_secrets: true, supports_preview: true }))
    }

    async fn invoke(&self, request: Request<proto::InvokeRequest>) -> Reply<proto::InvokeResponse> {
        let proto::InvokeRequest { tok, args, preview } = request.into_inner();
        PACKAGE.function(&tok)?.invoke(&self.context, Value::from_wire(args), preview).await.map(Response::new)
    }

    async fn check(&self, request: Request<proto::CheckRequest>) -> Reply<proto::CheckResponse> {
        let request = request.into_inner();
        let checked =
            self.resource(&request.urn)?.check(&self.context, &request.urn, Value::from_wire(request.news)).await;
        Ok(Response::new(match checked {
            Ok(inputs) => proto::CheckResponse { inputs: inputs.into_wire(), failures: Vec::new() },
            Err(problems) => proto::CheckResponse { inputs: None, failures: problems.into_failures() },
        }))
    }

    async fn diff(&self, request: Request<proto::DiffRequest>) -> Reply<proto::DiffResponse> {
        let request = request.into_inner();
        let resource = self.resource(&request.urn)?;
        let change = Change {
            ignored: Ignored(request.ignore_changes),
            ..change(resource, request.urn, request.news, Some((request.old_inputs, request.olds)))
        };
        self.note_host_keys(resource, &change)?;
        Ok(Response::new(resource.diff(&self.context, change)))
    }

    async fn create(&self, request: Request<proto::CreateRequest>) -> Reply<proto::CreateResponse> {
        let request = request.into_inner();
        let id = if request.preview { String::new() } else { digest([&request.urn])[..16].to_owned() };
        let resource = self.resource(&request.urn)?;
        let change = Change {
            id: id.clone(),
            preview: request.preview,
            time_limit: time_limit(request.timeout),
            ..change(resource, request.urn, request.properties, None)
        };
        let state = resource.definition().outputs(resource.create(&self.context, change).await?, request.preview);
        Ok(Response::new(proto::CreateResponse { id, properties: state.into_wire() }))
    }

    async fn update(&self, request: Request<proto::UpdateRequest>) -> Reply<proto::UpdateResponse> {
        let request = request.into_inner();
        let resource = self.resource(&request.urn)?;
        let change = Change {
            id: request.id,
            ignored: Ignored(request.ignore_changes),
            preview: request.preview,
            time_limit: time_limit(request.timeout),
            ..change(resource, request.urn, request.news, Some((request.old_inputs, request.olds)))
        };
        self.note_host_keys(resource, &change)?;
        let state = resource.definition().outputs(resource.update(&self.context, change).await?, request.preview);
        Ok(Response::new(proto::UpdateResponse { properties: state.into_wire() }))
    }

    async fn read(&self, request: Request<proto::ReadRequest>) -> Reply<proto::ReadResponse> {
        let proto::ReadRequest { id, urn, properties, inputs, timeout } = request.into_inner();
        let resource = self.resource(&urn)?;
        let found = if properties.as_ref().is_none_or(|state| state.fields.is_empty()) {
            let state = resource.import().ok_or_else(|| {
                Status::invalid_argument("there is nothing to import: declare the resource and run `pulumi up`")
            })?;
            Some((state, Some(Struct::default())))
        } else {
            let change = unchanged(resource, urn, inputs.clone(), properties, timeout);
            self.note_host_keys(resource, &change)?;
            resource.read(&self.context, change).await?.map(|state| (state, inputs))
        };
        // An empty id tells the engine that the resource is gone.
        let response = found.map(|(state, inputs)| proto::ReadResponse { id, properties: state.into_wire(), inputs });
        Ok(Response::new(response.unwrap_or_default()))
    }

    async fn delete(&self, request: Request<proto::DeleteRequest>) -> Reply<()> {
        let proto::DeleteRequest { urn, properties, old_inputs, timeout } = request.into_inner();
        let resource = self.resource(&urn)?;
        let change = unchanged(resource, urn, old_inputs, properties, timeout);
        resource.delete(&self.context, change).await.map(Response::new)
    }

    async fn construct(&self, request: Request<proto::ConstructRequest>) -> Reply<proto::ConstructResponse> {
        let request = request.into_inner();
        PACKAGE.component(&request.r#type)?.construct(&self.context, request).await.map(Response::new)
    }

    async fn cancel(&self, _: Request<()>) -> Reply<()> {
        self.context.cancel().await;
        Ok(Response::new(()))
    }
}

fn time_limit(timeout: f64) -> Option<Duration> {
    (timeout > 0.0).then(|| seconds(timeout))
}

type Properties = Option<Struct>;

/// `old` is the stored inputs and state.
fn change(resource: &dyn Resource, urn: String, inputs: Properties, old: Option<(Properties, Properties)>) -> Change {
    let comparable = |inputs| resource.definition().comparable(Value::from_wire(inputs));
    let old = old.map(|(inputs, state)| Stored { inputs: comparable(inputs), state: Value::from_wire(state) });
    Change { urn, inputs: comparable(inputs), old: old.unwrap_or_default(), ..Change::default() }
}

fn unchanged(resource: &dyn Resource, urn: String, inputs: Properties, state: Properties, timeout: f64) -> Change {
    Change { time_limit: time_limit(timeout), ..change(resource, urn, inputs.clone(), Some((inputs, state))) }
}
