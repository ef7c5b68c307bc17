//! From a byte stream to a logged-in connection.

use std::{sync::Arc, time::Duration};

use russh::{
    AlgorithmKind, SshId,
    client::{self, GexParams},
};
use tokio::io::BufReader;

use super::{
    algorithms,
    channels::Connection,
    handler::{Handler, Shared, describe_error},
    login,
    wire::Wire,
};
use crate::{
    Cause, Failure, Stage, banner,
    dialer::Attempt,
    failure::printable,
    retry::PasswordBudget,
    route::Hop,
    session::{Duplex, Session},
    trust::Trust,
};

/// sshd buffers up to a window of data, and a large buffer costs it more than it gains on a short link.
const NEAR_WINDOW_BYTES: u32 = 2 * 1024 * 1024;
const FAR_WINDOW_BYTES: u32 = 8 * 1024 * 1024;
/// A host is far if the connect and the version lines, two round trips, took longer than this.
const NEAR_WITHIN: Duration = Duration::from_millis(40);
const BULK_READ_BYTES: usize = 256 * 1024;
const SMALL_READ_BYTES: usize = 8 * 1024;

/// Cuts a connection whose handshake failed or was abandoned; russh's task would otherwise live on.
struct Unfinished(Option<Arc<Shared>>);

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let Some(shared) = &self.0 {
            shared.close("the handshake was abandoned");
        }
    }
}

pub async fn establish(
    stream: Box<dyn Duplex>,
    hop: &Hop,
    trust: &mut Trust<'_>,
    passwords: &PasswordBudget,
    attempt: &Attempt<'_>,
) -> Result<Session, Failure> {
    let trace = attempt.trace;
    let shared = Arc::new(Shared::default());
    let mut unfinished = Unfinished(Some(shared.clone()));

    trace.enter(&hop.place, Stage::Banner);
    let mut stream = BufReader::with_capacity(if attempt.bulk { BULK_READ_BYTES } else { SMALL_READ_BYTES }, stream);
    let version = banner::exchange(&mut stream, &format!("{}\r\n", banner::OUR_VERSION), trace).await?;
    let server_version = printable(&String::from_utf8_lossy(&version));

    let steps = trace.steps().into_iter().filter(|step| step.place == hop.place && step.stage >= Stage::Connect);
    let is_near = steps.map(|step| step.took).sum::<Duration>() < NEAR_WITHIN;

    trace.enter(&hop.place, Stage::KeyExchange);
    trace.heard("server version", &server_version);
    let wire = Wire::new(stream, &version, shared.vitals.clone());
    let exchanged = client::connect_stream(config(hop, trust, is_near), wire, Handler(shared.clone())).await;
    let failed = |error| failed_exchange(&error, &shared, &server_version);
    let mut handle = exchanged.map_err(failed)?;
    let presented = shared.state().presented.clone();
    let presented = presented.ok_or_else(|| failed(russh::Error::Kex))?;

    trace.enter(&hop.place, Stage::HostKey);
    trust.judge(&presented, trace)?;

    trace.enter(&hop.place, Stage::Login);
    login::log_in(&mut handle, &shared, hop, passwords, attempt.password_only_once).await?;
    unfinished.0 = None;
    let transport = Connection::start(handle, shared, !hop.is_target());
    Ok(Session::new(Box::new(transport), hop, server_version, presented))
}

fn config(hop: &Hop, trust: &Trust, is_near: bool) -> Arc<client::Config> {
    Arc::new(client::Config {
        client_id: SshId::Standard(banner::OUR_VERSION.into()),
        window_size: if is_near { NEAR_WINDOW_BYTES } else { FAR_WINDOW_BYTES },
        preferred: algorithms::preferred(hop.legacy_algorithms, trust),
        gex: GexParams::new(2048, 3072, 8192).unwrap_or_default(),
        ..client::Config::default()
    })
}

fn failed_exchange(error: &russh::Error, shared: &Shared, server_version: &str) -> Failure {
    let failure = if let russh::Error::NoCommonAlgo { kind, ours, theirs } = error {
        let kind = match kind {
            AlgorithmKind::Kex => "key exchange algorithm",
            AlgorithmKind::Key => "host key algorithm",
            AlgorithmKind::Cipher => "cipher",
            AlgorithmKind::Compression => "compression method",
            AlgorithmKind::Mac => "MAC",
        };
        let list = |names: &[String]| algorithms::list_algorithms(names.iter().map(String::as_str));
        Failure::new(Stage::KeyExchange, Cause::Fatal, format!("we have no {kind} in common"))
            .quoting("server offers", &list(theirs))
            .evidence(format!("we offer: {}", list(ours)))
            .hint(if theirs.iter().any(|name| algorithms::is_legacy(name)) {
                "set `legacyAlgorithms: true` to allow the server's older algorithms"
            } else {
                "turn on one of ours in the server's configuration, or set `client: \"openssh\"`"
            })
    } else {
        let cause = shared.state().farewell.clone().unwrap_or_else(|| describe_error(error));
        Failure::new(Stage::KeyExchange, Cause::Refused, "the key exchange was cut short")
            .quoting("cause", &cause)
            .hint("sshd may be restarting or still making its host keys; if this lasts, read its log on the host")
    };
    failure.evidence(format!("server version: {server_version}"))
}
