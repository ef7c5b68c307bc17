//! Resources that do nothing but make the engine start a tunnel, in operations that would pass its endpoint by.
//!
//! They belong to the tunnel's private provider, and stand outside the component. `destroy --exclude-protected` keeps
//! every child of a component that a protected container depends on.
//!
//! Having the engine refresh the endpoint before each `up` would start the tunnel too, but then `up --target` refuses
//! every resource that does not exist yet.

use pulumi_rpc::{
    Urn, Value,
    proto::{RegisterResourceRequest, register_resource_request::PropertyDependencies},
};
use ssh_link::base::digest;
use tonic::Status;

use crate::{
    framework::{
        monitor::Registered,
        resource::{Change, Definition},
    },
    resources::{Context, Resource},
};

/// A constant input, which carries the dependency.
const ANCHOR: &str = "anchor";

pub struct TunnelStarter;

impl TunnelStarter {
    /// The one that every tunnel has. `destroy --exclude-protected` deletes it, and loads its `provider` for that.
    pub fn for_tunnel(tunnel: Urn<'_>, provider: &str) -> RegisterResourceRequest {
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
            object: Value::object([(ANCHOR, Value::Bool(true))]).into_wire(),
            ..RegisterResourceRequest::default()
        }
    }

    /// For a resource that one of Docker's depends on. Before the engine replaces it delete-first, it loads the provider of
    /// each dependent in the order of state, and this comes before Docker's.
    pub fn for_dependency(tunnel: Urn<'_>, provider: &str, dependency: Urn<'_>) -> RegisterResourceRequest {
        let base = Self::for_tunnel(tunnel, provider);
        let (urns, types) = (vec![dependency.0.to_owned()], digest([dependency.parent_kinds(), dependency.kind()]));
        RegisterResourceRequest {
            name: format!("{}-{}-{}", base.name, dependency.name(), &types[..6]),
            dependencies: urns.clone(),
            property_dependencies: [(ANCHOR.to_owned(), PropertyDependencies { urns })].into(),
            ..base
        }
    }

    /// Outside a preview, whether a dependency has failed under `--continue-on-error`. The engine then previews what it
    /// skips, while what `--target` leaves out has no outputs.
    pub fn was_skipped_for_a_failure(starter: &Registered) -> bool {
        !starter.has_id() && starter.state.field(ANCHOR) != Value::Null
    }
}

#[tonic::async_trait]
impl Resource for TunnelStarter {
    fn definition(&self) -> Definition {
        Definition::unchecked("ssh:index:TunnelStarter")
    }

    async fn create(&self, _: &Context, change: Change) -> Result<Value, Status> {
        Ok(change.inputs)
    }
}
