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
    schema,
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

pub struct Package {
    pub resources: &'static [&'static dyn Resource],
    pub components: &'static [&'static dyn Component],
    pub functions: &'static [&'static dyn Function],
}

impl Package {
    pub fn schema(&self) -> serde_json::Value {
        let resources = self.resources.iter().map(|resource| resource.definition()).collect();
        let components = self.components.iter().map(|component| component.definition()).collect();
        schema::of(resources, components, self.functions.iter().map(|function| function.definition()).collect())
    }

    pub fn resource(&self, urn: &str) -> Result<&'static dyn Resource, Status> {
        let token = Urn(urn).kind();
        self.resources.iter().copied().find(|each| each.definition().token == token).ok_or_else(|| unknown(token))
    }

    pub fn component(&self, token: &str) -> Result<&'static dyn Component, Status> {
        self.components.iter().copied().find(|each| each.definition().token == token).ok_or_else(|| unknown(token))
    }

    pub fn function(&self, token: &str) -> Result<&'static dyn Function, Status> {
        self.functions.iter().copied().find(|each| each.definition().token == token).ok_or_else(|| unknown(token))
    }
}

fn unknown(token: &str) -> Status {
    Status::invalid_argument(format!(
        "`{token}` is unknown to version {VERSION} of the ssh plugin; is the SDK newer than the plugin?"
    ))
}
