//! Where a tunnel listens. This is stored state, so it depends on nothing about the machine that chose it.

use std::{
    collections::BTreeSet,
    net::{Ipv4Addr, TcpListener},
    ops::Range,
    path::PathBuf,
    sync::Mutex,
};

use ring::rand::{SystemRandom, generate};
use serde::{Deserialize, Serialize};

use crate::{Cause, Failure, Stage, Target, digest::hex, sync::lock};

pub const SOCKET_NAME: &str = "docker.sock";
/// Below every system's ephemeral range, where an outgoing connection could take the port between two runs.
const FREE_PORTS: Range<u16> = 20_000..30_000;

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
    Tcp { port: u16 },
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
        if target.is_docker() && local_port.is_some() {
            return Err(Failure::input("localPort", "is set, but a Docker tunnel listens on a private socket")
                .hint("remove it, or set `docker.listen: \"tcp\"`"));
        }
        Ok(())
    }

    /// Keeps `earlier` unless the inputs rule it out.
    pub fn choose(target: &Target, local_port: Option<u16>, earlier: Option<Self>) -> Result<Self, Failure> {
        let earlier_port = earlier.as_ref().map(Self::port).filter(|port| *port != 0);
        let port = || local_port.or(earlier_port).map_or_else(free_port, Ok);
        let kind = if target.is_docker() { Kind::Unix } else { Kind::Tcp { port: port()? } };
        if let Some(earlier) = earlier.filter(|earlier| earlier.kind == kind) {
            return Ok(earlier);
        }
        generate::<[u8; 6]>(&SystemRandom::new())
            .map(|random| Self { id: Id(hex(&random.expose())), kind })
            .map_err(|_| Failure::new(Stage::Input, Cause::Fatal, "the system gave no random numbers"))
    }

    pub fn url(&self) -> String {
        match self.kind {
            Kind::Unix => format!("unix://{}", self.host()),
            Kind::Tcp { port } => format!("tcp://{}:{port}", self.host()),
        }
    }

    /// The IP address, or the path of the socket.
    pub fn host(&self) -> String {
        match self.kind {
            Kind::Unix => format!("/tmp/pulumi-ssh-{}/{SOCKET_NAME}", self.id.0),
            Kind::Tcp { .. } => Ipv4Addr::LOCALHOST.to_string(),
        }
    }

    pub fn port(&self) -> u16 {
        match self.kind {
            Kind::Unix => 0,
            Kind::Tcp { port } => port,
        }
    }

    pub(super) fn folder(&self) -> PathBuf {
        format!("/tmp/pulumi-ssh-{}", self.id.0).into()
    }
}

fn free_port() -> Result<u16, Failure> {
    // Another tunnel of this run may have chosen a port that it has not bound yet.
    static CHOSEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    std::iter::repeat_with(|| fastrand::u16(FREE_PORTS))
        .take(200)
        .find(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok() && lock(&CHOSEN).insert(*port))
        .ok_or_else(|| Failure::input("localPort", "is not set, and no free port was found on 127.0.0.1"))
}
