//! The gRPC methods, each handed to the function or resource that it is for.

use std::sync::Arc;

use pulumi_rpc::{
    Value,
    proto::{self, resource_provider_server::ResourceProvider},
};
use ssh_link::spec::seconds;
use tonic::{Request, Response, Status};

use crate::{
    VERSION,
    context::Context,
    resource::{Change, Kind, unknown_token},
    schema, tunnel, wait_for_ssh,
};

type Reply<T> = Result<Response<T>, Status>;

pub struct Service(pub Arc<Context>);

#[tonic::async_trait]
impl ResourceProvider for Service {
    async fn handshake(&self, _: Request<proto::ProviderHandshakeRequest>) -> Reply<proto::ProviderHandshakeResponse> {
        Ok(Response::new(proto::ProviderHandshakeResponse { accept_secrets: true }))
    }

    async fn get_plugin_info(&self, _: Request<()>) -> Reply<proto::PluginInfo> {
        Ok(Response::new(proto::PluginInfo { version: VERSION.into() }))
    }

    async fn get_schema(&self, _: Request<proto::GetSchemaRequest>) -> Reply<proto::GetSchemaResponse> {
        Ok(Response::new(proto::GetSchemaResponse { schema: schema::package().to_string() }))
    }

    async fn configure(&self, request: Request<proto::ConfigureRequest>) -> Reply<proto::ConfigureResponse> {
        let request = request.into_inner();
        tunnel::provider::configure(&self.0, request.urn.as_deref(), &Value::from_wire(request.args.clone())).await?;
        Ok(Response::new(proto::ConfigureResponse { accept_secrets: true, supports_preview: true }))
    }

    async fn invoke(&self, request: Request<proto::InvokeRequest>) -> Reply<proto::InvokeResponse> {
        let request = request.into_inner();
        match request.tok.as_str() {
            wait_for_ssh::TOKEN => wait_for_ssh::invoke(&self.0, Value::from_wire(request.args), request.preview).await,
            // The engine sends no invoke before `Configure` has returned, which is all that the caller wants to know.
            tunnel::AWAIT_LISTENER_TOKEN => Ok(proto::InvokeResponse::default()),
            other => Err(unknown_token(other)),
        }
        .map(Response::new)
    }

    async fn check(&self, request: Request<proto::CheckRequest>) -> Reply<proto::CheckResponse> {
        let request = request.into_inner();
        Ok(Response::new(match Kind::of(&request.urn)?.check(Value::from_wire(request.news)) {
            Ok(inputs) => proto::CheckResponse { inputs: inputs.into_wire(), failures: Vec::new() },
            Err(problems) => proto::CheckResponse { inputs: None, failures: problems.into_failures() },
        }))
    }

    async fn diff(&self, request: Request<proto::DiffRequest>) -> Reply<proto::DiffResponse> {
        let request = request.into_inner();
        // A CLI that sends no old inputs compares them itself when we do not say.
        Ok(Response::new(request.old_inputs.map_or_else(proto::DiffResponse::default, |olds| {
            pulumi_rpc::diff(&Value::from_wire(Some(olds)), &Value::from_wire(request.news))
        })))
    }

    async fn create(&self, request: Request<proto::CreateRequest>) -> Reply<proto::CreateResponse> {
        let request = request.into_inner();
        let id = if request.preview { String::new() } else { ssh_link::digest([&request.urn])[..16].to_owned() };
        let kind = Kind::of(&request.urn)?;
        let change = Change {
            urn: request.urn,
            inputs: Value::from_wire(request.properties),
            old_inputs: Value::Null,
            old_state: Value::Null,
            preview: request.preview,
            time_limit: (request.timeout > 0.0).then(|| seconds(request.timeout)),
        };
        Ok(Response::new(proto::CreateResponse { id, properties: kind.apply(&self.0, change).await?.into_wire() }))
    }

    async fn update(&self, request: Request<proto::UpdateRequest>) -> Reply<proto::UpdateResponse> {
        let request = request.into_inner();
        let kind = Kind::of(&request.urn)?;
        let change = Change {
            urn: request.urn,
            inputs: Value::from_wire(request.news),
            old_inputs: request.old_inputs.map_or(Value::Null, |olds| Value::from_wire(Some(olds))),
            old_state: Value::from_wire(request.olds),
            preview: request.preview,
            time_limit: (request.timeout > 0.0).then(|| seconds(request.timeout)),
        };
        Ok(Response::new(proto::UpdateResponse { properties: kind.apply(&self.0, change).await?.into_wire() }))
    }

    /// Nothing on the host belongs to us, so there is nothing to read back, and no network is needed.
    async fn read(&self, request: Request<proto::ReadRequest>) -> Reply<proto::ReadResponse> {
        let proto::ReadRequest { id, properties, inputs, .. } = request.into_inner();
        if properties.as_ref().is_none_or(|state| state.fields.is_empty()) {
            return Err(Status::invalid_argument(
                "there is nothing to import: declare the resource and run `pulumi up`",
            ));
        }
        Ok(Response::new(proto::ReadResponse { id, properties, inputs }))
    }

    async fn delete(&self, _: Request<proto::DeleteRequest>) -> Reply<()> {
        Ok(Response::new(()))
    }

    async fn construct(&self, request: Request<proto::ConstructRequest>) -> Reply<proto::ConstructResponse> {
        let request = request.into_inner();
        if request.r#type != tunnel::TYPE {
            return Err(unknown_token(&request.r#type));
        }
        tunnel::construct(&self.0, request).await.map(Response::new)
    }

    async fn cancel(&self, _: Request<()>) -> Reply<()> {
        self.0.cancel().await;
        Ok(Response::new(()))
    }
}
