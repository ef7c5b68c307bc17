//! A loopback port for one of the plugin's gRPC servers.

use std::{
    future::ready,
    io,
    net::{Ipv4Addr, SocketAddr},
};

use futures_util::{Stream, TryStreamExt};
use ssh_link::base::LocalUser;
use tokio::net::{TcpListener, TcpStream};
use tonic::transport::server::TcpIncoming;

/// A request can make us run a command, so the connections of other users are closed unread.
pub async fn listen() -> io::Result<(SocketAddr, impl Stream<Item = io::Result<TcpStream>>)> {
    LocalUser::prepare();
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    let clients = TcpIncoming::from(listener).with_nodelay(Some(true));
    Ok((address, clients.try_filter(|client| ready(LocalUser::of(client) == LocalUser::Trusted))))
}
