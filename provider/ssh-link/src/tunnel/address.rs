//! Where a tunnel listens. This is stored state, so it depends on nothing about the machine that chose it.

use std::path::PathBuf;

use ring::rand::{SystemRandom, generate};
use serde::{Deserialize, Serialize};

use crate::{Cause, Failure, Stage, digest::hex};

pub const SOCKET_NAME: &str = "docker.sock";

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
    /// Keeps as much of `earlier` as the inputs allow.
    pub fn choose(earlier: Option<&Self>) -> Result<Self, Failure> {
        let id = match earlier {
            Some(earlier) => earlier.id.clone(),
            None => generate::<[u8; 6]>(&SystemRandom::new())
                .map(|random| Id(hex(&random.expose())))
                .map_err(|_| Failure::new(Stage::Input, Cause::Fatal, "the system gave no random numbers"))?,
        };
        Ok(Self { id, kind: Kind::Unix })
    }

    pub fn url(&self) -> String {
        match self.kind {
            Kind::Unix => format!("unix://{}", self.host()),
        }
    }

    /// The IP address, or the path of the socket.
    pub fn host(&self) -> String {
        match self.kind {
            Kind::Unix => format!("/tmp/pulumi-ssh-{}/{SOCKET_NAME}", self.id.0),
        }
    }

    pub fn port(&self) -> u16 {
        match self.kind {
            Kind::Unix => 0,
        }
    }

    pub(super) fn folder(&self) -> PathBuf {
        format!("/tmp/pulumi-ssh-{}", self.id.0).into()
    }
}
