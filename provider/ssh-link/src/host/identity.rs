//! Telling whether two resources are on one host, by whatever name or route they reach it.

use crate::route::Pins;

#[derive(Clone)]
pub struct HostId {
    pub host_key: String,
    pub machine: Option<String>,
}

impl HostId {
    pub fn new(pins: &Pins, machine: Option<&String>) -> Self {
        Self {
            host_key: pins.target().unwrap_or_default().to_owned(),
            machine: machine.filter(|id| !id.is_empty()).cloned(),
        }
    }

    /// Machines that were made from one image can share their key.
    pub fn may_be(&self, other: &Self) -> bool {
        self.host_key == other.host_key && self.machine.as_ref().zip(other.machine.as_ref()).is_none_or(|(a, b)| a == b)
    }
}
