//! Deciding whether a wait has reached another Docker daemon than the one before.
//!
//! A daemon's ID does not settle it. VMs from one image share an ID, and a host can get a new one and keep its containers.

/// What a wait found, against the tunnel's record.
#[derive(Clone, Copy, Debug, Default)]
#[allow(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Evidence {
    /// `machine` has changed from the id of one managed VM to that of another.
    pub is_new_vm: bool,
    pub has_other_address: bool,
    pub has_other_host_key: bool,
    pub has_other_id: bool,
    pub has_containers: bool,
    /// It started with containers that are newer than the tunnel's first visit to the recorded daemon.
    pub has_inherited_containers: bool,
}

impl Evidence {
    /// The program has a new VM, but its address still leads to the old one.
    pub fn is_still_the_old_vm(self) -> bool {
        self.is_new_vm
            && self.has_containers
            && !(self.has_other_address || self.has_other_host_key || self.has_other_id)
    }

    pub fn is_another_daemon(self) -> bool {
        if self.is_new_vm {
            // Only a data folder that came along on a disk makes it the same daemon.
            self.has_other_id || !self.has_inherited_containers
        } else if self.has_containers {
            self.has_other_id && (self.has_other_host_key || self.has_other_address)
        } else {
            self.has_other_id || self.has_other_host_key
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_a_daemon_is_told_from_the_others() {
        for (story, facts, is_another, is_old_vm) in [
            ("a fresh VM", "vm address key id", true, false),
            ("a VM from the same image, with the same key", "vm address", true, false),
            ("such a VM, on which cloud-init started a container", "vm address containers", true, false),
            ("the data folder came along", "vm address key containers inherited", false, false),
            ("another VM that was in use", "vm address key id containers inherited", true, false),
            ("a floating IP that has not moved", "vm containers", true, true),
            ("a new bastion", "containers", false, false),
            ("a new address", "address", false, false),
            ("a new host key", "key containers", false, false),
            ("a data folder that was moved on its host", "id containers", false, false),
            ("a VM rebuilt under its id", "key", true, false),
            ("another host that was in use", "address id containers", true, false),
        ] {
            let has = |fact| facts.contains(fact);
            let evidence = Evidence {
                is_new_vm: has("vm"),
                has_other_address: has("address"),
                has_other_host_key: has("key"),
                has_other_id: has("id"),
                has_containers: has("containers"),
                has_inherited_containers: has("inherited"),
            };
            assert_eq!(
                (evidence.is_another_daemon(), evidence.is_still_the_old_vm()),
                (is_another, is_old_vm),
                "{story}"
            );
        }
    }
}
