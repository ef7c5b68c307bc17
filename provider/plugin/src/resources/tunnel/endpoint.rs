//! What the tunnel's private provider serves: the tunnel's third child, and two functions.

use pulumi_rpc::{
    Value,
    proto::{DiffResponse, InvokeResponse, ResourceInvokeRequest},
};
use ssh_link::base::{Reporter, Secrets, hint, lock, own, text};
use tonic::Status;

use super::provider;
use crate::{
    framework::{
        monitor::Monitor,
        resource::{Change, Definition},
    },
    resources::{Context, Function, Resource},
};

/// It belongs to the private provider, which makes the engine load that.
///
/// It is replaced for each new machine. The old copy then stays in state until a run has registered every resource.
pub struct TunnelEndpoint;

impl TunnelEndpoint {
    /// The input and output that holds the component's outputs. Of the tunnel's dependencies, it has only those of `machine`.
    pub const OUTPUTS: &str = "outputs";
    /// A constant input, which carries all of the tunnel's dependencies.
    pub const ANCHOR: &str = "anchor";
    /// That of the tunnel's `MachineHistory`, unless it is 0.
    pub const GENERATION: &str = "generation";
}

#[tonic::async_trait]
impl Resource for TunnelEndpoint {
    fn definition(&self) -> Definition {
        Definition::unchecked("ssh:index:TunnelEndpoint")
    }

    fn diff(&self, context: &Context, change: Change) -> DiffResponse {
        // Before it deletes a resource in order to replace it, the engine asks with unknowns for what depends on that.
        // It then deletes the containers that use a volume of the VM.
        if change.inputs.field(Self::OUTPUTS) == Value::Unknown {
            lock(&context.tunnels).iter().for_each(|tunnel| tunnel.set_vm_is_being_deleted(true));
        }
        let diff = pulumi_rpc::diff(&change.old.inputs, &change.inputs);
        let [old, new] = [&change.old.inputs, &change.inputs].map(|inputs| inputs.field(Self::GENERATION));
        if old == new || new.has_unknowns() { diff } else { pulumi_rpc::with_replacement(diff, Self::GENERATION) }
    }

    async fn create(&self, _: &Context, change: Change) -> Result<Value, Status> {
        Ok(change.inputs)
    }

    async fn delete(&self, context: &Context, change: Change) -> Result<(), Status> {
        if context.refresh_demanded_for.get().is_some_and(|current| *current != change.inputs.field(Self::GENERATION)) {
            return Err(DemandRefresh::error());
        }
        Ok(())
    }
}

/// The engine sends no invoke before `Configure` has returned, so the caller learns that the tunnel listens. The tunnel
/// learns what `Configure` does not say about the operation.
pub struct AwaitListener;

impl AwaitListener {
    /// The configuration of the addresses that this operation has taken away, and the URN of the provider.
    pub const DROPPED: &str = "dropped";
    pub const URN: &str = "urn";
}

#[tonic::async_trait]
impl Function for AwaitListener {
    fn definition(&self) -> Definition {
        Definition::unchecked("ssh:index:awaitListener")
    }

    async fn invoke(&self, context: &Context, arguments: Value, preview: bool) -> Result<InvokeResponse, Status> {
        let (urn, dropped) = (arguments.field(Self::URN), arguments.field(Self::DROPPED));
        if let Err(status) = provider::listen(context, urn.as_str(), &dropped).await {
            let logger = context.log.logger("", &dropped);
            logger.warn(&text!("an address that the SSH tunnel gives up is closed already: {}", own(status.message())));
        }
        for tunnel in &*lock(&context.tunnels) {
            tunnel.set_vm_is_being_deleted(false);
            if preview {
                tunnel.serve_a_preview();
            }
        }
        Ok(InvokeResponse::default())
    }
}

/// Makes this operation fail if it turns out to be the retry of a move, before the old VM is deleted.
pub struct DemandRefresh;

impl DemandRefresh {
    pub fn error() -> Status {
        let message = hint!("run the same command with `--refresh`, which finds what the new VM lacks").below(
            "an earlier run failed halfway through moving this tunnel to a new VM, and some of the resources behind it \
             may not be there yet",
        );
        Status::failed_precondition(message.render(&Secrets::default()))
    }

    pub async fn call(monitor: &Monitor, provider: &str, generation: u64) -> Result<(), Status> {
        let arguments = Value::object([(TunnelEndpoint::GENERATION, serde_json::json!(generation).into())]);
        let to = ResourceInvokeRequest { provider: provider.into(), ..ResourceInvokeRequest::default() };
        monitor.invoke(Self.definition().token, arguments, to).await.map(drop)
    }
}

#[tonic::async_trait]
impl Function for DemandRefresh {
    fn definition(&self) -> Definition {
        Definition::unchecked("ssh:index:demandRefresh")
    }

    async fn invoke(&self, context: &Context, arguments: Value, _: bool) -> Result<InvokeResponse, Status> {
        let _ = context.refresh_demanded_for.set(arguments.field(TunnelEndpoint::GENERATION));
        Ok(InvokeResponse::default())
    }
}
