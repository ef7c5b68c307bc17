//! What one tunnel does, in this operation, about the resources behind it.

use pulumi_rpc::{Amendment, Registration, Urn, Value};
use ssh_link::base::{Reporter, Text, hint, own, text};

use super::{
    addresses::main_target,
    arrival::Arrival,
    reporter::left_behind,
    vm::{self, Vm},
};
use crate::{
    framework::log::Logger,
    resources::machine::{Continuity, machine},
};

const DOCKER_VOLUME: &str = "docker:index/volume:Volume";

#[derive(Clone)]
pub struct Course {
    pub vm: Vm,
    /// The value of `machine` for the host that the tunnel really leads to.
    pub trigger: Value,
    pub arrival: Arrival,
    /// A Docker tunnel can keep the deletes of old copies away from the new machine. No other kind can.
    pub is_docker: bool,
    /// The tunnel has reached a place that needs the resources again, so one that does not follow is worth a warning.
    pub expects_followers: bool,
}

/// Whether a resource is made again where the tunnel now leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fate {
    Follows,
    /// By `deletedWith` alone, which does not act in the retry of a run that has replaced the VM already.
    FollowsIfReplacedNow,
    StaysBehind,
}

impl Course {
    /// `recorded` is the tunnel's record, or an unknown in the preview of a change.
    pub fn choose(logger: &Logger, inputs: &Value, recorded: &Value, vm: Vm, arrival: Arrival) -> Self {
        let is_docker = main_target(inputs).is_some_and(|(name, _)| name == "docker");
        // Under `--target` or `ignoreChanges`, the record can be of another machine than the program's.
        let trigger = machine(if *recorded == Value::Unknown { inputs } else { recorded });
        let mut vm = vm.and_then(|found| if trigger.is_some() { Ok(found) } else { vm::NO_MACHINE });
        // A preview cannot tell a new VM's id from its other outputs, so it goes by what the last value was.
        let was_no_id = arrival.continuity == Continuity::NewMachine && arrival.earlier_vm.is_none();
        if was_no_id && trigger.as_ref().is_some_and(Value::has_unknowns) {
            vm = vm.and(vm::NOT_AN_ID);
        }
        let (has_trigger, expects_followers) = (trigger.is_some(), !arrival.is_in_preview && arrival.is_another_daemon);
        let course = Self { vm, trigger: trigger.unwrap_or_default(), arrival, is_docker, expects_followers };
        if let Some(earlier) = course.arrival.earlier_vm.as_ref().filter(|_| course.leaves_its_vm()) {
            logger.warn(&text!(
                "the tunnel leaves the VM `{}` for another resource. Nothing is stopped or deleted there, so if \
                 that VM stays, what runs on it is no longer managed.",
                own(Urn(earlier).name())
            ));
        }
        let course = if is_docker { course } else { course.behind_a_port() };
        if let (Err(reason), true) = (&course.vm, has_trigger) {
            logger.debug(&text!("nothing is tied to the VM: {}", *reason));
        }
        course
    }

    /// The course for resources whose requests the tunnel cannot read.
    pub fn behind_a_port(self) -> Self {
        let expects_followers = !self.arrival.is_in_preview && self.is_moving();
        let leaves_its_vm = self.leaves_its_vm();
        let vm =
            if leaves_its_vm { Err("the delete of its old copy could have reached the new machine") } else { self.vm };
        Self { vm, is_docker: false, expects_followers, ..self }
    }

    fn is_moving(&self) -> bool {
        self.vm.is_ok() && self.arrival.is_at_a_new_machine()
    }

    /// The engine skips an old copy's delete only while it deletes the VM that the copy is tied to.
    fn leaves_its_vm(&self) -> bool {
        self.is_moving() && self.arrival.earlier_vm.as_ref() != self.vm.as_ref().ok().map(|vm| &vm.urn)
    }

    /// Whether deletes in this operation may be meant for the machine that the tunnel has left.
    pub fn may_delete_old_copies(&self) -> bool {
        // A new VM that has its predecessor's id shows only in `triggers`.
        let has_kept_its_id = self.arrival.continuity == Continuity::NewTriggers && self.arrival.is_another_daemon;
        self.vm.is_ok() && (self.arrival.is_at_a_new_machine() || has_kept_its_id)
    }

    /// `triggered_dependencies` are those of the resource that have been given our trigger.
    pub fn amendment(&self, resource: &Registration, triggered_dependencies: Vec<String>) -> Amendment {
        let Ok(vm) = &self.vm else { return Amendment::default() };
        let has_deleted_with = !resource.deleted_with.is_empty();
        // If `deletedWith` points elsewhere, a replacement would send the old copy's delete to the new machine.
        if has_deleted_with && resource.deleted_with != vm.urn && !self.is_docker {
            return Amendment::default();
        }
        let is_new_machine = self.arrival.continuity == Continuity::NewMachine;
        let has_own_trigger = resource.has_replacement_trigger;
        // With `deletedWith` on a protected VM, `destroy` skips the resource's delete and then refuses the VM's. Only a
        // Docker tunnel can do without it, since it holds back deletes itself once the VM is replaced after all.
        let may_tie = !(vm.is_protected && self.is_docker);
        Amendment {
            deleted_with: (may_tie && !has_deleted_with).then(|| vm.urn.clone()),
            replacement_trigger: (!has_own_trigger).then(|| self.trigger.clone()),
            // Its own trigger knows nothing of the VM, but what it refers to is being made again.
            replace_with: if is_new_machine && has_own_trigger { triggered_dependencies } else { Vec::new() },
            // No name is taken on a new machine, and the engine cannot preview this order for what others refer to.
            delete_before_replace: (is_new_machine && resource.deletes_before_replace).then_some(false),
            ..Amendment::default()
        }
    }

