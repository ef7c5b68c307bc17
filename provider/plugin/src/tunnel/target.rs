//! A tunnel's first child. It waits for the target, and records how it got there.

use pulumi_rpc::Value;
use ssh_link::{Reporter, Target, tunnel::LocalAddress};
use tonic::Status;

use super::{Inputs, Outputs, stored};
use crate::{context::Context, inputs, resource::Change, waiting::triggers};

pub const TYPE: &str = "ssh:index:TunnelTarget";

pub async fn apply(context: &Context, change: Change) -> Result<Value, Status> {
    let checked = inputs::check::<Inputs>(change.inputs.clone())?;
    // Even a new key makes the outputs unknown in a preview: it may not be installed on the host yet.
    let Some(inputs) = checked.known.filter(|_| !change.preview) else { return Ok(Value::object([])) };
    let voice = context.log.voice(&change.urn, &checked.value);
    let target = Target::new(&inputs.targets).map_err(|failure| voice.failure(&failure))?;
    let before = change.old_state.field(stored::RECORDED_OUTPUT);
    let ready =
        inputs.common.wait_for_change(context, &voice, &change, &before.field("hostKeys"), Some(&target)).await?;

    let host_key = ready.peer.host_key();
    if change.changes(triggers)
        && !change.changes(|inputs| inputs["connection"]["host"].clone())
        && change.old_state.field("hostKey").as_str() == Some(&host_key)
    {
        voice.warn(
            "`triggers` changed, but neither the host nor its key did, so this may still be the old machine.\n\
             hint: if the host is a floating IP or a DNS name, make the tunnel depend on the resource that points it \
             at the new VM, and put that resource's id in `triggers`",
        );
        context.log.flush().await;
    }

    let earlier: Option<LocalAddress> = serde_json::from_value(before.field("address").to_json()).ok();
    let address =
        LocalAddress::choose(&target, inputs.local_port, earlier).map_err(|failure| voice.failure(&failure))?;
    let mut state = inputs::encode(&Outputs {
        docker_host: address.url(),
        local_host: address.host(),
        local_port: address.port(),
        host_key,
    });
    state.insert(stored::RECORDED_OUTPUT.into(), stored::record(&checked.value, &ready, &address));
    Ok(Value::Object(state))
}
