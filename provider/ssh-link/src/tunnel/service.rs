//! What a tunnel does with a client. There is one implementation for each kind of target.

use super::{client::Client, traffic::Conversation};

#[async_trait::async_trait]
pub trait Service: Send + Sync {
    async fn serve(&self, client: &mut dyn Client, conversation: &Conversation<'_>);

    /// Whether other users of this machine may be its clients.
    fn admits_other_users(&self) -> bool {
        false
    }

    /// See [`Tunnel::ignore_deletes_by_name`](super::Tunnel::ignore_deletes_by_name).
    fn ignore_deletes_by_name(&self) {}
}
