//! What the tunnel's private provider serves: the tunnel's third child, and one function.

use pulumi_rpc::{Value, proto::InvokeResponse};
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

/// The engine sends no invoke before `Configure` has returned, which is all that the caller wants to know.
pub struct AwaitListener;

#[tonic::async_trait]
impl Function for AwaitListener {
    fn definition(&self) -> Definition {
        Definition::unchecked("ssh:index:awaitListener")
    }

    async fn invoke(&self, _: &Context, _: Value, _: bool) -> Result<InvokeResponse, Status> {
        Ok(InvokeResponse::default())
    }
}
