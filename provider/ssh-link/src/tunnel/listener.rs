//! The local end of a tunnel.

use std::io;

use tokio::net::{UnixListener, UnixStream};

use super::{LocalAddress, folder::Membership};
use crate::{Cause, Failure, Stage, failure::describe, session::Duplex};

pub trait Client: Duplex {
    /// Makes the coming close look like an error to the client, where the socket can signal one.
    fn abort(&self) {}
}

impl Client for UnixStream {}

pub struct Listener {
    membership: Membership,
    socket: UnixListener,
}

impl Listener {
    pub fn bind(address: &LocalAddress) -> Result<Self, Failure> {
        let (membership, socket) = Membership::join(address.folder()).map_err(|error| {
            Failure::new(
                Stage::Input,
                Cause::Fatal,
                format!("cannot listen on {}: {}", address.url(), describe(&error)),
            )
            .hint(format!("once no other operation on this stack is running, remove {}", address.folder().display()))
        })?;
        Ok(Self { membership, socket })
    }

    pub async fn accept(&self) -> io::Result<Box<dyn Client>> {
        Ok(Box::new(self.socket.accept().await?.0))
    }

    pub fn has_sibling(&self) -> bool {
        self.membership.live_sibling().is_some()
    }

    /// Gives the address up. Returns whether a sibling carries on.
    pub fn leave(&self) -> bool {
        self.membership.leave()
    }
}
