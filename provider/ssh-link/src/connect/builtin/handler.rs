//! russh's callbacks, and the state that they share with the rest of the connection.

use std::{
    collections::HashMap,
    future::{Ready, ready},
    sync::{Arc, Mutex, MutexGuard},
};

use russh::{
    ChannelId, ChannelOpenFailure, Sig,
    client::{self, DisconnectReason, Session},
    keys::{PublicKey, PublicKeyOrCertificate},
};
use tokio::sync::{mpsc, watch};

use super::{channel::ChannelState, wire::Vitals};
use crate::{
    base::{Text, describe, lock, own, quote, text},
    connect::{liveness::CLOSED_BY_SERVER, sign_in},
    formats::known_hosts::Presented,
};

/// After this much, the readers get a turn while the data is still in the CPU's cache.
const YIELD_AFTER_BYTES: usize = 200 * 1024;
const MAX_BANNER_BYTES: usize = 8 * 1024;

pub struct LinkState {
    pub vitals: Arc<Vitals>,
    /// Why the connection ended.
    pub closed: watch::Sender<Option<Text>>,
    pub banner: watch::Sender<String>,
    /// The server's words on a channel that it did not open. See [`Handler::channel_open_failure`].
    open_failures: tokio::sync::Mutex<mpsc::Receiver<String>>,
    heard: Mutex<Heard>,
    channels: Mutex<HashMap<ChannelId, Arc<ChannelState>>>,
}

/// What the server has shown or said about the connection as a whole.
#[derive(Default)]
pub struct Heard {
    pub presented: Option<Presented>,
    /// The reason in its disconnect message.
    pub farewell: Option<String>,
}

impl LinkState {
    pub fn heard(&self) -> MutexGuard<'_, Heard> {
        lock(&self.heard)
    }

    /// Resolves once the banner has a link in it. See [`sign_in::link_in`].
    pub async fn link_in_banner(&self, answered: bool) -> Option<String> {
        let link = |banner: &str| sign_in::link_in(banner, answered);
        link(&self.banner.subscribe().wait_for(|banner| link(banner).is_some()).await.ok()?)
    }

    pub fn is_closed(&self) -> bool {
        self.closed.borrow().is_some()
    }

    /// Ends the connection and every stream on it. The first reason given is kept and returned.
    pub fn close(&self, reason: impl Into<Text>) -> Text {
        let reason = self.closed.borrow().clone().unwrap_or_else(|| reason.into());
        self.closed.send_replace(Some(reason.clone()));
        lock(&self.channels).values().for_each(|channel| channel.finish(Some(&reason)));
        self.vitals.cut();
        reason
    }

    pub fn channel(&self, id: ChannelId) -> Arc<ChannelState> {
        let channel = lock(&self.channels).entry(id).or_default().clone();
        if let Some(reason) = &*self.closed.borrow() {
            channel.finish(Some(reason));
        }
        channel
    }

    pub fn forget(&self, id: ChannelId) {
        lock(&self.channels).remove(&id);
    }

    /// Whoever is told that its channel did not open must call this, since the connection waits for it.
    pub async fn take_open_failure(&self) -> String {
        self.open_failures.lock().await.recv().await.unwrap_or_default()
    }
}

pub struct Handler {
    link: Arc<LinkState>,
    open_failures: mpsc::Sender<String>,
    bytes_since_yield: usize,
}

impl Handler {
    pub fn new() -> (Self, Arc<LinkState>) {
        let (sender, receiver) = mpsc::channel(1);
        let link = Arc::new(LinkState {
            vitals: Arc::default(),
            closed: watch::Sender::default(),
            banner: watch::Sender::default(),
            open_failures: receiver.into(),
            heard: Mutex::default(),
            channels: Mutex::default(),
        });
        (Self { link: link.clone(), open_failures: sender, bytes_since_yield: 0 }, link)
    }

    fn tell(&self, id: ChannelId, news: impl FnOnce(&ChannelState)) -> Ready<Result<(), russh::Error>> {
        if let Some(channel) = lock(&self.link.channels).get(&id) {
            news(channel);
        }
        ready(Ok(()))
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        self.link.close(CLOSED_BY_SERVER);
    }
}

