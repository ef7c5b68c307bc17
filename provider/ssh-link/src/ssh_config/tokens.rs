//! `%h` and its kin, and `${VARIABLE}`.

use std::{env, path::PathBuf};

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::{
    Error, Query, local,
    options::{Options, Value},
};
use crate::{digest::hex, files};

/// Longer than any path or host name. It keeps a line full of tokens from filling the memory.
const MAX_EXPANDED_BYTES: usize = 32 * 1024;

/// What the tokens stand for, given the options read so far.
pub struct Tokens {
    pub original_host: String,
    pub host: String,
    pub port: u16,
    pub user: String,
    key_alias: String,
    jump_host: String,
}

impl Tokens {
    pub fn new(query: &Query, options: &Options, host: String) -> Result<Self, Error> {
        let port = match query.port {
            Some(port) => port,
            None => options.get("Port").map_or(Ok(22), Value::port)?,
        };
        let jump = options.get("ProxyJump").filter(|jump| !jump.is("none"));
        Ok(Self {
            original_host: query.host.into(),
            host,
            port,
            user: user(query, options).into(),
            key_alias: options.get("HostKeyAlias").map_or(query.host.into(), |alias| alias.text().to_ascii_lowercase()),
            jump_host: jump.map_or("", |jump| last_jump_host(jump.text())).into(),
        })
    }

    fn get(&self, token: char) -> Option<String> {
        Some(match token {
            'h' => self.host.clone(),
            'n' => self.original_host.clone(),
            'p' => self.port.to_string(),
            'r' => self.user.clone(),
            'k' => self.key_alias.clone(),
            'j' => self.jump_host.clone(),
            'd' => files::home().to_string_lossy().into_owned(),
            'u' => local::local_user(),
            'i' => local::user_id(),
            'l' => local::host_name(),
            'L' => local::host_name().split('.').next()?.into(),
            'C' => {
                let parts: String = "lhprj".chars().filter_map(|part| self.get(part)).collect();
                hex(digest(&SHA1_FOR_LEGACY_USE_ONLY, parts.as_bytes()).as_ref())
            }
            _ => return None,
        })
    }

    pub fn expand(&self, text: &str) -> Result<String, Problem> {
        expand(text, true, |token| self.get(token))
    }

    /// Expands one of the value's words as a path.
    pub fn path(&self, value: &Value, word: &str) -> Result<PathBuf, Error> {
        let expanded = self.expand(word).map_err(|problem| problem.at(value))?;
        Ok(if word.starts_with('~') { files::expand_home(&expanded) } else { expanded.into() })
    }
}

pub fn user<'a>(query: &Query<'a>, options: &'a Options) -> &'a str {
    query.user.or(options.get("User").map(Value::text)).unwrap_or(query.default_user)
}

/// `HostName`, whose only token is `%h`, or else the host as it was asked for.
pub fn host_name(query: &Query, options: &Options) -> Result<String, Error> {
    let Some(value) = options.get("HostName") else { return Ok(query.host.into()) };
    expand(value.text(), false, |token| (token == 'h').then(|| query.host.into())).map_err(|problem| problem.at(value))
}

fn last_jump_host(jumps: &str) -> &str {
    let hop = jumps.rsplit(',').next().unwrap_or_default().trim().trim_start_matches("ssh://");
    let address = hop.rsplit('@').next().unwrap_or_default();
    match address.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => address.split([':', '/']).next(),
    }
    .unwrap_or_default()
}

pub enum Problem {
    UnknownToken(Option<char>),
    Unclosed,
    Unset(String),
    TooLong,
}

impl Problem {
    pub fn at(self, value: &Value) -> Error {
        match self {
            Self::UnknownToken(token) => {
                let token: String = token.into_iter().flat_map(char::escape_debug).collect();
                value.error(&format!("cannot use the token %{token}"), "write %% for a percent sign")
            }
            Self::Unclosed => value.error("has a `${` that is never closed", "write a variable as ${NAME}"),
            Self::Unset(name) => value.error(
                &format!("uses the environment variable {}, which is not set", name.escape_debug()),
                "set the variable where Pulumi runs, or write the value out",
            ),
            Self::TooLong => {
                value.error(&format!("is longer than {} KiB", MAX_EXPANDED_BYTES / 1024), "shorten the value")
            }
        }
    }
}

/// One pass, so that what a token or variable stands for is never expanded again.
fn expand(text: &str, variables: bool, lookup: impl Fn(char) -> Option<String>) -> Result<String, Problem> {
    let mut expanded = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '%' => match chars.next() {
                Some('%') => expanded.push('%'),
                token => expanded += &token.and_then(&lookup).ok_or(Problem::UnknownToken(token))?,
            },
            '$' if variables && chars.as_str().starts_with('{') => {
                let (name, rest) = chars.as_str()[1..].split_once('}').ok_or(Problem::Unclosed)?;
                expanded += &env::var(name).map_err(|_| Problem::Unset(name.into()))?;
                chars = rest.chars();
            }
            c => expanded.push(c),
        }
        if expanded.len() > MAX_EXPANDED_BYTES {
            return Err(Problem::TooLong);
        }
    }
    Ok(expanded)
}
