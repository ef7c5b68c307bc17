//! The wait that `SshReady` and a tunnel's target share, with the host keys that they keep in state.

use std::sync::Arc;

use pulumi_rpc::Value;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;
use ssh_link::{
    Failure, Pins, Reporter, Target,
    spec::{Connection, Waiting},
    wait::{Checks, Ready, Wait},
};
use tonic::Status;

use crate::{context::Context, log::Voice, resource::Change};

// The inputs of all three entry points.
#[derive(Deserialize, JsonSchema)]
pub struct Common {
    /// How to reach and log in to the host.
    pub connection: Connection,
    #[serde(flatten)]
    pub waiting: Waiting,
}

impl Common {
    pub fn validate(&self) -> Result<(), Failure> {
        self.connection.validate().and_then(|()| self.waiting.validate())
    }

    pub fn wait<'a>(&self, context: &'a Context, reporter: &'a dyn Reporter, target: Option<&Target>) -> Wait<'a> {
        Wait {
            dialer: &context.dialer,
            connection: Arc::new(self.connection.clone()),
            pins: Pins::default(),
            checks: Checks::new(self.waiting.until.as_ref(), target),
            timeout: self.waiting.timeout(),
            poll: self.waiting.poll(),
            preview: false,
            reporter,
        }
    }

    /// Waits for a resource. `stored_pins` are the host keys in its old state.
    pub async fn wait_for_change(
        &self,
        context: &Context,
        voice: &Voice,
        change: &Change,
        stored_pins: &Value,
        target: Option<&Target>,
    ) -> Result<Ready, Status> {
        let mut wait = self.wait(context, voice, target);
        wait.pins = surviving_pins(change, stored_pins)?;
        if let Some(limit) = change.time_limit {
            wait.timeout = if self.waiting.timeout_seconds.is_some() { wait.timeout.min(limit) } else { limit };
        }
        let outcome = context.unless_cancelled(wait.run()).await?;
        if outcome.result.is_ok() && outcome.attempts > 1 {
            voice.status(&format!("ready after {} s", outcome.elapsed.as_secs()));
        }
        context.log.flush().await;
        outcome.result.map_err(|failure| voice.failure(&failure))
    }
}

pub fn triggers(inputs: &Json) -> Json {
    // No triggers and an empty list are the same thing.
    inputs.get("triggers").cloned().unwrap_or_else(|| Json::Array(Vec::new()))
}

/// A recorded key is demanded until `triggers` or its hop's `hostKey` changes.
fn surviving_pins(change: &Change, stored: &Value) -> Result<Pins, Status> {
    if *stored == Value::Null || change.changes(triggers) {
        return Ok(Pins::default());
    }
    let mut pins: Pins = serde_json::from_value(stored.to_json()).map_err(|_| {
        Status::invalid_argument("the host keys in state are damaged; change `triggers` to record them afresh")
    })?;
    if change.changes(|inputs| inputs["connection"]["hostKey"].clone()) {
        pins.target = None;
    }
    if change.changes(jump_host_keys) {
        pins.jump_hosts.clear();
    }
    Ok(pins)
}

fn jump_host_keys(inputs: &Json) -> Json {
    let connection = &inputs["connection"];
    let hops = connection["jumpHosts"].as_array().into_iter().flatten().chain([&connection["proxy"]]);
    hops.filter_map(|hop| hop.get("hostKey").cloned()).collect()
}
