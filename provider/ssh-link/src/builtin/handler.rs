//! russh's callbacks, and the state that they share with the rest of the connection.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use russh::{
    ChannelId, ChannelOpenFailure, Sig,
    client::{self, DisconnectReason, Session},
    keys::{PublicKey, PublicKeyOrCertificate},
};
use tokio::time::{Instant, timeout};

use super::{inbox::Inbox, stall, wire::Vitals};
use crate::{failure::describe, known_hosts::Presented, session::STALLED, sync::lock};

/// A shorter pause is ordinary back-pressure.
const NOTICEABLE_STALL: Duration = Duration::from_millis(100);
const STALL_MEMORY: Duration = Duration::from_secs(2);
/// With this much queued, the reader gets a turn while the data is still in the CPU's cache.
const YIELD_AT_BYTES: usize = 200 * 1024;
const MAX_BANNER_BYTES: usize = 8 * 1024;

#[derive(Default)]
pub struct Shared {
    pub vitals: Arc<Vitals>,
    state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    pub presented: Option<Presented>,
    pub banner: String,
    /// The reason in the server's disconnect message.
    pub farewell: Option<String>,
    /// Why the connection ended.
    pub closed: Option<String>,
    pub last_open_failure: String,
    pub inboxes: HashMap<ChannelId, Arc<Inbox>>,
    stalled_since: Option<Instant>,
    last_noticeable_stall: Option<Instant>,
    last_cut: Option<Instant>,
}

impl State {
    pub fn is_stalled(&self) -> bool {
        self.stalled_since.is_some()
    }

    pub fn is_held_up(&self) -> bool {
        self.stalled_since.is_some_and(|since| since.elapsed() > NOTICEABLE_STALL)
            || self.inboxes.values().any(|inbox| inbox.activity().backed_up)
            || self.last_noticeable_stall.is_some_and(|at| at.elapsed() < STALL_MEMORY)
    }
}

impl Shared {
    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Ends the connection and every stream on it. The first reason given is kept.
    pub fn close(&self, reason: &str) {
        let mut state = self.state();
        let reason = state.closed.get_or_insert_with(|| reason.to_owned()).clone();
        state.inboxes.values().for_each(|inbox| inbox.finish(Some(&reason)));
        self.vitals.cut();
    }

    fn inbox(&self, id: ChannelId) -> Option<Arc<Inbox>> {
        self.state().inboxes.get(&id).filter(|inbox| !inbox.has_ended()).cloned()
    }

    /// Stops the whole connection until `inbox` has room, or is cut.
    async fn wait_for_room(&self, inbox: &Inbox) {
        let since = Instant::now();
        self.state().stalled_since = Some(since);
        while !inbox.has_room() {
            if timeout(NOTICEABLE_STALL, inbox.drained.notified()).await.is_ok() {
                continue;
            }
            let mut state = self.state();
            let others =
                state.inboxes.values().filter(|other| !other.has_ended() && !std::ptr::eq(other.as_ref(), inbox));
            if let Some(limit) =
                stall::exceeded(&inbox.activity(), others.map(|other| other.activity()), since, state.last_cut)
            {
                inbox.finish(Some(&format!("{STALLED} for {} s", limit.as_secs_f64())));
                state.last_cut = Some(Instant::now());
            }
        }
        self.vitals.heard();
        let mut state = self.state();
        state.stalled_since = None;
        if since.elapsed() > NOTICEABLE_STALL {
            state.last_noticeable_stall = Some(Instant::now());
        }
    }
}

pub struct Handler(pub Arc<Shared>);

impl Handler {
    fn deliver(&self, id: ChannelId, deliver: impl FnOnce(&Inbox)) -> std::future::Ready<Result<(), russh::Error>> {
        if let Some(inbox) = self.0.inbox(id) {
            deliver(&inbox);
        }
        std::future::ready(Ok(()))
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        self.0.close("the server closed the connection");
    }
}

impl client::Handler for Handler {
    type Error = russh::Error;

