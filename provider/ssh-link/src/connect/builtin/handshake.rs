//! From a byte stream to a logged-in connection.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use russh::{
    AlgorithmKind, SshId,
    client::{self, GexParams},
};
use tokio::{io::BufReader, time::Instant};

use super::{
    connection::Connection,
    handler::{Handler, LinkState, describe_error},
    login,
    wire::Wire,
};
use crate::{
    base::{Cause, Failure, Stage, hint, printable, quote, text},
    connect::{banner, mismatch, network::Handshake},
    formats::algorithms,
    route::Hop,
    session::{Duplex, Session},
};

/// A stream moves one window in each round trip, and costs up to two windows of memory while its reader is behind.
/// russh fixes the window for a whole connection, so it is chosen by how far away the host seems to be.
const NEAR_WINDOW_BYTES: u32 = 1024 * 1024;
const FAR_WINDOW_BYTES: u32 = 10 * 1024 * 1024;
const NEAR_CONNECT: Duration = Duration::from_millis(4);
/// Behind a proxy only the version line shows the distance, and it includes the start of an sshd process.
const NEAR_VERSION_LINE: Duration = Duration::from_millis(40);
const STREAM_READ_BYTES: usize = 256 * 1024;
const WAIT_READ_BYTES: usize = 1024;

pub fn establish<'f>(
    stream: Box<dyn Duplex>,
    handshake: &'f mut Handshake<'_>,
) -> BoxFuture<'f, Result<Session, Failure>> {
    Box::pin(async move {
        let (hop, attempt) = (handshake.hop, handshake.attempt);
        attempt.trace.enter(&hop.place, Stage::Banner);
        let buffer_bytes = if attempt.purpose.carries_streams() { STREAM_READ_BYTES } else { WAIT_READ_BYTES };
        let (mut stream, greeted) = (BufReader::with_capacity(buffer_bytes, stream), Instant::now());
        let version = banner::exchange(&mut stream, &format!("{}\r\n", banner::OUR_VERSION), &attempt.trace).await?;
        let is_near = handshake.connect_took < NEAR_CONNECT && greeted.elapsed() < NEAR_VERSION_LINE;

        let _turn = handshake.take_turn().await;
        // Boxed, so that the attempts in the queue above stay small.
        Box::pin(secure(stream, &version, if is_near { NEAR_WINDOW_BYTES } else { FAR_WINDOW_BYTES }, handshake)).await
    })
}

async fn secure(
    stream: BufReader<Box<dyn Duplex>>,
    version: &[u8],
    window_bytes: u32,
    handshake: &mut Handshake<'_>,
) -> Result<Session, Failure> {
    let (hop, trace) = (handshake.hop, &handshake.attempt.trace);
    let server_version = String::from_utf8_lossy(version);
    trace.enter(&hop.place, Stage::KeyExchange);
    trace.heard(text!("server version: {}", quote(&server_version)));
    let (handler, link) = Handler::new();
    // russh's task would otherwise outlive a handshake that has failed or been dropped.
    let unfinished = scopeguard::guard(link.clone(), |link| drop(link.close("the handshake was abandoned")));
    let wire = Wire::new(stream, version, link.vitals.clone());
    let failed = |error| failed_exchange(&error, hop, &link).quoting("server version", &server_version);
    let mut handle = client::connect_stream(config(handshake, window_bytes), wire, handler).await.map_err(failed)?;
    let presented = link.heard().presented.clone();
    let presented = presented.ok_or_else(|| failed(russh::Error::Kex))?;

    trace.enter(&hop.place, Stage::HostKey);
    handshake.trust.judge(&presented, trace)?;

    trace.enter(&hop.place, Stage::Login);
    login::log_in(&mut handle, &link, handshake).await?;
    scopeguard::ScopeGuard::into_inner(unfinished);
    let transport = Arc::new(Connection::start(handle, link, window_bytes));
    Ok(Session::new(transport, hop.place.clone(), hop.peer(printable(&server_version), presented)))
}

fn config(Handshake { hop, trust, .. }: &Handshake, window_bytes: u32) -> Arc<client::Config> {
    let mut config = client::Config::default();
    config.client_id = SshId::Standard(banner::OUR_VERSION.into());
    config.preferred = algorithms::preferred(hop.legacy_algorithms, trust.algorithms(), trust.takes_certificates());
    config.gex = GexParams::new(2048, 3072, 8192).unwrap_or_default();
    config.window_size = window_bytes;
    // A full queue stops the whole connection, and an upload fills its unread queue with the server's window
    // adjustments. The window bounds the data in it anyway.
    config.channel_buffer_size = usize::MAX;
    Arc::new(config)
}

fn failed_exchange(error: &russh::Error, hop: &Hop, link: &LinkState) -> Failure {
    let (kind, ours, theirs) = match (error, &link.heard().farewell) {
        (russh::Error::NoCommonAlgo { kind, ours, theirs }, _) => (kind, ours, theirs),
        (_, Some(farewell)) => return mismatch::cut_short().quoting("disconnect reason", farewell),
        (
            russh::Error::Keys(_) | russh::Error::SshKey(_) | russh::Error::UnknownKey | russh::Error::WrongServerSig,
            _,
        ) => {
            return Failure::new(
                Stage::KeyExchange,
                Cause::Refused,
                "the built-in client could not verify the host's key",
            )
            .evidence(text!("cause: {}", describe_error(error)))
            .hint(hint!("give the host an Ed25519 key, or set `client: \"openssh\"`, which takes more unusual keys"));
        }
        _ => return mismatch::cut_short().evidence(text!("cause: {}", describe_error(error))),
    };
    let kind = match kind {
        AlgorithmKind::Kex => "key exchange algorithm",
        AlgorithmKind::Key => "host key algorithm",
        AlgorithmKind::Cipher => "cipher",
        AlgorithmKind::Compression => "compression method",
        AlgorithmKind::Mac => "MAC",
    };
    let [ours, theirs] = [ours, theirs].map(|names| names.iter().map(String::as_str).collect::<Vec<_>>());
    mismatch::no_common_algorithm(hop, kind, &ours, &theirs)
}
