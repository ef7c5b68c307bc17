//! Where a tunnel listens. This is stored state, so it depends on nothing about the machine that chose it.

use std::{
    collections::BTreeSet,
    net::{Ipv4Addr, TcpListener},
    ops::Range,
    sync::Mutex,
};

use ring::rand::{SystemRandom, generate};
use serde::{Deserialize, Serialize};

use super::{Ports, Role, sharing::Membership};
use crate::{
    base::{Cause, Failure, Stage, digest, hint, lock},
    spec::Listen,
    wait::Target,
};

pub const SOCKET_NAME: &str = "docker.sock";
/// Below every system's ephemeral range, where an outgoing connection could take the port between two runs.
pub(super) const FREE_PORTS: Range<u16> = 20_000..30_000;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct LocalAddress {
    id: Id,
    #[serde(flatten)]
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Kind {
    Unix,
    /// A named pipe on Windows.
    Pipe,
    Tcp {
        port: u16,
    },
    /// TCP with mutual TLS.
    Tls {
        port: u16,
    },
}

impl Kind {
    pub const NATIVE_SOCKET: Self = if cfg!(windows) { Self::Pipe } else { Self::Unix };

    pub fn is_socket(self) -> bool {
        matches!(self, Self::Unix | Self::Pipe)
    }
}

/// The random name that all processes serving one tunnel share. It becomes part of a path, so it is checked.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String")]
struct Id(String);

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let valid = (1..=32).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        valid.then_some(Self(text)).ok_or("the tunnel's id is not hexadecimal")
    }
}

impl LocalAddress {
    pub fn check_inputs(target: &Target, local_port: Option<u16>) -> Result<(), Failure> {
        if !target.has_main() && local_port.is_some() {
            return Err(Failure::input(
                "localPort",
                "is set, but the tunnel has no target beside `forwards` or `socks`",
            )
            .hint(hint!("move it into the forward, or into `socks`, that should listen there")));
        }
        if target.listen() == Some(Listen::Socket) && local_port.is_some() {
            return Err(Failure::input("localPort", "is set, but a Docker tunnel listens on a private socket")
                .hint(hint!("remove it, or set `docker.listen: \"tcp\"`")));
        }
        Ok(())
    }

    /// Keeps `earlier` unless the inputs rule it out. `beside` are the other ports that the tunnel had.
    pub fn choose(
        target: &Target,
        local_port: Option<u16>,
        earlier: Option<Self>,
        beside: &Ports,
    ) -> Result<Self, Failure> {
        if !target.has_main() {
            // It is kept for a target that comes back.
            return earlier.map_or_else(|| Self::new(Kind::Tcp { port: 0 }), Ok);
        }
        let taken: BTreeSet<u16> = beside.addresses().map(Self::port).collect();
        let earlier_port = earlier.as_ref().map(Self::port).filter(|port| *port != 0 && !taken.contains(port));
        let port =
            || local_port.or(earlier_port).map_or_else(|| free_port(fastrand::Rng::new(), &taken, |_| false), Ok);
        let kind = match target.listen() {
            // The other system's socket stays, and is an error here: the address must not move with whoever runs `up`.
            Some(Listen::Socket) => earlier
                .as_ref()
                .map(|earlier| earlier.kind)
                .filter(|kind| kind.is_socket())
                .unwrap_or(Kind::NATIVE_SOCKET),
            Some(Listen::Tcp) => Kind::Tls { port: port()? },
            None => Kind::Tcp { port: port()? },
        };
        let kept = earlier.iter().chain(beside.addresses()).find(|earlier| earlier.kind == kind);
        kept.cloned().map_or_else(|| Self::new(kind), Ok)
    }

    /// The address for the next machine. It follows from this one, so that a preview can tell it.
    pub(super) fn successor(&self, beside: &Ports) -> Result<Self, Failure> {
        const SEED: &str = "next machine";
        if self.kind.is_socket() {
            return Ok(Self { id: self.derived_id(SEED), kind: self.kind });
        }
        let port = self.free_port_for(SEED, &beside.addresses().chain([self]).map(Self::port).collect())?;
        Ok(Self { kind: Kind::Tls { port }, ..self.beside(port) })
    }

