//! Getting to a resource's host in each kind of operation, and the ways out when that fails.

use pulumi_rpc::Urn;
use ssh_link::{
    base::{Cause, Failure, Hint, Reporter, Stage, hint, own, shell, text, value},
    host::{ConnectFailure, Destination, HostClient, HostId, Patience, journal::Claimant},
};
use tokio::sync::OnceCell;

use super::{SharedOnHosts, holder};
use crate::{
    framework::log::Logger,
    resources::{
        Context,
        unreachable::{DELETE_UNREACHABLE, is_listed_as_gone},
    },
};

/// A resource's host during one request. Nothing is dialled until [`Self::client`] is called.
pub struct Host<'a> {
    pub logger: Logger,
    pub(super) context: &'a Context,
    pub(super) destination: Destination,
    pub(super) working_user: String,
    pub(super) client: OnceCell<HostClient>,
}

pub enum Stop {
    Failed(Failure),
    /// The host is down in a refresh, or gone in a delete. The user has been warned, and the request succeeds.
    NoHost,
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl Host<'_> {
    pub fn shared(&self) -> &SharedOnHosts {
        &self.context.hosts
    }

    /// Says how to finish a delete without Docker, if it failed at `docker_stage`, the stage that needs Docker.
    pub fn with_delete_hint(&self, failure: Failure, docker_stage: Stage) -> Failure {
        if failure.stage != docker_stage {
            return failure;
        }
        let urn = own(shell::quote(self.urn()));
        failure.extend_hint(".\n  ", hint!("If Docker is gone from the host for good: pulumi state delete {}", urn))
    }

    pub fn urn(&self) -> &str {
        self.logger.urn()
    }

    /// A refresh or a delete goes by the key in state, as the claims of unchanged resources do.
    pub fn claimant(&self, instance: &str) -> Claimant<'_> {
        let seen = self.client.get().filter(|_| self.destination.patience == Patience::Full);
        Claimant {
            known: &self.shared().claims,
            host: HostId::new(seen.map_or(&self.destination.pins, HostClient::pins), self.destination.machine.as_ref()),
            user: self.working_user.clone(),
            holder: holder(self.urn(), instance),
            is_in_the_program: self.shared().operation.is_in_the_program(self.urn()),
        }
    }

    pub async fn client(&self) -> Result<&HostClient, Stop> {
        self.client.get_or_try_init(|| Box::pin(self.connect())).await
    }

    pub(super) async fn reaches_the_recorded_host(&self) -> bool {
        let connected = HostClient::connect(&self.shared().logins, self.destination.clone()).await;
        connected.is_ok_and(|client| client.pins().target() == self.destination.pins.target())
    }

    async fn connect(&self) -> Result<HostClient, Stop> {
        let connecting = HostClient::connect(&self.shared().logins, self.destination.clone());
        let client = connecting.await.map_err(|failed| self.explain(failed))?;
        if self.destination.patience != Patience::Full
            && let Err(failure) = client.try_sudo().await
        {
            let is_outdated = client.has_a_refused_password().await;
            return Err(if is_outdated { failure.extend_hint(".\n  ", credentials_in_state()) } else { failure }.into());
        }
        Ok(client)
    }

    fn explain(&self, failed: ConnectFailure) -> Stop {
        let (is_down, target) = (failed.is_down(), &self.destination.connection.target);
        let (ConnectFailure { failure, seems_gone }, host) = (failed, target.host.trim());
        Stop::Failed(match self.destination.patience {
            Patience::Full if failure.is_another_machine() && target.host_key.is_none() => {
                failure.hint(another_machine())
            }
            Patience::Full if failure.pin_changed && !failure.is_at_target() => failure.hint(hint!(
                "if this jump host has a new key for a good reason, set its `hostKey` to that; if not, another machine \
                 is answering at its address"
            )),
            Patience::Full => failure,
            Patience::Refresh if is_down => {
                let seen = failure.headline();
                self.logger.warn(&text!("the host could not be asked, so the state is kept as it is: {}", seen));
                return Stop::NoHost;
            }
            Patience::Delete if seems_gone && is_listed_as_gone(host) => {
                self.logger.warn(&text!(
                    "{} is listed in {}, so this resource leaves the state, and nothing is done on the machine. What we saw: {}",
                    value(host),
                    DELETE_UNREACHABLE,
                    failure.headline()
                ));
                return Stop::NoHost;
            }
            _ if is_down => {
                let forget = if seems_gone {
                    text!("run the same command with {}={}", DELETE_UNREACHABLE, value(shell::quote(host)))
                } else {
                    text!("pulumi state delete {}", own(shell::quote(self.urn())))
                };
                failure.hint(hint!(
                    "the state is whole, and names the host {}. If that is stopped, start it. If it has a new address, run \
                     `pulumi up --refresh --run-program` with this resource still in the program. If it is gone for good: {}",
                    value(host),
                    forget
                ))
            }
            _ if matches!(failure.stage, Stage::Input | Stage::Login) && failure.cause != Cause::Local => {
                failure.extend_hint(".\n  ", credentials_in_state())
            }
            _ => failure,
        })
    }

    /// Lets the keys that the login has seen speak for other resources on this host.
    pub(super) fn note_login(&self, client: &HostClient) -> Result<(), Failure> {
        self.context.dialer.stack_keys.note_login(
            self.urn(),
            Urn(self.urn()).name(),
            &self.destination.pins,
            client.pins(),
        )
    }
}

/// `--run-program` does not help here as it does with a tunnel, since the engine passes only the stored inputs.
fn credentials_in_state() -> Hint {
    hint!(
        "`refresh`, `destroy` and `up --refresh` use the keys and passwords in state. If the program has newer ones, \
         store them first with a plain `up`"
    )
}

pub fn another_machine() -> Hint {
    hint!(
        "if the VM was replaced or rebuilt, give `machine` a new value, such as the VM's id, and this is made afresh \
         there; if only its key is new, set `hostKey` to that; if neither, another machine is answering at this address"
    )
}
