//! The keys and certificates to offer, in order.

use std::sync::Arc;

use russh::keys::{Certificate, PrivateKey, PublicKey, agent::AgentIdentity};

use crate::{
    base::{Text, own, text},
    formats::keys,
    route::credentials::{Credentials, Source},
};

pub struct Identity {
    source: Source,
    pub public: PublicKey,
    pub certificate: Option<Certificate>,
    /// `None` means that the agent signs.
    pub private: Option<Arc<PrivateKey>>,
}

impl Identity {
    pub fn describe(&self) -> Text {
        let kind = if self.certificate.is_some() { " certificate" } else { "" };
        text!("{}{} {} ({})", own(self.public.algorithm()), kind, own(keys::fingerprint(&self.public)), &self.source)
    }
}

/// The keys that were given or configured, then the agent's, then the default files. Certificates come before their key.
pub fn in_order(credentials: &Credentials, in_agent: &[AgentIdentity]) -> Vec<Identity> {
    let mut certificates = credentials.certificates.clone();
    let mut agent_keys = Vec::new();
    for identity in in_agent {
        match identity {
            AgentIdentity::PublicKey { key, .. } => agent_keys.push(key.clone()),
            AgentIdentity::Certificate { certificate, .. } => {
                agent_keys.push(certificate.public_key().clone().into());
                certificates.push((Source::Agent, certificate.clone()));
            }
        }
    }
    let agent_has = |public: &PublicKey| agent_keys.iter().any(|key| key.key_data() == public.key_data());
    let files = |is_default| {
        let usable = credentials.keys.iter().filter(move |key| key.is_default == is_default);
        usable.filter_map(|key| {
            let public = key.public.clone().filter(|public| key.private.is_some() || agent_has(public))?;
            Some((key.source.clone(), public, key.private.clone()))
        })
    };
    let is_certified =
        |key: &PublicKey| credentials.certificates.iter().any(|(_, one)| one.public_key() == key.key_data());
    let mut from_agent: Vec<_> =
        agent_keys.iter().filter(|key| credentials.any_agent_key || is_certified(key)).collect();
    from_agent.sort_by_key(|key| !is_certified(key));
    let from_agent = from_agent.into_iter().map(|key| (Source::Agent, key.clone(), None));

    let mut identities: Vec<Identity> = Vec::new();
    for (source, public, private) in files(false).chain(from_agent).chain(files(true)) {
        if identities.iter().any(|earlier| earlier.public.key_data() == public.key_data()) {
            continue;
        }
        for (source, certificate) in certificates.iter().filter(|(_, one)| one.public_key() == public.key_data()) {
            if identities.iter().all(|earlier| earlier.certificate.as_ref() != Some(certificate)) {
                let (source, certificate) = (source.clone(), Some(certificate.clone()));
                identities.push(Identity { source, public: public.clone(), certificate, private: private.clone() });
            }
        }
        identities.push(Identity { source, public, certificate: None, private });
    }
    identities
}
