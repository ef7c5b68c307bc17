//! Finding the SSH agent and listing its keys.

use std::{fmt, path::PathBuf, time::Duration};

use russh::keys::{
    Certificate, Error, HashAlg, PublicKey,
    agent::{
        AgentIdentity,
        client::{AgentClient, AgentStream},
    },
    ssh_encoding::{self, Decode, Decoder},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::timeout,
};

use crate::base::{Failure, Stage, Text, describe, descriptors, own, text, value};

/// A forwarded agent whose connection has died accepts and then never answers.
const PATIENCE: Duration = Duration::from_secs(3);

const REQUEST_IDENTITIES: u8 = 11;
const IDENTITIES_ANSWER: u8 = 12;
/// As in OpenSSH.
const MAX_ANSWER_BYTES: u32 = 256 * 1024;

type Client = AgentClient<Box<dyn AgentStream + Send + Unpin>>;

#[derive(Clone, Debug)]
pub enum Location {
    /// A Unix socket, or a named pipe on Windows.
    Path(PathBuf),
    #[cfg(windows)]
    Pageant,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            #[cfg(windows)]
            Self::Pageant => f.write_str("Pageant"),
        }
    }
}

pub fn usual() -> Vec<Location> {
    let from_environment = std::env::var_os("SSH_AUTH_SOCK").filter(|path| !path.is_empty());
    let locations = from_environment.map(|path| Location::Path(path.into())).into_iter();
    #[cfg(windows)]
    let locations = locations.chain([Location::Path(r"\\.\pipe\openssh-ssh-agent".into()), Location::Pageant]);
    locations.collect()
}

pub struct Agent {
    client: Client,
    #[cfg_attr(windows, allow(dead_code, reason = "only the OpenSSH client reads it"))]
    pub location: Location,
    pub identities: Vec<AgentIdentity>,
}

/// The first agent that has keys. `notes` gets a line for each one that was asked.
pub async fn find(locations: &[Location], notes: &mut Vec<Text>) -> Result<Option<Agent>, Failure> {
    if locations.is_empty() {
        notes.push("agent: none, so 0 keys (SSH_AUTH_SOCK is not set, or `IdentityAgent` is none)".into());
    }
    for location in locations {
        let ask = async {
            let mut stream = connect(location).await?.into_inner();
            let identities = list_identities(&mut stream).await?;
            Ok(Agent { client: AgentClient::connect(stream), location: location.clone(), identities })
        };
        let mut note = |answer: Text| notes.push(text!("agent at {}: {}", value(location), answer));
        match timeout(PATIENCE, ask).await {
            Ok(Ok(agent)) if agent.identities.is_empty() => note("0 keys".into()),
            Ok(Ok(agent)) => {
                note(text!("{} key{}", agent.identities.len(), if agent.identities.len() == 1 { "" } else { "s" }));
                return Ok(Some(agent));
            }
            Ok(Err(Error::IO(error))) if descriptors::ran_out(&error) => {
                return Err(descriptors::failure(Stage::Login));
            }
            Ok(Err(Error::IO(error))) => note(text!("{}, so 0 keys", describe(&error))),
            Ok(Err(error)) => note(text!("{}, so 0 keys", own(error))),
            Err(_) => note("no answer, so 0 keys".into()),
        }
    }
    Ok(None)
}

async fn connect(location: &Location) -> Result<Client, Error> {
    match location {
        #[cfg(unix)]
        Location::Path(path) => AgentClient::connect_uds(path).await.map(AgentClient::dynamic),
        #[cfg(windows)]
        Location::Path(path) => AgentClient::connect_named_pipe(path).await.map(AgentClient::dynamic),
        #[cfg(windows)]
        Location::Pageant => AgentClient::connect_pageant().await.map(AgentClient::dynamic),
    }
}

/// russh's own listing fails as a whole over one comment that is not UTF-8, or one key of a type that it does not know.
async fn list_identities(stream: &mut (impl AgentStream + Unpin)) -> Result<Vec<AgentIdentity>, Error> {
    stream.write_all(&[0, 0, 0, 1, REQUEST_IDENTITIES]).await?;
    stream.flush().await?;
    let length = Some(stream.read_u32().await?).filter(|length| *length <= MAX_ANSWER_BYTES);
    let mut answer = vec![0; length.ok_or(Error::AgentProtocolError)? as usize];
    stream.read_exact(&mut answer).await?;
    answer.strip_prefix(&[IDENTITIES_ANSWER]).map_or(Ok(Vec::new()), |list| Ok(parse_identities(list)?))
}

fn parse_identities(list: &[u8]) -> Result<Vec<AgentIdentity>, ssh_encoding::Error> {
    let (mut list, mut identities) = (Decoder::new(list)?, Vec::new());
    for _ in 0..u32::decode(&mut list)? {
        let (blob, _comment) = (Vec::<u8>::decode(&mut list)?, Vec::<u8>::decode(&mut list)?);
        identities.extend(match Certificate::from_bytes(&blob) {
            Ok(certificate) => Some(AgentIdentity::Certificate { certificate, comment: String::new() }),
            Err(_) => PublicKey::from_bytes(&blob).ok().map(AgentIdentity::from),
        });
    }
    Ok(identities)
}

impl Agent {
    /// Returns `request` with its signature appended. A certificate that came from a file is signed for by its key,
    /// which is all that the agent has.
    pub async fn sign(&mut self, identity: &AgentIdentity, hash: Option<HashAlg>, request: Vec<u8>) -> Option<Vec<u8>> {
        let holds = |wanted: &Certificate| {
            let is_it = |held: &AgentIdentity| matches!(held, AgentIdentity::Certificate { certificate, .. } if certificate == wanted);
            self.identities.iter().any(is_it)
        };
        let identity = match identity {
            AgentIdentity::Certificate { certificate, .. } if !holds(certificate) => {
                PublicKey::from(certificate.public_key().clone()).into()
            }
            held => held.clone(),
        };
        self.client.sign_request(&identity, hash, request).await.ok()
    }
}
