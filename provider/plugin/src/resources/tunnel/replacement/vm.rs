//! Finding the resource whose id a tunnel's `machine` is.
//!
//! The engine skips the delete of whatever is `deletedWith` a resource that leaves the stack. That is right only if the
//! VM is then really destroyed, which one that is read or retained is not.

use std::sync::{Arc, OnceLock};

use pulumi_rpc::{
    Registration, Urn, Value,
    proto::{ConstructRequest, RegisterResourceRequest, ResourceInvokeRequest},
};
use tonic::Status;

use crate::{framework::monitor::Monitor, resources::Context};

/// With an older engine, a VM that is replaced delete-first sends the deletes of its resources to the new VM.
pub const CLI_VERSIONS: &str = ">=3.277.0";

/// The URN of the VM, or why nothing can be tied to it.
pub type Vm = Result<String, &'static str>;

pub const NO_MACHINE: Vm = Err("the tunnel has no `machine`");
pub const NOT_AN_ID: Vm = Err("`machine` is not the id of one resource that this stack manages");

pub async fn find(
    context: &Context,
    monitor: &Monitor,
    request: &ConstructRequest,
    machine: Option<&Value>,
) -> Result<Vm, Status> {
    let Some(machine) = machine else { return Ok(NO_MACHINE) };
    if !context.engine.version_is(CLI_VERSIONS).await? {
        return Ok(Err("`machine` carries resources only with Pulumi CLI 3.277 or later"));
    }
    let mut found = Vec::new();
    let sources = request.input_dependencies.get("machine").into_iter().flat_map(|input| &input.urns);
    for urn in sources.filter(|urn| !Urn(urn).kind().starts_with("ssh:")) {
        let Some(child) = as_a_child_of(context, monitor, urn).await? else { continue };
        // A resource that is only read passes nothing on to its children.
        let is_managed = !child.provider.is_empty();
        // In a preview, a VM that is yet to be made has no id, and `machine` is unknown.
        let wanted = machine.as_str().or(request.dry_run.then_some(""));
        if is_managed && wanted.is_some() && id_of(monitor, urn).await.as_deref() == wanted {
            found.push((urn, child.is_retained));
        }
    }
    Ok(match found[..] {
        [(urn, false)] => Ok(urn.clone()),
        [(_, true)] => Err("`machine` carries nothing to or from a VM that has `retainOnDelete`"),
        _ => NOT_AN_ID,
    })
}

/// `None` for a resource that this operation has skipped.
pub async fn id_of(monitor: &Monitor, urn: &str) -> Option<String> {
    let arguments = Value::object([("urn", urn.into())]);
    let resource =
        monitor.invoke("pulumi:pulumi:getResource", arguments, ResourceInvokeRequest::default()).await.ok()?;
    Some(resource.field("id").as_str().unwrap_or_default().to_owned())
}

/// The engine tells nobody a resource's options, but a child inherits its provider and `retainOnDelete`. So
/// this starts to register a child, and reads them in a transform of the child's own. That runs before the program's
/// transforms, and ends the registration before anything has come of it.
async fn as_a_child_of(context: &Context, monitor: &Monitor, parent: &str) -> Result<Option<Registration>, Status> {
    let seen = Arc::new(OnceLock::new());
    let note = seen.clone();
    let look_and_refuse = context.callbacks.offer_transform(move |child| {
        let _ = note.set(child);
        std::future::ready(Err(Status::aborted("this registration only asks what a child would inherit")))
    });
    let child = RegisterResourceRequest {
        r#type: "ssh:index:MachineProbe".into(),
        name: "probe".into(),
        parent: parent.into(),
        transforms: vec![look_and_refuse.await?],
        ..RegisterResourceRequest::default()
    };
    let _refused = monitor.register(child).await;
    Ok(seen.get().cloned())
}
