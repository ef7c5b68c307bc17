//! A local address that leads, over SSH, to something on a host.

mod address;
mod docker_client;
mod listener;
mod member;
mod pipe;
mod plain_client;
mod pool;
mod redial;
mod sharing;
mod tls;

use std::{sync::Arc, time::Duration};

use tokio::{
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

pub use self::{address::LocalAddress, tls::Certificates};
use self::{
    listener::{Client, Listener},
    pipe::Traffic,
    pool::Pool,
    sharing::Membership,
};
use crate::{Dialer, Failure, Pins, Reporter, Target, spec::Connection, target::Kind};

/// The engine kills a plugin 5 s after asking it to stop.
const DRAIN_LIMIT: Duration = Duration::from_secs(4);
/// Long enough to serve a sibling's client that reached us just before we were cancelled.
const SIBLING_GRACE: Duration = Duration::from_millis(1500);
const TLS_HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub trait TunnelReporter: Reporter {
    /// Clients could not be served. Returns the text that a Docker client may be shown.
    fn gave_up(&self, failure: &Failure) -> String;
    /// The host is now treated as an empty Docker daemon.
    fn presumed_gone(&self, failure: &Failure);
}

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
}

pub struct Tunnel {
    membership: Membership,
    pool: Arc<Pool>,
    traffic: Arc<Traffic>,
    stop: CancellationToken,
    accepting: tokio::task::JoinHandle<JoinSet<()>>,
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
        let (listener, membership) = Listener::bind(&settings.address)?;
        let pool = Pool::new(settings, dialer, reporter);
        let (traffic, stop) = (Arc::<Traffic>::default(), CancellationToken::new());
        let accepting = tokio::spawn(accept(
            listener,
            Arc::new(Service { pool: pool.clone(), traffic: traffic.clone(), tls }),
            stop.clone(),
        ));
        Ok(Self { membership, pool, traffic, stop, accepting })
    }

    /// Releases held clients, unless the tunnel has worked: then other providers may still finish their steps.
    pub fn cancel(&self) {
        let (pool, grace) =
            (self.pool.clone(), if self.membership.live_sibling().is_some() { SIBLING_GRACE } else { Duration::ZERO });
        tokio::spawn(async move {
            sleep(grace).await;
            pool.cancel();
        });
    }

    pub async fn close(self) {
        let has_sibling = self.membership.leave();
        self.stop.cancel();
        let Ok(mut clients) = self.accepting.await else { return };
        // Another operation's clients may have reached us while the address led here.
        let deadline = Instant::now() + DRAIN_LIMIT;
        self.traffic.touch();
        while has_sibling && !clients.is_empty() && !self.traffic.is_quiet() && Instant::now() < deadline {
            sleep(Duration::from_millis(10)).await;
        }
        clients.shutdown().await;
        self.pool.close();
    }
}

/// Returns the clients that are still being served.
async fn accept(mut listener: Listener, service: Arc<Service>, stop: CancellationToken) -> JoinSet<()> {
    let mut clients = JoinSet::new();
    let stopped = async {
        stop.cancelled().await;
        // One more look at the sockets, for a client that connected just now.
        sleep(Duration::from_millis(1)).await;
    };
    tokio::pin!(stopped);
    loop {
        tokio::select! {
            biased;
            Some(_) = clients.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok(client) => drop(clients.spawn(service.clone().serve(client))),
                Err(_) if stop.is_cancelled() => return clients,
                // Most likely out of descriptors, until a client leaves.
                Err(_) => sleep(ACCEPT_RETRY).await,
            },
            () = &mut stopped => return clients,
        }
    }
}

struct Service {
    pool: Arc<Pool>,
    traffic: Arc<Traffic>,
    tls: Option<TlsAcceptor>,
}

impl Service {
    async fn serve(self: Arc<Self>, mut client: Box<dyn Client>) {
        if let Some(tls) = &self.tls {
            // A client without the certificate gets a TLS alert, and never makes us dial.
            let Ok(Ok(secured)) = timeout(TLS_HANDSHAKE_LIMIT, tls.accept(client)).await else { return };
            client = Box::new(secured);
        }
        match &self.pool.settings.target.0 {
            Kind::Docker(daemon) => docker_client::serve(client.as_mut(), &self.pool, daemon, &self.traffic).await,
            Kind::Plain(_) => plain_client::serve(client.as_mut(), &self.pool, &self.traffic).await,
        }
    }
}
