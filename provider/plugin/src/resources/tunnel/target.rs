//! A tunnel's first child. It waits for the target, and records how it got there.

use pulumi_rpc::Value;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use ssh_link::{
    base::{Failure, Reporter, hint, text},
    route::Pins,
    spec::Targets,
    tunnel::{Certificates, DockerAddress, LocalAddress, Ports},
    wait::Target,
};
use tonic::Status;

use super::{
    Inputs,
    addresses::{self, has_ports, main_target},
    dropped, preview,
    replacement::{MachineHistory, TargetUpdate, vm},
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

        let update = match &old {
            Some(old) => TargetUpdate::found(&change, can_move(context, &change).await?, old, &ready),
            None => Ok(TargetUpdate {
                finds_containers: ready.findings.daemon.as_ref().is_some_and(|daemon| !daemon.has_no_containers()),
                ..TargetUpdate::default()
            }),
        };
        let update = update.map_err(|failure| logger.failure(&failure))?;
        let (at, ports) = choose_addresses(&inputs.targets, &target, inputs.local_port, before, update.is_move)
            .map_err(|failure| logger.failure(&failure))?;
        let old_record = change.old.state.field(stored::RECORDED_OUTPUT);
        let recorded = stored::record(&checked.value, &ready, &at, &ports, &old_record, &update);
        if let Some(before) = before {
            let has_other_keys = json!(before.host_keys) != json!(ready.pins);
            warn_of_the_old_machine(&logger, &change, &update, has_other_keys);
            let dropped = dropped::record(&old_record, &recorded);
            context.target_updates.note(&change.urn, TargetUpdate { dropped, ..update });
            context.log.flush().await;
        }

        let mut state = addresses::outputs(&checked.value, &at.address, &ports);
        state.insert("hostKey".into(), Value::String(ready.peer.host_key()));
        state.extend(addresses::tls_material(&at));
        state.insert(stored::RECORDED_OUTPUT.into(), recorded);
        Ok(Value::Object(state))
    }

    async fn read(&self, context: &Context, change: Change) -> Result<Option<Value>, Status> {
        context.target_updates.note_refresh(&change.urn);
        Ok(Some(change.old.state))
    }

    async fn update(&self, context: &Context, change: Change) -> Result<Value, Status> {
        if needs_no_wait(&change, &["reconnectSeconds", "allowOtherUsers", Self::MACHINE_URN]) {
            context
                .target_updates
                .note(&change.urn, TargetUpdate { is_previewed: change.preview, ..TargetUpdate::default() });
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
        if TargetState::before(&change)?.is_some() && change.preview {
            let held_open = preview::hold_open(context, &change).await?;
            let mut update = TargetUpdate::default();
            if held_open.is_none() {
                update = TargetUpdate::expected(&change, can_move(context, &change).await?);
                update.upcoming = preview::listen_without_a_host(context, &change, update.is_move).await;
            }
            let old_record = change.old.state.field(stored::RECORDED_OUTPUT);
            let mut history = MachineHistory::after(&old_record, &update, &change.inputs).fields();
            // A function cannot return an unknown. `Construct` takes `machine` for an era that is left out.
            history.retain(|_, value| !value.has_unknowns());
            update.history = Value::Object(history);
            context.target_updates.note(&change.urn, TargetUpdate { is_previewed: true, ..update });
            if let Some(state) = held_open {
                return Ok(state);
            }
        }
        self.create(context, change).await
    }
}

async fn can_move(context: &Context, change: &Change) -> Result<bool, Status> {
    let stays_docker = [&change.old.inputs, &change.inputs].into_iter().all(addresses::is_for_docker);
    Ok(stays_docker && context.engine.version_is(vm::CLI_VERSIONS).await?)
}

/// Keeps what the record `before` has, unless the inputs rule it out or the tunnel moves.
fn choose_addresses(
    targets: &Targets,
    target: &Target,
    local_port: Option<u16>,
    before: Option<&Recorded>,
    is_move: bool,
) -> Result<(DockerAddress, Ports), Failure> {
    let earlier = before.map(|before| before.address.clone());
    let earlier_ports = before.map(|before| before.ports.clone()).unwrap_or_default();
    let address = LocalAddress::choose(target, local_port, earlier.clone(), &earlier_ports)?;
    let ports = Ports::choose(targets, &address, &earlier_ports, earlier.as_ref())?;
    let kept = before.filter(|before| before.address == address).and_then(|before| before.certificates.clone());
    let certificates = (target.has_main() && address.uses_tls()).then(|| kept.map_or_else(Certificates::generate, Ok));
    let at = DockerAddress { address, certificates: certificates.transpose()? };
    let must_differ = is_move && earlier.as_ref() == Some(&at.address);
    Ok((if must_differ { at.successor(local_port.is_some(), &ports)? } else { at }, ports))
}

fn has_lost_its_default_target(change: &Change) -> bool {
    let old = &change.old.inputs;
    let was_default = !has_ports(old) && main_target(old).is_some_and(|(name, _)| old.field(name) == Value::Null);
    was_default && main_target(&change.inputs).is_none()
}

/// `has_other_keys` is about every hop, since a new bastion is reason enough for new `triggers`.
fn warn_of_the_old_machine(logger: &Logger, change: &Change, update: &TargetUpdate, has_other_keys: bool) {
    let input = match update.continuity {
        Continuity::NewMachine => "machine",
        _ if has_other_keys => return,
        _ => "triggers",
    };
    if update.continuity.is_broken()
        && !(has_new_address(change) || update.has_other_host_key || (update.is_another_daemon && !update.is_new_vm))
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
