//! The local end of a tunnel.

use std::{
    io::{self, ErrorKind},
    net::Ipv4Addr,
    time::Duration,
};

use tokio::net::{TcpListener, TcpSocket, TcpStream, UnixListener, UnixStream};

use super::{LocalAddress, address::Kind, folder::Membership};
use crate::{Cause, Failure, Stage, failure::describe, session::Duplex};

const BACKLOG: u32 = 1024;

pub trait Client: Duplex {
    /// Makes the coming close look like an error to the client, where the socket can signal one.
    fn abort(&self) {}
}

impl Client for UnixStream {}

impl Client for TcpStream {
    fn abort(&self) {
        let _ = socket2::SockRef::from(self).set_linger(Some(Duration::ZERO));
    }
}

pub struct Listener {
    /// For a TCP tunnel, this only shows siblings that we are alive.
    socket: UnixListener,
    port: Option<TcpListener>,
}

impl Listener {
    pub fn bind(address: &LocalAddress) -> Result<(Self, Membership), Failure> {
        let cannot_listen = |error: &io::Error| {
            Failure::new(Stage::Input, Cause::Fatal, format!("cannot listen on {}: {}", address.url(), describe(error)))
        };
        let (membership, socket) = Membership::join(address.folder()).map_err(|error| {
            cannot_listen(&error).hint(format!(
                "once no other operation on this stack is running, remove {}",
                address.folder().display()
            ))
        })?;
        let port = match address.kind {
            Kind::Unix => None,
            Kind::Tcp { port } => Some(share_port(port, &membership).map_err(|error| {
                membership.leave();
                cannot_listen(&error).hint(match error.kind() {
                    ErrorKind::AddrInUse => {
                        format!("stop what is using port {port}, or set `localPort` to another and run a plain `up`")
                    }
                    _ => "set `localPort` to a port above 1023 and run a plain `up`".into(),
                })
            })?),
        };
        Ok((Self { socket, port }, membership))
    }

    pub async fn accept(&self) -> io::Result<Box<dyn Client>> {
        let Some(port) = &self.port else { return Ok(Box::new(self.socket.accept().await?.0)) };
        loop {
            tokio::select! {
                accepted = port.accept() => {
                    let (client, _) = accepted?;
                    let _ = client.set_nodelay(true);
                    return Ok(Box::new(client));
                }
                sibling = self.socket.accept() => drop(sibling?),
            }
        }
    }
}

/// Siblings share a port with `SO_REUSEPORT`. That would share it with a stranger too, so a plain bind comes first.
fn share_port(port: u16, membership: &Membership) -> io::Result<TcpListener> {
    let bind = |shared| {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.set_reuseport(shared)?;
        socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
        Ok::<_, io::Error>(socket)
    };
    let had_sibling = membership.live_sibling().is_some();
    if let Err(error) = bind(false)
        && !had_sibling
        && membership.live_sibling().is_none()
    {
        return Err(error);
    }
    bind(true)?.listen(BACKLOG)
}
