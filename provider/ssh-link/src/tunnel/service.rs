//! Taking clients from the listener, and passing each to whatever serves it.

use std::{io, sync::Arc, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::{
    docker_client,
    listener::{Client, Entrance, Listener},
    pipe::Traffic,
    plain_client,
    pool::Pool,
    sharing::{HAND_OVER, Membership},
};
use crate::{session::Duplex, target::Kind};

const TLS_HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// Returns the clients that are still being served.
pub async fn accept(mut listener: Listener, service: Arc<Service>, stop: CancellationToken) -> JoinSet<()> {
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
                Ok((client, entrance)) => drop(clients.spawn(service.clone().serve(client, entrance))),
                Err(_) if stop.is_cancelled() => return clients,
                // Most likely out of descriptors, until a client leaves.
                Err(_) => sleep(ACCEPT_RETRY).await,
            },
            () = &mut stopped => return clients,
        }
    }
}

pub struct Service {
    pub pool: Arc<Pool>,
    pub traffic: Traffic,
    pub tls: Option<TlsAcceptor>,
    pub membership: Membership,
}

impl Service {
    async fn serve(self: Arc<Self>, mut client: Box<dyn Client>, entrance: Entrance) {
        match entrance {
            Entrance::Sibling if client.read_u8().await.ok() != Some(HAND_OVER) => return,
            Entrance::Shared if self.pool.settings.stands_in => {
                if let Some(mut sibling) = self.membership.call_sibling().await
                    && sibling.write_u8(HAND_OVER).await.is_ok()
                {
                    if relay(client.as_mut(), &mut sibling).await.is_err() {
                        client.abort();
                    }
                    return;
                }
            }
            _ => {}
        }
        if let Some(tls) = &self.tls {
            // A client without the certificate gets a TLS alert, and never makes us dial.
            let Ok(Ok(secured)) = timeout(TLS_HANDSHAKE_LIMIT, tls.accept(client)).await else { return };
            client = Box::new(secured);
        }
        let mut serving = Unfinished { client, finished: false };
        match &self.pool.settings.target.0 {
            Kind::Docker(daemon) => {
                docker_client::serve(serving.client.as_mut(), &self.pool, daemon, &self.traffic).await;
            }
            Kind::Plain(_) => plain_client::serve(serving.client.as_mut(), &self.pool, &self.traffic).await,
        }
        serving.finished = true;
    }
}

/// A client whose tunnel closes under it gets an error, and not what looks like the end of its data.
struct Unfinished {
    client: Box<dyn Client>,
    finished: bool,
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        if !self.finished {
            self.client.abort();
        }
    }
}

async fn relay(client: &mut dyn Client, sibling: &mut impl Duplex) -> io::Result<()> {
    if cfg!(unix) {
        return tokio::io::copy_bidirectional(client, sibling).await.map(drop);
    }
    // A named pipe cannot pass a half-close on, so the end of either direction ends both.
    let ((mut from_client, mut to_client), (mut from_sibling, mut to_sibling)) =
        (tokio::io::split(client), tokio::io::split(sibling));
    tokio::select! {
        sent = tokio::io::copy(&mut from_client, &mut to_sibling) => sent.map(drop),
        received = tokio::io::copy(&mut from_sibling, &mut to_client) => received.map(drop),
    }
}
