//! How long to wait, and for what.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{check_command, seconds};
use crate::base::Failure;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Waiting {
    /// Seconds to wait for the host. Default: 600. 0 means one attempt.
    #[schemars(range(min = 0))]
    pub timeout_seconds: Option<f64>,
    /// A fixed number of seconds between attempts. By default the pace adapts to what the host does. Rejected logins
    /// and connection limiters slow it down in any case.
    #[schemars(range(min = 0.01))]
    pub poll_seconds: Option<f64>,
    /// What must hold on the host, beyond a successful login.
    pub until: Option<Until>,
}

/// Checks that must pass before a host counts as ready. They run in this order: cloud-init, Docker, command.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Until {
    /// Wait until cloud-init has finished without errors, and until after any reboot that it has asked for. Unless this is false, a Docker tunnel also waits while an
    /// installed cloud-init is running.
    pub cloud_init: Option<bool>,
    /// Wait until the Docker daemon answers this user.
    pub docker: Option<bool>,
    /// Wait until this shell command exits with status 0. It may run many times.
    #[schemars(extend("command" = true))]
    pub command: Option<String>,
}

impl Waiting {
    pub fn timeout(&self) -> Duration {
        self.timeout_seconds.map_or(DEFAULT_TIMEOUT, seconds)
    }

    pub fn poll(&self) -> Option<Duration> {
        self.poll_seconds.map(seconds)
    }

    pub fn validate(&self) -> Result<(), Failure> {
        check_command("until.command", self.until.as_ref().and_then(|until| until.command.as_deref()))
    }
}
