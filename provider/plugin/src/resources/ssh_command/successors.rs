//! The commands that this operation has created.
//!
//! Pulumi creates a replaced or renamed resource before it deletes the old one, whose `delete` would then undo the work.

use std::sync::Mutex;

use pulumi_rpc::Value;
use ssh_link::{
    base::{digest, lock},
    remote::Site,
    route::Pins,
};

use crate::resources::remote::site;

/// Two commands that agree in these, on one host, are one command under two names.
const IDENTITY: [&str; 6] = ["create", "delete", "environment", "stdin", "directory", "sudo"];

#[derive(Default)]
pub struct Successors(Mutex<Vec<Created>>);

struct Created {
    urn: String,
    site: Site,
    identity: String,
}

impl Successors {
    pub fn add(&self, urn: &str, inputs: &Value, pins: &Pins) {
        lock(&self.0).push(Created { urn: urn.to_owned(), site: site(inputs, pins), identity: identity(inputs) });
    }

    /// The URN of the command that has taken the place of this one.
    pub fn of(&self, urn: &str, inputs: &Value, pins: &Pins) -> Option<String> {
        let (site, identity) = (site(inputs, pins), identity(inputs));
        let follows = |new: &&Created| new.urn == urn || (new.identity == identity && new.site.may_be(&site));
        lock(&self.0).iter().find(follows).map(|new| new.urn.clone())
    }
}

fn identity(inputs: &Value) -> String {
    digest(IDENTITY.map(|name| inputs.field(name).to_json().to_string()))
}
