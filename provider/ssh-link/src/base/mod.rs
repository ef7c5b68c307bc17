//! What every other layer needs: failures and their wording, traces, local files and processes.

pub mod cleanup;
pub(crate) mod descriptors;
mod digest;
mod failure;
pub mod files;
#[cfg(windows)]
mod job;
pub(crate) mod process;
mod reporter;
mod secrets;
pub mod shell;
mod stall;
mod sync;
mod trace;
mod wording;

pub use self::{
    digest::digest,
    failure::{Cause, Failure, Place, Stage},
    reporter::Reporter,
    secrets::Secrets,
    trace::Step,
    wording::{Text, own, quote, text, value},
};
pub(crate) use self::{
    digest::hex,
    stall::FIREWALL_HINT,
    sync::{ByName, lock, sleep_until_some},
    trace::{Activity, Trace},
    wording::{describe, printable},
};
