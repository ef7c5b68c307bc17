//! Reaching a host through a SOCKS5 or an HTTP CONNECT proxy.

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tokio_socks::tcp::Socks5Stream;

use super::{refused, tcp};
use crate::{
    Cause, Failure, Place, Stage,
    route::Hop,
    spec::{Address, Secret},
    trace::Trace,
};

const MAX_REPLY_BYTES: usize = 16 * 1024;
const CREDENTIALS_HINT: &str = "check the user:password@ in `proxyUrl`; write symbols in them as %XX";
const WRONG_KIND_HINT: &str = "check the scheme and the port in `proxyUrl`";

#[derive(Clone)]
pub struct ProxyUrl {
    is_socks: bool,
    host: String,
    port: u16,
    login: Option<(Secret, Secret)>,
}

impl ProxyUrl {
    /// The error completes a sentence about the URL, and never repeats it.
    pub fn parse(url: &str) -> Result<Self, String> {
        let (scheme, rest) = url.split_once("://").ok_or("is not a URL")?;
        let (is_socks, default_port) = match scheme.to_lowercase().as_str() {
            "socks5" | "socks5h" => (true, 1080),
            "http" => (false, 80),
            _ => return Err("is neither a socks5:// nor an http:// URL".into()),
        };
        let (login, address) = rest.rsplit_once('@').map_or((None, rest), |(login, address)| (Some(login), address));
        let decode = |text: &str| Secret::from(percent_decode_str(text).decode_utf8_lossy().into_owned());
        let login = login.map(|login| login.split_once(':').unwrap_or((login, "")));
        let address = Address::parse(address.trim_end_matches('/')).map_err(|_| "has no valid host and port")?;
        Ok(Self {
            is_socks,
            host: address.host,
            port: address.port.unwrap_or(default_port),
            login: login.map(|(user, password)| (decode(user), decode(password))),
        })
    }

    pub fn place(&self) -> Place {
        let kind = if self.is_socks { "SOCKS" } else { "HTTP" };
        Place::OnTheWay(format!("{kind} proxy {}", Address::join(&self.host, self.port)))
    }

    /// The proxy resolves the host's name.
    pub async fn connect(&self, hop: &Hop, trace: &Trace) -> Result<TcpStream, Failure> {
        let place = self.place();
        let stream = tcp::connect(&self.host, self.port, hop.family, &place, trace).await.map_err(|mut failure| {
            failure.hints = vec!["check the host and port in `proxyUrl`, and that the proxy is running".into()];
            failure
        })?;
        // The trace stays at the proxy: its silence says nothing certain about the host.
        trace.heard("asked it for", &Address::join(&hop.host, hop.port));
        if self.is_socks { self.socks(stream, hop).await } else { self.http(stream, hop).await }
    }

    async fn socks(&self, stream: TcpStream, hop: &Hop) -> Result<TcpStream, Failure> {
        use tokio_socks::Error;
        let target = (hop.host.as_str(), hop.port);
        let connected = match &self.login {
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
                | Error::InvalidAuthValues(_) => {
                    self.failure(Cause::Fatal, "it did not let us log in").hint(CREDENTIALS_HINT)
                }
                Error::ConnectionNotAllowedByRuleset => self.forbidden(hop),
                Error::InvalidResponseVersion => {
                    self.failure(Cause::Fatal, "it does not speak SOCKS5").hint(WRONG_KIND_HINT)
                }
                _ => self.failed_to_connect(hop),
            };
            failure.quoting("SOCKS error", &error.to_string())
        })
    }

    async fn http(&self, mut stream: TcpStream, hop: &Hop) -> Result<TcpStream, Failure> {
        let target = Address::join(&hop.host, hop.port);
        let authorization = self.login.as_ref().map(|(user, password)| {
            let token = BASE64_STANDARD.encode(format!("{}:{}", user.expose(), password.expose()));
            format!("Proxy-Authorization: Basic {token}\r\n")
        });
        let request =
            format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{}\r\n", authorization.unwrap_or_default());
        let _ = stream.write_all(request.as_bytes()).await;

        // A byte at a time, because the server's version line follows at once.
        let mut reply = Vec::new();
        let could_be_http = |reply: &[u8]| reply.iter().zip(b"HTTP/").all(|(got, expected)| got == expected);
        while !reply.ends_with(b"\r\n\r\n") && !reply.ends_with(b"\n\n") && reply.len() < MAX_REPLY_BYTES {
            match stream.read_u8().await {
                Ok(byte) if could_be_http(&reply) || byte != b'\n' => reply.push(byte),
                _ => break,
            }
        }
        let reply = String::from_utf8_lossy(&reply);
        let status_line = reply.lines().next().unwrap_or_default();
        let status = status_line.strip_prefix("HTTP/").and_then(|rest| rest.split(' ').nth(1)?.parse::<u16>().ok());
        let failure = match status {
            Some(200..300) if reply.len() < MAX_REPLY_BYTES => return Ok(stream),
            Some(407) => self.failure(Cause::Fatal, "it did not let us log in").hint(CREDENTIALS_HINT),
            Some(403) => self.forbidden(hop),
            Some(500..) => self.failed_to_connect(hop),
            None if reply.is_empty() => self.failed_to_connect(hop),
            _ => self.failure(Cause::Fatal, "it does not take CONNECT requests").hint(WRONG_KIND_HINT),
        };
        Err(failure.quoting("proxy says", status_line))
    }

    fn failure(&self, cause: Cause, summary: impl Into<String>) -> Failure {
        Failure::new(Stage::Connect, cause, summary).at(&self.place())
    }

    fn forbidden(&self, hop: &Hop) -> Failure {
        self.failure(Cause::Fatal, format!("it forbids connections to {}", Address::join(&hop.host, hop.port)))
            .hint("allow that host and port in the proxy's rules; many allow only port 443")
    }

    /// The proxy does not say whose fault it is.
    fn failed_to_connect(&self, hop: &Hop) -> Failure {
        self.failure(Cause::Refused, format!("it did not connect us to {}", Address::join(&hop.host, hop.port)))
            .hint("check that the host is up and that the proxy can reach it, then the scheme and port in `proxyUrl`")
    }
}

fn out_of_reach() -> Failure {
    Failure::new(Stage::Connect, Cause::NoAnswer, "the proxy could not reach it")
        .hint("check that the host is running, and that the proxy can resolve and reach this address")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_decoded_and_never_shown() {
        let proxy = ProxyUrl::parse("SOCKS5://me:p%40ss@word@[::1]/").unwrap();
        assert_eq!(proxy.login.as_ref().unwrap().1.expose(), "p@ss@word");
        assert_eq!(proxy.place().to_string(), "SOCKS proxy [::1]:1080");
        for url in ["hunter2", "https://u:hunter2@proxy", "http://u:hunter2", "http://u:hunter2@"] {
            assert!(!ProxyUrl::parse(url).err().unwrap().contains("hunter2"));
        }
    }
}
