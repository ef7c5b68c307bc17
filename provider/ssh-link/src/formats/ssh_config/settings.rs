//! From the lines that apply to what they mean.

use std::{env, path::PathBuf};

use super::{
    AddressFamily, Agent, Bind, Proxy, Settings, Unhonoured, local,
    options::{ALGORITHMS, Options, UNHONOURED, Value},
    tokens::{Tokens, explain},
};
use crate::base::{Failure, files, hint, text};

const FAMILIES: [(&str, AddressFamily); 3] =
    [("any", AddressFamily::Any), ("inet", AddressFamily::Ipv4), ("inet6", AddressFamily::Ipv6)];

pub fn build(options: &Options, tokens: &Tokens) -> Result<Settings, Failure> {
    let flag = |option, others| options.get(option).map(|value| value.flag(others)).transpose();
    let preferred = options.get("PreferredAuthentications");
    let forbids = |option, others, method| -> Result<bool, Failure> {
        let left_out = preferred.is_some_and(|list| !list.text().split(',').any(|name| name.trim() == method));
        Ok(flag(option, others)? == Some(false) || left_out)
    };
    let paths = |option| -> Result<Vec<_>, Failure> {
        let files = options.all(option).iter().filter(|value| !value.is("none"));
        files.map(|value| tokens.path(value, value.text())).collect()
    };
    let word = |option| options.get(option).map(|value| value.text().to_owned());
    let lenient = [("ask", false), ("accept-new", false), ("off", false)];
    let timeout = options.get("ConnectTimeout").map(Value::duration).transpose()?;
    Ok(Settings {
        host_name: tokens.host.clone(),
        port: tokens.port,
        user: tokens.user.clone(),
        identity_files: paths("IdentityFile")?,
        no_default_identities: options.all("IdentityFile").iter().any(|value| value.is("none")),
        certificate_files: paths("CertificateFile")?,
        identities_only: flag("IdentitiesOnly", &[])? == Some(true),
        identity_agent: agent(options, tokens)?,
        proxy: proxy(options, tokens)?,
        proxy_passes_socket: flag("ProxyUseFdpass", &[])? == Some(true),
        bind: word("BindAddress").map(Bind::Address).or_else(|| word("BindInterface").map(Bind::Interface)),
        known_hosts_files: known_hosts_files(options, tokens)?,
        strict_host_key_checking: flag("StrictHostKeyChecking", &lenient)? == Some(true),
        tolerates_changed_host_key: options
            .get("StrictHostKeyChecking")
            .is_some_and(|value| value.is_off() || value.is("off")),
        trusts_loopback: flag("NoHostAuthenticationForLocalhost", &[])? == Some(true),
        revoked_host_keys: options.get("RevokedHostKeys").map_or(Ok(Vec::new()), |value| expanded(value, tokens))?,
        host_key_alias: options.get("HostKeyAlias").map(|alias| alias.text().to_ascii_lowercase()),
        connect_timeout: timeout.filter(|timeout| !timeout.is_zero()),
        address_family: options.get("AddressFamily").map_or(Ok(AddressFamily::Any), |value| value.choice(&FAMILIES))?,
        no_public_key: forbids("PubkeyAuthentication", &[("unbound", true), ("host-bound", true)], "publickey")?,
        no_password: forbids("PasswordAuthentication", &[], "password")?,
        no_keyboard_interactive: forbids("KbdInteractiveAuthentication", &[], "keyboard-interactive")?,
        added_algorithms: added_algorithms(options),
        unhonoured: unhonoured(options),
        files_read: Vec::new(),
    })
}

fn agent(options: &Options, tokens: &Tokens) -> Result<Option<Agent>, Failure> {
    let Some(value) = options.get("IdentityAgent") else { return Ok(None) };
    Ok(match value.text() {
        "SSH_AUTH_SOCK" | "$SSH_AUTH_SOCK" => None,
        "none" => Some(Agent::Disabled),
        text => Some(match text.strip_prefix('$').filter(|name| !name.starts_with('{')) {
            Some(name) => {
                env::var_os(name).filter(|path| !path.is_empty()).map_or(Agent::Disabled, |p| Agent::Socket(p.into()))
            }
            None => Agent::Socket(tokens.path(value, text)?),
        }),
    })
}

fn proxy(options: &Options, tokens: &Tokens) -> Result<Option<Proxy>, Failure> {
    let set = |option| options.get(option).filter(|value| !value.is("none"));
    let Some(jumps) = set("ProxyJump") else {
        return Ok(set("ProxyCommand").map(|command| Proxy::Command(command.text().into())));
    };
    let hops = jumps.text().split(',').map(str::trim).map(|hop| {
        if hop.is_empty() || hop.contains(char::is_whitespace) {
            return Err(
                jumps.error("is not a list of hosts", hint!("write [user@]host[:port], with commas between hops"))
            );
        }
        match tokens.expand(hop) {
            // In a URL, `%40` is an escape.
            Err(_) if hop.starts_with("ssh://") => Ok(hop.into()),
            expanded => expanded.map_err(|problem| explain(problem, jumps)),
        }
    });
    Ok(Some(Proxy::Jump(hops.collect::<Result<_, _>>()?)))
}

fn known_hosts_files(options: &Options, tokens: &Tokens) -> Result<Vec<PathBuf>, Failure> {
    let mut paths = match options.get("UserKnownHostsFile") {
        Some(value) => expanded(value, tokens)?,
        None => ["known_hosts", "known_hosts2"].map(|name| files::home().join(".ssh").join(name)).to_vec(),
    };
    match options.get("GlobalKnownHostsFile") {
        // This option has no tokens.
        Some(value) => paths.extend(listed(value).map(files::expand_home)),
        None => paths.extend(["ssh_known_hosts", "ssh_known_hosts2"].map(|name| local::system_folder().join(name))),
    }
    Ok(paths)
}

fn expanded(value: &Value, tokens: &Tokens) -> Result<Vec<PathBuf>, Failure> {
    listed(value).map(|word| tokens.path(value, word)).collect()
}

fn listed(value: &Value) -> impl Iterator<Item = &str> {
    value.words.iter().map(String::as_str).filter(|word| !word.is_empty() && !word.eq_ignore_ascii_case("none"))
}

fn added_algorithms(options: &Options) -> Vec<String> {
    let lists = ALGORITHMS.iter().filter_map(|option| options.get(option));
    lists
        .filter(|list| list.origin.own && !list.text().starts_with('-'))
        .flat_map(|list| list.text().trim_start_matches(['+', '^']).split(','))
        .filter(|name| !name.is_empty())
        .map(String::from)
        .collect()
}

fn unhonoured(options: &Options) -> Vec<Unhonoured> {
    let if_set = |(option, stage)| {
        let value = options.get(option).filter(|value| value.origin.own && !value.is_off())?;
        Some(Unhonoured { name: text!("{} ({})", value.option, &value.origin), bears_on: Some(stage) })
    };
    UNHONOURED.into_iter().filter_map(if_set).collect()
}
