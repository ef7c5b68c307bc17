//! The local end of a tunnel.

use std::io::{self, ErrorKind};

use super::{
    LocalAddress,
    address::Kind,
    client::Client,
    sharing::{LocalListener, Membership, Port, Role},
};
use crate::base::{Cause, Failure, Hint, Stage, Text, describe, descriptors, hint, own, text};

const SMALL_SEND_BUFFER_BYTES: usize = 256 * 1024;

pub struct Listener {
    /// This process's own socket or pipe.
    own: LocalListener,
    /// `None` where the address is a symlink to our own socket.
    shared: Option<SharedAddress>,
}

/// How a client came to this process.
#[derive(Clone, Copy)]
pub enum Arrival {
    /// The address pointed at this process.
    Direct,
    /// The system gave us the client, and might as well have given it to a sibling.
    AtSharedAddress,
    /// A sibling is seeing whether we are alive, or is handing a client over.
    FromSibling,
}

enum SharedAddress {
    Port(Port),
    #[cfg(windows)]
    Pipe(LocalListener),
}

impl Listener {
    pub fn bind(address: &LocalAddress, role: Role) -> Result<(Self, Membership), Failure> {
        let cannot_listen = |why: Text| {
            Failure::new(Stage::Input, Cause::Fatal, text!("cannot listen on {}: {}", own(address.url()), why))
        };
        let failed = |error: io::Error, hint: Hint| {
            descriptors::failure_or(&error, Stage::Input, cannot_listen(describe(&error)).hint(hint))
        };
        if address.kind.is_socket() && address.kind != Kind::NATIVE_SOCKET {
            let made_on = if address.kind == Kind::Pipe { "Windows" } else { "Linux or macOS" };
            return Err(cannot_listen(text!("this tunnel was made on {}", made_on)).hint(hint!(
                "to use one stack from both kinds of system, set `docker.listen: \"tcp\"` and run a plain `up`"
            )));
        }
        let taken = |error: io::Error| {
            let place = if cfg!(unix) {
                text!("remove /tmp/{}", own(address.name()))
            } else {
                "end what holds that pipe".into()
            };
            failed(error, hint!("once no other operation on this stack is running, {}", place))
        };
        let (membership, own_listener) = Membership::join(&address.name(), role).map_err(taken)?;
        let shared = match address.kind {
            Kind::Tcp { port } | Kind::Tls { port } => {
                Some(SharedAddress::Port(Port::bind(port, &membership).map_err(|error| {
                    membership.leave();
                    let hint = match error.kind() {
                        ErrorKind::AddrInUse => hint!(
                            "stop what is using port {}, or set `localPort` to another and run a plain `up`",
                            own(port)
                        ),
                        _ => hint!("set `localPort` to a port above 1023 and run a plain `up`"),
                    };
                    failed(error, hint)
                })?))
            }
            #[cfg(windows)]
            Kind::Pipe => Some(SharedAddress::Pipe(LocalListener::open(&address.name()).map_err(taken)?)),
            _ => None,
        };
        Ok((Self { own: own_listener, shared }, membership))
    }

    pub fn replace_own(&mut self, own: LocalListener) {
        self.own = own;
    }

    pub async fn accept(&mut self) -> io::Result<(Box<dyn Client>, Arrival)> {
        let Some(shared) = &mut self.shared else { return Ok((self.own.accept().await?, Arrival::Direct)) };
        tokio::select! {
            client = shared.accept() => Ok((client?, Arrival::AtSharedAddress)),
            sibling = self.own.accept() => Ok((sibling?, Arrival::FromSibling)),
        }
    }
}

impl SharedAddress {
    async fn accept(&mut self) -> io::Result<Box<dyn Client>> {
        match self {
            Self::Port(port) => {
                let client = port.accept().await?;
                let _ = client.set_nodelay(true);
                // Only Linux says when the buffer has drained. Elsewhere a small one limits what a reset can discard.
                if !cfg!(target_os = "linux") {
                    let _ = socket2::SockRef::from(&client).set_send_buffer_size(SMALL_SEND_BUFFER_BYTES);
                }
                Ok(Box::new(client))
            }
            #[cfg(windows)]
            Self::Pipe(pipe) => pipe.accept().await,
        }
    }
}
