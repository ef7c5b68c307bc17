//! What this operation's update of `TunnelTarget` found.
//!
//! Only that update sees the old state, and `Construct` may run in another process. The findings cannot go into state,
//! where every later operation would read them too. So `Construct` asks for them through a private function.

use std::{collections::HashMap, sync::Mutex};

use pulumi_rpc::{
    Value,
    proto::{InvokeResponse, ResourceInvokeRequest},
};
use serde::{Deserialize, Serialize};
use ssh_link::{
    base::{Cause, Failure, Stage, hint, lock},
    wait::Ready,
};
use tonic::Status;

use super::{
    super::{TunnelTarget, addresses, stored::TargetState},
    daemon::Evidence,
};
use crate::{
    framework::{
        monitor::Monitor,
        release::{self, VERSION},
        resource::{Change, Definition},
    },
    resources::{
        Context, Function,
        machine::{Continuity, has_new_address, machine},
    },
};

/// The function's argument, which is the URN of a `TunnelTarget`.
const TARGET: &str = "target";
/// The fields of its result. JSON would lose the marks of the secrets in the last three.
const FINDINGS: &str = "findings";
const DROPPED: &str = "dropped";
const HISTORY: &str = "history";
const UPCOMING: &str = "upcoming";

/// The default is that of a tunnel which is new or unchanged. In a preview, each finding is what the inputs suggest.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
#[allow(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct TargetUpdate {
    pub is_previewed: bool,
    pub continuity: Continuity,
    /// `machine` has changed from the id of one managed VM to that of another.
    pub is_new_vm: bool,
    pub has_other_host_key: bool,
    pub is_another_daemon: bool,
    /// The tunnel is new, and its daemon is in use.
    pub finds_containers: bool,
    /// The tunnel takes a new Docker address, and retires the old one.
    pub is_move: bool,
    /// This operation has refreshed the stack.
    pub was_refreshed: bool,
    /// It does so as the program registers each resource, whose old state then takes the new provider and options.
    pub refreshes_each_resource: bool,
    /// The URN of the VM whose id `machine` was.
    pub earlier_vm: Option<String>,
    /// The outputs that named the local address.
    pub earlier_address: Option<serde_json::Value>,
    /// The record of the addresses that the update has taken away.
    #[serde(skip)]
    pub dropped: Value,
    /// In a preview, the fields that the record will have for its `MachineHistory`.
    #[serde(skip)]
    pub history: Value,
    /// In a preview that cannot reach the host, the inputs that the Docker provider will have.
    #[serde(skip)]
    pub upcoming: Value,
}

impl TargetUpdate {
    /// What the inputs suggest. `can_move` is false unless the tunnel stays one for Docker, on a CLI that is new enough.
    pub fn expected(change: &Change, can_move: bool) -> Self {
        let vm_in = |inputs: &Value| {
            Some(inputs.field(TunnelTarget::MACHINE_URN)).filter(|urn| *urn != Value::Null && urn.as_str() != Some(""))
        };
        let earlier_vm = vm_in(&change.old.inputs).and_then(|urn| urn.as_str().map(str::to_owned));
        let continuity = Continuity::of(change);
        let is_new_vm = continuity == Continuity::NewMachine && earlier_vm.is_some() && vm_in(&change.inputs).is_some();
        let is_move = can_move
            && continuity != Continuity::Same
            && machine(&change.inputs).is_some_and(|id| is_new_vm || id.has_unknowns() || has_new_address(change));
        Self {
            continuity,
            is_new_vm,
            has_other_host_key: true,
            is_move,
            earlier_vm,
            earlier_address: Some(addresses::without_secrets(&change.old.state)),
            ..Self::default()
        }
    }

