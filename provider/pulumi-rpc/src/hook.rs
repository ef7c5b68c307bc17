//! The messages of a resource hook, through which a plugin sees the update of another provider's resource.

use prost::Message;

use crate::{Value, proto::ResourceHookRequest};

pub struct HookedUpdate {
    pub urn: String,
    pub old_inputs: Value,
    pub inputs: Value,
}

/// Turns an encoded `ResourceHookRequest` into an encoded `ResourceHookResponse`, which never objects.
pub fn answer_hook(request: &[u8], observe: impl FnOnce(&HookedUpdate)) -> Vec<u8> {
    if let Ok(ResourceHookRequest { urn, new_inputs, old_inputs }) = Message::decode(request) {
        observe(&HookedUpdate { urn, old_inputs: Value::from_wire(old_inputs), inputs: Value::from_wire(new_inputs) });
    }
    Vec::new()
}
