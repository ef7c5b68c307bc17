//! A network of scripted hosts, for the real dialer to log in to.

use std::{
    collections::HashMap,
    future::pending,
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::{Value as Json, json};
use tokio::time::sleep;
use tokio_util::task::TaskTracker;

use super::{
    Attempt, Dialer,
    network::{Handshake, Network},
};
use crate::{
    base::{Cause, Failure, Stage, lock},
    route::Hop,
    session::{
        Duplex, Request, Session,
        fake::{FakeTransport, host_key},
    },
    spec::Connection,
};

pub const LOGIN_TAKES: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Sshd {
    #[default]
    Up,
    Refusing,
    Silent,
    RejectingLogins,
    StallingLogins,
}

#[derive(Clone, Default)]
pub struct Host {
    pub sshd: Sshd,
    /// Names its host key, as in [`host_key`].
    pub key: u8,
    pub exit_status: u32,
    pub connects: usize,
    /// How often it was sent credentials.
    pub logins: usize,
    pub sessions: Vec<Arc<FakeTransport>>,
}

/// Every name is a host, which is up until the test says otherwise.
#[derive(Clone, Default)]
pub struct FakeNetwork {
    hosts: Arc<Mutex<HashMap<String, Host>>>,
    logging_in: TaskTracker,
}

/// A connection that reads none of this machine's files.
pub fn connection(host: &str, more: &Json) -> Arc<Connection> {
    let mut fields = json!({"host": host, "sshConfigPath": "none", "knownHostsPath": "/dev/null"});
    fields.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let mut connection: Connection = serde_json::from_value(fields).unwrap();
    for hop in connection.jump_hosts.iter_mut().flatten().chain([&mut connection.target]) {
        hop.agent_socket_path = Some("/no/agent".into());
    }
    Arc::new(connection)
}

impl FakeNetwork {
    pub fn dialer(&self) -> Arc<Dialer> {
        Arc::new(Dialer::on(Arc::new(self.clone())))
    }

    pub fn change(&self, name: &str, change: impl FnOnce(&mut Host)) -> Host {
        let mut hosts = lock(&self.hosts);
        let host = hosts.entry(name.into()).or_default();
        change(host);
        host.clone()
    }

    pub fn host(&self, name: &str) -> Host {
        self.change(name, |_| {})
    }

    pub fn set(&self, name: &str, sshd: Sshd) {
        self.change(name, |host| host.sshd = sshd);
    }

    pub fn logins_under_way(&self) -> usize {
        self.logging_in.len()
    }
}

#[async_trait::async_trait]
impl Network for FakeNetwork {
    async fn connect(&self, hop: &Hop, via: Option<&Session>, attempt: &Attempt) -> Result<Box<dyn Duplex>, Failure> {
        let sshd = self.change(&hop.host, |host| host.connects += 1).sshd;
        attempt.trace.enter(&hop.place, Stage::Connect);
        if let Some(via) = via {
            let request = Request::Tcp { host: hop.host.clone(), port: hop.port };
            via.open_or_retire(&request, 0).await.map_err(|error| via.explain(&request, &error))?;
        }
        match sshd {
            Sshd::Refusing => Err(Failure::new(Stage::Connect, Cause::Refused, "connection refused")),
            Sshd::Silent => pending().await,
            _ => Ok(Box::new(tokio::io::empty()) as Box<dyn Duplex>),
        }
    }

    async fn log_in(&self, _: Box<dyn Duplex>, handshake: &mut Handshake<'_>) -> Result<Session, Failure> {
        let (hosts, logging_in) = (self.hosts.clone(), self.logging_in.clone());
        let (hop, trace) = (handshake.hop, &handshake.attempt.trace);
        let (_turn, _under_way) = (handshake.take_turn().await, logging_in.token());
        let Host { sshd, key, exit_status, .. } = lock(&hosts)[&hop.host];
        trace.enter(&hop.place, Stage::HostKey);
        handshake.trust.judge(&host_key(key), trace)?;

        trace.enter(&hop.place, Stage::Login);
        lock(&hosts).get_mut(&hop.host).unwrap().logins += 1;
        sleep(if sshd == Sshd::StallingLogins { Duration::MAX } else { LOGIN_TAKES }).await;
        if sshd == Sshd::RejectingLogins {
            return Err(Failure::new(Stage::Login, Cause::Rejected, "the server accepted none of our keys"));
        }
        let transport = Arc::<FakeTransport>::default();
        transport.script().exit_status = Some(exit_status);
        lock(&hosts).get_mut(&hop.host).unwrap().sessions.push(transport.clone());
        Ok(Session::new(transport, hop.place.clone(), hop.peer(String::new(), host_key(key))))
    }
}
