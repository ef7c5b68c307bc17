//! Local addresses that lead, over one SSH login, to things on a host or behind it.

mod address;
mod bound_listener;
mod client;
mod copier;
mod docker;
mod docker_address;
mod listener;
mod login;
mod plain;
mod ports;
mod reports;
mod server;
mod service;
mod settings;
mod sharing;
mod socks;
mod tls;
mod traffic;

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::future::join_all;
use tokio::time::sleep;

pub use self::{
    address::LocalAddress,
    docker_address::{DockerAddress, MAX_RETIRED},
    ports::{Ports, SocksPort},
    reports::TunnelReporter,
    settings::Settings,
    sharing::Role,
    tls::Certificates,
};
use self::{
    bound_listener::BoundListener,
    docker::{DockerService, EmptyDaemon},
    login::Login,
    plain::{PlainService, Relay},
    reports::Reports,
    service::Service,
    socks::SocksService,
    tls::Acceptor,
};
use crate::{
    base::{Failure, LocalUser, text},
    connect::Dialer,
    pool::Pool,
    session::Request,
    wait::TargetKind,
};

/// Long enough to serve a sibling's client that reached us just before we were cancelled.
const SIBLING_GRACE: Duration = Duration::from_millis(1500);

pub struct Tunnel {
    listeners: Vec<BoundListener>,
    /// For everything but Docker.
    pool: Arc<Pool>,
    /// It takes a session only once Docker has answered on it, which the other ports must not wait for.
    docker_pool: Option<Arc<Pool>>,
    reports: Reports,
    role: Role,
    reconnect_in_preview: Option<Duration>,
    /// Shared with the [`Login`].
    limit_in_preview: Arc<OnceLock<Duration>>,
    /// Shared with the [`DockerService`].
    is_vm_being_deleted: Arc<AtomicBool>,
}

impl Tunnel {
    /// Binds the addresses and returns. SSH is dialled when the first client arrives.
    pub fn open(settings: Settings, dialer: Arc<Dialer>, reporter: Arc<dyn TunnelReporter>) -> Result<Self, Failure> {
        LocalUser::prepare();
        let has_two_pools = settings.target.is_docker() && !settings.ports.is_empty();
        let login = Arc::new(Login {
            settings,
            dialer,
            reporter: reporter.clone(),
            limit_in_preview: Arc::default(),
            shared: has_two_pools.then(Arc::default),
        });
        let mut tunnel = Self {
            listeners: Vec::new(),
            pool: Pool::new(login.clone(), login.settings.reconnect),
            docker_pool: None,
            reports: Reports::new(reporter),
            role: login.settings.role,
            reconnect_in_preview: login.settings.reconnect_in_preview,
            limit_in_preview: login.limit_in_preview.clone(),
            is_vm_being_deleted: Arc::default(),
        };
        let opened = tunnel.open_target(&login).and_then(|()| tunnel.open_ports(&login));
        if let Err(failure) = opened.and_then(|()| tunnel.open_empty_daemons(&login)) {
            for listener in &tunnel.listeners {
                listener.shut();
            }
            return Err(failure);
        }
        Ok(tunnel)
    }

    fn open_empty_daemons(&mut self, login: &Login) -> Result<(), Failure> {
        let Settings { retired, upcoming, docker_api_version, .. } = &login.settings;
        let role = self.role;
        let listen = |at: &DockerAddress, daemon| {
            BoundListener::open(&at.address, Box::new(daemon), acceptor(at)?, role, login.reporter.clone())
        };
        if let Some(at) = upcoming {
            self.listeners.push(listen(at, EmptyDaemon::upcoming(docker_api_version))?);
        }
        for at in retired {
            // It is seldom needed, so a port that another program has taken by now is no reason to fail.
            match listen(at, EmptyDaemon::retired(docker_api_version)) {
                Ok(listener) => self.listeners.push(listener),
                Err(failure) => login.reporter.debug(&text!("an earlier machine's address stays closed: {}", &failure)),
            }
        }
        Ok(())
    }

    fn open_target(&mut self, login: &Arc<Login>) -> Result<(), Failure> {
        let (settings, reporter) = (&login.settings, login.reporter.clone());
        let service: Box<dyn Service> = match settings.target.main.clone() {
            None => return Ok(()),
            Some(TargetKind::Plain(request)) => self.plain_service(request, settings),
            Some(TargetKind::Docker(daemon)) => {
                let service =
                    DockerService::new(login.clone(), daemon, self.reports.beside(), self.is_vm_being_deleted.clone());
                self.docker_pool = Some(service.pool.clone());
                Box::new(service)
            }
        };
        let tls = acceptor(&settings.docker_address())?;
        self.listeners.push(BoundListener::open(&settings.address, service, tls, self.role, reporter)?);
        Ok(())
    }

    fn open_ports(&mut self, login: &Login) -> Result<(), Failure> {
        let (settings, reporter) = (&login.settings, &login.reporter);
        let mut services: Vec<(&LocalAddress, Box<dyn Service>)> = Vec::new();
        for (name, address) in &settings.ports.forwards {
            if let Some(request) = settings.target.forwards.get(name).cloned() {
                services.push((address, self.plain_service(request, settings)));
            }
        }
        if let Some(SocksPort { address, password }) = &settings.ports.socks {
            services.push((address, Box::new(SocksService::new(self.relay(), password))));
        }
        for (address, service) in services {
            self.listeners.push(BoundListener::open(address, service, None, self.role, reporter.clone())?);
        }
        Ok(())
    }

    fn plain_service(&self, request: Request, settings: &Settings) -> Box<dyn Service> {
        Box::new(PlainService { relay: self.relay(), request, admits_other_users: settings.allows_other_users })
    }

    fn relay(&self) -> Relay {
        Relay { pool: self.pool.clone(), reports: self.reports.beside() }
    }

    fn pools(&self) -> impl Iterator<Item = &Arc<Pool>> {
        self.docker_pool.iter().chain([&self.pool])
    }

    /// The operation has turned out to be a preview.
    pub fn serve_a_preview(&self) {
        if let Some(limit) = self.reconnect_in_preview {
            let _ = self.limit_in_preview.set(limit);
            self.pools().for_each(|pool| pool.hurry());
        }
    }

    /// While this is set, the empty daemon answers for Docker, so that a VM which is broken can be deleted too.
    pub fn set_vm_is_being_deleted(&self, is_being_deleted: bool) {
        self.is_vm_being_deleted.store(is_being_deleted, Ordering::Relaxed);
    }

    /// Releases held clients, unless the tunnel has worked: then other providers may still finish their steps.
    pub fn cancel(&self) {
        let pools: Vec<_> = self.pools().map(Arc::downgrade).collect();
        let has_sibling = self.listeners.iter().any(|listener| listener.server.membership.live_sibling().is_some());
        tokio::spawn(async move {
            sleep(if has_sibling { SIBLING_GRACE } else { Duration::ZERO }).await;
            pools.iter().filter_map(std::sync::Weak::upgrade).for_each(|pool| pool.cancel());
        });
    }

    pub async fn close(self) {
        join_all(self.listeners.into_iter().map(BoundListener::close)).await;
    }
}

fn acceptor(at: &DockerAddress) -> Result<Option<Acceptor>, Failure> {
    match &at.certificates {
        _ if !at.address.uses_tls() => Ok(None),
        Some(certificates) => certificates.acceptor().map(Some),
        None => Err(Failure::input("docker.listen", "is \"tcp\", but the certificates are missing from state")),
    }
}
