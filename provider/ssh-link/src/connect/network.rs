//! The two steps of a login that touch the network. The dialer decides when they run, and tests replace them.

use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

use super::{Attempt, builtin, carrier, retry::PasswordBudget};
use crate::{
    base::{Activity, Failure},
    route::{Hop, Trust},
    session::{Duplex, Session},
};

#[async_trait::async_trait]
pub trait Network: Send + Sync {
    /// Opens a byte stream to `hop`, through the jump host `via` if there is one.
    async fn connect(&self, hop: &Hop, via: Option<&Session>, attempt: &Attempt) -> Result<Box<dyn Duplex>, Failure>;

    async fn log_in(&self, stream: Box<dyn Duplex>, handshake: &mut Handshake<'_>) -> Result<Session, Failure>;
}

/// What a client needs to log in to one hop.
pub struct Handshake<'a> {
    pub hop: &'a Hop,
    pub attempt: &'a Attempt,
    pub trust: Trust<'a>,
    pub passwords: &'a PasswordBudget,
    /// About one round trip, unless a proxy hides the distance.
    pub connect_took: Duration,
    pub(super) key_exchanges: &'a Semaphore,
}

impl<'a> Handshake<'a> {
    /// Call this once the server has shown that it is there, and keep the permit until the login is over. A silent host
    /// then holds up nobody.
    pub async fn take_turn(&self) -> Option<SemaphorePermit<'a>> {
        self.attempt.trace.delayed(Activity::Queued, self.key_exchanges.acquire()).await.ok()
    }
}

pub struct RealNetwork;

#[async_trait::async_trait]
impl Network for RealNetwork {
    async fn connect(&self, hop: &Hop, via: Option<&Session>, attempt: &Attempt) -> Result<Box<dyn Duplex>, Failure> {
        carrier::connect(hop, via, attempt).await
    }

    async fn log_in(&self, stream: Box<dyn Duplex>, handshake: &mut Handshake<'_>) -> Result<Session, Failure> {
        let hop = handshake.hop;
        match &hop.system_ssh {
            #[cfg(unix)]
            Some((config, alias)) => Box::pin(super::openssh::establish(stream, config, alias, handshake)).await,
            _ => builtin::establish(stream, handshake).await,
        }
    }
}