    fn derived_id(&self, from: &str) -> Id {
        Id(digest([&self.id.0, from])[..12].to_owned())
    }

    /// A further port of the same tunnel. Its id follows from the tunnel's, so that parallel operations which both add
    /// it can share it.
    pub(super) fn beside(&self, port: u16) -> Self {
        Self { id: self.derived_id(&port.to_string()), kind: Kind::Tcp { port } }
    }

    /// The same address as a plain port.
    pub(super) fn without_tls(&self) -> Self {
        Self { id: self.id.clone(), kind: Kind::Tcp { port: self.port() } }
    }

    /// A name gets the same port each time, while that is free. So a preview can tell it, and a forward that is put
    /// back is where the providers in state expect it.
    pub(super) fn free_port_for(&self, name: &str, taken: &BTreeSet<u16>) -> Result<u16, Failure> {
        free_port(self.candidate_ports(name), taken, |port| self.beside(port).is_held_by_a_sibling())
    }

    pub(super) fn candidate_ports(&self, name: &str) -> fastrand::Rng {
        fastrand::Rng::with_seed(u64::from_str_radix(&digest([&self.id.0, name])[..16], 16).unwrap_or_default())
    }

    fn is_held_by_a_sibling(&self) -> bool {
        Membership::join(&self.name(), Role::Fallback).is_ok_and(|(membership, _listener)| membership.leave())
    }

    /// A new socket that is in no state.
    pub fn private_socket() -> Result<Self, Failure> {
        Self::new(Kind::NATIVE_SOCKET)
    }

    fn new(kind: Kind) -> Result<Self, Failure> {
        Ok(Self { id: Id(random_hex::<6>()?), kind })
    }

    pub fn url(&self) -> String {
        match self.kind {
            Kind::Unix => format!("unix://{}", self.host()),
            Kind::Pipe => format!("npipe:////./pipe/{}", self.name()),
            Kind::Tcp { port } | Kind::Tls { port } => format!("tcp://{}:{port}", self.host()),
        }
    }

    /// The IP address, or the path of the socket.
    pub fn host(&self) -> String {
        match self.kind {
            Kind::Unix => format!("/tmp/{}/{SOCKET_NAME}", self.name()),
            Kind::Pipe => format!(r"\\.\pipe\{}", self.name()),
            Kind::Tcp { .. } | Kind::Tls { .. } => Ipv4Addr::LOCALHOST.to_string(),
        }
    }

    pub fn port(&self) -> u16 {
        match self.kind {
            Kind::Unix | Kind::Pipe => 0,
            Kind::Tcp { port } | Kind::Tls { port } => port,
        }
    }

    pub fn uses_tls(&self) -> bool {
        matches!(self.kind, Kind::Tls { .. })
    }

    pub(super) fn name(&self) -> String {
        format!("pulumi-ssh-{}", self.id.0)
    }
}

pub(super) fn random_hex<const BYTES: usize>() -> Result<String, Failure> {
    let random = generate::<[u8; BYTES]>(&SystemRandom::new());
    random
        .map(|random| hex::encode(random.expose()))
        .map_err(|_| Failure::new(Stage::Input, Cause::Fatal, "the system gave no random numbers"))
}

fn free_port(
    mut candidates: fastrand::Rng,
    taken: &BTreeSet<u16>,
    is_ours: impl Fn(u16) -> bool,
) -> Result<u16, Failure> {
    // Another tunnel of this run may have chosen a port that it has not bound yet.
    static CHOSEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    std::iter::repeat_with(|| candidates.u16(FREE_PORTS))
        .take(200)
        .filter(|port| !taken.contains(port))
        .find(|port| {
            (TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok() || is_ours(*port)) && lock(&CHOSEN).insert(*port)
        })
        .ok_or_else(|| Failure::input("localPort", "is not set, and no free port was found on 127.0.0.1"))
}
