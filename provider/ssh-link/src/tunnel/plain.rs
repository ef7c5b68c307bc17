//! Serving a client of a `tcp`, `socket` or `stdio` tunnel.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::{
    client::Client,
    copier::{Finish, Observer, copy},
    login::Login,
    reports::Reports,
    service::Service,
    traffic::Conversation,
};
use crate::{pool::Pool, session::Request, wait::explain_plain_end};

pub struct PlainService {
    pool: Arc<Pool>,
    request: Request,
    reports: Reports,
}

impl PlainService {
    pub fn new(login: Login, request: Request) -> Self {
        let (reports, patience) = (Reports::new(login.reporter.clone()), login.settings.reconnect);
        Self { pool: Pool::new(Arc::new(login), patience), request, reports }
    }

    async fn serve(&self, client: &mut dyn Client, conversation: &Conversation<'_>) {
        // While it is held, the client is waiting for us.
        conversation.client_sent(&[]);
        let mut lease = match self.pool.open(&self.request).await {
            Ok(lease) => lease,
            Err(refusal) => {
                self.reports.refused(&refusal);
                return client.abort();
            }
        };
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

impl Service for PlainService {
    fn serve<'a>(&'a self, client: &'a mut dyn Client, conversation: &'a Conversation<'_>) -> BoxFuture<'a, ()> {
        Box::pin(self.serve(client, conversation))
    }

    fn pool(&self) -> &Arc<Pool> {
        &self.pool
    }
}
