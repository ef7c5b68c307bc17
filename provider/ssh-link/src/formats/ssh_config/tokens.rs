//! What `%h` and its kin stand for in ssh_config.

use std::path::PathBuf;

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::{
    Query, local,
    options::{Options, Value},
};
use crate::{
    base::{Failure, files, hint, own, text},
    formats::tokens::{MAX_EXPANDED_BYTES, Problem, Variables, expand},
};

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
    pub fn new(query: &Query, options: &Options, host: String) -> Result<Self, Failure> {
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
                hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, parts.as_bytes()))
            }
            _ => return None,
        })
    }

    pub fn expand(&self, text: &str) -> Result<String, Problem> {
        expand(text, Variables::Expand, |token, _| self.get(token).ok_or(Problem::UnknownToken(Some(token))))
    }

    /// Expands one of the value's words as a path.
    pub fn path(&self, value: &Value, word: &str) -> Result<PathBuf, Failure> {
        let expanded = self.expand(word).map_err(|problem| explain(problem, value))?;
        Ok(if word.starts_with('~') { files::expand_home(&expanded) } else { expanded.into() })
    }
}

pub fn user<'a>(query: &Query<'a>, options: &'a Options) -> &'a str {
    query.user.or(options.get("User").map(Value::text)).unwrap_or(query.default_user)
}

/// `HostName`, whose only token is `%h`, or else the host as it was asked for.
pub fn host_name(query: &Query, options: &Options) -> Result<String, Failure> {
    let Some(value) = options.get("HostName") else { return Ok(query.host.into()) };
    let lookup = |token, _: &str| (token == 'h').then(|| query.host.into()).ok_or(Problem::UnknownToken(Some(token)));
    expand(value.text(), Variables::Keep, lookup).map_err(|problem| explain(problem, value))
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

pub fn explain(problem: Problem, value: &Value) -> Failure {
    let cannot_use = |token: Option<char>| {
        let token: String = token.into_iter().flat_map(char::escape_debug).collect();
        value.error(text!("cannot use the token %{}", own(token)), hint!("write %% for a percent sign"))
    };
    match problem {
        Problem::UnknownToken(token) => cannot_use(token),
        Problem::UnsafeValue(token) => cannot_use(Some(token)),
        Problem::Unclosed => value.error("has a `${` that is never closed", hint!("write a variable as ${NAME}")),
        Problem::Unset(name) => value.error(
            text!("uses the environment variable {}, which is not set", own(name.escape_debug())),
            hint!("set the variable where Pulumi runs, or write the value out"),
        ),
        Problem::TooLong => {
            value.error(text!("is longer than {} KiB", MAX_EXPANDED_BYTES / 1024), hint!("shorten the value"))
        }
    }
}
