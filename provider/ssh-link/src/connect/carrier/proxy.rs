//! Reaching a host through a SOCKS5 or an HTTP CONNECT proxy.

use base64::{Engine, prelude::BASE64_STANDARD};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tokio_socks::tcp::Socks5Stream;

use super::{refused, tcp};
use crate::{
    base::{Cause, Failure, Stage, Text, Trace, hint, own, text},
    formats::http::{Parsed, ReplyHead},
    route::Hop,
    spec::{Address, ProxyKind, ProxyUrl},
};

const MAX_REPLY_BYTES: usize = 16 * 1024;

pub struct Proxy<'a>(pub &'a ProxyUrl);

impl Proxy<'_> {
    /// The proxy resolves the host's name.
    pub async fn connect(self, hop: &Hop, trace: &Trace) -> Result<TcpStream, Failure> {
        let (url, place) = (self.0, self.0.place());
        let stream =
            tcp::connect(&url.host, url.port, hop, &place, trace).await.map_err(|failure| match failure.cause {
                Cause::Local | Cause::Fatal => failure,
                _ => failure.hint(hint!("check the host and port in `proxyUrl`, and that the proxy is running")),
            })?;
        // The trace stays at the proxy: its silence says nothing certain about the host.
        trace.heard(text!("asked it for: {}", Address::show(&hop.host, hop.port)));
        match url.kind {
            ProxyKind::Socks => self.socks(stream, hop).await,
            ProxyKind::Http => self.http(stream, hop).await,
        }
    }

    async fn socks(&self, stream: TcpStream, hop: &Hop) -> Result<TcpStream, Failure> {
        use tokio_socks::Error;
        let target = (hop.host.as_str(), hop.port);
        let connected = match &self.0.login {
            Some((user, password)) => {
                Socks5Stream::connect_with_password_and_socket(stream, target, user.expose(), password.expose()).await
            }
            None => Socks5Stream::connect_with_socket(stream, target).await,
        };
        connected.map(Socks5Stream::into_inner).map_err(|error| {
            let failure = match &error {
                Error::ConnectionRefused => refused(),
                Error::HostUnreachable | Error::NetworkUnreachable | Error::TtlExpired => out_of_reach(),
                Error::PasswordAuthFailure(_)
                | Error::AuthorizationRequired
                | Error::NoAcceptableAuthMethods
                | Error::InvalidAuthValues(_) => self.login_refused(),
                Error::ConnectionNotAllowedByRuleset => self.forbidden(hop),
                Error::InvalidResponseVersion => self.wrong_kind("it does not speak SOCKS5"),
                _ => self.failed_to_connect(hop),
            };
            failure.evidence(text!("SOCKS error: {}", own(error)))
        })
    }

    async fn http(&self, mut stream: TcpStream, hop: &Hop) -> Result<TcpStream, Failure> {
        let target = Address::join(&hop.host, hop.port);
        let authorization = self.0.login.as_ref().map(|(user, password)| {
            let token = BASE64_STANDARD.encode(format!("{}:{}", user.expose(), password.expose()));
            format!("Proxy-Authorization: Basic {token}\r\n")
        });
        let request =
            format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{}\r\n", authorization.unwrap_or_default());
        let _ = stream.write_all(request.as_bytes()).await;

        // A byte at a time, because the server's version line follows at once.
        let (mut reply, mut head) = (Vec::new(), Parsed::Partial);
        while matches!(head, Parsed::Partial) && reply.len() < MAX_REPLY_BYTES {
            let Ok(byte) = stream.read_u8().await else { break };
            reply.push(byte);
            if byte == b'\n' {
                head = ReplyHead::parse(&reply);
            }
        }
        let status = if let Parsed::Complete(head, _) = head { Some(head.status) } else { None };
        let failure = match status {
            Some(200..300) => return Ok(stream),
            Some(407) => self.login_refused(),
            Some(403) => self.forbidden(hop),
            Some(500..) => self.failed_to_connect(hop),
            None if reply.is_empty() => self.failed_to_connect(hop),
            _ => self.wrong_kind("it does not take CONNECT requests"),
        };
        Err(failure.quoting("proxy says", String::from_utf8_lossy(&reply).lines().next().unwrap_or_default()))
    }

    fn failure(&self, cause: Cause, summary: impl Into<Text>) -> Failure {
        Failure::new(Stage::Connect, cause, summary).at(&self.0.place())
    }

    fn login_refused(&self) -> Failure {
        self.failure(Cause::Fatal, "it did not let us log in")
            .hint(hint!("check the user:password@ in `proxyUrl`; write symbols in them as %XX"))
    }

    fn wrong_kind(&self, summary: &'static str) -> Failure {
        self.failure(Cause::Fatal, summary).hint(hint!("check the scheme and the port in `proxyUrl`"))
    }

    fn forbidden(&self, hop: &Hop) -> Failure {
        self.failure(Cause::Fatal, text!("it forbids connections to {}", Address::show(&hop.host, hop.port)))
            .hint(hint!("allow that host and port in the proxy's rules; many allow only port 443"))
    }

    /// The proxy does not say whose fault it is.
    fn failed_to_connect(&self, hop: &Hop) -> Failure {
        self.failure(Cause::Refused, text!("it did not connect us to {}", Address::show(&hop.host, hop.port))).hint(
            hint!("check that the host is up and that the proxy can reach it, then the scheme and port in `proxyUrl`"),
        )
    }
}

fn out_of_reach() -> Failure {
    Failure::new(Stage::Connect, Cause::NoAnswer, "the proxy could not reach it")
        .hint(hint!("check that the host is running, and that the proxy can resolve and reach this address"))
}
