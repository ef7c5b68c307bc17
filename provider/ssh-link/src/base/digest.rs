//! Short names for things that are long or must not be shown.

use ring::digest::{Context, SHA256};

/// 16 hex digits that nothing else has.
pub fn random_name() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// The hex SHA-256 of the parts, each preceded by its length. Digests are stored in state, so this is frozen.
pub fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(&(part.as_ref().len() as u64).to_be_bytes());
        context.update(part.as_ref());
    }
    hex::encode(context.finish())
}
