//! What the tunnel's private provider serves: the tunnel's third child, and one function.

use pulumi_rpc::{Value, proto::InvokeResponse};
use ssh_link::base::{Reporter, lock, own, text};
use tonic::Status;

use super::provider;
use crate::{
    framework::resource::{Change, Definition},
    resources::{Context, Function, Resource},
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
    /// The configuration of the addresses that this operation has taken away, and the URN of the provider.
    pub const LEFTOVERS: &str = "leftovers";
    pub const URN: &str = "urn";
}

#[tonic::async_trait]
impl Function for AwaitListener {
    fn definition(&self) -> Definition {
        Definition::unchecked("ssh:index:awaitListener")
    }

    async fn invoke(&self, context: &Context, arguments: Value, preview: bool) -> Result<InvokeResponse, Status> {
        let (urn, leftovers) = (arguments.field(Self::URN), arguments.field(Self::LEFTOVERS));
        if let Err(status) = provider::listen(context, urn.as_str(), &leftovers).await {
            let logger = context.log.logger("", &leftovers);
            logger.warn(&text!("an address that the SSH tunnel gives up is closed already: {}", own(status.message())));
        }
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
