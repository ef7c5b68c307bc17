//! One attempt to log in, hop by hop, within the limits that all waits in the process share.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::time::{sleep, timeout};

use crate::{
    Cause, Failure, Pins, Stage, builtin, carrier,
    credentials::KeyCache,
    retry::{Pacer, PasswordBudget},
    route::{Hop, Route},
    session::Session,
    spec::Connection,
    sync::lock,
    trace::Trace,
    trust::Trust,
};

/// For a `Match exec` or a network file system that hangs.
const READ_FILES_LIMIT: Duration = Duration::from_secs(60);
const CONGESTION_POLL: Duration = Duration::from_millis(250);

/// Make one for the whole process.
#[derive(Default)]
pub struct Dialer {
    keys: Arc<KeyCache>,
    pacers: Shared<Pacer>,
    passwords: Shared<PasswordBudget>,
    jump_hosts: Shared<tokio::sync::Mutex<Option<Arc<Session>>>>,
}

#[derive(Default)]
struct Shared<T>(Mutex<HashMap<String, Arc<T>>>);

impl<T: Default> Shared<T> {
    fn get(&self, name: String) -> Arc<T> {
        lock(&self.0).entry(name).or_default().clone()
    }
}

pub struct Attempt<'a> {
    pub trace: &'a Trace,
    pub poll: Option<Duration>,
    pub password_only_once: bool,
    /// The connection will carry a tunnel, and is worth large buffers.
    pub bulk: bool,
}

impl Dialer {
    /// The host, port and user that `connection` leads to.
    pub async fn destination(&self, connection: &Arc<Connection>) -> Result<(String, u16, String), Failure> {
        let Route { target, .. } = self.route(connection, &Pins::default()).await?;
        Ok((target.host, target.port, target.user))
    }

    /// Logs out of the jump hosts, which otherwise stay connected for later waits.
    pub fn close(&self) {
        lock(&self.jump_hosts.0).clear();
    }

    async fn route(&self, connection: &Arc<Connection>, pins: &Pins) -> Result<Route, Failure> {
        let (connection, pins, keys) = (connection.clone(), pins.clone(), self.keys.clone());
        let resolving = tokio::task::spawn_blocking(move || Route::resolve(&connection, &pins, &keys));
        timeout(READ_FILES_LIMIT, resolving).await.ok().and_then(Result::ok).unwrap_or_else(|| {
            Err(Failure::new(Stage::Input, Cause::Fatal, "reading ssh_config and the keys did not finish")
                .hint("check for a `Match exec` command or a network file system that hangs"))
        })
    }

    pub(crate) async fn dial(
        &self,
        connection: &Arc<Connection>,
        pins: &Pins,
        attempt: &Attempt<'_>,
    ) -> Result<Session, Failure> {
        let route = self.route(connection, pins).await?;
        let (server, via) = self.jump_hosts(&route, attempt).await?;
        tokio::select! {
            biased;
            dialed = self.dial_hop(&route.target, &server, via.as_deref(), attempt) => return dialed,
            () = held_up(via.as_deref(), attempt.trace) => {}
        }
        let (server, via) = self.jump_hosts(&route, attempt).await?;
        self.dial_hop(&route.target, &server, via.as_deref(), attempt).await
    }

    /// Returns the target's name as a server, and the last jump host before it.
    async fn jump_hosts(
        &self,
        route: &Route,
        attempt: &Attempt<'_>,
    ) -> Result<(String, Option<Arc<Session>>), Failure> {
        let (mut server, mut logins, mut via) = (String::new(), String::new(), None);
        for hop in &route.jump_hosts {
            server = hop.server_name(&server);
            logins = crate::digest([
                &logins,
                &server,
                &hop.user,
                &hop.credentials.digest(),
                &format!("{:?}", hop.system_ssh),
            ]);
            via = Some(self.jump_host(hop, &server, logins.clone(), via.as_deref(), attempt).await?);
        }
        Ok((route.target.server_name(&server), via))
    }

    /// Hosts behind one jump host share one login to it. `logins` names the credentials of every hop so far.
    async fn jump_host(
        &self,
        hop: &Hop,
        server: &str,
        logins: String,
        via: Option<&Session>,
        attempt: &Attempt<'_>,
    ) -> Result<Arc<Session>, Failure> {
        attempt.trace.queue(&hop.place);
        let slot = self.jump_hosts.get(logins);
        let mut slot = slot.lock().await;
        // Whoever logged in may have been content with a host key that this wait is not.
        if let Some(session) =
            slot.as_ref().filter(|session| !session.transport.is_closed() && !session.transport.is_congested())
            && Trust::load(hop)?.judge(&session.peer.presented, &Trace::default()).is_ok()
        {
            return Ok(session.clone());
        }
        let session = self.dial_hop(hop, server, via, attempt).await?;
        Ok(slot.insert(Arc::new(session)).clone())
    }

    async fn dial_hop(
        &self,
        hop: &Hop,
        server: &str,
        via: Option<&Session>,
        attempt: &Attempt<'_>,
    ) -> Result<Session, Failure> {
        attempt.trace.queue(&hop.place);
        let pacer = self.pacers.get(server.to_owned());
        let turn = pacer
            .turn(format!("{}/{}", hop.user, hop.credentials.digest()), attempt.poll, attempt.trace)
            .await
            .map_err(|failure| hop.annotate(failure))?;
        let result = timeout(hop.dial_timeout, Box::pin(self.establish(hop, server, via, attempt))).await;
        let mut result = result.unwrap_or_else(|_| Err(attempt.trace.stalled()));
        if let Err(failure) = &mut result {
            // The pacer shares it with waits that know this server under another user, or in another role.
            failure.place.take_if(|place| *place == hop.place);
        }
        turn.end(result.as_ref().err());
        let mut session = result.map_err(|failure| hop.annotate(failure))?;
        session.via.extend(via.into_iter().flat_map(|via| via.via.iter().chain([&via.peer])).cloned());
        Ok(session)
    }

    async fn establish(
        &self,
        hop: &Hop,
        server: &str,
        via: Option<&Session>,
        attempt: &Attempt<'_>,
    ) -> Result<Session, Failure> {
        let mut stream = carrier::connect(hop, via, attempt).await?;
        let (mut trust, mut mismatch) = (Trust::load(hop)?, None);
        let passwords = self.passwords.get(format!("{}@{server}", hop.user));
        loop {
            let result = match &hop.system_ssh {
                #[cfg(unix)]
                Some((config, alias)) => {
                    Box::pin(crate::openssh::establish(stream, hop, config, alias, &mut trust, attempt.trace)).await
                }
                _ => Box::pin(builtin::establish(stream, hop, &mut trust, &passwords, attempt)).await,
            };
            match result {
                Err(failure) if failure.stage == Stage::HostKey && trust.may_match_another_type() => {
                    mismatch.get_or_insert(failure);
                }
                Err(failure) if failure.stage <= Stage::HostKey => return Err(mismatch.unwrap_or(failure)),
                result => return result,
            }
            stream = carrier::connect(hop, via, attempt).await?;
        }
    }
}

/// Resolves if the shared login to a jump host stops flowing before it has connected us. A new login will do better.
async fn held_up(via: Option<&Session>, trace: &Trace) {
    let Some(via) = via else { return std::future::pending().await };
    loop {
        sleep(CONGESTION_POLL).await;
        if trace.stage() == Some(Stage::Connect) && via.transport.is_congested() {
            return;
        }
    }
}
