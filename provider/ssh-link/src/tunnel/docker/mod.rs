//! Serving a Docker client, so that a failure never costs its user a resource in state.

mod connector;
mod empty;
mod exchange;
mod framing;
mod replies;
mod request;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::{Instant, timeout},
};

use self::{
    connector::DockerConnector,
    exchange::{Exchange, Latest},
    request::RequestHead,
};
use super::{
    Role,
    client::Client,
    copier::{Finish, copy},
    login::Login,
    reports::Reports,
    service::Service,
    traffic::Conversation,
};
use crate::{
    docker::Daemon,
    formats::http::Parsed,
    pool::{Lease, Pool, Refusal},
    session::Request,
};

const MAX_DELIVERIES: u8 = 3;
/// How long we keep reading a request that we have already answered, so that closing does not reset the client.
const LINGER: Duration = Duration::from_secs(1);
/// Far longer than the Docker provider waits for a network.
const HOLD_LIMIT: Duration = Duration::from_secs(600);

pub struct DockerService {
    pub pool: Arc<Pool>,
    connector: Arc<DockerConnector>,
    reports: Reports,
    role: Role,
    ignores_deletes_by_name: AtomicBool,
}

/// What becomes of a client once a stream has been opened for it, or could not be.
enum Delivery {
    Served,
    Reply(Vec<u8>),
    /// The client's connection is closed, as an error where that can be shown.
    Abort,
}

impl DockerService {
    pub fn new(login: Arc<Login>, daemon: Daemon, reports: Reports) -> Self {
        let (role, patience) = (login.settings.role, login.settings.reconnect);
        let connector = Arc::new(DockerConnector::new(login, daemon));
        Self {
            pool: Pool::new(connector.clone(), patience),
            connector,
            reports,
            role,
            ignores_deletes_by_name: AtomicBool::new(false),
        }
    }

    async fn deliver(&self, client: &mut dyn Client, opening: &[u8], exchange: &Exchange<'_>) -> Delivery {
        let mut deliveries = 0;
        loop {
            let mut lease = match (self.open().await, self.connector.gone()) {
                (Ok(lease), _) => lease,
                (Err(_), Some(api_version)) => {
                    let reply = exchange.latest().head().map(|head| empty::answer(head, api_version));
                    send(client, &reply.unwrap_or_default()).await;
                    return Delivery::Served;
                }
                (Err(refusal), None) => return Delivery::Reply(replies::bad_gateway(&self.reports.refused(&refusal))),
            };
            self.reports.served();
            // A client that gave up while it was held no longer wants its request carried out.
            if client.has_left().await {
                return Delivery::Served;
            }
            let Finish::Cut(end) = copy(client, &mut lease.stream, opening, exchange).await else {
                return Delivery::Served;
            };
            let report = || self.reports.cut(&self.connector.daemon.explain_cut(lease.session(), &end));
            let Latest::Unanswered { head, is_first } = exchange.latest() else {
                // sshd's `ChannelTimeout` closes a connection that is only kept for the client's next request.
                if !end.is_unexplained() {
                    report();
                }
                return Delivery::Abort;
            };
            self.pool.start_afresh(lease.session());
            deliveries += 1;
            // No byte reached the daemon, so sending the request once it is back is no replay.
            if Daemon::was_never_reached(&end) && exchange.is_only_opening() && deliveries < MAX_DELIVERIES {
                continue;
            }
            let cause = report();
            // If a connection that has served before closes on a read, HTTP clients ask again by themselves.
            return if head.only_reads() && !is_first {
                Delivery::Abort
            } else {
                Delivery::Reply(replies::bad_gateway(&cause))
            };
        }
    }

    async fn open(&self) -> Result<Lease, Refusal> {
        let (arrived, mut setbacks) = (Instant::now(), 0);
        loop {
            let opened = self.pool.open_since(arrived, || self.connector.way()).await;
            let Err(Refusal::Declined { request: Request::Socket(_), session, .. }) = &opened else { return opened };
            // The daemon may be restarting. A new connection is ready only once it has answered a ping.
            self.pool.start_afresh(session);
            if !self.pool.pause_before_retry(arrived, &mut setbacks).await {
                return opened;
            }
        }
    }
}

#[async_trait::async_trait]
impl Service for DockerService {
    async fn serve(&self, client: &mut dyn Client, conversation: &Conversation<'_>) {
        let mut is_holding = false;
        // Each turn of the loop is a request that has no stream yet.
        while let Some(mut opening) = read_head(client).await {
            let ignores_deletes = self.ignores_deletes_by_name.load(Ordering::Relaxed);
            if ignores_deletes
                && let Parsed::Complete(head, _) = RequestHead::parse(&opening)
                && let Some(reply) = replies::as_if_deleted_by_name(&head)
            {
                return send(client, &reply).await;
            }
            // The next request may be such a delete, or belong on another machine that only an operation knows of.
            if ignores_deletes || self.role == Role::Fallback {
                opening = request::without_keep_alive(opening);
            }
            let exchange = Exchange::new(conversation, &opening);
            let outcome = self.deliver(client, &opening, &exchange).await;
            // The Docker provider drops a network from state on any error, but keeps it when it times out by itself.
            // So such a read gets neither an answer nor a close. If its reply was in fact whole, a next request comes.
            is_holding = exchange.latest().head().is_some_and(RequestHead::reads_a_network);
            match outcome {
                Delivery::Served => return,
                _ if is_holding => {}
                Delivery::Reply(reply) => return send(client, &reply).await,
                Delivery::Abort => return client.abort(),
            }
        }
        if is_holding {
            let _ = timeout(HOLD_LIMIT, client.hang_up()).await;
        }
    }

    fn ignore_deletes_by_name(&self) {
        self.ignores_deletes_by_name.store(true, Ordering::Relaxed);
    }
}

/// Reads until a request's head is whole, or is plainly none. `None` means that the client has no more to say.
async fn read_head(client: &mut dyn Client) -> Option<Vec<u8>> {
    let mut opening = Vec::with_capacity(4096);
    while matches!(RequestHead::parse(&opening), Parsed::Partial) {
        if client.read_buf(&mut opening).await.ok()? == 0 {
            return Some(opening).filter(|opening| !opening.is_empty());
        }
    }
    Some(opening)
}

async fn send(client: &mut dyn Client, reply: &[u8]) {
    if client.write_all(reply).await.is_ok() && client.shutdown().await.is_ok() {
        let _ = timeout(LINGER, tokio::io::copy(client, &mut tokio::io::sink())).await;
    }
}
