//! Everything that a program can use, in one file or folder each.

mod context;
mod host;
mod machine;
mod package;
mod pins;
mod ssh_ready;
pub mod tunnel;
pub mod unreachable;
pub mod wait_for_ssh;
mod waiting;

pub use self::{context::Context, package::Resource};
use self::{
    host::{
        Lifecycle,
        command::SshCommand,
        files::{SshCompose, SshDirectory, SshFile},
        image::SshDockerImage,
        read::SshRead,
    },
    package::{Component, Function, Package},
};

/// The schema and the dispatch of the engine's requests both come from this list.
pub const PACKAGE: Package = Package {
    resources: &[
        &ssh_ready::SshReady,
        &Lifecycle::<SshCommand>::NEW,
        &Lifecycle::<SshFile>::NEW,
        &Lifecycle::<SshDirectory>::NEW,
        &Lifecycle::<SshDockerImage>::NEW,
        &Lifecycle::<SshCompose>::NEW,
        &Lifecycle::<SshRead>::NEW,
        &tunnel::TunnelTarget,
        &tunnel::TunnelEndpoint,
        &tunnel::TunnelStarter,
        &tunnel::VolumeTrigger,
        &tunnel::DeleteOrder,
    ],
    components: &[&tunnel::SshTunnel],
    functions: &[&wait_for_ssh::WaitForSsh, &tunnel::AwaitListener, &tunnel::DemandRefresh, &tunnel::TakeUpdate],
};

#[cfg(test)]
mod tests {
    use serde_json::Value as Json;

    use super::*;

    fn undescribed(path: &str, json: &Json, found: &mut Vec<String>) {
        for (key, value) in json.as_object().into_iter().flatten() {
            if (path.ends_with("roperties") || path.ends_with("types")) && value["description"] == "" {
                found.push(format!("{path}/{key}"));
            }
            assert_ne!(key, "default", "{path}");
            undescribed(&format!("{path}/{key}"), value, found);
        }
    }

    #[test]
    fn everything_is_described_and_nothing_has_a_default() {
        let mut found = Vec::new();
        undescribed("", &PACKAGE.schema(), &mut found);
        assert_eq!(found, [""; 0]);
    }

    #[test]
    fn keys_are_secret() {
        assert_eq!(PACKAGE.schema()["types"]["ssh:index:Connection"]["properties"]["privateKey"]["secret"], true);
    }

    #[test]
    fn a_tunnels_secret_outputs_are_so_only_in_words() {
        let key = &PACKAGE.schema()["resources"]["ssh:index:SshTunnel"]["properties"]["keyMaterial"];
        assert!(key.get("secret").is_none() && key["description"].as_str().unwrap().ends_with("It is a secret."));
    }

    #[test]
    fn a_tunnels_children_are_served_and_not_published() {
        let urn = "urn:pulumi:dev::app::ssh:index:SshTunnel$ssh:index:TunnelTarget::docker";
        assert_eq!(PACKAGE.resource(urn).unwrap().definition().token, "ssh:index:TunnelTarget");
        let published: Vec<_> = PACKAGE.schema()["resources"].as_object().unwrap().keys().cloned().collect();
        assert!(
            published.contains(&"ssh:index:SshTunnel".into()) && !published.contains(&"ssh:index:TunnelTarget".into())
        );
    }
}
