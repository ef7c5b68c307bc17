//! The local end of a tunnel.

use std::{
    io::{self, ErrorKind},
    time::Duration,
};

use tokio::net::TcpStream;

use super::{
    LocalAddress,
    address::Kind,
    sharing::{Door, Membership, Port},
};
use crate::{Cause, Failure, Stage, failure::describe, session::Duplex};

const SEND_BUFFER_BYTES: usize = 256 * 1024;

pub trait Client: Duplex {
    /// Makes the coming close look like an error to the client, where the socket can signal one.
    fn abort(&self) {}

    /// Whether the client learns of a shutdown. If not, only a close tells it that the reply is over.
    fn can_half_close(&self) -> bool {
        true
    }
}

impl Client for TcpStream {
    fn abort(&self) {
        let _ = socket2::SockRef::from(self).set_linger(Some(Duration::ZERO));
    }
}

pub struct Listener {
    door: Door,
    /// `None` where the address is a symlink to our door.
    shared: Option<Shared>,
}

#[derive(Clone, Copy)]
pub enum Entrance {
    /// The address pointed at this process.
    Own,
    /// The system gave us the client, and might as well have given it to a sibling.
    Shared,
    /// A sibling, seeing whether we are alive or handing a client over.
    Sibling,
}

enum Shared {
    Port(Port),
    #[cfg(windows)]
    Pipe(Door),
}

impl Listener {
    pub fn bind(address: &LocalAddress, stands_in: bool) -> Result<(Self, Membership), Failure> {
        let cannot_listen =
            |why: &str| Failure::new(Stage::Input, Cause::Fatal, format!("cannot listen on {}: {why}", address.url()));
        if address.kind.is_socket() && address.kind != Kind::NATIVE_SOCKET {
            let made_on = if address.kind == Kind::Pipe { "Windows" } else { "Linux or macOS" };
            return Err(cannot_listen(&format!("this tunnel was made on {made_on}")).hint(
                "to use one stack from both kinds of system, set `docker.listen: \"tcp\"` and run a plain `up`",
            ));
        }
        let taken = |error: io::Error| {
            let place =
                if cfg!(unix) { format!("remove /tmp/{}", address.name()) } else { "end what holds that pipe".into() };
            cannot_listen(&describe(&error)).hint(format!("once no other operation on this stack is running, {place}"))
        };
        let (membership, door) = Membership::join(&address.name(), stands_in).map_err(taken)?;
        let shared = match address.kind {
            Kind::Tcp { port } | Kind::Tls { port } => {
                Some(Shared::Port(Port::bind(port, &membership).map_err(|error| {
                    membership.leave();
                    cannot_listen(&describe(&error)).hint(match error.kind() {
                        ErrorKind::AddrInUse => {
                            format!(
                                "stop what is using port {port}, or set `localPort` to another and run a plain `up`"
                            )
                        }
                        _ => "set `localPort` to a port above 1023 and run a plain `up`".into(),
                    })
                })?))
            }
            #[cfg(windows)]
            Kind::Pipe => Some(Shared::Pipe(Door::open(&address.name()).map_err(taken)?)),
            _ => None,
        };
        Ok((Self { door, shared }, membership))
    }

    pub async fn accept(&mut self) -> io::Result<(Box<dyn Client>, Entrance)> {
        let Some(shared) = &mut self.shared else { return Ok((self.door.accept().await?, Entrance::Own)) };
        tokio::select! {
            client = shared.accept() => Ok((client?, Entrance::Shared)),
            sibling = self.door.accept() => Ok((sibling?, Entrance::Sibling)),
        }
    }
}

impl Shared {
    async fn accept(&mut self) -> io::Result<Box<dyn Client>> {
        match self {
            Self::Port(port) => {
                let client = port.accept().await?;
                let _ = client.set_nodelay(true);
                // With the usual megabytes of buffer, a slow reader would look like one that has stopped.
                let _ = socket2::SockRef::from(&client).set_send_buffer_size(SEND_BUFFER_BYTES);
                Ok(Box::new(client))
            }
            #[cfg(windows)]
            Self::Pipe(pipe) => pipe.accept().await,
        }
    }
}
