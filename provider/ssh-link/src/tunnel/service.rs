//! What a tunnel does with a client. There is one implementation for each kind of target.

use super::{client::Client, traffic::Conversation};

#[async_trait::async_trait]
pub trait Service: Send + Sync {
    async fn serve(&self, client: &mut dyn Client, conversation: &Conversation<'_>);

    /// Whether other users of this machine may be its clients.
    fn admits_other_users(&self) -> bool {
        false
    }

    /// For a client whose certificates are those of a machine that the tunnel has left.
    async fn serve_for_an_earlier_machine(&self, _client: &mut dyn Client) {}
}
