//! Taking clients from the listener, and passing each to the tunnel's service or to a sibling.

use std::{
    io,
    sync::{Arc, Once},
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    TunnelReporter,
    client::Client,
    listener::{Arrival, Listener},
    service::Service,
    sharing::{HAND_OVER, Membership, Role},
    tls::Acceptor,
    traffic::Traffic,
};
use crate::{
    base::{LocalUser, Stage, describe, descriptors, hint, text},
    session::Duplex,
};

const TLS_HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
/// Nothing announces that a descriptor has become free.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub struct Server {
    pub service: Box<dyn Service>,
    pub traffic: Traffic,
    pub tls: Option<Acceptor>,
    pub membership: Membership,
    pub role: Role,
    pub reporter: Arc<dyn TunnelReporter>,
}

impl Server {
    /// Returns the clients that are still being served.
    pub async fn accept(self: Arc<Self>, mut listener: Listener, stop: CancellationToken) -> JoinSet<()> {
        let (mut clients, mut has_warned, first_stranger) = (JoinSet::new(), false, Once::new());
        let mut deleted = self.membership.deletion();
        let stopped = async {
            stop.cancelled().await;
            // One more look at the sockets, for a client that connected just now.
            sleep(Duration::from_millis(1)).await;
        };
        tokio::pin!(stopped);
        loop {
            tokio::select! {
                biased;
                Some(_) = clients.join_next() => {
                    // A busy tunnel at its limit fails to accept again and again, and says so once.
                    has_warned &= !clients.is_empty();
                }
                accepted = listener.accept() => match accepted {
                    Ok((client, _)) if !self.admits(client.as_ref(), &first_stranger) => client.abort(),
                    Ok((client, arrival)) => drop(clients.spawn(self.clone().serve(client, arrival))),
                    Err(_) if stop.is_cancelled() => return clients,
                    Err(error) => {
                        if descriptors::ran_out(&error) && !std::mem::replace(&mut has_warned, true) {
                            let failure = descriptors::failure(Stage::Connect);
                            self.reporter.warn(&text!("new clients have to wait: {}", &failure));
                        }
                        sleep(ACCEPT_RETRY).await;
                    }
                },
                () = &mut stopped => return clients,
                () = &mut deleted, if !stop.is_cancelled() => {
                    deleted = if self.restore(&mut listener) { self.membership.deletion() } else { Box::pin(std::future::pending()) };
                }
            }
        }
    }

    /// Only the `first` client that is turned away gets a warning.
    fn admits(&self, client: &dyn Client, first: &Once) -> bool {
        if self.tls.is_some() || self.service.admits_other_users() {
            return true;
        }
        let who = match client.user() {
            LocalUser::Trusted => return true,
            LocalUser::Other(uid) => text!("another user of this machine (uid {})", uid),
            // It has only looked whether the port is open.
            LocalUser::Unknown if !client.has_something_to_say() => return false,
            LocalUser::Unknown => {
                "a user who cannot be told, since it has closed already or is not on this machine".into()
            }
        };
        first.call_once(|| {
            let hint = hint!("if that client is yours, such as a container, set `allowOtherUsers: true` on the tunnel");
            self.reporter.warn(&hint.below(text!("it has turned away a client of {}.", who)));
        });
        false
    }

    /// Returns whether the address works again.
    fn restore(&self, listener: &mut Listener) -> bool {
        let restored = self.membership.rejoin().map(|own| listener.replace_own(own));
        self.reporter.warn(&match &restored {
            Ok(()) => hint!("keep whatever cleans /tmp away from /tmp/pulumi-ssh-* while Pulumi runs").below(
                "its socket under /tmp was deleted, and has been made again. A client that came in between may have \
                 been turned away.",
            ),
            Err(error) => hint!("run the operation again, which makes the socket afresh")
                .below(text!("its socket under /tmp was deleted, and could not be made again: {}", describe(error))),
        });
        restored.is_ok()
    }

    async fn serve(self: Arc<Self>, mut client: Box<dyn Client>, arrival: Arrival) {
        match arrival {
            Arrival::FromSibling if client.read_u8().await.ok() != Some(HAND_OVER) => return,
            Arrival::AtSharedAddress if self.role != Role::Operation => {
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
        if let Some(acceptor) = &self.tls {
            // A client without the certificate gets a TLS alert, and never makes us dial.
            let handshake = timeout(TLS_HANDSHAKE_LIMIT, Box::pin(acceptor.tls.accept(client)));
            let Ok(Ok(mut secured)) = handshake.await else { return };
            if acceptor.is_for_an_earlier_machine(&secured) {
                return self.service.serve_for_an_earlier_machine(&mut secured).await;
            }
            client = Box::new(secured);
        }
        // A client whose tunnel closes under it gets an error, and not what looks like the end of its data.
        let mut unfinished = scopeguard::guard(client, |client| client.abort());
        self.service.serve(unfinished.as_mut(), &self.traffic.conversation()).await;
        scopeguard::ScopeGuard::into_inner(unfinished);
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
