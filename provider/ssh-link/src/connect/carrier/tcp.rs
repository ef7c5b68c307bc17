//! Resolving a name and connecting to whichever of its addresses answers.

use std::{
    io::{self, ErrorKind},
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::net::{TcpStream, lookup_host};

use super::refused;
use crate::{
    base::{Cause, FIREWALL_HINT, Failure, Place, Stage, Text, Trace, describe, descriptors, quote, text, value},
    formats::ssh_config::AddressFamily,
};

/// The head start that each address has on the next.
const STAGGER: Duration = Duration::from_millis(200);

pub async fn connect(
    host: &str,
    port: u16,
    family: AddressFamily,
    place: &Place,
    trace: &Trace,
) -> Result<TcpStream, Failure> {
    trace.enter(place, Stage::Resolve);
    let addresses: Vec<SocketAddr> = match host.parse::<IpAddr>() {
        Ok(ip) => vec![(ip, port).into()],
        Err(_) => lookup_host((host, port))
            .await
            .map_err(|error| not_found(host, &error).at(place))?
            .filter(|address| match family {
                AddressFamily::Any => true,
                AddressFamily::Ipv4 => address.is_ipv4(),
                AddressFamily::Ipv6 => address.is_ipv6(),
            })
            .collect(),
    };

    trace.enter(place, Stage::Connect);
    let mut untried = addresses.iter().copied();
    let (mut running, mut errors) = (FuturesUnordered::new(), Vec::new());
    loop {
        running.extend(untried.next().map(|address| async move { (address, TcpStream::connect(address).await) }));
        // With one address refusing and another silent, there is no point in sitting out the silent one.
        let patience =
            if untried.len() > 0 { Some(STAGGER) } else { errors.iter().any(was_refused).then_some(STAGGER * 5) };
        match tokio::time::timeout(patience.unwrap_or(Duration::MAX), running.next()).await {
            // Retrying a closed loopback port can connect a socket to itself.
            Ok(Some((address, Ok(stream)))) if stream.local_addr().ok() == Some(address) => {
                errors.push((address, ErrorKind::ConnectionRefused.into()));
            }
            Ok(Some((_, Ok(stream)))) => {
                let _ = stream.set_nodelay(true);
                return Ok(stream);
            }
            Ok(Some((address, Err(error)))) => errors.push((address, error)),
            Err(_) if untried.len() > 0 => {}
            Ok(None) | Err(_) => return Err(unreachable(host, &errors).at(place)),
        }
    }
}

fn was_refused((_, error): &(SocketAddr, io::Error)) -> bool {
    matches!(error.kind(), ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset)
}

fn not_found(host: &str, error: &io::Error) -> Failure {
    if descriptors::ran_out(error) || descriptors::are_exhausted() {
        return descriptors::failure(Stage::Resolve);
    }
    let said = error.to_string().to_lowercase();
    Failure::new(Stage::Resolve, Cause::NoAnswer, text!("the name {} was not found", value(host)))
        .evidence(text!("resolver says: {}", quote(said.trim_start_matches("failed to lookup address information: "))))
        .hint("check the spelling, and that the DNS record or the ssh_config alias exists; a new record takes a while to appear")
}

fn unreachable(host: &str, errors: &[(SocketAddr, io::Error)]) -> Failure {
    if errors.iter().any(|(_, error)| descriptors::ran_out(error)) {
        return descriptors::failure(Stage::Connect);
    }
    let mut failure = if errors.iter().any(was_refused) {
        refused()
    } else {
        let reason = errors.first().map_or_else(
            || "the name has no address of the kind that `AddressFamily` asks for".into(),
            |(_, error)| describe(error),
        );
        let failure = Failure::new(Stage::Connect, Cause::NoAnswer, reason).hint(FIREWALL_HINT);
        if !errors.is_empty()
            && errors.iter().all(|(address, error)| address.is_ipv6() && error.kind() == ErrorKind::NetworkUnreachable)
        {
            failure.hint("this machine has no IPv6 route, as on many CI runners: use the host's IPv4 address")
        } else {
            failure
        }
    };
    if host.parse::<IpAddr>().is_err() {
        let show = |address: &SocketAddr| {
            let ip = if address.is_ipv6() { format!("[{}]", address.ip()) } else { address.ip().to_string() };
            text!("{}:{}", Text::derived(host, ip), value(address.port()))
        };
        failure.evidence.extend(errors.iter().map(|(address, error)| text!("{}: {}", show(address), describe(error))));
    }
    failure
}
