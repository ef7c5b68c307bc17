//! One attempt to log in, hop by hop, within the limits that all waits in the process share.

use std::sync::{Arc, Mutex};

use tokio::sync::Semaphore;

use super::{
    Attempt,
    batched_logins::{BatchedLogins, PendingLogin},
    jump_host::JumpHost,
    network::{Handshake, Network, RealNetwork},
    retry::{Pacer, PasswordBudget},
};
use crate::{
    base::{Activity, ByName, Failure, SharedLooks, Stage, Trace, digest, files},
    route::{Hop, KnownHostsCache, Pins, Route, StackKeys, Trust, credentials::KeyCache},
    session::Session,
    spec::Connection,
};

/// Across all hosts. It bounds the memory of thousands of waits, and keeps each login quick enough for its time limit.
const KEY_EXCHANGES_AT_ONCE: usize = 64;

/// Make one for the whole process.
pub struct Dialer {
    pub stack_keys: StackKeys,
    /// By host.
    pub(crate) cloud_init_looks: ByName<String, Mutex<SharedLooks>>,
    network: Arc<dyn Network>,
    keys: Arc<KeyCache>,
    known_hosts: KnownHostsCache,
    key_exchanges: Semaphore,
    pacers: ByName<String, Pacer>,
    passwords: ByName<String, PasswordBudget>,
    jump_hosts: ByName<String, JumpHost>,
    batched_logins: BatchedLogins,
}

/// A hop, and how it is reached.
struct Approach<'a> {
    hop: &'a Hop,
    /// Tells this server apart from others at the same address.
    server: String,
    via: Option<Arc<Session>>,
}

impl Default for Dialer {
    fn default() -> Self {
        Self::on(Arc::new(RealNetwork))
    }
}

impl Dialer {
    pub(super) fn on(network: Arc<dyn Network>) -> Self {
        Self {
            stack_keys: StackKeys::default(),
            cloud_init_looks: ByName::default(),
            network,
            keys: Arc::default(),
            known_hosts: KnownHostsCache::default(),
            key_exchanges: Semaphore::new(KEY_EXCHANGES_AT_ONCE),
            pacers: ByName::default(),
            passwords: ByName::default(),
            jump_hosts: ByName::default(),
            batched_logins: BatchedLogins::default(),
        }
    }

    /// The host, port and user that `connection` leads to.
    pub async fn destination(connection: Arc<Connection>) -> Result<(String, u16, String), Failure> {
        files::off_thread("ssh_config", move || Route::destination(&connection)).await
    }

    /// Logs out of the jump hosts, which otherwise stay connected for later waits.
    pub fn close(&self) {
        self.jump_hosts.clear();
    }

    pub(crate) async fn dial(&self, attempt: &Attempt) -> Result<Session, Failure> {
        let route = self.route(&attempt.connection, &attempt.pins).await?;
        let mut may_retry = true;
        loop {
            let target = self.approach_target(&route, attempt).await?;
            let dialed = self.dial_hop(&target, attempt).await;
            // The jump host's login may be an old one whose link has died since. A new one does better, or says why not.
            let jump_host_failed = dialed.as_ref().is_err_and(|failure| !failure.is_at_target())
                && target.via.is_some_and(|via| !via.is_usable());
            if !(jump_host_failed && std::mem::take(&mut may_retry)) {
                return dialed;
            }
        }
    }

    /// For a caller that wants to know only whether the login works, and runs nothing on it.
    pub(crate) fn dial_with_equals(self: &Arc<Self>, attempt: Attempt) -> PendingLogin {
        let dialer = self.clone();
        self.batched_logins.join(attempt, move |attempt| async move { dialer.dial(&attempt).await })
    }

    async fn route(&self, connection: &Arc<Connection>, pins: &Pins) -> Result<Box<Route>, Failure> {
        let (connection, pins, keys) = (connection.clone(), pins.clone(), self.keys.clone());
        files::off_thread("ssh_config and the keys", move || Route::resolve(&connection, &pins, &keys).map(Box::new))
            .await
    }

