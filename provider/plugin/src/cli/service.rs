//! The gRPC methods, each handed to the function or resource that it is for.

use std::{sync::Arc, time::Duration};

use pulumi_rpc::{
    Struct, Urn, Value,
    proto::{self, resource_provider_server::ResourceProvider},
};
use ssh_link::{base::digest, spec::seconds};
use tonic::{Request, Response, Status};

use crate::{
    framework::{
        context::Context,
        release::VERSION,
        resource::{Change, Ignored, Resource, Stored, Subject},
        schema,
    },
    resources::{PACKAGE, tunnel},
};

type Reply<T> = Result<Response<T>, Status>;

pub struct Service(pub Arc<Context>);

impl Service {
    fn note_host_keys(&self, resource: &dyn Resource, change: &Change) -> Result<(), Status> {
        let Some(keys) = resource.host_keys(change) else { return Ok(()) };
        let noted = self.0.dialer.stack_keys.note_stored(&change.urn, Urn(&change.urn).name(), keys);
        noted.map_err(|failure| self.0.log.logger(&change.urn, &Value::Null).failure(&failure))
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
        Ok(Response::new(proto::GetSchemaResponse { schema: schema::of(&PACKAGE).to_string() }))
    }

    async fn configure(&self, request: Request<proto::ConfigureRequest>) -> Reply<proto::ConfigureResponse> {
        let request = request.into_inner();
        tunnel::provider::configure(&self.0, request.urn.as_deref(), &Value::from_wire(request.args.clone())).await?;
        Ok(Response::new(proto::ConfigureResponse { accept_secrets: true, supports_preview: true }))
    }

    async fn invoke(&self, request: Request<proto::InvokeRequest>) -> Reply<proto::InvokeResponse> {
        let proto::InvokeRequest { tok, args, preview } = request.into_inner();
        PACKAGE.function(&tok)?.invoke(&self.0, Value::from_wire(args), preview).await.map(Response::new)
    }

    async fn check(&self, request: Request<proto::CheckRequest>) -> Reply<proto::CheckResponse> {
        let request = request.into_inner();
        let checked =
            PACKAGE.resource(&request.urn)?.check(&self.0, &request.urn, Value::from_wire(request.news)).await;
        Ok(Response::new(match checked {
            Ok(inputs) => proto::CheckResponse { inputs: inputs.into_wire(), failures: Vec::new() },
            Err(problems) => proto::CheckResponse { inputs: None, failures: problems.into_failures() },
        }))
    }

    async fn diff(&self, request: Request<proto::DiffRequest>) -> Reply<proto::DiffResponse> {
        let request = request.into_inner();
        // A CLI that sends no old inputs compares them itself when we do not say.
        if request.old_inputs.is_none() {
            return Ok(Response::new(proto::DiffResponse::default()));
        }
        let resource = PACKAGE.resource(&request.urn)?;
        let change = Change {
            urn: request.urn,
            ignored: Ignored(request.ignore_changes),
            ..change(resource, request.news, stored(request.old_inputs, request.olds))
        };
        self.note_host_keys(resource, &change)?;
        Ok(Response::new(resource.diff(&self.0, change.old, &change.inputs, &change.ignored)))
    }

    async fn create(&self, request: Request<proto::CreateRequest>) -> Reply<proto::CreateResponse> {
        let request = request.into_inner();
        let id = if request.preview { String::new() } else { digest([&request.urn])[..16].to_owned() };
        let resource = PACKAGE.resource(&request.urn)?;
        let change = Change {
            urn: request.urn,
            id: id.clone(),
            preview: request.preview,
            time_limit: time_limit(request.timeout),
            ..change(resource, request.properties, Stored::default())
        };
        let mut state = resource.create(&self.0, change).await?;
        if request.preview {
            resource.definition().mark_unknown_secrets(&mut state);
        }
        Ok(Response::new(proto::CreateResponse { id, properties: state.into_wire() }))
    }

    async fn update(&self, request: Request<proto::UpdateRequest>) -> Reply<proto::UpdateResponse> {
        let request = request.into_inner();
        let resource = PACKAGE.resource(&request.urn)?;
        let change = Change {
            urn: request.urn,
            id: request.id,
            ignored: Ignored(request.ignore_changes),
            preview: request.preview,
            time_limit: time_limit(request.timeout),
            ..change(resource, request.news, stored(request.old_inputs, request.olds))
        };
        self.note_host_keys(resource, &change)?;
        let mut state = resource.update(&self.0, change).await?;
        if request.preview {
            resource.definition().mark_unknown_secrets(&mut state);
        }
        Ok(Response::new(proto::UpdateResponse { properties: state.into_wire() }))
    }

    async fn read(&self, request: Request<proto::ReadRequest>) -> Reply<proto::ReadResponse> {
        let proto::ReadRequest { id, urn, properties, inputs } = request.into_inner();
        let resource = PACKAGE.resource(&urn)?;
        let found = if properties.as_ref().is_none_or(|state| state.fields.is_empty()) {
            Some(resource.import().ok_or_else(|| {
                Status::invalid_argument("there is nothing to import: declare the resource and run `pulumi up`")
            })?)
        } else {
            let stored = stored(inputs.clone(), properties);
            self.note_host_keys(resource, &Change { urn: urn.clone(), ..change(resource, inputs, stored.clone()) })?;
            resource.read(&self.0, Subject { urn, stored, time_limit: None }).await?
        };
        // An empty id tells the engine that the resource is gone.
        Ok(Response::new(found.map_or_else(proto::ReadResponse::default, |found| proto::ReadResponse {
            id,
            properties: found.state.into_wire(),
            inputs: found.inputs.into_wire(),
        })))
    }

    async fn delete(&self, request: Request<proto::DeleteRequest>) -> Reply<()> {
        let proto::DeleteRequest { urn, properties, old_inputs, timeout, .. } = request.into_inner();
        let resource = PACKAGE.resource(&urn)?;
        let subject = Subject { urn, stored: stored(old_inputs, properties), time_limit: time_limit(timeout) };
        resource.delete(&self.0, subject).await.map(Response::new)
    }

    async fn construct(&self, request: Request<proto::ConstructRequest>) -> Reply<proto::ConstructResponse> {
        let request = request.into_inner();
        PACKAGE.component(&request.r#type)?.construct(&self.0, request).await.map(Response::new)
    }

    async fn cancel(&self, _: Request<()>) -> Reply<()> {
        self.0.cancel().await;
        Ok(Response::new(()))
    }
}

fn time_limit(timeout: f64) -> Option<Duration> {
    (timeout > 0.0).then(|| seconds(timeout))
}

fn change(resource: &dyn Resource, inputs: Option<Struct>, old: Stored) -> Change {
    let definition = resource.definition();
    Change {
        inputs: definition.comparable(Value::from_wire(inputs)),
        old: Stored { inputs: definition.comparable(old.inputs), ..old },
        ..Change::default()
    }
}

/// An old CLI sends no inputs, which is not the same as empty ones.
fn stored(inputs: Option<Struct>, state: Option<Struct>) -> Stored {
    Stored {
        inputs: inputs.map_or(Value::Null, |inputs| Value::from_wire(Some(inputs))),
        state: Value::from_wire(state),
    }
}
