//! The commands that this operation has created.
//!
//! Pulumi creates a replaced or renamed resource before it deletes the old one, whose `delete` would then undo the work.

use std::sync::Mutex;

use serde_json::json;
use ssh_link::{
    base::{digest, lock},
    host::HostId,
};

use super::SshCommand;
use crate::resources::host::{Declared, Host, new_instance};

#[derive(Default)]
pub struct Successors(Mutex<Vec<Created>>);

struct Created {
    urn: String,
    instance: String,
    host: HostId,
    identity: String,
}

impl Successors {
    /// Returns the new resource's instance.
    pub fn add(&self, host: &Host, inputs: &Declared<SshCommand>) -> String {
        let (urn, instance) = (host.urn().to_owned(), new_instance());
        lock(&self.0).push(Created { urn, instance: instance.clone(), host: host.id(), identity: identity(inputs) });
        instance
    }

    /// The URN of the command that has taken the place of this one.
    pub fn of(&self, host: &Host, inputs: &Declared<SshCommand>, instance: &str) -> Option<String> {
        let (identity, mut created) = (identity(inputs), lock(&self.0));
        if let Some(own) = created.iter().position(|new| new.instance == instance) {
            created.remove(own);
            return None;
        }
        let follows =
            |new: &&Created| new.urn == host.urn() || (new.identity == identity && new.host.may_be(&host.id()));
        created.iter().find(follows).map(|new| new.urn.clone())
    }
}

/// Two commands that agree in this, on one host, are one command under two names.
fn identity(inputs: &Declared<SshCommand>) -> String {
    let texts = [&inputs.delete, &inputs.stdin, &inputs.directory].map(|text| text.filled());
    digest([json!([*inputs.create, texts, inputs.environment.filled(), *inputs.sudo, inputs.login_user]).to_string()])
}