    async fn approach_target<'a>(&self, route: &'a Route, attempt: &Attempt) -> Result<Approach<'a>, Failure> {
        let (mut server, mut logins, mut via) = (String::new(), String::new(), None);
        for hop in &route.jump_hosts {
            server = hop.server_name(&server);
            logins = digest([&logins, &server, &hop.user, &hop.credentials.digest(), &format!("{:?}", hop.system_ssh)]);
            let approach = Approach { hop, server: server.clone(), via };
            via = Some(Box::pin(self.jump_host(&approach, logins.clone(), attempt)).await?);
        }
        Ok(Approach { hop: &route.target, server: route.target.server_name(&server), via })
    }

    /// Hosts behind one jump host share one login to it. `logins` names the credentials of every hop so far.
    async fn jump_host(
        &self,
        approach: &Approach<'_>,
        logins: String,
        attempt: &Attempt,
    ) -> Result<Arc<Session>, Failure> {
        attempt.trace.approach(&approach.hop.place);
        let jump_host = self.jump_hosts.get(logins);
        let mut kept = jump_host.session(&attempt.trace).await;
        // Whoever logged in may have been content with a host key that this wait is not.
        if let Some(session) = kept.as_ref()
            && Trust::load(approach.hop, &self.known_hosts, &self.stack_keys)
                .await?
                .judge(&session.peer.presented, &Trace::default())
                .is_ok()
        {
            return Ok(session.clone());
        }
        let session = jump_host.log_in(&attempt.trace, self.dial_hop(approach, attempt)).await?;
        Ok(kept.insert(Arc::new(session)).clone())
    }

    async fn dial_hop(&self, approach: &Approach<'_>, attempt: &Attempt) -> Result<Session, Failure> {
        let (Approach { hop, server, via }, trace) = (approach, &attempt.trace);
        trace.approach(&hop.place);
        let pacer = self.pacers.get(server.clone());
        let turn = pacer.turn(&hop.login_name, attempt.pace(), trace).await.map_err(|failure| hop.annotate(failure))?;
        let mut establishing = Box::pin(self.establish(approach, attempt));
        let mut result = tokio::select! {
            biased;
            result = &mut establishing => result,
            () = trace.worked_for(hop.dial_timeout) => Err(trace.stalled()),
        };
        if let Err(failure) = &mut result {
            // The pacer shares it with waits that know this server under another user, or in another role.
            failure.place.take_if(|place| *place == hop.place);
        }
        turn.end(result.as_ref().err());
        let mut session = result.map_err(|failure| hop.annotate(failure))?;
        session.via.extend(via.iter().flat_map(|via| via.via.iter().chain([&via.peer])).cloned());
        Ok(session)
    }

    async fn establish(&self, approach: &Approach<'_>, attempt: &Attempt) -> Result<Session, Failure> {
        let (hop, via) = (approach.hop, approach.via.as_deref());
        let mut stream = self.network.connect(hop, via, attempt).await?;
        let connect_took = attempt.trace.since().elapsed();
        // Read only now, since a wait for a booting host connects in vain four times a second.
        let trust = attempt
            .trace
            .delayed(Activity::Queued, Box::pin(Trust::load(hop, &self.known_hosts, &self.stack_keys)))
            .await?;
        let passwords = &self.passwords.get(format!("{}@{}", hop.user, approach.server));
        let mut handshake =
            Handshake { hop, attempt, trust, passwords, connect_took, key_exchanges: &self.key_exchanges };
        let mut mismatch = None;
        loop {
            match self.network.log_in(stream, &mut handshake).await {
                Err(failure) if failure.stage == Stage::HostKey && handshake.trust.may_match_another_type() => {
                    mismatch.get_or_insert(failure);
                }
                Err(failure) if failure.stage <= Stage::HostKey => return Err(mismatch.unwrap_or(failure)),
                result => return result,
            }
            stream = self.network.connect(hop, via, attempt).await?;
        }
    }
}
