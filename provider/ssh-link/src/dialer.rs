//! One attempt to log in, within the limits that all waits in the process share.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use crate::{
    Cause, Failure, Pins, Stage, builtin, carrier,
    retry::Pacer,
    route::Hop,
    session::Session,
    spec::{Address, Connection},
    sync::lock,
    trace::Trace,
};

/// Make one for the whole process.
#[derive(Default)]
pub struct Dialer {
    pacers: Mutex<HashMap<String, Arc<Pacer>>>,
}

pub struct Attempt<'a> {
    pub trace: &'a Trace,
    pub poll: Option<Duration>,
    pub preview: bool,
    /// The connection will carry a tunnel, and is worth large buffers.
    pub bulk: bool,
}

impl Dialer {
    /// The host, port and user that `connection` leads to.
    pub fn destination(connection: &Connection) -> Result<(String, u16, String), Failure> {
        Hop::resolve(connection, &Pins::default()).map(|hop| (hop.host, hop.port, hop.user))
    }

    pub(crate) async fn dial(
        &self,
        connection: &Arc<Connection>,
        pins: &Pins,
        attempt: &Attempt<'_>,
    ) -> Result<Session, Failure> {
        let (connection, pins) = (connection.clone(), pins.clone());
        // Decrypting a key takes a while, and the other waits should not stop for it.
        let hop = tokio::task::spawn_blocking(move || Hop::resolve(&connection, &pins)).await.map_err(|_| {
            Failure::new(Stage::Input, Cause::Fatal, "reading the connection's files was interrupted")
        })??;

        attempt.trace.enter(&hop.place, Stage::Resolve);
        let pacer = lock(&self.pacers).entry(Address::join(&hop.host, hop.port)).or_default().clone();
        let turn = pacer.turn(attempt.poll, attempt.trace).await?;
        let limit = if hop.dial_timeout.is_zero() { Duration::MAX } else { hop.dial_timeout };
        let establish = builtin::establish(&hop, attempt, || carrier::connect(&hop, attempt.poll, attempt.trace));
        let result = tokio::time::timeout(limit, Box::pin(establish)).await;
        let result = result.unwrap_or_else(|_| Err(attempt.trace.stalled())).map_err(|failure| failure.at(&hop.place));
        turn.end(result.as_ref().err());
        result
    }
}
