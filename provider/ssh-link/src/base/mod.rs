//! What every other layer needs: failures and their wording, traces, local files and processes.

pub mod cleanup;
mod deadline;
pub(crate) mod descriptors;
mod digest;
mod failure;
pub mod files;
mod hint;
#[cfg(windows)]
mod job;
mod local_user;
pub(crate) mod process;
mod reporter;
mod secrets;
mod shared_looks;
pub mod shell;
mod stall;
mod sync;
mod trace;
mod wording;

pub(crate) use self::{
    deadline::Deadline,
    shared_looks::SharedLooks,
    stall::firewall_hint,
    sync::sleep_until_some,
    trace::{Activity, STALLED_AFTER, Trace},
    wording::{describe, printable},
};
pub use self::{
    digest::{digest, random_name},
    failure::{Cause, Failure, Place, Stage},
    hint::{Hint, hint},
    local_user::LocalUser,
    reporter::Reporter,
    secrets::Secrets,
    sync::{ByName, lock},
    trace::Step,
    wording::{Text, own, quote, text, value},
};
