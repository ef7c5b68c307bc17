//! A local address that leads, over SSH, to something on a host.

mod address;
mod docker_client;
mod listener;
mod member;
mod pipe;
mod plain_client;
mod pool;
mod redial;
mod service;
mod sharing;
mod tls;

use std::{sync::Arc, time::Duration};

use tokio::{
    task::{JoinHandle, JoinSet},
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

pub use self::{address::LocalAddress, tls::Certificates};
use self::{listener::Listener, pipe::Traffic, pool::Pool, service::Service};
use crate::{Dialer, Failure, Pins, Reporter, Target, spec::Connection};

/// The engine kills a plugin 5 s after asking it to stop.
const DRAIN_LIMIT: Duration = Duration::from_secs(4);
/// Long enough to serve a sibling's client that reached us just before we were cancelled.
const SIBLING_GRACE: Duration = Duration::from_millis(1500);

pub trait TunnelReporter: Reporter {
    /// Clients could not be served. Returns the text that a Docker client may be shown.
    fn gave_up(&self, failure: &Failure) -> String;
    /// The host is now treated as an empty Docker daemon.
    fn presumed_gone(&self, failure: &Failure);
}

#[derive(Clone)]
pub struct Settings {
    pub address: LocalAddress,
    /// Required for an address that uses TLS.
    pub certificates: Option<Certificates>,
    pub connection: Arc<Connection>,
    pub pins: Pins,
    pub target: Target,
    /// How long a client is held while we dial.
    pub reconnect: Duration,
    pub poll: Option<Duration>,
    /// If the host proves to be gone, act as an empty Docker daemon with this API version.
    pub api_version_if_gone: Option<String>,
    /// This process only stands in until an operation opens the tunnel, perhaps to a new machine. So it hands clients
    /// over to any sibling, and keeps no Docker connection beyond one request.
    pub stands_in: bool,
}

pub struct Tunnel {
    service: Arc<Service>,
    stop: CancellationToken,
    accepting: JoinHandle<JoinSet<()>>,
}

impl Tunnel {
    /// Binds the address and returns. SSH is dialled when the first client arrives.
    pub fn open(settings: Settings, dialer: Arc<Dialer>, reporter: Arc<dyn TunnelReporter>) -> Result<Self, Failure> {
        let tls = match &settings.certificates {
            _ if !settings.address.uses_tls() => None,
            Some(certificates) => Some(certificates.acceptor()?),
            None => {
                return Err(Failure::input("docker.listen", "is \"tcp\", but the certificates are missing from state"));
            }
        };
        let (listener, membership) = Listener::bind(&settings.address, settings.stands_in)?;
        let pool = Pool::new(settings, dialer, reporter);
        let service = Arc::new(Service { pool, traffic: Traffic::default(), tls, membership });
        let stop = CancellationToken::new();
        let accepting = tokio::spawn(service::accept(listener, service.clone(), stop.clone()));
        Ok(Self { service, stop, accepting })
    }

    /// Releases held clients, unless the tunnel has worked: then other providers may still finish their steps.
    pub fn cancel(&self) {
        let (pool, grace) = (
            self.service.pool.clone(),
            if self.service.membership.live_sibling().is_some() { SIBLING_GRACE } else { Duration::ZERO },
        );
        tokio::spawn(async move {
            sleep(grace).await;
            pool.cancel();
        });
    }

    pub async fn close(self) {
        let has_sibling = self.service.membership.leave();
        self.stop.cancel();
        let Ok(mut clients) = self.accepting.await else { return };
        // Another operation's clients may have reached us while the address led here.
        let deadline = Instant::now() + DRAIN_LIMIT;
        self.service.traffic.touch();
        while has_sibling && !clients.is_empty() && !self.service.traffic.is_quiet() && Instant::now() < deadline {
            sleep(Duration::from_millis(10)).await;
        }
        if has_sibling && Instant::now() >= deadline {
            self.service
                .pool
                .reporter
                .warn("closed in the middle of a request, which may have been another operation's");
        }
        clients.shutdown().await;
        self.service.pool.close();
    }
}
