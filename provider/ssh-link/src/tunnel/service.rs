//! What a tunnel does with a client. There is one implementation for each kind of target.

use futures_util::future::BoxFuture;

use super::{client::Client, traffic::Conversation};

pub trait Service: Send + Sync {
    fn serve<'a>(&'a self, client: &'a mut dyn Client, conversation: &'a Conversation<'_>) -> BoxFuture<'a, ()>;

    /// Whether other users of this machine may be its clients.
    fn admits_other_users(&self) -> bool {
        false
    }

    /// See [`Tunnel::ignore_deletes_by_name`](super::Tunnel::ignore_deletes_by_name).
    fn ignore_deletes_by_name(&self) {}
}
