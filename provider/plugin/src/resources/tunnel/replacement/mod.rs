//! What `machine` does: making the resources behind a tunnel again on a new VM, with no delete reaching that VM.

mod daemon;
mod delete_order;
mod dependencies;
mod docker_options;
mod history;
mod port_options;
mod transform;
mod tunnel;
mod update;
pub mod vm;
mod volume_trigger;

pub use self::{
    delete_order::DeleteOrder,
    history::MachineHistory,
    transform::StackTransform,
    tunnel::RegisteredTunnel,
    update::{TakeUpdate, TargetUpdate, TargetUpdates},
    volume_trigger::VolumeTrigger,
};
