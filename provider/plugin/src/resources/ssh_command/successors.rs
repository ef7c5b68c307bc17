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

use super::is_blank;
use crate::resources::remote::{login_user, pins_in, site};

/// A random name in state, which tells a resource from its replacement.
pub const INSTANCE: &str = "__instance";
/// Two commands that agree in these, for one user on one host, are one command under two names.
const IDENTITY: [&str; 6] = ["create", "delete", "environment", "stdin", "directory", "sudo"];

#[derive(Default)]
pub struct Successors(Mutex<Vec<Created>>);

struct Created {
    urn: String,
    instance: String,
    site: Site,
    identity: String,
}

impl Successors {
    /// Returns the new resource's [`INSTANCE`].
    pub fn add(&self, urn: &str, inputs: &Value, pins: &Pins) -> String {
        let (urn, instance) = (urn.to_owned(), format!("{:016x}", fastrand::u64(..)));
        lock(&self.0).push(Created {
            urn,
            instance: instance.clone(),
            site: site(inputs, pins),
            identity: identity(inputs),
        });
        instance
    }

    /// The URN of the command that has taken the place of this one.
    pub fn of(&self, urn: &str, inputs: &Value, state: &Value) -> Option<String> {
        let (site, identity, instance) = (site(inputs, &pins_in(state)), identity(inputs), state.field(INSTANCE));
        let mut created = lock(&self.0);
        if let Some(own) = created.iter().position(|new| Some(new.instance.as_str()) == instance.as_str()) {
            created.remove(own);
            return None;
        }
        let follows = |new: &&Created| new.urn == urn || (new.identity == identity && new.site.may_be(&site));
        created.iter().find(follows).map(|new| new.urn.clone())
    }
}

fn identity(inputs: &Value) -> String {
    let spelled = |given: &Value| if is_blank(given) { String::new() } else { given.to_json().to_string() };
    digest(IDENTITY.map(|name| spelled(&inputs.field(name))).into_iter().chain([login_user(inputs)]))
}
