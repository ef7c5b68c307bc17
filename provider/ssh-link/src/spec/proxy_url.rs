//! `proxyUrl`, taken apart.

use percent_encoding::percent_decode_str;

use super::{Address, Secret};
use crate::base::{Place, text};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProxyKind {
    Socks,
    Http,
}

#[derive(Clone)]
pub struct ProxyUrl {
    pub kind: ProxyKind,
    pub host: String,
    pub port: u16,
    /// The user and the password.
    pub login: Option<(Secret, Secret)>,
}

impl ProxyUrl {
    /// The error completes a sentence about the URL, and never repeats it.
    pub fn parse(url: &str) -> Result<Self, &'static str> {
        let (scheme, rest) = url.split_once("://").ok_or("is not a URL")?;
        let (kind, default_port) = match scheme.to_lowercase().as_str() {
            "socks5" | "socks5h" => (ProxyKind::Socks, 1080),
            "http" => (ProxyKind::Http, 80),
            _ => return Err("is neither a socks5:// nor an http:// URL"),
        };
        let (login, address) = rest.rsplit_once('@').map_or((None, rest), |(login, address)| (Some(login), address));
        let decode = |text: &str| Secret::from(percent_decode_str(text).decode_utf8_lossy().into_owned());
        let login = login.map(|login| login.split_once(':').unwrap_or((login, "")));
        let address = Address::parse(address.trim_end_matches('/')).map_err(|_| "has no valid host and port")?;
        Ok(Self {
            kind,
            host: address.host,
            port: address.port.unwrap_or(default_port),
            login: login.map(|(user, password)| (decode(user), decode(password))),
        })
    }

    pub fn place(&self) -> Place {
        let kind = if self.kind == ProxyKind::Socks { "SOCKS" } else { "HTTP" };
        Place::OnTheWay(text!("{} proxy {}", kind, Address::show(&self.host, self.port)).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Text;

    #[test]
    fn credentials_are_decoded_and_never_shown() {
        let proxy = ProxyUrl::parse("SOCKS5://me:p%40ss@word@[::1]/").unwrap();
        assert_eq!(proxy.login.as_ref().unwrap().1.expose(), "p@ss@word");
        assert_eq!(Text::from(&proxy.place()).plain(), "SOCKS proxy [::1]:1080");
        for url in ["hunter2", "https://u:hunter2@proxy", "http://u:hunter2", "http://u:hunter2@"] {
            assert!(!ProxyUrl::parse(url).err().unwrap().contains("hunter2"));
        }
    }
}