    /// russh has verified that the server holds this key. Whether we trust it is decided after the key exchange and
    /// before any credential is sent. A rekey must bring the same key.
    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        let shown = match shown {
            PublicKeyOrCertificate::PublicKey { key, .. } => Presented { key: key.clone(), certificate: None },
            PublicKeyOrCertificate::Certificate(certificate) => Presented {
                key: PublicKey::from(certificate.public_key().clone()),
                certificate: Some(certificate.clone()),
            },
        };
        Ok(self.0.state().presented.get_or_insert_with(|| shown.clone()).key.key_data() == shown.key.key_data())
    }

    async fn auth_banner(&mut self, banner: &str, _: &mut Session) -> Result<(), Self::Error> {
        let kept = &mut self.0.state().banner;
        let room = MAX_BANNER_BYTES.saturating_sub(kept.len());
        kept.extend(banner.chars().take(room));
        Ok(())
    }

    async fn channel_open_confirmation(
        &mut self,
        id: ChannelId,
        _: u32,
        _: u32,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        self.0.state().inboxes.entry(id).or_default();
        Ok(())
    }

    async fn channel_open_failure(
        &mut self,
        _: ChannelId,
        _: ChannelOpenFailure,
        description: &str,
        _: &str,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        description.clone_into(&mut self.0.state().last_open_failure);
        Ok(())
    }

    async fn data(&mut self, id: ChannelId, data: &[u8], _: &mut Session) -> Result<(), Self::Error> {
        if let Some(inbox) = self.0.inbox(id) {
            if inbox.push(data) >= YIELD_AT_BYTES {
                tokio::task::yield_now().await;
            }
            if !inbox.has_room() {
                self.0.wait_for_room(&inbox).await;
            }
        }
        Ok(())
    }

    async fn extended_data(&mut self, id: ChannelId, _: u32, data: &[u8], _: &mut Session) -> Result<(), Self::Error> {
        self.deliver(id, |inbox| inbox.stderr.push(data)).await
    }

    async fn channel_success(&mut self, id: ChannelId, _: &mut Session) -> Result<(), Self::Error> {
        self.deliver(id, |inbox| inbox.accepted.send_modify(|accepted| *accepted = Some(true))).await
    }

    async fn channel_failure(&mut self, id: ChannelId, _: &mut Session) -> Result<(), Self::Error> {
        self.deliver(id, |inbox| inbox.accepted.send_modify(|accepted| *accepted = Some(false))).await
    }

    async fn exit_status(&mut self, id: ChannelId, status: u32, _: &mut Session) -> Result<(), Self::Error> {
        self.deliver(id, |inbox| inbox.record(|end| end.status = Some(status))).await
    }

    async fn exit_signal(
        &mut self,
        id: ChannelId,
        signal: Sig,
        _: bool,
        _: &str,
        _: &str,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        let name = match signal {
            Sig::Custom(name) => crate::failure::printable(&name),
            known => format!("{known:?}"),
        };
        self.deliver(id, |inbox| inbox.record(|end| end.signal = Some(name))).await
    }

    async fn channel_eof(&mut self, id: ChannelId, _: &mut Session) -> Result<(), Self::Error> {
        self.deliver(id, Inbox::push_eof).await
    }

    async fn channel_close(&mut self, id: ChannelId, _: &mut Session) -> Result<(), Self::Error> {
        self.deliver(id, |inbox| inbox.finish(None)).await
    }

    async fn disconnected(&mut self, reason: DisconnectReason<Self::Error>) -> Result<(), Self::Error> {
        match reason {
            DisconnectReason::ReceivedDisconnect(info) => {
                self.0.close(&format!("the server disconnected: {}", info.message));
                self.0.state().farewell = Some(info.message);
            }
            DisconnectReason::Error(error) => self.0.close(&describe_error(&error)),
        }
        Ok(())
    }
}

pub fn describe_error(error: &russh::Error) -> String {
    match error {
        russh::Error::IO(error) if error.kind() != std::io::ErrorKind::UnexpectedEof => describe(error),
        russh::Error::IO(_) | russh::Error::Disconnect | russh::Error::HUP => "the server closed the connection".into(),
        other => other.to_string(),
    }
}
