//! Reading a stack's tunnels through the Pulumi CLI, which knows every backend and secrets provider.

use std::process::Stdio;

use pulumi_rpc::{Urn, Value};
use serde_json::Value as Json;
use ssh_link::base::{Hint, Secrets, hint, own};
use tokio::process::Command;

use crate::resources::tunnel::{PROVIDER_TYPE, stored::CONFIG_KEY};

pub struct StoredTunnel {
    pub name: String,
    /// The URN of the `SshTunnel` component.
    pub urn: String,
    pub configuration: Value,
}

impl StoredTunnel {
    fn is_called(&self, name_or_urn: &str) -> bool {
        self.name == name_or_urn || self.urn == name_or_urn
    }
}

pub fn names<'a>(tunnels: impl IntoIterator<Item = &'a StoredTunnel>) -> String {
    tunnels.into_iter().map(|tunnel| tunnel.name.as_str()).collect::<Vec<_>>().join(", ")
}

/// All of the stack's tunnels, or those that `wanted` names. Never none.
pub async fn tunnels(stack: Option<&str>, wanted: &[String]) -> Result<Vec<StoredTunnel>, String> {
    let state = export(stack).await?;
    let mut tunnels = Vec::new();
    for resource in state["deployment"]["resources"].as_array().into_iter().flatten() {
        let configuration = &resource["inputs"][CONFIG_KEY];
        if resource["type"] == PROVIDER_TYPE && !configuration.is_null() && resource["delete"] != true {
            tunnels.push(StoredTunnel {
                name: Urn(resource["urn"].as_str().unwrap_or_default()).name().to_owned(),
                urn: resource["parent"].as_str().unwrap_or_default().to_owned(),
                configuration: Value::from_export(configuration).ok_or("Pulumi did not decrypt the stack's secrets")?,
            });
        }
    }
    if tunnels.is_empty() {
        return Err(with_hint(
            "this stack has no SshTunnel in its state",
            hint!("run `pulumi up` first, or name another stack with --stack"),
        ));
    }
    wanted.iter().try_for_each(|wanted| names_one(&tunnels, wanted))?;
    tunnels.retain(|tunnel| wanted.is_empty() || wanted.iter().any(|wanted| tunnel.is_called(wanted)));
    Ok(tunnels)
}

fn names_one(tunnels: &[StoredTunnel], wanted: &str) -> Result<(), String> {
    let urns: Vec<_> =
        tunnels.iter().filter(|tunnel| tunnel.is_called(wanted)).map(|tunnel| tunnel.urn.as_str()).collect();
    match urns.len() {
        0 => {
            let hint = hint!("its tunnels are: {}", own(names(tunnels)));
            Err(with_hint(format!("this stack has no tunnel named `{wanted}`"), hint))
        }
        1 => Ok(()),
        _ => {
            let hint = hint!("give --tunnel one of these:\n  {}", own(urns.join("\n  ")));
            Err(with_hint(format!("several tunnels are named `{wanted}`"), hint))
        }
    }
}

async fn export(stack: Option<&str>) -> Result<Json, String> {
    let mut pulumi = Command::new("pulumi");
    pulumi
        .args(["stack", "export", "--show-secrets", "--non-interactive"])
        .args(stack.map(|name| format!("--stack={name}")));
    // The command's stdin is not ours to read.
    let output = pulumi.env("PULUMI_SKIP_UPDATE_CHECK", "true").stdin(Stdio::null()).kill_on_drop(true).output().await;
    let output = output.map_err(|error| {
        with_hint(format!("`pulumi` could not be run: {error}"), hint!("put the Pulumi CLI on PATH"))
    })?;
    if output.status.success() {
        return serde_json::from_slice(&output.stdout)
            .map_err(|_| "`pulumi stack export` did not print a stack".into());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let hint = if said.contains("passphrase") {
        hint!("set PULUMI_CONFIG_PASSPHRASE, or PULUMI_CONFIG_PASSPHRASE_FILE, to this stack's passphrase")
    } else {
        hint!(
            "run this in the Pulumi project's folder, logged in, and name the stack with --stack; `pulumi stack ls` lists them"
        )
    };
    let said = said.trim().trim_start_matches("error: ");
    Err(with_hint(format!("the stack could not be read\n  pulumi says: {said}"), hint))
}

pub fn with_hint(message: impl std::fmt::Display, hint: Hint) -> String {
    hint.below(own(message)).render(&Secrets::default())
}
