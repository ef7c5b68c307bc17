//! The list of what the package offers, and finding in it what a request is for.

use pulumi_rpc::Urn;
use tonic::Status;

use super::{
    release::VERSION,
    resource::{Component, Definition, Function, Resource},
};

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