    fn fate(&self, resource: &Registration, amendment: &Amendment) -> Fate {
        let Arrival { continuity, earlier_vm, .. } = &self.arrival;
        // A trigger acts only if it had another value before.
        let our_trigger_acts = (amendment.replacement_trigger.is_some() || !amendment.replace_with.is_empty())
            && *continuity == Continuity::NewMachine
            && earlier_vm.is_some();
        // A program that tells the tunnel of a new VM, and sets the options itself, is taken at its word.
        let is_up_to_the_program = self.vm.is_err() || !resource.deleted_with.is_empty();
        let its_trigger_acts = resource.has_replacement_trigger && is_up_to_the_program && continuity.is_broken();
        if our_trigger_acts || its_trigger_acts {
            Fate::Follows
        } else if amendment.deleted_with.is_some() || !resource.deleted_with.is_empty() {
            Fate::FollowsIfReplacedNow
        } else {
            Fate::StaysBehind
        }
    }

    pub fn warning(&self, resource: &Registration, amendment: &Amendment) -> Option<Text> {
        let name = own(&resource.name);
        let outcome = match self.fate(resource, amendment) {
            _ if !self.expects_followers => return None,
            Fate::Follows => return None,
            Fate::FollowsIfReplacedNow => {
                text!("`{}` follows it only if this very run replaces the VM, and otherwise", name)
            }
            Fate::StaysBehind => {
                text!(
                    "`{}` has not followed it, because {}. So",
                    name,
                    self.vm.as_ref().err().copied().unwrap_or("the VM has `protect`")
                )
            }
        };
        let (place, in_short) = if self.is_docker { ("Docker daemon", "daemon") } else { ("machine", "machine") };
        Some(left_behind(text!(
            "the tunnel now reaches another {}. {} the new {} is empty, while state still lists what was on the old one.",
            place,
            outcome,
            in_short
        )))
    }

    /// Only the run that moves the tunnel can override `deleteBeforeReplace`. The retry of one that failed afterwards
    /// looks like any other run, so the warning has to come beforehand.
    pub fn danger_to_data(&self, resource: &Registration) -> Option<Text> {
        (self.vm.is_ok() && resource.kind == DOCKER_VOLUME && resource.deletes_before_replace).then(|| {
            hint!("remove `deleteBeforeReplace` from the volume").below(text!(
                "the volume `{}` has `deleteBeforeReplace`. If a run that replaces the VM fails halfway, the next one \
                 deletes it on the new VM, with any data that came along on a data disk.",
                own(&resource.name)
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Fate::*, vm::ManagedVm, *};

    fn course(continuity: Continuity, is_docker: bool) -> Course {
        let arrival =
            Arrival { continuity, is_another_host: true, earlier_vm: Some("vm".into()), ..Arrival::default() };
        let vm = Ok(ManagedVm { urn: "vm".into(), is_protected: false });
        Course { vm, trigger: "id".into(), arrival, is_docker, expects_followers: true }
    }

    fn resource(deleted_with: &str, has_replacement_trigger: bool) -> Registration {
        Registration { deleted_with: deleted_with.into(), has_replacement_trigger, ..Registration::default() }
    }

    #[test]
    fn an_option_that_the_program_set_is_never_overwritten() {
        for (deleted_with, has_trigger) in [("", false), ("", true), ("vm", false), ("vm", true), ("other", false)] {
            let amendment =
                course(Continuity::Same, true).amendment(&resource(deleted_with, has_trigger), vec!["a".into()]);
            let expected = Amendment {
                deleted_with: deleted_with.is_empty().then(|| "vm".into()),
                replacement_trigger: (!has_trigger).then(|| "id".into()),
                ..Amendment::default()
            };
            assert_eq!(amendment, expected);
        }
    }

    #[test]
    fn new_triggers_hold_back_deletes_only_on_another_daemon() {
        let mut course = course(Continuity::NewTriggers, true);
        assert!(!course.may_delete_old_copies());
        course.arrival.is_another_daemon = true;
        assert!(course.may_delete_old_copies());
        assert!(!Course { vm: vm::NO_MACHINE, ..course }.may_delete_old_copies());
    }

    #[test]
    fn whatever_may_stay_behind_is_known_to() {
        let network = || vec!["network".to_owned()];
        for (continuity, is_docker, resource, dependencies, expected) in [
            (Continuity::NewMachine, true, resource("", false), Vec::new(), Follows),
            (Continuity::NewMachine, true, resource("vm", true), Vec::new(), Follows),
            (Continuity::NewMachine, true, resource("", true), network(), Follows),
            (Continuity::NewMachine, true, resource("", true), Vec::new(), FollowsIfReplacedNow),
            (Continuity::NewMachine, true, resource("other", false), Vec::new(), Follows),
            (Continuity::NewMachine, false, resource("other", false), Vec::new(), FollowsIfReplacedNow),
            (Continuity::FirstMachine, true, resource("", false), Vec::new(), FollowsIfReplacedNow),
            (Continuity::NewTriggers, true, resource("", false), Vec::new(), FollowsIfReplacedNow),
            (Continuity::Same, true, resource("", true), network(), FollowsIfReplacedNow),
        ] {
            let course = course(continuity, is_docker);
            let amendment = course.amendment(&resource, dependencies);
            assert_eq!(course.fate(&resource, &amendment), expected, "{continuity:?} {resource:?}");
        }
        let untied = Course { vm: vm::NO_MACHINE, ..course(Continuity::NewTriggers, true) };
        let fates = [resource("", false), resource("vm", false), resource("vm", true)]
            .map(|each| untied.fate(&each, &Amendment::default()));
        assert_eq!(fates, [StaysBehind, FollowsIfReplacedNow, Follows]);
    }
}