    /// What a wait has found.
    pub fn found(change: &Change, can_move: bool, old: &TargetState, ready: &Ready) -> Result<Self, Failure> {
        let (expected, daemon) = (Self::expected(change, can_move), ready.findings.daemon.as_ref());
        let evidence = Evidence {
            is_new_vm: expected.is_new_vm,
            has_other_address: has_new_address(change),
            has_other_host_key: old.host_key != ready.peer.host_key(),
            has_other_id: daemon.zip(old.recorded.daemon.as_ref()).is_some_and(|(found, old)| found.digest() != *old),
            has_containers: daemon.is_some_and(|found| !found.has_no_containers()),
            has_inherited_containers: daemon
                .is_some_and(|found| found.newest.inherited > old.recorded.newest_foreign_container),
        };
        // Going on would delete the old VM, with the containers that state then takes to be on the new one.
        if evidence.is_still_the_old_vm() {
            let summary = "`machine` names a new VM, but the host is still the old one: its address, its key and its Docker daemon are the same";
            return Err(Failure::new(Stage::Check, Cause::Fatal, summary).hint(hint!(
                "if the host is a floating IP or a DNS name, put the resource that points it at the new VM in the tunnel's \
                 `dependsOn`. If the new VM has taken over the old one's disk, remove `machine` for one `up`"
            )));
        }
        let is_another_daemon = ready.findings.docker_api_version.is_some() && evidence.is_another_daemon();
        let is_move = can_move && is_another_daemon && machine(&change.inputs).is_some();
        Ok(Self { has_other_host_key: evidence.has_other_host_key, is_another_daemon, is_move, ..expected })
    }

    pub fn starts_a_generation(&self) -> bool {
        self.is_move || self.is_new_vm
    }

    /// Whether `machine` names another host than the one that the tunnel led to.
    pub fn is_at_a_new_machine(&self) -> bool {
        // The new value may be only another name for the same VM, as when its id takes the place of a literal.
        let has_new_name = matches!(self.continuity, Continuity::NewMachine | Continuity::FirstMachine);
        self.is_new_vm || (has_new_name && (self.has_other_host_key || self.is_another_daemon))
    }

    /// `provider` is the one that serves `target`, and is empty for the default.
    pub async fn ask(monitor: &Monitor, provider: &str, target: &str) -> Result<Self, Status> {
        let to = ResourceInvokeRequest {
            provider: provider.into(),
            version: VERSION.into(),
            plugin_download_url: release::plugin_download_url().unwrap_or_default(),
            ..ResourceInvokeRequest::default()
        };
        let answer =
            monitor.invoke(TakeUpdate.definition().token, Value::object([(TARGET, target.into())]), to).await?;
        let findings = serde_json::from_value(answer.field(FINDINGS).to_json()).unwrap_or_default();
        let [dropped, history, upcoming] = [DROPPED, HISTORY, UPCOMING].map(|name| answer.field(name));
        Ok(Self { dropped, history, upcoming, ..findings })
    }
}

/// By the URN of the `TunnelTarget`.
#[derive(Default)]
pub struct TargetUpdates(Mutex<HashMap<String, TargetUpdate>>);

impl TargetUpdates {
    pub fn note_refresh(&self, target: &str) {
        lock(&self.0).entry(target.to_owned()).or_default().was_refreshed = true;
    }

    pub fn note(&self, target: &str, update: TargetUpdate) {
        let mut updates = lock(&self.0);
        let noted = updates.entry(target.to_owned()).or_default();
        // With `--run-program`, a refresh would ask the empty daemon, and find everything missing on a host that stays.
        let upcoming = if noted.was_refreshed && !update.is_move { Value::Null } else { update.upcoming };
        *noted = TargetUpdate { was_refreshed: noted.was_refreshed, upcoming, ..update };
    }
}

pub struct TakeUpdate;

#[tonic::async_trait]
impl Function for TakeUpdate {
    fn definition(&self) -> Definition {
        Definition::unchecked("ssh:index:takeUpdate")
    }

    async fn invoke(&self, context: &Context, arguments: Value, _: bool) -> Result<InvokeResponse, Status> {
        let target = arguments.field(TARGET);
        let update = lock(&context.target_updates.0).remove(target.as_str().unwrap_or_default()).unwrap_or_default();
        let answer = Value::object([
            (FINDINGS, serde_json::json!(update).into()),
            (DROPPED, update.dropped),
            (HISTORY, update.history),
            (UPCOMING, update.upcoming),
        ]);
        Ok(InvokeResponse { r#return: answer.into_wire(), failures: Vec::new() })
    }
}
