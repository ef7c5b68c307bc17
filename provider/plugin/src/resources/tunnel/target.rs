//! A tunnel's first child. It waits for the target, and records how it got there.

use pulumi_rpc::Value;
use schemars::JsonSchema;
use serde::Deserialize;
use ssh_link::{
    base::{Failure, Reporter, hint, text},
    tunnel::{Certificates, LocalAddress},
    wait::{Ready, Target},
};
use tonic::Status;

use super::{Inputs, Outputs, arrival::Arrival, preview, stored};
use crate::{
    framework::{
        context::Context,
        inputs::{self, Validate},
        log::Logger,
        resource::{Change, Definition, Resource},
    },
    resources::{
        machine::{Continuity, has_new_address},
        waiting::needs_no_wait,
    },
};

pub struct TunnelTarget;

impl TunnelTarget {
    /// The input that `Construct` adds beside `machine`.
    pub const MACHINE_URN: &str = "machineUrn";
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct TargetInputs {
    #[serde(flatten)]
    tunnel: Inputs,
    /// The VM that the resources behind the tunnel are tied to. Empty if there is none.
    #[allow(dead_code, reason = "read from the old inputs of the next update")]
    machine_urn: Option<String>,
}

impl Validate for TargetInputs {
    fn validate(&self) -> Result<(), Failure> {
        self.tunnel.validate()
    }

    fn validate_when_known(&self) -> Result<(), Failure> {
        self.tunnel.validate_when_known()
    }
}

#[tonic::async_trait]
impl Resource for TunnelTarget {
    fn definition(&self) -> Definition {
        Definition::private::<TargetInputs>("ssh:index:TunnelTarget")
    }

    async fn create(&self, context: &Context, change: Change) -> Result<Value, Status> {
        let checked = inputs::check::<TargetInputs>(change.inputs.clone())?;
        let Some(TargetInputs { tunnel: inputs, .. }) = checked.known.filter(|_| !change.preview) else {
            return Ok(Value::object([]));
        };
        let logger = context.log.logger(&change.urn, &checked.value);
        let target = Target::new(&inputs.targets).map_err(|failure| logger.failure(&failure))?;
        let before = change.old.state.field(stored::RECORDED_OUTPUT);
        let ready =
            inputs.common.wait_for_change(context, &logger, &change, &before.field("hostKeys"), Some(&target)).await?;
        if change.has_old_inputs() {
            let arrival = arrival(&change, Some(&ready));
            warn_of_the_old_machine(&logger, &change, &arrival);
            arrival.announce(context, &change.urn);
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
            host_key: ready.peer.host_key(),
            ca_material: material(|certificates| &certificates.authority),
            cert_material: material(|certificates| &certificates.client),
            key_material: material(|certificates| &certificates.client_key),
        });
        let recorded = stored::record(&checked.value, &ready, &address, certificates.as_ref());
        state.insert(stored::RECORDED_OUTPUT.into(), recorded);
        Ok(Value::Object(state))
    }

    async fn update(&self, context: &Context, change: Change) -> Result<Value, Status> {
        if needs_no_wait(&change, &["reconnectSeconds", Self::MACHINE_URN]) {
            return Ok(change.old.state);
        }
        if change.preview {
            if let Some(state) = preview::hold_open(context, &change).await? {
                return Ok(state);
            }
            arrival(&change, None).announce(context, &change.urn);
        }
        self.create(context, change).await
    }
}

/// `ready` is `None` in a preview.
fn arrival(change: &Change, ready: Option<&Ready>) -> Arrival {
    let old_key = change.old.state.field("hostKey");
    let is_another_host = ready.is_none_or(|ready| old_key.as_str() != Some(&ready.peer.host_key()));
    let old_daemon = change.old.state.field(stored::RECORDED_OUTPUT).field("daemon");
    let is_another_daemon = ready.is_some_and(|ready| match &ready.findings.daemon {
        // VMs from one image can share a daemon's ID, and older stacks have recorded none.
        Some(daemon) => {
            old_daemon.as_str().is_some_and(|old| old != daemon.digest())
                || (is_another_host && daemon.has_no_containers())
        }
        None => is_another_host && ready.findings.docker_api_version.is_some(),
    });
    let earlier_vm = change.old.inputs.field(TunnelTarget::MACHINE_URN);
    let earlier_vm = earlier_vm.as_str().filter(|urn| !urn.is_empty()).map(str::to_owned);
    let address = ["dockerHost", "localHost", "localPort"].map(|name| (name, change.old.state.field(name)));
    Arrival {
        continuity: Continuity::of(change),
        is_in_preview: change.preview,
        is_another_host,
        is_another_daemon,
        earlier_vm,
        earlier_address: Some(Value::object(address).to_json()),
    }
}

fn warn_of_the_old_machine(logger: &Logger, change: &Change, arrival: &Arrival) {
    let input = if arrival.continuity == Continuity::NewMachine { "machine" } else { "triggers" };
    if arrival.continuity.is_broken()
        && !(has_new_address(change) || arrival.is_another_host || arrival.is_another_daemon)
    {
        let hint = hint!(
            "if the host is a floating IP or a DNS name, make the tunnel depend on the resource that points it at the \
             new VM, and put that resource's id in `triggers`. Then run `pulumi up --refresh --run-program`"
        );
        logger.warn(&hint.below(text!(
            "`{}` changed, but neither the host nor its key did, so this may still be the old machine.",
            input
        )));
    }
}
