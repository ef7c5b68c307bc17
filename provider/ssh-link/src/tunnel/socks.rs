//! Serving a client of a tunnel's SOCKS5 proxy.

use std::{
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use fast_socks5::{
    ReplyError, Socks5Command,
    server::{Socks5ServerProtocol, states::CommandRead},
};
use tokio::time::timeout;

use super::{client::Client, plain::Relay, ports::SOCKS_USER, service::Service, traffic::Conversation};
use crate::{
    base::{Cause, digest},
    pool::Refusal,
    session::Request,
    spec::check_host,
};

/// A client that stalls would otherwise hold its descriptor for ever.
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);

pub struct SocksService {
    relay: Relay,
    /// Of the user and the password. The time that it takes to compare digests says nothing about the password.
    credentials: String,
}

type Asked<'a> = Socks5ServerProtocol<&'a mut dyn Client, CommandRead>;

impl SocksService {
    pub fn new(relay: Relay, password: &str) -> Self {
        Self { relay, credentials: digest([SOCKS_USER, password]) }
    }

    async fn handshake<'a>(&self, client: &'a mut dyn Client) -> Option<(Asked<'a>, Request)> {
        let is_ours = |user: String, password: String| digest([user, password]) == self.credentials;
        // The crate would show the password to a `log` logger. The plugin installs none.
        let (admitted, _) = Socks5ServerProtocol::accept_password_auth(client, is_ours).await.ok()?;
        let (asked, command, destination) = admitted.read_command().await.ok()?;
        let (host, port) = destination.into_string_and_port();
        let error = match command {
            // sshd ends the whole connection over a NUL in a name, and `ssh` reads port 0 as a socket's path.
            Socks5Command::TCPConnect if check_host(&host).is_err() || port == 0 => ReplyError::HostUnreachable,
            Socks5Command::TCPConnect => return Some((asked, Request::Tcp { host, port })),
            _ => ReplyError::CommandNotSupported,
        };
        let _ = asked.reply_error(&error).await;
        None
    }
}

#[async_trait::async_trait]
impl Service for SocksService {
    /// They need the password.
    fn admits_other_users(&self) -> bool {
        true
    }

    async fn serve(&self, client: &mut dyn Client, conversation: &Conversation<'_>) {
        // A client without the password never makes us dial.
        let Ok(Some((asked, request))) = timeout(HANDSHAKE_LIMIT, self.handshake(client)).await else { return };
        match self.relay.open(&request, conversation).await {
            Ok(lease) => {
                // SSH does not say from which address the host has connected.
                if let Ok(client) = asked.reply_success(SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0))).await {
                    self.relay.carry(client, lease, conversation).await;
                }
            }
            Err(refusal) => {
                let error = match &refusal {
                    Refusal::Declined { failure, .. } if failure.cause == Cause::Fatal => {
                        ReplyError::ConnectionNotAllowed
                    }
                    Refusal::Declined { .. } => ReplyError::HostUnreachable,
                    Refusal::Cancelled | Refusal::Unreachable(_) => ReplyError::GeneralFailure,
                };
                self.relay.reports.refused_by_proxy(&refusal);
                let _ = asked.reply_error(&error).await;
            }
        }
    }
}
