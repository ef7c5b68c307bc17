//! Telling whether two resources are on one host, by whatever name or route they reach it.

#[derive(Clone)]
pub struct HostId {
    pub host_key: String,
    pub machine: Option<String>,
}

impl HostId {
    /// Machines that were made from one image can share their key.
    pub fn may_be(&self, other: &Self) -> bool {
        self.host_key == other.host_key && self.machine.as_ref().zip(other.machine.as_ref()).is_none_or(|(a, b)| a == b)
    }
}
