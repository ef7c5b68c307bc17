//! A local address that leads, over SSH, to something on a host.

mod address;
mod client;
mod copier;
mod docker;
mod listener;
mod login;
mod plain;
mod reports;
mod server;
mod service;
mod settings;
mod sharing;
mod tls;
mod traffic;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use tokio::{
    task::{JoinHandle, JoinSet},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

pub use self::{address::LocalAddress, reports::TunnelReporter, settings::Settings, sharing::Role, tls::Certificates};
use self::{
    docker::DockerService, listener::Listener, login::Login, plain::PlainService, server::Server, service::Service,
    traffic::Traffic,
};
use crate::{base::Failure, connect::Dialer, wait::TargetKind};

/// The engine kills a plugin 5 s after asking it to stop.
const DRAIN_LIMIT: Duration = Duration::from_secs(4);
/// Long enough to serve a sibling's client that reached us just before we were cancelled.
const SIBLING_GRACE: Duration = Duration::from_millis(1500);

pub struct Tunnel {
    server: Arc<Server>,
    reconnect_in_preview: Option<Duration>,
    /// Shared with the [`Login`].
    limit_in_preview: Arc<OnceLock<Duration>>,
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
        let (listener, membership) = Listener::bind(&settings.address, settings.role)?;
        let (role, target, reconnect_in_preview) =
            (settings.role, settings.target.0.clone(), settings.reconnect_in_preview);
        let limit_in_preview = Arc::<OnceLock<_>>::default();
        let login = Login { settings, dialer, reporter: reporter.clone(), limit_in_preview: limit_in_preview.clone() };
        let service: Box<dyn Service> = match target {
            TargetKind::Docker(daemon) => Box::new(DockerService::new(login, daemon)),
            TargetKind::Plain(request) => Box::new(PlainService::new(login, request)),
        };
        let server = Arc::new(Server { service, traffic: Traffic::default(), tls, membership, role, reporter });
        let stop = CancellationToken::new();
        let accepting = tokio::spawn(server.clone().accept(listener, stop.clone()));
        Ok(Self { server, reconnect_in_preview, limit_in_preview, stop, accepting })
    }

    /// The operation has turned out to be a preview.
    pub fn serve_a_preview(&self) {
        if let Some(limit) = self.reconnect_in_preview {
            let _ = self.limit_in_preview.set(limit);
            self.server.service.pool().hurry();
        }
    }

    /// For an operation that moves Docker's resources to a new machine. The deletes that follow are meant for the old
    /// copies, but would hit the new ones of the same name. So they are answered here, and not sent.
    pub fn ignore_deletes_by_name(&self) {
        self.server.service.ignore_deletes_by_name();
    }

    /// Releases held clients, unless the tunnel has worked: then other providers may still finish their steps.
    pub fn cancel(&self) {
        let pool = Arc::downgrade(self.server.service.pool());
        let grace = if self.server.membership.live_sibling().is_some() { SIBLING_GRACE } else { Duration::ZERO };
        tokio::spawn(async move {
            sleep(grace).await;
            pool.upgrade().inspect(|pool| pool.cancel());
        });
    }

    pub async fn close(self) {
        let has_sibling = self.server.membership.leave();
        self.stop.cancel();
        let Ok(mut clients) = self.accepting.await else { return };
        // Another operation's clients may have reached us while the address led here.
        if has_sibling {
            tokio::select! {
                () = async { while clients.join_next().await.is_some() {} } => {}
                () = self.server.traffic.fallen_quiet() => {}
                () = sleep(DRAIN_LIMIT) => {
                    let warning = "closed in the middle of a request, which may have been another operation's";
                    self.server.reporter.warn(&warning.into());
                }
            }
        }
        clients.shutdown().await;
    }
}
