//! Pulumi's wire protocol: the subset of its gRPC services that a provider needs, and property values.

mod diff;
mod engine;
mod hook;
mod partial;
mod transform;
mod urn;
mod value;

pub use diff::{diff, with_replacement, with_update};
pub use engine::{Engine, channel};
pub use hook::{HookedUpdate, answer_hook};
pub use partial::{fits_in_headers, partial_failure};
pub use prost_types::Struct;
pub use transform::{Amendment, Registration, answer_invoke_transform, answer_transform};
pub use urn::Urn;
pub use value::{ASSET_SIGNATURE, Map, Value};

/// Messages, clients and servers generated from `proto/`.
#[allow(clippy::pedantic, clippy::all, clippy::unwrap_used)]
pub mod proto {
    tonic::include_proto!("pulumirpc");
}

/// The limit that Pulumi sets on its own gRPC messages.
pub const MAX_MESSAGE_BYTES: usize = 400 * 1024 * 1024;
