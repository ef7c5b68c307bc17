//! The options for resources whose deletes no empty daemon can answer, such as those behind a port.
//!
//! Their address stays the same on a new VM. So a resource is replaced only where the engine skips the old copy's delete,
//! which it does while it deletes the VM that the copy is `deletedWith`.

use pulumi_rpc::{Amendment, Registration, Value};
use ssh_link::base::{Text, own, text};

use super::{super::reporter::left_behind, RegisteredTunnel};

/// The VM that the resource can be tied to, or why there is none.
fn vm<'a>(tunnel: &'a RegisteredTunnel, resource: &Registration) -> Result<&'a String, &'static str> {
    let vm = tunnel.vm.as_ref().map_err(|reason| *reason)?;
    let has_left_its_vm = tunnel.update.is_at_a_new_machine() && tunnel.update.earlier_vm.as_ref() != Some(vm);
    if has_left_its_vm || !(resource.deleted_with.is_empty() || resource.deleted_with == *vm) {
        return Err("the delete of its old copy could have reached the new machine");
    }
    Ok(vm)
}

/// A trigger also acts in the retry of a failed run. There, `deleteBeforeReplace` would delete on the new VM.
pub fn takes_no_trigger(resource: &Registration) -> bool {
    resource.replacement_trigger != Value::Null || resource.deletes_before_replace
}

pub fn for_resource(tunnel: &RegisteredTunnel, resource: &Registration) -> Amendment {
    let Ok(vm) = vm(tunnel, resource) else { return Amendment::default() };
    let update = &tunnel.update;
    // After a refresh the old VM may have left state, and then nothing skips the delete.
    let is_replaced_with_the_endpoint = takes_no_trigger(resource) && update.is_new_vm && !update.was_refreshed;
    Amendment {
        deleted_with: Some(vm.clone()),
        replacement_trigger: (!takes_no_trigger(resource)).then(|| tunnel.machine.clone()),
        replace_with: is_replaced_with_the_endpoint.then(|| tunnel.endpoint.clone()).into_iter().collect(),
        // No name is taken on a new machine, and the engine cannot preview this order for what others refer to.
        delete_before_replace: (update.continuity.is_broken() && resource.deletes_before_replace).then_some(false),
        ..Amendment::default()
    }
}

pub fn warning(tunnel: &RegisteredTunnel, resource: &Registration) -> Option<Text> {
    if tunnel.is_in_preview || tunnel.vm.is_err() || !tunnel.update.is_at_a_new_machine() {
        return None;
    }
    let name = own(&resource.name);
    let outcome = match vm(tunnel, resource) {
        // A program that sets the options itself is taken at its word.
        _ if resource.replacement_trigger != Value::Null && !resource.deleted_with.is_empty() => return None,
        Ok(_) if takes_no_trigger(resource) && tunnel.update.was_refreshed => {
            text!("`{}` follows it only if this very run replaces the VM, and otherwise", name)
        }
        Ok(_) => return None,
        Err(reason) => text!("`{}` has not followed it, because {}. So", name, reason),
    };
    Some(left_behind(text!(
        "the tunnel now reaches another machine. {} the new machine is empty, while state still lists what was on the old one.",
        outcome
    )))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resources::machine::Continuity;

    #[tokio::test]
    async fn a_resource_is_replaced_only_where_its_delete_is_skipped_and_otherwise_there_is_a_warning() {
        let plain = Registration::default;
        let deletes_first = || Registration { deletes_before_replace: true, ..plain() };
        for (earlier_vm, was_refreshed, resource, follows) in [
            ("vm", false, plain(), true),
            ("vm", true, plain(), true),
            ("other", false, plain(), false),
            ("vm", false, Registration { deleted_with: "other".into(), ..plain() }, false),
            ("vm", false, Registration { replacement_trigger: "own".into(), ..plain() }, true),
            ("vm", false, deletes_first(), true),
            ("vm", true, deletes_first(), false),
        ] {
            let mut tunnel = RegisteredTunnel::to("vm");
            let update = &mut tunnel.update;
            (update.continuity, update.is_new_vm) = (Continuity::NewMachine, true);
            (update.earlier_vm, update.was_refreshed) = (Some(earlier_vm.into()), was_refreshed);
            let options = for_resource(&tunnel, &resource);
            assert_eq!(
                options.replacement_trigger.is_some() || !options.replace_with.is_empty(),
                follows,
                "{resource:?}"
            );
            assert_eq!(warning(&tunnel, &resource).is_none(), follows, "{resource:?}");
        }
    }
}
