//! What a tunnel leads to, as users write it.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Targets {
    /// Tunnel to the host's Docker daemon. This is the default target.
    pub docker: Option<DockerTarget>,
}

/// The Docker daemon on the host.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DockerTarget {
    /// The Docker command on the host, such as `sudo -n docker`, `podman` or a full path. Words are split as a shell
    /// would, and nothing is expanded. Setting it always means `system dial-stdio`. Default: `docker`.
    pub command: Option<String>,
}
