//! A tunnel's first child. It waits for the target, and records how it got there.

use pulumi_rpc::Value;
use ssh_link::{
    base::{Reporter, hint},
    tunnel::{Certificates, LocalAddress},
    wait::Target,
};
use tonic::Status;

use super::{Inputs, Outputs, stored};
use crate::{
    framework::{
        context::Context,
        inputs,
        resource::{Change, Definition, Resource},
    },
    resources::{pins::triggers, waiting::only_changes_pace},
};

pub struct TunnelTarget;

#[tonic::async_trait]
impl Resource for TunnelTarget {
    fn definition(&self) -> Definition {
        Definition::private::<Inputs>("ssh:index:TunnelTarget")
    }

    async fn create(&self, context: &Context, change: Change) -> Result<Value, Status> {
        let checked = inputs::check::<Inputs>(change.inputs.clone())?;
        // Even a new key makes the outputs unknown in a preview: it may not be installed on the host yet.
        let Some(inputs) = checked.known.filter(|_| !change.preview) else { return Ok(Value::object([])) };
        let logger = context.log.logger(&change.urn, &checked.value);
        let target = Target::new(&inputs.targets).map_err(|failure| logger.failure(&failure))?;
        let before = change.old.state.field(stored::RECORDED_OUTPUT);
        let ready =
            inputs.common.wait_for_change(context, &logger, &change, &before.field("hostKeys"), Some(&target)).await?;

        let host_key = ready.peer.host_key();
        if change.changes(triggers)
            && !change.changes(|inputs| inputs["connection"]["host"].clone())
            && change.old.state.field("hostKey").as_str() == Some(&host_key)
        {
            let hint = hint!(
                "if the host is a floating IP or a DNS name, make the tunnel depend on the resource that points it at \
                 the new VM, and put that resource's id in `triggers`. Then run `pulumi up --refresh --run-program`"
            );
            logger.warn(&hint.below(
                "`triggers` changed, but neither the host nor its key did, so this may still be the old machine.",
            ));
            context.log.flush().await;
        }

        let earlier: Option<LocalAddress> = serde_json::from_value(before.field("address").to_json()).ok();
        let address = LocalAddress::choose(&target, inputs.local_port, earlier.clone())
            .map_err(|failure| logger.failure(&failure))?;
        let kept = serde_json::from_value(before.field("certificates").to_json())
            .ok()
            .filter(|_| earlier.as_ref() == Some(&address));
        let certificates = address.uses_tls().then(|| kept.map_or_else(Certificates::generate, Ok));
        let certificates = certificates.transpose().map_err(|failure| logger.failure(&failure))?;

        let material = |pick: fn(&Certificates) -> &String| certificates.as_ref().map(pick).cloned();
        let mut state = inputs::encode(&Outputs {
            docker_host: address.url(),
            local_host: address.host(),
            local_port: address.port(),
            host_key,
            ca_material: material(|certificates| &certificates.authority),
            cert_material: material(|certificates| &certificates.client),
            key_material: material(|certificates| &certificates.client_key),
        });
        let recorded = stored::record(&checked.value, &ready, &address, certificates.as_ref());
        state.insert(stored::RECORDED_OUTPUT.into(), recorded);
        Ok(Value::Object(state))
    }

    async fn update(&self, context: &Context, change: Change) -> Result<Value, Status> {
        if only_changes_pace(&change) { Ok(change.old.state) } else { self.create(context, change).await }
    }
}
