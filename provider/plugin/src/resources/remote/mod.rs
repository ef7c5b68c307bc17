//! What the resources that work on a host share: their common inputs, and getting to the host in each operation.

mod history;

use std::{sync::Arc, time::Duration};

use pulumi_rpc::{Urn, Value};
use schemars::JsonSchema;
use serde::Deserialize;
use ssh_link::{
    base::{Cause, Failure, Hint, Reporter, Stage, hint, own, shell, text, value},
    remote::{Destination, Hosts, Interruption, Patience, Site, Unreached, Visit},
    route::Pins,
    spec::{Address, Limit, Sudo},
};
use tonic::Status;

pub use self::history::{History, Machine, pins_in};
use super::{
    machine::machine,
    unreachable::{DELETE_UNREACHABLE, is_listed_as_gone},
    waiting::Common,
};
use crate::framework::{context::Context, log::Logger};

#[derive(Deserialize, JsonSchema)]
pub struct OnHost {
    #[serde(flatten)]
    common: Common,
    /// The id of the VM. When it changes, this is made afresh on the new machine, and nothing is deleted on either one.
    machine: Option<String>,
    #[serde(flatten)]
    sudo: Sudo,
}

/// One request of the engine about one resource.
pub struct Errand<'a> {
    pub context: &'a Context,
    pub urn: &'a str,
    pub logger: Logger,
    pub time_limit: Option<Duration>,
}

impl<'a> Errand<'a> {
    pub fn new(context: &'a Context, urn: &'a str, inputs: &Value, time_limit: Option<Duration>) -> Self {
        Self { context, urn, logger: context.log.logger(urn, inputs), time_limit }
    }

    /// Lets the messages out before the engine hears that the resource is done.
    pub async fn end<T>(&self, outcome: Result<T, Failure>) -> Result<T, Status> {
        self.context.log.flush().await;
        outcome.map_err(|failure| self.logger.failure(&failure))
    }
}

impl OnHost {
    pub fn validate(&self) -> Result<(), Failure> {
        self.common.validate()?;
        self.sudo.validate()?;
        Limit::Name.check("machine", self.machine.as_ref())
    }

    /// Waits for the host, for a create or an update.
    pub async fn arrive(&self, errand: &Errand<'_>, history: &History) -> Result<(Visit, Machine), Failure> {
        let visit = self.visit(errand, history.pins.clone(), Patience::Full).await.map_err(|unreached| {
            let failure = unreached.failure;
            match (failure.pin_changed, failure.is_at_target()) {
                (true, true) if self.common.connection.target.host_key.is_none() => failure.hint(another_machine()),
                (true, false) => failure.hint(hint!(
                    "if this jump host has a new key for a good reason, set its `hostKey` to that; if not, another \
                     machine is answering at its address"
                )),
                _ => failure,
            }
        })?;
        let machine = history.machine(visit.pins(), &errand.logger)?;
        errand.context.dialer.stack_keys.note_login(errand.urn, Urn(errand.urn).name(), &history.pins, visit.pins())?;
        visit.try_sudo().await?;
        Ok((visit, machine))
    }

    /// For a refresh. `None`, after a warning, means that the host is down.
    pub async fn look_in(&self, errand: &Errand<'_>, pins: Pins) -> Result<Option<Visit>, Failure> {
        match self.visit(errand, pins, Patience::Brief).await {
            Ok(visit) => with_stored_sudo(visit).await.map(Some),
            Err(unreached) if unreached.is_down() => {
                let seen = unreached.failure.headline();
                errand.logger.warn(&text!("the host could not be asked, so the state is kept as it is: {}", seen));
                Ok(None)
            }
            Err(unreached) => Err(self.with_ways_out(&unreached, errand.urn)),
        }
    }

    /// For a delete. `None`, after a warning, means that the host is gone and that the user has said so.
    pub async fn return_to(&self, errand: &Errand<'_>, pins: Pins) -> Result<Option<Visit>, Failure> {
        match self.visit(errand, pins, Patience::Brief).await {
            Ok(visit) => with_stored_sudo(visit).await.map(Some),
            Err(unreached) if unreached.seems_gone && is_listed_as_gone(self.host()) => {
                errand.logger.warn(&text!(
                    "{} is listed in {}, so this resource leaves the state, and nothing is done on the machine. What we saw: {}",
                    value(self.host()),
                    DELETE_UNREACHABLE,
                    unreached.failure.headline()
                ));
                Ok(None)
            }
            Err(unreached) => Err(self.with_ways_out(&unreached, errand.urn)),
        }
    }

    fn host(&self) -> &str {
        self.common.connection.target.host.trim()
    }

    async fn visit(&self, errand: &Errand<'_>, pins: Pins, patience: Patience) -> Result<Visit, Unreached> {
        let destination = Destination {
            dialer: errand.context.dialer.clone(),
            connection: Arc::new(self.common.connection.clone()),
            machine: self.machine.clone(),
            pins,
            waiting: self.common.waiting.clone(),
            patience,
            reporter: Arc::new(errand.logger.clone()),
        };
        let interruption = Interruption { cancelled: errand.context.cancellation(), time_limit: errand.time_limit };
        Box::pin(Visit::begin(&errand.context.shared::<Hosts>(), destination, self.sudo.clone(), interruption)).await
    }

    fn with_ways_out(&self, unreached: &Unreached, urn: &str) -> Failure {
        let failure = unreached.failure.clone();
        if unreached.is_down() {
            let forget = if unreached.seems_gone {
                text!("run the same command with {}={}", DELETE_UNREACHABLE, value(shell::quote(self.host())))
            } else {
                text!("pulumi state delete {}", own(shell::quote(urn)))
            };
            failure.hint(hint!(
                "the state is whole, and names the host {}. If that is stopped, start it. If it has a new address, run \
                 `pulumi up --refresh --run-program` with this resource still in the program. If it is gone for good: {}",
                value(self.host()),
                forget
            ))
        } else if matches!(failure.stage, Stage::Input | Stage::Login) && failure.cause != Cause::Local {
            failure.extend_hint(".\n  ", credentials_in_state())
        } else {
            failure
        }
    }
}

async fn with_stored_sudo(visit: Visit) -> Result<Visit, Failure> {
    match visit.try_sudo().await {
        Ok(()) => Ok(visit),
        Err(failure) if visit.has_a_refused_password().await => {
            Err(failure.extend_hint(".\n  ", credentials_in_state()))
        }
        Err(failure) => Err(failure),
    }
}

/// `--run-program` does not help here as it does with a tunnel, since the engine passes only the stored inputs.
fn credentials_in_state() -> Hint {
    hint!(
        "`refresh`, `destroy` and `up --refresh` use the keys and passwords in state. If the program has newer ones, \
         store them first with a plain `up`"
    )
}

fn another_machine() -> Hint {
    hint!(
        "if the VM was replaced or rebuilt, give `machine` a new value, such as the VM's id, and this is made afresh \
         there; if only its key is new, set `hostKey` to that; if neither, another machine is answering at this address"
    )
}

pub fn site(inputs: &Value, pins: &Pins) -> Site {
    let machine = machine(inputs).and_then(|id| id.as_str().map(str::to_owned));
    Site { host_key: pins.target().unwrap_or_default().to_owned(), machine }
}

/// As far as the inputs say. One that ssh_config may choose counts as the default.
pub fn login_user(inputs: &Value) -> String {
    let connection = inputs.field("connection");
    let in_host = connection.field("host").as_str().and_then(|host| Address::parse(host).ok()?.user);
    in_host.or_else(|| Some(connection.field("user").as_str()?.trim().to_owned())).unwrap_or("root".into())
}
