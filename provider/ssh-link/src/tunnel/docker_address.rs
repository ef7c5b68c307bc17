//! What a Docker provider is given to reach one machine. This is stored state.

use serde::{Deserialize, Serialize};

use super::{Certificates, LocalAddress, Ports};
use crate::base::Failure;

/// An earlier machine's address is needed until an `up` has passed, so this many moves in a row may fail.
pub const MAX_RETIRED: usize = 8;

#[derive(Clone, Deserialize, Serialize)]
pub struct DockerAddress {
    pub address: LocalAddress,
    /// Required for an address that uses TLS.
    pub certificates: Option<Certificates>,
}

impl DockerAddress {
    /// What the provider is given for the next machine. Where the program has fixed the port, only the client's
    /// certificates can differ.
    pub fn successor(&self, has_fixed_port: bool, beside: &Ports) -> Result<Self, Failure> {
        Ok(if has_fixed_port {
            Self { certificates: self.certificates.as_ref().map(Certificates::with_next_mark), ..self.clone() }
        } else {
            Self { address: self.address.successor(beside)?, ..self.clone() }
        })
    }
}
