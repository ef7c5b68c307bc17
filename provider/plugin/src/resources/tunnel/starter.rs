//! A tunnel's fourth resource, which makes the engine start the tunnel in operations that would pass the endpoint by.
//!
//! `destroy --exclude-protected` keeps all that a protected container depends on, including every child of the component.
//! This resource stands outside the component, so it is deleted, and its provider is loaded for that.

use pulumi_rpc::{Urn, Value, proto::RegisterResourceRequest};
use ssh_link::base::digest;
use tonic::Status;

use super::addresses::{has_ports, is_for_docker};
use crate::{
    framework::resource::{Change, Definition},
    resources::{Context, Resource},
};

const STARTS_BEFORE_UPDATE: &str = "startsBeforeUpdate";

pub struct TunnelStarter;

impl TunnelStarter {
    /// `inputs` are those of the `tunnel`, and `provider` is its private one.
    pub fn registration(tunnel: Urn<'_>, inputs: &Value, provider: &str) -> RegisterResourceRequest {
        // With a port, the tunnel in state could not start while that is taken, and no `up` could then move it.
        let is_only_a_socket = !has_ports(inputs)
            && is_for_docker(inputs)
            && inputs.field("docker").field("listen").as_str() != Some("tcp");
        // Tunnels under different parents can have one name.
        let name = match tunnel.parent_kinds() {
            "" => tunnel.name().to_owned(),
            parents => format!("{}-{}", tunnel.name(), &digest([parents])[..6]),
        };
        RegisterResourceRequest {
            r#type: Self.definition().token.into(),
            name,
            parent: tunnel.root(),
            custom: true,
            provider: provider.into(),
            object: Value::object([(STARTS_BEFORE_UPDATE, Value::Bool(is_only_a_socket))]).into_wire(),
            ..RegisterResourceRequest::default()
        }
    }
}

#[tonic::async_trait]
impl Resource for TunnelStarter {
    fn definition(&self) -> Definition {
        Definition::unchecked("ssh:index:TunnelStarter")
    }

    /// That starts the tunnel before a resource that is replaced delete-first makes the engine load the Docker provider.
    fn is_refreshed_before_update(&self, state: &Value) -> bool {
        state.field(STARTS_BEFORE_UPDATE) == Value::Bool(true)
    }

    async fn create(&self, _: &Context, change: Change) -> Result<Value, Status> {
        Ok(change.inputs)
    }
}
