//! Resolving a name and connecting to whichever of its addresses answers.

mod explain;
mod socket;

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::net::{TcpStream, lookup_host};

use self::socket::Miss;
use crate::{
    base::{Failure, Place, Stage, Trace},
    formats::ssh_config::AddressFamily,
    route::Hop,
};

/// The head start that each address has on the next.
const STAGGER: Duration = Duration::from_millis(200);

/// `host` is `hop` itself, or the proxy on the way to it.
pub async fn connect(host: &str, port: u16, hop: &Hop, place: &Place, trace: &Trace) -> Result<TcpStream, Failure> {
    trace.enter(place, Stage::Resolve);
    let addresses: Vec<SocketAddr> = match host.parse::<IpAddr>() {
        Ok(ip) => vec![(ip, port).into()],
        Err(_) => lookup_host((host, port))
            .await
            .map_err(|error| explain::not_found(host, &error).at(place))?
            .filter(|address| match hop.family {
                AddressFamily::Any => true,
                AddressFamily::Ipv4 => address.is_ipv4(),
                AddressFamily::Ipv6 => address.is_ipv6(),
            })
            .collect(),
    };

    trace.enter(place, Stage::Connect);
    let sources = &socket::sources(hop.bind.as_ref()).await.map_err(|failure| failure.at(place))?;
    let mut untried = addresses.iter().copied();
    let (mut running, mut misses) = (FuturesUnordered::new(), Vec::<Miss>::new());
    loop {
        running.extend(untried.next().map(|address| socket::connect(address, sources.as_deref())));
        // With one address refusing and another silent, there is no point in sitting out the silent one.
        let patience =
            if untried.len() > 0 { Some(STAGGER) } else { misses.iter().any(Miss::was_refused).then_some(STAGGER * 5) };
        match tokio::time::timeout(patience.unwrap_or(Duration::MAX), running.next()).await {
            Ok(Some(Ok(stream))) => return Ok(stream),
            Ok(Some(Err(miss))) => misses.push(miss),
            Err(_) if untried.len() > 0 => {}
            Ok(None) | Err(_) => return Err(explain::unreachable(host, &misses).at(place)),
        }
    }
}
