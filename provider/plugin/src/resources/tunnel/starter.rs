//! Resources that do nothing but make the engine start a tunnel, in operations that would pass its endpoint by.
//!
//! They belong to the tunnel's private provider, and stand outside the component. `destroy --exclude-protected` keeps
//! every child of a component that a protected container depends on.
//!
//! Having the engine refresh the endpoint before each `up` would start the tunnel too, but then `up --target` refuses
//! every resource that does not exist yet.

use pulumi_rpc::{
    Urn, Value,
    proto::{Alias, RegisterResourceRequest, register_resource_request::PropertyDependencies},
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

/// Makes the registrations of one tunnel's starters.
#[derive(Default)]
pub struct Starters {
    root: String,
    /// The reference of the tunnel's private provider.
    provider: String,
    name: String,
    /// What `name` was under each of the tunnel's aliases.
    earlier_names: Vec<String>,
}

impl Starters {
    pub fn new(tunnel: Urn<'_>, aliases: &[Alias], provider: &str) -> Self {
        // Tunnels under different parents can have one name.
        let name = |name: &str, parents: &str| match parents {
            "" => name.to_owned(),
            _ => format!("{name}-{}", &digest([parents])[..6]),
        };
        let earlier_names = aliases.iter().filter_map(|alias| match (&alias.urn, &alias.spec) {
            (Some(urn), _) => Some(name(Urn(urn).name(), Urn(urn).parent_kinds())),
            (_, Some(spec)) if !spec.name.is_empty() => Some(name(&spec.name, tunnel.parent_kinds())),
            _ => None,
        });
        Self {
            root: tunnel.root(),
            provider: provider.into(),
            name: name(tunnel.name(), tunnel.parent_kinds()),
            earlier_names: earlier_names.collect(),
        }
    }

    /// The one that every tunnel has. `destroy --exclude-protected` deletes it, and loads its provider for that.
    pub fn for_tunnel(&self) -> RegisterResourceRequest {
        self.named("")
    }

    /// For a resource that one of Docker's depends on. Before the engine replaces it delete-first, it loads the provider of
    /// each dependent in the order of state, and this comes before Docker's.
    pub fn for_dependency(&self, dependency: Urn<'_>) -> RegisterResourceRequest {
        let (urns, types) = (vec![dependency.0.to_owned()], digest([dependency.parent_kinds(), dependency.kind()]));
        RegisterResourceRequest {
            dependencies: urns.clone(),
            property_dependencies: [(ANCHOR.to_owned(), PropertyDependencies { urns })].into(),
            ..self.named(&format!("-{}-{}", dependency.name(), &types[..6]))
        }
    }

    fn named(&self, suffix: &str) -> RegisterResourceRequest {
        let kind = TunnelStarter.definition().token;
        let alias =
            |name| Alias { urn: Some(Urn(&self.root).beside("", kind, &format!("{name}{suffix}"))), spec: None };
        RegisterResourceRequest {
            r#type: kind.into(),
            name: format!("{}{suffix}", self.name),
            aliases: self.earlier_names.iter().map(alias).collect(),
            parent: self.root.clone(),
            custom: true,
            provider: self.provider.clone(),
            object: Value::object([(ANCHOR, Value::Bool(true))]).into_wire(),
            ..RegisterResourceRequest::default()
        }
    }
}

impl TunnelStarter {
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
