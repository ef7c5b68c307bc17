//! One local address of a tunnel, from its binding to its last client.

use std::{sync::Arc, time::Duration};

use tokio::{
    task::{JoinHandle, JoinSet},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use super::{
    LocalAddress, Role, TunnelReporter, listener::Listener, server::Server, service::Service, tls::Acceptor,
    traffic::Traffic,
};
use crate::base::Failure;

/// The engine kills a plugin 5 s after asking it to stop.
const DRAIN_LIMIT: Duration = Duration::from_secs(4);

pub struct BoundListener {
    pub server: Arc<Server>,
    stop: CancellationToken,
    accepting: JoinHandle<JoinSet<()>>,
}

impl BoundListener {
    pub fn open(
        address: &LocalAddress,
        service: Box<dyn Service>,
        tls: Option<Acceptor>,
        role: Role,
        reporter: Arc<dyn TunnelReporter>,
    ) -> Result<Self, Failure> {
        let (listener, membership) = Listener::bind(address, role)?;
        let server = Arc::new(Server { service, traffic: Traffic::default(), tls, membership, role, reporter });
        let stop = CancellationToken::new();
        let accepting = tokio::spawn(server.clone().accept(listener, stop.clone()));
        Ok(Self { server, stop, accepting })
    }

    /// Takes no more clients. Returns whether a sibling carries on.
    pub fn shut(&self) -> bool {
        let has_sibling = self.server.membership.leave();
        self.stop.cancel();
        has_sibling
    }

    pub async fn close(self) {
        let has_sibling = self.shut();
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
