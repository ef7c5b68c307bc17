//! One TCP connect, and who it was that turned it down.

use std::{
    io::{self, ErrorKind},
    net::SocketAddr,
};

use socket2::{Domain, Socket, Type};
use tokio::net::{TcpStream, lookup_host};

use super::explain;
use crate::{base::Failure, formats::ssh_config::Bind};

pub struct Miss {
    pub address: SocketAddr,
    pub error: io::Error,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// We could not start from the address that ssh_config names.
    Bind,
    /// This system would not send the first packet.
    ThisMachine,
    /// ICMP's "port unreachable", which a closed TCP port never sends.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux tells"))]
    Firewall,
    Network,
}

impl Miss {
    pub fn was_refused(&self) -> bool {
        is_refusal(&self.error)
    }
}

fn is_refusal(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset)
}

/// The local addresses that `BindAddress` or `BindInterface` allows. `None` is any.
pub async fn sources(bind: Option<&Bind>) -> Result<Option<Vec<SocketAddr>>, Failure> {
    let found = match bind {
        None => return Ok(None),
        Some(Bind::Address(name)) => lookup_host((name.as_str(), 0)).await.map(Iterator::collect),
        Some(Bind::Interface(name)) => addresses_of_interface(name),
    };
    found.map(Some).map_err(|error| explain::cannot_bind(&error))
}

#[cfg(unix)]
fn addresses_of_interface(name: &str) -> io::Result<Vec<SocketAddr>> {
    let found = nix::ifaddrs::getifaddrs()?.filter(|entry| entry.interface_name == name).filter_map(|entry| {
        let address = entry.address?;
        let v4 = address.as_sockaddr_in().map(|v4| SocketAddr::from(*v4));
        v4.or(address.as_sockaddr_in6().filter(|v6| !v6.ip().is_unicast_link_local()).map(|v6| SocketAddr::from(*v6)))
    });
    Ok(found.collect())
}

#[cfg(not(unix))]
fn addresses_of_interface(_: &str) -> io::Result<Vec<SocketAddr>> {
    Err(ErrorKind::Unsupported.into())
}

pub async fn connect(address: SocketAddr, sources: Option<&[SocketAddr]>) -> Result<TcpStream, Miss> {
    let miss = |origin| move |error| Miss { address, error, origin };
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None).map_err(miss(Origin::ThisMachine))?;
    if let Some(sources) = sources {
        let source = sources.iter().find(|source| source.is_ipv4() == address.is_ipv4());
        let source = source.ok_or(ErrorKind::AddrNotAvailable.into());
        source.and_then(|source| socket.bind(&(*source).into())).map_err(miss(Origin::Bind))?;
    }
    socket.set_nonblocking(true).map_err(miss(Origin::ThisMachine))?;
    #[cfg(target_os = "linux")]
    icmp::record(&socket, address, true);
    match socket.connect(&address.into()) {
        Err(error) if is_refusal(&error) => return Err(miss(Origin::Network)(error)),
        Err(error) if !is_under_way(&error) => return Err(miss(Origin::ThisMachine)(error)),
        _ => {}
    }
    let stream = TcpStream::from_std(socket.into()).map_err(miss(Origin::ThisMachine))?;
    let ended = stream.writable().await.and_then(|()| stream.take_error());
    match ended.unwrap_or_else(Some) {
        #[cfg(target_os = "linux")]
        Some(error) if is_refusal(&error) && icmp::was_received(&stream) => Err(miss(Origin::Firewall)(error)),
        Some(error) => Err(miss(Origin::Network)(error)),
        // Retrying a closed loopback port can connect a socket to itself.
        None if stream.local_addr().ok() == Some(address) => {
            Err(miss(Origin::Network)(ErrorKind::ConnectionRefused.into()))
        }
        None => {
            // Left on, it would let one stray ICMP message end a sound connection.
            #[cfg(target_os = "linux")]
            icmp::record(&stream, address, false);
            let _ = stream.set_nodelay(true);
            Ok(stream)
        }
    }
}

fn is_under_way(error: &io::Error) -> bool {
    #[cfg(unix)]
    return error.raw_os_error() == Some(nix::libc::EINPROGRESS);
    #[cfg(not(unix))]
    return error.kind() == ErrorKind::WouldBlock;
}

/// A reject by ICMP and a closed port's reset give the same error. Only the first leaves an entry in the error queue.
#[cfg(target_os = "linux")]
mod icmp {
    use std::{
        net::SocketAddr,
        os::fd::{AsFd, AsRawFd},
    };

    use nix::sys::socket::{MsgFlags, recv, setsockopt, sockopt};

    pub fn record(socket: &impl AsFd, peer: SocketAddr, on: bool) {
        let _ = match peer {
            SocketAddr::V4(_) => setsockopt(socket, sockopt::Ipv4RecvErr, &on),
            SocketAddr::V6(_) => setsockopt(socket, sockopt::Ipv6RecvErr, &on),
        };
    }

    pub fn was_received(socket: &impl AsRawFd) -> bool {
        recv(socket.as_raw_fd(), &mut [0], MsgFlags::MSG_ERRQUEUE | MsgFlags::MSG_DONTWAIT).is_ok()
    }
}
