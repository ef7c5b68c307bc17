//! What the tunnel does about the resources that Docker's depend on.

use pulumi_rpc::{Registration, Urn};
use ssh_link::base::ByName;
use tokio::sync::OnceCell;
use tonic::Status;

use super::{super::TunnelStarter, RegisteredTunnel, vm};
use crate::framework::monitor::Monitor;

/// Whether each has failed, by the URNs of a tunnel and of a dependency.
#[derive(Default)]
pub struct Dependencies(ByName<(String, String), OnceCell<bool>>);

impl Dependencies {
    /// Registers the starters that `resource` needs, and fails if the operation must not go on.
    ///
    /// Under `--continue-on-error`, the engine skips a resource whose dependency has failed, and still deletes the
    /// provider that a move has replaced. State would then name a provider that it lacks, and could not be opened.
    pub async fn prepare(
        &self,
        monitor: &Monitor,
        tunnel: &RegisteredTunnel,
        resource: &Registration,
    ) -> Result<(), Status> {
        // The endpoint stands for the tunnel's own dependencies.
        for dependency in resource.depends_on.iter().filter(|urn| !tunnel.upstream.contains(urn)) {
            let outcome = self.0.get((tunnel.urn.clone(), dependency.clone()));
            if *outcome.get_or_try_init(|| has_failed(monitor, tunnel, Urn(dependency))).await? {
                return Err(Status::aborted(format!(
                    "`{}` depends on `{}`, which has failed. Behind a tunnel that has moved to a new VM, Pulumi cannot \
                     safely go on without it",
                    resource.name,
                    Urn(dependency).name()
                )));
            }
        }
        Ok(())
    }
}

async fn has_failed(monitor: &Monitor, tunnel: &RegisteredTunnel, dependency: Urn<'_>) -> Result<bool, Status> {
    let (kind, has_moved) = (dependency.kind(), tunnel.history.moves > 0);
    let may_have_failed = has_moved && !tunnel.is_in_preview;
    let needs_a_starter = match kind.split(':').next() {
        Some("pulumi") => false,
        // It comes after the tunnel anyway. If it is in state, the engine keeps its provider when it fails.
        Some("docker") => may_have_failed && vm::id_of(monitor, dependency.0).await.is_none_or(|id| id.is_empty()),
        // Ours never ask to be deleted first.
        Some("ssh") => has_moved,
        _ => true,
    };
    if !needs_a_starter {
        return Ok(false);
    }
    let starter = monitor.register(tunnel.starters.for_dependency(dependency)).await?;
    Ok(may_have_failed && TunnelStarter::was_skipped_for_a_failure(&starter))
}
