//! Serving a Docker client, so that a failure never costs its user a resource in state.

mod connector;
mod empty;
mod exchange;
mod framing;
mod listed;
mod replies;
mod request;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::future::BoxFuture;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::{Instant, timeout},
};

pub use self::empty::EmptyDaemon;
use self::{
    connector::DockerConnector,
    exchange::{Exchange, Latest},
    request::RequestHead,
};
use super::{
    Role, Settings,
    client::Client,
    copier::{Finish, copy},
    login::Login,
    reports::Reports,
    service::Service,
    traffic::Conversation,
};
use crate::{
    docker::{Daemon, http::Http},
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
    api_version: String,
    is_vm_being_deleted: Arc<AtomicBool>,
}

/// What becomes of a client once a stream has been opened for it, or could not be.
enum Delivery {
    Served,
    Reply(Vec<u8>),
    /// The client's connection is closed, as an error where that can be shown.
    Abort,
}

impl DockerService {
    pub fn new(login: Arc<Login>, daemon: Daemon, reports: Reports, is_vm_being_deleted: Arc<AtomicBool>) -> Self {
        let Settings { role, reconnect, .. } = login.settings;
        let api_version = login.settings.docker_api_version.clone();
        let connector = Arc::new(DockerConnector::new(login, daemon));
        Self {
            pool: Pool::new(connector.clone(), reconnect),
            connector,
            reports,
            role,
            api_version,
            is_vm_being_deleted,
        }
    }

    /// Takes the daemon's whole reply before the client gets any of it, so that `listed` can stand in for one that is cut.
    async fn read_listed(&self, head: &RequestHead, listed: &str) -> Vec<u8> {
        let reply = match self.open().await {
            Ok(mut lease) => Http::on(&mut lease.stream).ask_last(&format!("GET {}", head.path)).await.ok(),
            Err(_) => None,
        };
        match reply {
            Some(reply) if reply.is_ok() => replies::reply("200 OK", None, &String::from_utf8_lossy(&reply.body)),
            Some(reply) if reply.status == 404 => replies::error("404 Not Found", &reply.message()),
            _ => replies::reply("200 OK", None, listed),
        }
    }

    fn deliver<'f>(
        &'f self,
        client: &'f mut dyn Client,
        opening: &'f [u8],
        exchange: &'f Exchange<'_>,
    ) -> BoxFuture<'f, Delivery> {
        Box::pin(async move {
            let mut deliveries = 0;
            loop {
                let mut lease = match self.open().await {
                    Ok(lease) => lease,
                    Err(_) if self.connector.is_gone() => {
                        EmptyDaemon::gone(&self.api_version).reply_to(client, opening).await;
                        return Delivery::Served;
                    }
                    Err(refusal) => return Delivery::Reply(replies::bad_gateway(&self.reports.refused(&refusal))),
                };
                self.reports.served();
                // A client that gave up while it was held no longer wants its request carried out.
                if client.has_left().await {
                    return Delivery::Served;
                }
                if let Some(head) = exchange.latest().head() {
                    self.connector.listed.forget_what_is_changed_by(head);
                }
                // The next request may be for a listed object, or for a host that only an operation knows the way to.
                let is_last = !self.connector.listed.is_empty() || self.role == Role::Fallback;
                let closing = is_last.then(|| request::without_keep_alive(opening.to_vec()));
                let opening = closing.as_deref().unwrap_or(opening);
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
        })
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
        while let Some(opening) = read_head(client).await {
            if self.is_vm_being_deleted.load(Ordering::Relaxed) {
                return EmptyDaemon::gone(&self.api_version).reply_to(client, &opening).await;
            }
            if let Parsed::Complete(head, _) = RequestHead::parse(&opening)
                && let Some(listed) = self.connector.listed.read_by(&head)
            {
                return send(client, &self.read_listed(&head, &listed).await).await;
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

    async fn serve_for_an_earlier_machine(&self, client: &mut dyn Client) {
        EmptyDaemon::retired(&self.api_version).serve_one(client).await;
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
