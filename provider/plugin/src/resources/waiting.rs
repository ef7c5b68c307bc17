//! The inputs and the wait that every member of the package shares.

use std::sync::Arc;

use pulumi_rpc::{Urn, Value};
use schemars::JsonSchema;
use serde::Deserialize;
use ssh_link::{
    base::{Failure, Reporter, text},
    connect::{Dialer, Purpose},
    route::Pins,
    spec::{Connection, Waiting},
    wait::{Checks, Ready, Target, Wait},
};
use tonic::Status;

use super::{
    machine::{is_expected_to_stay, machine},
    pins,
};
use crate::{
    framework::{log::Logger, resource::Change},
    resources::Context,
};

#[derive(Clone, Deserialize, JsonSchema)]
pub struct WaitInputs {
    /// How to reach and log in to the host.
    pub connection: Connection,
    #[serde(flatten)]
    pub waiting: Waiting,
}

impl WaitInputs {
    pub fn validate(&self) -> Result<(), Failure> {
        self.connection.validate().and_then(|()| self.waiting.validate())
    }

    pub fn into_wait<'a>(
        self,
        dialer: &'a Arc<Dialer>,
        reporter: &'a dyn Reporter,
        target: Option<&Target>,
    ) -> Wait<'a> {
        let mut checks = Checks::new(self.waiting.until.as_ref(), target);
        checks.quotes_stdout = true;
        let wait = Wait::new(dialer, Arc::new(self.connection), Purpose::Wait, reporter);
        Wait { checks, timeout: self.waiting.timeout(), poll: self.waiting.poll(), ..wait }
    }

    /// Waits for a resource. `stored_pins` are the host keys in its old state.
    pub async fn wait_for_change(
        self,
        context: &Context,
        logger: &Logger,
        change: &Change,
        stored_pins: Option<&Pins>,
        target: Option<&Target>,
    ) -> Result<Box<Ready>, Status> {
        let has_own_timeout = self.waiting.timeout_seconds.is_some();
        let mut wait = self.into_wait(&context.dialer, logger, target);
        // A resource keeps that output secret.
        wait.checks.quotes_stdout = false;
        wait.pins = pins::surviving(change, stored_pins);
        if target.is_some() && is_expected_to_stay(change) && change.changes(&["connection", "password"]) {
            wait.purpose = Purpose::NewPassword;
        }
        if let Some(limit) = change.time_limit {
            wait.timeout = if has_own_timeout { wait.timeout.min(limit) } else { limit };
        }
        let outcome = context.unless_cancelled(Box::pin(wait.run())).await?;
        if outcome.result.is_ok() && outcome.attempts > 1 {
            logger.status(&text!("ready after {} s", outcome.elapsed.as_secs()));
        }
        context.log.flush().await;
        let noted = outcome.result.and_then(|ready| {
            context.dialer.stack_keys.note_login(&change.urn, Urn(&change.urn).name(), &wait.pins, &ready.pins)?;
            Ok(ready)
        });
        noted.map_err(|failure| logger.failure(&failure))
    }
}

/// A new timeout is no reason to wait again, and nor is the removal of `machine`. `ignored` names further such inputs.
pub fn needs_no_wait(change: &Change, ignored: &[&str]) -> bool {
    let has_no_machine = machine(&change.inputs).is_none();
    let rest = |inputs: &Value| {
        let Value::Object(mut fields) = inputs.clone() else { return None };
        fields.retain(|name, _| match name.as_str() {
            "timeoutSeconds" | "pollSeconds" => false,
            "machine" => !has_no_machine,
            name => !ignored.contains(&name),
        });
        Some(fields)
    };
    !change.inputs.has_unknowns() && rest(&change.old.inputs) == rest(&change.inputs)
}
