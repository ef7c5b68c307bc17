//! Telling which user of this machine is at the other end of a loopback connection.

use tokio::net::TcpStream;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux can tell"))]
pub enum LocalUser {
    /// Our own user or the administrator. So is everyone where the system cannot tell.
    Trusted,
    Other(u32),
    /// The client has closed its socket, or has none on this machine.
    Unknown,
}

impl LocalUser {
    /// Takes the one descriptor that asking needs, while there are some to take.
    pub fn prepare() {
        #[cfg(target_os = "linux")]
        std::sync::LazyLock::force(&linux::SOCKET_TABLE);
    }

    #[cfg(target_os = "linux")]
    pub fn of(client: &TcpStream) -> Self {
        let Some(table) = &*linux::SOCKET_TABLE else { return Self::Trusted };
        let ends = client.peer_addr().ok().zip(client.local_addr().ok());
        match ends.and_then(|(theirs, ours)| super::lock(table).owner(theirs, ours)) {
            Some(uid) if uid == 0 || uid == nix::unistd::geteuid().as_raw() => Self::Trusted,
            Some(uid) => Self::Other(uid),
            None => Self::Unknown,
        }
    }

    #[cfg(not(target_os = "linux"))]
    pub fn of(_client: &TcpStream) -> Self {
        Self::Trusted
    }
}

/// The messages are those of sock_diag(7).
#[cfg(target_os = "linux")]
mod linux {
    use std::{
        net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
        os::fd::{AsRawFd, OwnedFd},
        sync::{LazyLock, Mutex},
    };

    use bytes::BufMut;
    use nix::sys::socket::{AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, socket};

    const REQUEST_BYTES: u32 = 72;
    const SOCK_DIAG_BY_FAMILY: u16 = 20;
    const NLM_F_REQUEST: u16 = 1;
    const AF_INET: u8 = 2;
    const IPPROTO_TCP: u8 = 6;
    /// Places in the reply.
    const KIND_AT: usize = 4;
    const DESTINATION_PORT_AT: usize = 22;
    const UID_AT: usize = 80;
    const INODE_AT: usize = 84;

    /// `None` in a sandbox that cannot name the owner of even our own connection.
    pub static SOCKET_TABLE: LazyLock<Option<Mutex<SocketTable>>> = LazyLock::new(|| {
        let protocol = SockProtocol::NetlinkSockDiag;
        let table =
            SocketTable(socket(AddressFamily::Netlink, SockType::Datagram, SockFlag::SOCK_CLOEXEC, protocol).ok()?);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).ok()?;
        let own = TcpStream::connect(listener.local_addr().ok()?).ok()?;
        let owner = table.owner(own.local_addr().ok()?, own.peer_addr().ok()?)?;
        (owner == nix::unistd::geteuid().as_raw()).then(|| Mutex::new(table))
    });

    pub struct SocketTable(OwnedFd);

    impl SocketTable {
        /// The user id of the open socket at `source` that is connected to `destination`.
        pub fn owner(&self, source: SocketAddr, destination: SocketAddr) -> Option<u32> {
            let (SocketAddr::V4(source), SocketAddr::V4(destination)) = (source, destination) else { return None };
            let mut request = Vec::new();
            request.put_u32_ne(REQUEST_BYTES);
            request.put_u16_ne(SOCK_DIAG_BY_FAMILY);
            request.put_u16_ne(NLM_F_REQUEST);
            request.put_u64(0); // No sequence number or port id.
            request.put_slice(&[AF_INET, IPPROTO_TCP, 0, 0]);
            request.put_u32(u32::MAX); // In any state.
            request.put_u16(source.port());
            request.put_u16(destination.port());
            for address in [source.ip(), destination.ip()] {
                request.put_slice(&address.octets());
                request.put_bytes(0, 12);
            }
            request.put_u32(0); // On any interface.
            request.put_u64(u64::MAX); // With any cookie.

            // The kernel has answered by the time that `send` returns.
            send(self.0.as_raw_fd(), &request, MsgFlags::empty()).ok()?;
            let mut reply = [0; 512];
            let length = recv(self.0.as_raw_fd(), &mut reply, MsgFlags::MSG_DONTWAIT).ok()?;
            let from = |at: usize| reply.get(at..length);
            let number = |at| Some(u32::from_ne_bytes(*from(at)?.first_chunk()?));
            // Without that connection, the kernel describes a listener on its port.
            let is_it = from(KIND_AT)?.starts_with(&SOCK_DIAG_BY_FAMILY.to_ne_bytes())
                && from(DESTINATION_PORT_AT)?.starts_with(&destination.port().to_be_bytes());
            // A socket that has been closed has no inode and shows as root's, while its bytes can still be read.
            (is_it && number(INODE_AT)? != 0).then_some(number(UID_AT)?)
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use tokio::{io::AsyncReadExt, net::TcpListener};

    use super::*;

    #[tokio::test]
    async fn our_own_client_is_known_until_it_closes() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let (mut accepted, _) = listener.accept().await.unwrap();
        assert_eq!(LocalUser::of(&accepted), LocalUser::Trusted);
        drop(client);
        assert_eq!(accepted.read(&mut [0]).await.unwrap(), 0);
        // The end of its input can come a moment before the socket loses its inode.
        while LocalUser::of(&accepted) == LocalUser::Trusted && linux::SOCKET_TABLE.is_some() {
            tokio::task::yield_now().await;
        }
        let expected = if linux::SOCKET_TABLE.is_some() { LocalUser::Unknown } else { LocalUser::Trusted };
        assert_eq!(LocalUser::of(&accepted), expected);
    }
}
