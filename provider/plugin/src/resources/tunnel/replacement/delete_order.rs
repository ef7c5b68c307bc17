//! A private resource beside each Docker provider, which has the engine delete the provider after its resources.
//!
//! Under `up --refresh --run-program`, the engine misses that a resource depends on a provider which this run replaces.
//! It would delete both at once, and write a state that cannot be opened. It does see a dependency that leaves the program.
//! So the resources also depend on this one, which has the provider's dependencies and gets a new name at each move.

use pulumi_rpc::{Registration, Value, proto::RegisterResourceRequest};
use tonic::Status;

use super::RegisteredTunnel;
use crate::{
    framework::{
        monitor::Monitor,
        resource::{Change, Definition},
    },
    resources::{Context, Resource},
};

pub struct DeleteOrder;

impl DeleteOrder {
    /// Returns its URN, unless the engine has skipped it.
    pub async fn register(
        monitor: &Monitor,
        tunnel: &RegisteredTunnel,
        provider: &Registration,
    ) -> Result<Option<String>, Status> {
        let (suffix, inputs) =
            (format!("-{}", tunnel.history.moves), Value::object([("provider", provider.name.as_str().into())]));
        let request = RegisterResourceRequest {
            dependencies: provider.depends_on.clone(),
            ..tunnel.companion(provider, Self.definition().token, &suffix, inputs)
        };
        let registered = monitor.register(request).await?;
        Ok(registered.has_id().then_some(registered.urn))
    }
}

#[tonic::async_trait]
impl Resource for DeleteOrder {
    fn definition(&self) -> Definition {
        Definition::unchecked("ssh:index:DeleteOrder")
    }

    async fn create(&self, _: &Context, change: Change) -> Result<Value, Status> {
        Ok(change.inputs)
    }
}
