//! Mutual TLS for a Docker tunnel on TCP, where any local user could otherwise become root on the host.

use std::{error::Error, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use serde::{Deserialize, Serialize};
use tokio::{io::AsyncWriteExt, time::timeout};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        RootCertStore, ServerConfig,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
        server::WebPkiClientVerifier,
    },
    server::TlsStream,
};

use super::{
    MAX_RETIRED,
    client::{Client, Unread},
};
use crate::base::{Cause, Failure, Stage, hint, own, text};

/// How long a closed socket on this machine may take to answer with a reset.
const RESET_PATIENCE: Duration = Duration::from_millis(250);

/// PEM texts, made once for an address and kept in state as a secret. The authority's key is thrown away, so these
/// two certificates are the only ones that it ever signs. They do not expire.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Certificates {
    pub authority: String,
    pub client: String,
    pub client_key: String,
    server: String,
    server_key: String,
}

impl Certificates {
    pub fn generate() -> Result<Self, Failure> {
        let generate = || {
            let parameters = |name: &str, hosts: &[&str]| {
                let mut parameters = CertificateParams::new(hosts.iter().map(ToString::to_string).collect::<Vec<_>>())?;
                parameters.distinguished_name.push(DnType::CommonName, format!("pulumi-ssh tunnel {name}"));
                Ok::<_, rcgen::Error>(parameters)
            };
            let mut authority = parameters("authority", &[])?;
            authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
            let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
            let issue = |name, hosts, purpose| {
                let (mut leaf, key) = (parameters(name, hosts)?, KeyPair::generate()?);
                leaf.extended_key_usages = vec![purpose];
                leaf.use_authority_key_identifier_extension = true;
                Ok::<_, rcgen::Error>((leaf.signed_by(&key, &authority)?.pem(), key.serialize_pem()))
            };
            let (server, server_key) =
                issue("server", &["127.0.0.1", "localhost"], ExtendedKeyUsagePurpose::ServerAuth)?;
            let (client, client_key) = issue("client", &[], ExtendedKeyUsagePurpose::ClientAuth)?;
            Ok::<_, rcgen::Error>(Self { authority: authority.pem(), client, client_key, server, server_key })
        };
        generate().map_err(|error| {
            Failure::new(Stage::Input, Cause::Fatal, text!("cannot make certificates: {}", own(error)))
        })
    }

    /// No new certificate can be signed, and a preview could not foretell one. So the client's chain says which machine
    /// it is for, by how many copies of the server's certificate it ends in.
    pub(super) fn with_next_mark(&self) -> Self {
        let copies = self.server.repeat((self.mark() + 1) % (MAX_RETIRED + 1));
        Self { client: self.client.replace(&self.server, "") + &copies, ..self.clone() }
    }

    fn mark(&self) -> usize {
        self.client.matches(&self.server).count()
    }

    pub(super) fn acceptor(&self) -> Result<Acceptor, Failure> {
        let configure = || {
            let mut roots = RootCertStore::empty();
            roots.add(CertificateDer::from_pem_slice(self.authority.as_bytes())?)?;
            let server = CertificateDer::from_pem_slice(self.server.as_bytes())?;
            #[allow(deprecated, reason = "it lacks post-quantum key exchange, which loopback does not need")]
            let crypto = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
            let config = ServerConfig::builder_with_provider(crypto.clone())
                .with_safe_default_protocol_versions()?
                .with_client_cert_verifier(WebPkiClientVerifier::builder_with_provider(roots.into(), crypto).build()?)
                .with_single_cert(vec![server.clone()], PrivateKeyDer::from_pem_slice(self.server_key.as_bytes())?)?;
            Ok::<_, Box<dyn Error>>(Acceptor { tls: Arc::new(config).into(), server, mark: self.mark() })
        };
        configure().map_err(|_| {
            Failure::new(Stage::Input, Cause::Fatal, "the tunnel's certificates in state are damaged")
                .hint(hint!("change `localPort` and run a plain `up` to make new ones"))
        })
    }
}

pub struct Acceptor {
    pub tls: TlsAcceptor,
    server: CertificateDer<'static>,
    mark: usize,
}

impl Acceptor {
    pub fn is_for_an_earlier_machine(&self, client: &TlsStream<Box<dyn Client>>) -> bool {
        let chain = client.get_ref().1.peer_certificates().unwrap_or_default();
        chain.iter().filter(|certificate| **certificate == self.server).count() != self.mark
    }
}

impl Client for TlsStream<Box<dyn Client>> {
    fn abort(&self) {
        self.get_ref().0.abort();
    }

    /// On TCP a close looks like a half-close, or is stuck behind a body that we have not read. A closed socket answers
    /// any data with a reset, though, and a TLS key update is data that a client which is still there never notices.
    fn has_left(&mut self) -> BoxFuture<'_, bool> {
        Box::pin(async {
            let unread = self.get_ref().0.unread();
            if unread == Unread::Nothing {
                return false;
            }
            // TLS 1.2 has no key updates, and no half-close either.
            if self.get_mut().1.refresh_traffic_keys().is_err() {
                return unread == Unread::End;
            }
            let _ = self.flush().await;
            // If the close was stuck, the reset takes the rest of the body with it, whenever it comes.
            if unread == Unread::End {
                let _ = timeout(RESET_PATIENCE, self.hang_up()).await;
            }
            self.get_mut().0.has_left().await
        })
    }

    fn drained(&self) -> BoxFuture<'static, ()> {
        self.get_ref().0.drained()
    }

    fn hang_up(&self) -> BoxFuture<'static, ()> {
        self.get_ref().0.hang_up()
    }
}
