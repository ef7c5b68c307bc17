//! Which images and names the stack's resources hold.
//!
//! Pulumi creates a replaced or renamed resource before it deletes the old one, which would then take the name away.

use std::{collections::HashMap, sync::Mutex};

use serde::{Deserialize, Serialize};

use crate::{base::lock, host::HostId};

/// An image on a host, and our name for it. This is stored state.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Held {
    pub id: String,
    /// In its canonical spelling.
    pub name: Option<String>,
}

impl Held {
    /// Whether removing this could take `other` away. An image goes with its last name.
    fn carries(&self, other: &Self) -> bool {
        match (&self.name, &other.name) {
            (Some(name), Some(other)) => name == other,
            _ => self.id == other.id,
        }
    }
}

/// By a name that tells a resource even from its replacement.
#[derive(Default)]
pub struct Claims(Mutex<HashMap<String, (HostId, Held)>>);

impl Claims {
    pub fn set(&self, instance: &str, host_id: HostId, held: Held) {
        lock(&self.0).insert(instance.to_owned(), (host_id, held));
    }

    pub fn release(&self, instance: &str) {
        lock(&self.0).remove(instance);
    }

    pub fn protect(&self, host_id: &HostId, held: &Held) -> bool {
        lock(&self.0).values().any(|(place, claimed)| place.may_be(host_id) && held.carries(claimed))
    }
}
