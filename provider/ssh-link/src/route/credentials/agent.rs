//! Finding the SSH agent and listing its keys.

use std::{fmt, path::PathBuf, time::Duration};

use russh::keys::{
    Error,
    agent::{
        AgentIdentity,
        client::{AgentClient, AgentStream},
    },
};
use tokio::time::timeout;

use crate::base::{Failure, Stage, Text, describe, descriptors, own, text, value};

/// A forwarded agent whose connection has died accepts and then never answers.
const PATIENCE: Duration = Duration::from_secs(3);

pub type Client = AgentClient<Box<dyn AgentStream + Send + Unpin>>;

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
    pub client: Client,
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
            let mut client = connect(location).await?;
            let identities = client.request_identities().await?;
            Ok(Agent { client, location: location.clone(), identities })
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

/// Signs through the agent. A certificate that came from a file is signed for by its key, which is all the agent has.
pub struct Signer<'a>(pub &'a mut Agent);

impl russh::Signer for Signer<'_> {
    type Error = russh::AgentAuthError;

    async fn auth_sign(
        &mut self,
        identity: &AgentIdentity,
        hash: Option<russh::keys::HashAlg>,
        data: Vec<u8>,
    ) -> Result<Vec<u8>, Self::Error> {
        let agent = &mut *self.0;
        let holds = |wanted: &russh::keys::Certificate| {
            let is_it = |held: &AgentIdentity| matches!(held, AgentIdentity::Certificate { certificate, .. } if certificate == wanted);
            agent.identities.iter().any(is_it)
        };
        let identity = match identity {
            AgentIdentity::Certificate { certificate, .. } if !holds(certificate) => {
                russh::keys::PublicKey::from(certificate.public_key().clone()).into()
            }
            held => held.clone(),
        };
        Ok(agent.client.sign_request(&identity, hash, data).await?)
    }
}
