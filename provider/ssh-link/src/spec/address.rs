//! `host` as people paste it.

use std::net::{IpAddr, Ipv6Addr};

use percent_encoding::percent_decode_str;

use crate::base::{Text, text, value};

const MAX_LENGTH: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub user: Option<String>,
    /// Without brackets.
    pub host: String,
    pub port: Option<u16>,
}

impl Address {
    /// The error completes a sentence that starts with the field's name. It never repeats the text, which may
    /// hold a password.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let address = Self::parse_as_ssh(text)?;
        if text.rsplit_once('@').is_some_and(|(user, _)| user.replacen("://", "", 1).contains(':')) {
            return Err("has a password in it; put that in `password`, or a user name with a colon in `user`");
        }
        Ok(address)
    }

    /// For `ProxyJump`, where a colon is part of the user's name. Gateways such as Warpgate name the target that way.
    pub(crate) fn parse_as_ssh(text: &str) -> Result<Self, &'static str> {
        let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if text.len() > MAX_LENGTH {
            return Err("is too long to be a host name or address, which takes 1 KiB at most");
        }
        if text.starts_with("ssh ") {
            return Err("is an `ssh` command; give only the host, or user@host");
        }
        let (is_url, rest) = match text.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("ssh") => (true, rest.trim_end_matches('/')),
            Some(_) => return Err("is a URL, but not an ssh:// one"),
            None => (false, text),
        };
        let (user, rest) = match rest.rsplit_once('@') {
            Some(("", _)) => return Err("has no user before its `@`"),
            Some((user, rest)) if is_url => (Some(percent_decode_str(user).decode_utf8_lossy().into_owned()), rest),
            Some((user, rest)) => (Some(user.to_owned()), rest),
            None => (None, rest),
        };
        let rest = without_prefix_length(rest);
        if is_url && rest.contains('/') {
            return Err(
                "has a path after the host; if that is Docker's socket, put it in the tunnel's `docker.socketPath`",
            );
        }
        let (host, port) = split_port(rest)?;
        check_host(host)?;
        user.as_deref().map_or(Ok(()), check_user).map_err(|_| "has a user that contains a control character")?;
        Ok(Self { user, host: host.to_owned(), port })
    }

    /// `host:port`, with brackets where IPv6 needs them.
    pub fn join(host: &str, port: u16) -> String {
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }

    /// The same as part of a message.
    pub(crate) fn show(host: &str, port: u16) -> Text {
        if host.contains(':') {
            text!("[{}]:{}", value(host), value(port))
        } else {
            text!("{}:{}", value(host), value(port))
        }
    }
}

/// Proxmox and others report an address as `10.0.0.5/24`.
fn without_prefix_length(text: &str) -> &str {
    match text.split_once('/') {
        Some((ip, length)) if ip.parse::<IpAddr>().is_ok() && length.parse::<u8>().is_ok_and(|n| n <= 128) => ip,
        _ => text,
    }
}

fn split_port(text: &str) -> Result<(&str, Option<u16>), &'static str> {
    let (host, port) = if let Some(bracketed) = text.strip_prefix('[') {
        match bracketed.split_once(']') {
            Some((host, "")) => (host, None),
            Some((host, rest)) => (host, Some(rest.strip_prefix(':').ok_or("has text after its `]`")?)),
            None => return Err("has a `[` without a `]`"),
        }
    } else {
        match text.split_once(':') {
            Some((host, port)) if !port.contains(':') => (host, Some(port)),
            _ => (text, None),
        }
    };
    let port = port.map(|port| port.parse().ok().filter(|port| *port != 0).ok_or("has a port that is not 1 to 65535"));
    Ok((host, port.transpose()?))
}

pub(crate) fn check_host(host: &str) -> Result<(), &'static str> {
    let (bare, zone) = host.split_once('%').unwrap_or((host, ""));
    let name_like = |text: &str| text.chars().all(|c| c.is_alphanumeric() || "-._+=~^/".contains(c));
    if host.is_empty() {
        Err("is empty; it needs a name or an IP address")
    } else if host.starts_with('-') {
        Err("starts with `-`, which no host name does")
    } else if (bare.parse::<Ipv6Addr>().is_ok() && name_like(zone)) || name_like(host) {
        Ok(())
    } else if host.contains(':') {
        Err("is not a valid IPv6 address; with a port, write it as [address]:port")
    } else {
        Err("has a space or a symbol that no host name has")
    }
}

pub(crate) fn check_user(user: &str) -> Result<(), &'static str> {
    if user.chars().any(char::is_control) { Err("contains a control character") } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn pasted_forms_are_understood() {
        for (text, user, host, port) in [
            (" vm.example\n", None, "vm.example", None),
            ("vm:2222", None, "vm", Some(2222)),
            ("me@corp@vm", Some("me@corp"), "vm", None),
            ("SSH://a%20b@vm:2222/", Some("a b"), "vm", Some(2222)),
            ("10.0.0.5/24", None, "10.0.0.5", None),
            ("fd00::5/64", None, "fd00::5", None),
            ("fe80::1%eth0", None, "fe80::1%eth0", None),
            ("[::1]", None, "::1", None),
            ("me@[::1]:22", Some("me"), "::1", Some(22)),
        ] {
            assert_eq!(Address::parse(text), Ok(Address { user: user.map(Into::into), host: host.into(), port }));
        }
    }

    #[test]
    fn nonsense_is_refused_without_being_repeated() {
        for text in ["", "vm:70000", "vm:", "http://vm", "-oProxyCommand=x", "a b", "$(id)", "[::1", "u:hunter2@vm"] {
            assert!(!Address::parse(text).unwrap_err().contains("hunter2"), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(4), ..ProptestConfig::default() })]

        #[test]
        fn what_parses_prints_and_parses_again(text in r"[a1é@:\[\]/% .-]{0,10}") {
            if let Ok(address) = Address::parse(&text) {
                let user = address.user.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
                let host = address.port.map_or(address.host.clone(), |port| Address::join(&address.host, port));
                prop_assert_eq!(Address::parse(&(user + &host)), Ok(address));
            }
        }
    }
}
