//! Serving a client of a forward, or of a `tcp`, `socket` or `stdio` target.

use std::sync::Arc;

use super::{
    client::Client,
    copier::{Finish, Observer, copy},
    reports::Reports,
    service::Service,
    traffic::Conversation,
};
use crate::{
    pool::{Lease, Pool, Refusal},
    session::Request,
    wait::explain_plain_end,
};

/// Joins clients to streams, whatever they say to each other.
pub struct Relay {
    pub pool: Arc<Pool>,
    pub reports: Reports,
}

impl Relay {
    pub async fn open(&self, request: &Request, conversation: &Conversation<'_>) -> Result<Lease, Refusal> {
        // While it is held, the client is waiting for us.
        conversation.client_sent(&[]);
        self.pool.open(request).await
    }

    pub async fn carry(&self, client: &mut dyn Client, mut lease: Lease, conversation: &Conversation<'_>) {
        self.reports.served();
        conversation.server_sent();
        if client.has_left().await {
            return;
        }
        match copy(client, &mut lease.stream, &[], conversation).await {
            Finish::Done | Finish::ClientLeft => {}
            Finish::Failed(end) => drop(self.reports.cut(&explain_plain_end(lease.session(), &end))),
            Finish::Cut(end) => {
                // sshd's `ChannelTimeout` closes idle streams, which is no news unless the client is waiting.
                if !end.is_unexplained() || conversation.awaits_reply() {
                    self.reports.cut(&explain_plain_end(lease.session(), &end));
                }
                client.abort();
            }
        }
    }
}

pub struct PlainService {
    pub relay: Relay,
    pub request: Request,
    pub admits_other_users: bool,
}

#[async_trait::async_trait]
impl Service for PlainService {
    fn admits_other_users(&self) -> bool {
        self.admits_other_users
    }

    async fn serve(&self, client: &mut dyn Client, conversation: &Conversation<'_>) {
        match self.relay.open(&self.request, conversation).await {
            Ok(lease) => self.relay.carry(client, lease, conversation).await,
            Err(refusal) => {
                self.relay.reports.refused(&refusal);
                client.abort();
            }
        }
    }
}
