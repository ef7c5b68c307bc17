//! A tunnel's first child. It waits for the target, and records how it got there.

use pulumi_rpc::Value;
use schemars::JsonSchema;
use serde::Deserialize;
use ssh_link::{
    base::{Failure, Reporter, hint, text},
    route::Pins,
    spec::Targets,
    tunnel::{Certificates, LocalAddress, Ports},
    wait::{Ready, Target},
};
use tonic::Status;

use super::{
    Inputs,
    addresses::{self, has_ports, main_target},
    arrival::Arrival,
    leftovers, preview,
    stored::{self, Recorded, TargetState},
};
use crate::{
    framework::{
        inputs::{self, Validate},
        log::Logger,
        resource::{Change, Definition},
    },
    resources::{
        Context, Resource,
        machine::{Continuity, has_new_address},
        pins,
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
    fn validate(&self, is_known: bool) -> Result<(), Failure> {
        self.tunnel.validate(is_known)
    }
}

#[tonic::async_trait]
impl Resource for TunnelTarget {
    fn definition(&self) -> Definition {
        Definition::private::<TargetInputs>("ssh:index:TunnelTarget")
    }

    fn host_keys(&self, change: &Change) -> Option<Pins> {
        Some(pins::surviving(change, Some(&TargetState::before(change).ok()??.recorded.host_keys)))
    }

    async fn create(&self, context: &Context, change: Change) -> Result<Value, Status> {
        let checked = inputs::check::<TargetInputs>(change.inputs.clone())?;
        let Some(TargetInputs { tunnel: inputs, .. }) = checked.known.filter(|_| !change.preview) else {
            return Ok(Value::object([]));
        };
        let logger = context.log.logger(&change.urn, &checked.value);
        let target = Target::new(&inputs.targets).map_err(|failure| logger.failure(&failure))?;
        let old = TargetState::before(&change)?;
        let before = old.as_ref().map(|old| &old.recorded);
        let has_same_host =
            change.is_update() && Continuity::of(&change) == Continuity::Same && !has_new_address(&change);
        // A service that is down must not hold up a change of another. Beside Docker, any forward may lead to a
        // container that is made through this very tunnel.
        let is_awaited = |name: &str| !target.is_docker() && (!has_same_host || change.changes(&["forwards", name]));
        let awaited = target.clone().with_forwards(is_awaited);
        let ready = inputs
            .wait
            .wait_for_change(context, &logger, &change, before.map(|before| &before.host_keys), Some(&awaited))
            .await?;

        let (address, ports, certificates) = choose_addresses(&inputs.targets, &target, inputs.local_port, before)
            .map_err(|failure| logger.failure(&failure))?;
        let recorded = stored::record(&checked.value, &ready, &address, &ports, certificates.as_ref());
        if let Some(old) = &old {
            let leftovers = leftovers::record(&change.old.state.field(stored::RECORDED_OUTPUT), &recorded);
            let arrival = Arrival { leftovers, ..arrival(&change, old, Some(&ready)) };
            warn_of_the_old_machine(&logger, &change, &arrival);
            arrival.announce(context, &change.urn);
            context.log.flush().await;
        }

        let mut state = addresses::outputs(&checked.value, &address, &ports);
        state.insert("hostKey".into(), Value::String(ready.peer.host_key()));
        if let Some(Certificates { authority, client, client_key, .. }) = certificates {
            let material = [authority, client, client_key].map(|text| Value::String(text).into_secret());
            state.extend(addresses::TLS_MATERIAL.map(str::to_owned).into_iter().zip(material));
        }
        state.insert(stored::RECORDED_OUTPUT.into(), recorded);
        Ok(Value::Object(state))
    }

    async fn update(&self, context: &Context, change: Change) -> Result<Value, Status> {
        if needs_no_wait(&change, &["reconnectSeconds", "allowOtherUsers", Self::MACHINE_URN]) {
            return Ok(change.old.state);
        }
        if has_lost_its_default_target(&change) {
            context.log.logger(&change.urn, &change.inputs).warn(
                &hint!("to keep it, add {} and run a plain `up`, without `--refresh`", "`docker: {}`").below(
                    "this tunnel no longer leads to Docker, which is the default only without `forwards` and `socks`.",
                ),
            );
            context.log.flush().await;
        }
        if let Some(old) = TargetState::before(&change)?.filter(|_| change.preview) {
            if let Some(state) = preview::hold_open(context, &change).await? {
                return Ok(state);
            }
            arrival(&change, &old, None).announce(context, &change.urn);
        }
        self.create(context, change).await
    }
}

/// Keeps what the record `before` has, unless the inputs rule it out.
fn choose_addresses(
    targets: &Targets,
    target: &Target,
    local_port: Option<u16>,
    before: Option<&Recorded>,
) -> Result<(LocalAddress, Ports, Option<Certificates>), Failure> {
    let earlier = before.map(|before| before.address.clone());
    let earlier_ports = before.map(|before| before.ports.clone()).unwrap_or_default();
    let address = LocalAddress::choose(target, local_port, earlier.clone(), &earlier_ports)?;
    let ports = Ports::choose(targets, &address, &earlier_ports, earlier.as_ref())?;
    let kept = before.filter(|before| before.address == address).and_then(|before| before.certificates.clone());
    let certificates = (target.has_main() && address.uses_tls()).then(|| kept.map_or_else(Certificates::generate, Ok));
    Ok((address, ports, certificates.transpose()?))
}

fn has_lost_its_default_target(change: &Change) -> bool {
    let old = &change.old.inputs;
    let was_default = !has_ports(old) && main_target(old).is_some_and(|(name, _)| old.field(name) == Value::Null);
    was_default && main_target(&change.inputs).is_none()
}

/// `ready` is `None` in a preview.
fn arrival(change: &Change, old: &TargetState, ready: Option<&Ready>) -> Arrival {
    let is_another_host = ready.is_none_or(|ready| old.host_key != ready.peer.host_key());
    let is_another_daemon = ready.is_some_and(|ready| match &ready.findings.daemon {
        // VMs from one image can share a daemon's ID, and older stacks have recorded none.
        Some(daemon) => {
            old.recorded.daemon.as_ref().is_some_and(|old| *old != daemon.digest())
                || (is_another_host && daemon.has_no_containers())
        }
        None => is_another_host && ready.findings.docker_api_version.is_some(),
    });
    let earlier_vm = change.old.inputs.field(TunnelTarget::MACHINE_URN);
    let earlier_vm = earlier_vm.as_str().filter(|urn| !urn.is_empty()).map(str::to_owned);
    Arrival {
        continuity: Continuity::of(change),
        is_in_preview: change.preview,
        is_another_host,
        is_another_daemon,
        earlier_vm,
        earlier_address: Some(addresses::without_secrets(&change.old.state)),
        leftovers: Value::Null,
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
