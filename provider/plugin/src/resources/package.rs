//! The traits that a package's members implement, and finding the member that a request is for.

use pulumi_rpc::{
    Urn, Value,
    proto::{ConstructRequest, ConstructResponse, DiffResponse, InvokeResponse},
};
use ssh_link::route::Pins;
use tonic::Status;

use super::Context;
use crate::framework::{
    inputs::Problems,
    release::VERSION,
    resource::{Change, Definition},
    schema::{self, Kind},
};

/// A custom resource. Only `definition` and `create` have no default.
#[tonic::async_trait]
pub trait Resource: Sync {
    fn definition(&self) -> Definition;

    /// Returns the inputs that the engine stores, and passes to every other call.
    async fn check(&self, _context: &Context, _urn: &str, inputs: Value) -> Result<Value, Problems> {
        (self.definition().check)(inputs)
    }

    /// By default, any changed input is an update in place.
    fn diff(&self, _context: &Context, change: Change) -> DiffResponse {
        pulumi_rpc::diff(&change.old.inputs, &change.inputs)
    }

    /// The host keys in the old state that still count after `change`. They also speak for new resources on that host.
    fn host_keys(&self, _change: &Change) -> Option<Pins> {
        None
    }

    /// Returns the new state. In a preview, an output that is left out is unknown.
    async fn create(&self, context: &Context, change: Change) -> Result<Value, Status>;

    /// Returns the state, or `None` if the resource is gone. By default there is nothing to read back.
    async fn read(&self, _context: &Context, change: Change) -> Result<Option<Value>, Status> {
        Ok(Some(change.old.state))
    }

    /// The state with which an imported resource starts. By default it cannot be imported.
    fn import(&self) -> Option<Value> {
        None
    }

    /// By default it does what `create` does.
    async fn update(&self, context: &Context, change: Change) -> Result<Value, Status> {
        self.create(context, change).await
    }

    /// By default there is nothing to remove.
    async fn delete(&self, _context: &Context, _change: Change) -> Result<(), Status> {
        Ok(())
    }
}

/// A resource that is made of others.
#[tonic::async_trait]
pub trait Component: Sync {
    fn definition(&self) -> Definition;

    async fn construct(&self, context: &Context, request: ConstructRequest) -> Result<ConstructResponse, Status>;
}

#[tonic::async_trait]
pub trait Function: Sync {
    fn definition(&self) -> Definition;

    async fn invoke(&self, context: &Context, arguments: Value, preview: bool) -> Result<InvokeResponse, Status>;
}

#[derive(Clone, Copy)]
pub enum Member {
    Resource(&'static dyn Resource),
    Component(&'static dyn Component),
    Function(&'static dyn Function),
}

impl Member {
    pub fn definition(self) -> Definition {
        match self {
            Self::Resource(resource) => resource.definition(),
            Self::Component(component) => component.definition(),
            Self::Function(function) => function.definition(),
        }
    }
}

pub struct Package(pub &'static [Member]);

impl Package {
    pub fn schema(&self) -> serde_json::Value {
        let kind = |member: &Member| match member {
            Member::Resource(_) => Kind::Resource,
            Member::Component(_) => Kind::Component,
            Member::Function(_) => Kind::Function,
        };
        schema::of(self.0.iter().map(|member| (kind(member), member.definition())))
    }

    pub fn resource(&self, urn: &str) -> Result<&'static dyn Resource, Status> {
        let token = Urn(urn).kind();
        let Some(Member::Resource(resource)) = self.find(token) else { return Err(unknown(token)) };
        Ok(resource)
    }

    pub fn component(&self, token: &str) -> Result<&'static dyn Component, Status> {
        let Some(Member::Component(component)) = self.find(token) else { return Err(unknown(token)) };
        Ok(component)
    }

    pub fn function(&self, token: &str) -> Result<&'static dyn Function, Status> {
        let Some(Member::Function(function)) = self.find(token) else { return Err(unknown(token)) };
        Ok(function)
    }

    fn find(&self, token: &str) -> Option<Member> {
        self.0.iter().copied().find(|member| member.definition().token == token)
    }
}

fn unknown(token: &str) -> Status {
    Status::invalid_argument(format!(
        "`{token}` is unknown to version {VERSION} of the ssh plugin; is the SDK newer than the plugin?"
    ))
}
