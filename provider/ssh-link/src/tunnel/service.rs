//! What a tunnel does with a client. There is one implementation for each kind of target.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::{client::Client, traffic::Conversation};
use crate::pool::Pool;

pub trait Service: Send + Sync {
    fn serve<'a>(&'a self, client: &'a mut dyn Client, conversation: &'a Conversation<'_>) -> BoxFuture<'a, ()>;

    fn pool(&self) -> &Arc<Pool>;

    /// See [`Tunnel::ignore_deletes_by_name`](super::Tunnel::ignore_deletes_by_name).
    fn ignore_deletes_by_name(&self) {}
}
