//! The engine's resource monitor, through which a component registers its children.

use pulumi_rpc::{
    MAX_MESSAGE_BYTES, Value,
    proto::{
        self, Callback, RegisterResourceHookRequest, RegisterResourceOutputsRequest, RegisterResourceRequest,
        ResourceInvokeRequest, resource_monitor_client::ResourceMonitorClient,
    },
};
use tonic::{Status, transport::Channel};

const UNKNOWN_ID: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

#[derive(Clone)]
pub struct Monitor(ResourceMonitorClient<Channel>);

pub struct Registered {
    pub urn: String,
    id: String,
    pub state: Value,
}

impl Registered {
    pub fn has_id(&self) -> bool {
        !self.id.is_empty() && self.id != UNKNOWN_ID
    }

    pub fn id(&self) -> Option<&str> {
        self.has_id().then_some(&self.id)
    }

    /// How a resource names this one as its provider.
    pub fn reference(&self) -> String {
        format!("{}::{}", self.urn, self.id().unwrap_or(UNKNOWN_ID))
    }
}

impl Monitor {
    pub fn new(address: &str) -> Result<Self, Status> {
        Ok(Self(ResourceMonitorClient::new(pulumi_rpc::channel(address)?).max_decoding_message_size(MAX_MESSAGE_BYTES)))
    }

    pub async fn register(&self, request: RegisterResourceRequest) -> Result<Registered, Status> {
        let request = RegisterResourceRequest {
            accept_secrets: true,
            supports_partial_values: true,
            supports_result_reporting: true,
            alias_specs: true,
            object: request.object.or_else(|| Value::object([]).into_wire()),
            ..request
        };
        let response = self.0.clone().register_resource(request).await?.into_inner();
        // Going on after a failed child makes the engine panic under `--continue-on-error`.
        if response.result() != proto::Result::Success {
            return Err(Status::aborted("the tunnel could not be set up; the error on its child resource says why"));
        }
        Ok(Registered { urn: response.urn, id: response.id, state: Value::from_wire(response.object) })
    }

    pub async fn register_outputs(&self, urn: &str, outputs: Value) -> Result<(), Status> {
        let request = RegisterResourceOutputsRequest { urn: urn.into(), outputs: outputs.into_wire() };
        self.0.clone().register_resource_outputs(request).await.map(drop)
    }

    /// The transform sees every later registration in the stack.
    pub async fn register_stack_transform(&self, transform: Callback) -> Result<(), Status> {
        self.0.clone().register_stack_transform(transform).await.map(drop)
    }

    /// The transform sees every later call of a function in the stack.
    pub async fn register_invoke_transform(&self, transform: Callback) -> Result<(), Status> {
        self.0.clone().register_stack_invoke_transform(transform).await.map(drop)
    }

    /// The hook runs in previews too.
    pub async fn register_hook(&self, name: String, hook: Callback) -> Result<(), Status> {
        let request = RegisterResourceHookRequest { name, callback: Some(hook), on_dry_run: true };
        self.0.clone().register_resource_hook(request).await.map(drop)
    }

    /// `to` names the provider, by its reference or by its version.
    pub async fn invoke(&self, token: &str, arguments: Value, to: ResourceInvokeRequest) -> Result<Value, Status> {
        let request =
            ResourceInvokeRequest { tok: token.into(), args: arguments.into_wire(), accepts_byte_string: true, ..to };
        Ok(Value::from_wire(self.0.clone().invoke(request).await?.into_inner().r#return))
    }
}
