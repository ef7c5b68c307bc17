//! Why a name was not found, or none of its addresses took a connection.

use std::{
    io::{self, ErrorKind},
    net::{IpAddr, SocketAddr},
};

use super::socket::{Miss, Origin};
use crate::{
    base::{Cause, Failure, Hint, Stage, Text, describe, descriptors, firewall_hint, hint, quote, text, value},
    connect::carrier::refused,
};

pub fn not_found(host: &str, error: &io::Error) -> Failure {
    if descriptors::ran_out(error) || descriptors::are_exhausted() {
        return descriptors::failure(Stage::Resolve);
    }
    if let Some((_, zone)) = host.split_once('%') {
        let summary = text!("this machine has no network interface {} for this address", Text::derived(host, zone));
        return Failure::new(Stage::Resolve, Cause::Fatal, summary).hint(name_the_interface());
    }
    let said = error.to_string().to_lowercase();
    Failure::new(Stage::Resolve, Cause::NoAnswer, text!("the name {} was not found", value(host)))
        .evidence(text!("resolver says: {}", quote(said.trim_start_matches("failed to lookup address information: "))))
        .hint(hint!(
            "check the spelling, and that the DNS record or the ssh_config alias exists; \
             a new record takes a while to appear"
        ))
}

fn name_the_interface() -> Hint {
    hint!("a link-local address needs the name of one of this machine's interfaces, as in fe80::1%eth0")
}

pub fn cannot_bind(error: &io::Error) -> Failure {
    let summary = text!("this machine cannot connect from where ssh_config says: {}", describe(error));
    let hint = hint!("correct `BindAddress` or `BindInterface` there, or bring that interface up");
    // Not for good, since the interface may be a VPN's that is about to come up.
    descriptors::failure_or(error, Stage::Connect, Failure::new(Stage::Connect, Cause::Local, summary).hint(hint))
}

pub fn unreachable(host: &str, misses: &[Miss]) -> Failure {
    if misses.iter().any(|miss| descriptors::ran_out(&miss.error)) {
        return descriptors::failure(Stage::Connect);
    }
    let is_address = host.split('%').next().is_some_and(|bare| bare.parse::<IpAddr>().is_ok());
    // Of several addresses, the one that came furthest says the most.
    let reach = |miss: &&Miss| (miss.origin == Origin::Firewall, miss.was_refused(), miss.origin == Origin::Network);
    let mut failure = match misses.iter().max_by_key(reach) {
        None => Failure::new(
            Stage::Connect,
            Cause::NoAnswer,
            "the name has no address of the kind that `AddressFamily` asks for",
        )
        .hint(hint!("change `AddressFamily` in ssh_config, or give the name such an address")),
        Some(Miss { origin: Origin::Bind, error, .. }) => cannot_bind(error),
        Some(Miss { origin: Origin::Firewall, .. }) => {
            Failure::new(Stage::Connect, Cause::Limited, "connection refused by a firewall").hint(hint!(
                "open the port in that firewall, which is the host's, this machine's or one between. \
                 If the rule is `ufw limit`, a longer wait gets through"
            ))
        }
        Some(miss) if miss.was_refused() => refused(),
        Some(miss @ Miss { origin: Origin::ThisMachine, .. }) => not_sent(miss, is_address),
        Some(miss) => Failure::new(Stage::Connect, Cause::NoAnswer, describe(&miss.error)).hint(firewall_hint()),
    };
    if !is_address {
        let show = |address: &SocketAddr| {
            let ip = if address.is_ipv6() { format!("[{}]", address.ip()) } else { address.ip().to_string() };
            text!("{}:{}", Text::derived(host, ip), value(address.port()))
        };
        failure.evidence.extend(misses.iter().map(|miss| text!("{}: {}", show(&miss.address), describe(&miss.error))));
    }
    failure
}

/// A name may get another address, and a VPN may bring a route to a private network. Otherwise waiting cannot help.
fn not_sent(Miss { address, error, .. }: &Miss, is_address: bool) -> Failure {
    let (is_hopeless, reason, hint) = match address {
        _ if address.ip().is_multicast() || address.ip() == IpAddr::from([255; 4]) => {
            (true, "it is a multicast or broadcast address", hint!("set `host` to the machine's own address"))
        }
        SocketAddr::V6(v6) if v6.ip().is_unicast_link_local() && v6.scope_id() == 0 => {
            (true, "it is link-local, and names no interface", name_the_interface())
        }
        _ if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidInput) => {
            (true, "a rule here forbids it", hint!("allow it in this machine's own routes, firewall or sandbox"))
        }
        SocketAddr::V6(v6) if !v6.ip().is_unique_local() => (
            true,
            "it has no IPv6 route there",
            hint!("use the host's IPv4 address, or a jump host that has IPv6; many CI runners have none"),
        ),
        _ => (
            false,
            "it has no route there",
            hint!("connect this machine to that network or VPN, or go through a jump host"),
        ),
    };
    let cause = if is_hopeless && is_address { Cause::Fatal } else { Cause::NoAnswer };
    Failure::new(Stage::Connect, cause, text!("this machine cannot dial that address: {}", reason))
        .evidence(text!("this system says: {}", describe(error)))
        .hint(hint)
}
