//! What the tunnel's private provider serves: the tunnel's third child, and one function.

use pulumi_rpc::{Value, proto::InvokeResponse};
use ssh_link::base::lock;
use tonic::Status;

use crate::framework::{
    context::Context,
    resource::{Change, Definition, Function, Resource},
};

/// It does nothing but belong to the private provider, which makes the engine load that.
pub struct TunnelEndpoint;

#[tonic::async_trait]
impl Resource for TunnelEndpoint {
    fn definition(&self) -> Definition {
        Definition::unchecked("ssh:index:TunnelEndpoint")
    }

    async fn create(&self, _: &Context, change: Change) -> Result<Value, Status> {
        Ok(change.inputs)
    }
}

/// The engine sends no invoke before `Configure` has returned, so the caller learns that the tunnel listens. The tunnel
/// learns what `Configure` does not say about the operation.
pub struct AwaitListener;

impl AwaitListener {
    /// The argument which says that this operation carries the resources behind the tunnel to a new machine.
    pub const IS_MOVING: &str = "isMoving";
}

#[tonic::async_trait]
impl Function for AwaitListener {
    fn definition(&self) -> Definition {
        Definition::unchecked("ssh:index:awaitListener")
    }

    async fn invoke(&self, context: &Context, arguments: Value, preview: bool) -> Result<InvokeResponse, Status> {
        for tunnel in &*lock(&context.tunnels) {
            if preview {
                tunnel.serve_a_preview();
            }
            if arguments.field(Self::IS_MOVING) == Value::Bool(true) {
                tunnel.ignore_deletes_by_name();
            }
        }
        Ok(InvokeResponse::default())
    }
}
