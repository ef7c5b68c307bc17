//! What the custom resources have in common.

use std::time::Duration;

use pulumi_rpc::Value;
use tonic::Status;

use crate::{context::Context, ssh_ready, tunnel};

#[derive(Clone, Copy)]
pub enum Kind {
    SshReady,
    TunnelTarget,
    TunnelEndpoint,
}

/// A create, or an update in place. We never ask for a replacement.
pub struct Change {
    pub urn: String,
    pub inputs: Value,
    /// Null for a create.
    pub old_inputs: Value,
    pub old_state: Value,
    pub preview: bool,
    /// From `customTimeouts`.
    pub time_limit: Option<Duration>,
}

impl Kind {
    /// A URN is `urn:pulumi:stack::project::parent$type::name`.
    pub fn of(urn: &str) -> Result<Self, Status> {
        match urn.split("::").nth(2).and_then(|types| types.rsplit('$').next()).unwrap_or_default() {
            ssh_ready::TYPE => Ok(Self::SshReady),
            tunnel::target::TYPE => Ok(Self::TunnelTarget),
            tunnel::ENDPOINT_TYPE => Ok(Self::TunnelEndpoint),
            other => Err(unknown_token(other)),
        }
    }

    pub fn check(self, inputs: Value) -> Result<Value, crate::inputs::Problems> {
        match self {
            Self::SshReady => crate::inputs::check::<ssh_ready::Inputs>(inputs).map(|checked| checked.value),
            Self::TunnelTarget => crate::inputs::check::<tunnel::Inputs>(inputs).map(|checked| checked.value),
            Self::TunnelEndpoint => Ok(inputs),
        }
    }

    /// Returns the new state. In a preview, an output that is left out is unknown.
    pub async fn apply(self, context: &Context, change: Change) -> Result<Value, Status> {
        match self {
            Self::SshReady | Self::TunnelTarget if change.only_changes_pace() => Ok(change.old_state),
            Self::SshReady => ssh_ready::apply(context, change).await,
            Self::TunnelTarget => tunnel::target::apply(context, change).await,
            Self::TunnelEndpoint => Ok(change.inputs),
        }
    }
}

impl Change {
    /// A new timeout is no reason to wait again.
    fn only_changes_pace(&self) -> bool {
        let rest = |inputs: &Value| {
            let Value::Object(mut fields) = inputs.clone() else { return None };
            fields.retain(|name, _| !matches!(name.as_str(), "timeoutSeconds" | "pollSeconds" | "reconnectSeconds"));
            Some(fields)
        };
        !self.inputs.has_unknowns() && rest(&self.old_inputs) == rest(&self.inputs)
    }

    /// Whether an update gives this top-level input another value. Becoming secret is not that.
    pub fn changes(&self, read: impl Fn(&serde_json::Value) -> serde_json::Value) -> bool {
        self.old_inputs != Value::Null && read(&self.old_inputs.to_json()) != read(&self.inputs.to_json())
    }
}

pub fn name_in(urn: &str) -> &str {
    urn.splitn(4, "::").nth(3).unwrap_or(urn)
}

pub fn unknown_token(token: &str) -> Status {
    Status::invalid_argument(format!(
        "`{token}` is unknown to version {} of the ssh plugin; is the SDK newer than the plugin?",
        crate::VERSION
    ))
}