impl client::Handler for Handler {
    type Error = russh::Error;

    /// russh has verified that the server holds this key, and demands the same one at each rekey. Whether we trust it
    /// is decided after the key exchange and before any credential is sent.
    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        self.link.heard().presented = Some(match shown {
            PublicKeyOrCertificate::PublicKey { key, .. } => Presented { key: key.clone(), certificate: None },
            PublicKeyOrCertificate::Certificate(certificate) => Presented {
                key: PublicKey::from(certificate.public_key().clone()),
                certificate: Some(certificate.clone()),
            },
        });
        Ok(true)
    }

    async fn auth_banner(&mut self, banner: &str, _: &mut Session) -> Result<(), Self::Error> {
        self.link.banner.send_modify(|kept| {
            let room = MAX_BANNER_BYTES.saturating_sub(kept.len());
            kept.extend(banner.chars().take(room));
        });
        Ok(())
    }

    /// sshd sends this after the login, and holds its next packet back until TCP has acknowledged it (Nagle's
    /// algorithm). Any packet of ours brings that acknowledgement 40 ms sooner than the kernel would.
    async fn openssh_ext_host_keys_announced(
        &mut self,
        _: Vec<PublicKey>,
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        session.send_keepalive(false)
    }

    async fn channel_open_confirmation(
        &mut self,
        id: ChannelId,
        _: u32,
        _: u32,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        // A quick close may come before the opener has had its turn.
        self.link.channel(id);
        Ok(())
    }

    /// russh has just told one opener of its failure, without the server's words or the channel's id. We read no
    /// further until the words have been taken, so they can reach no other opener.
    async fn channel_open_failure(
        &mut self,
        _: ChannelId,
        _: ChannelOpenFailure,
        description: &str,
        _: &str,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        let _ = self.open_failures.send(description.to_owned()).await;
        let _ = self.open_failures.reserve().await;
        Ok(())
    }

    async fn data(&mut self, _: ChannelId, data: &[u8], _: &mut Session) -> Result<(), Self::Error> {
        self.bytes_since_yield += data.len();
        if self.bytes_since_yield >= YIELD_AFTER_BYTES {
            self.bytes_since_yield = 0;
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    async fn extended_data(&mut self, id: ChannelId, _: u32, data: &[u8], _: &mut Session) -> Result<(), Self::Error> {
        self.tell(id, |channel| channel.stderr.push(data)).await
    }

    async fn channel_success(&mut self, id: ChannelId, _: &mut Session) -> Result<(), Self::Error> {
        self.tell(id, |channel| channel.accepted.send_modify(|accepted| *accepted = Some(true))).await
    }

    async fn channel_failure(&mut self, id: ChannelId, _: &mut Session) -> Result<(), Self::Error> {
        self.tell(id, |channel| channel.accepted.send_modify(|accepted| *accepted = Some(false))).await
    }

    async fn exit_status(&mut self, id: ChannelId, status: u32, _: &mut Session) -> Result<(), Self::Error> {
        self.tell(id, |channel| channel.record_exit(|end| end.status = Some(status))).await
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
            Sig::Custom(name) => name,
            known => format!("{known:?}"),
        };
        self.tell(id, |channel| channel.record_exit(|end| end.signal = Some(name))).await
    }

    async fn channel_close(&mut self, id: ChannelId, _: &mut Session) -> Result<(), Self::Error> {
        self.tell(id, |channel| channel.finish(None)).await
    }

    async fn disconnected(&mut self, reason: DisconnectReason<Self::Error>) -> Result<(), Self::Error> {
        match reason {
            DisconnectReason::ReceivedDisconnect(info) => {
                self.link.close(text!("the server disconnected: {}", quote(&info.message)));
                self.link.heard().farewell = Some(info.message);
            }
            DisconnectReason::Error(error) => drop(self.link.close(describe_error(&error))),
        }
        Ok(())
    }
}

pub fn describe_error(error: &russh::Error) -> Text {
    match error {
        russh::Error::IO(error) if error.kind() != std::io::ErrorKind::UnexpectedEof => describe(error),
        russh::Error::IO(_) | russh::Error::Disconnect | russh::Error::HUP => CLOSED_BY_SERVER.into(),
        other => own(other),
    }
}
