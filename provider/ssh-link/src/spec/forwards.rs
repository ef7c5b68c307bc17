//! The further ports of a tunnel, as users write them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Limit;
use crate::base::{Failure, Text, hint, own, text, value};

/// Each one holds a port, a socket and a folder under /tmp.
const MAX_FORWARDS: usize = 100;
const MAX_NAME_BYTES: usize = 64;

/// A TCP port that the host can reach, under a local port of its own.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Forward {
    /// The name or address, as seen from the SSH host. Default: `localhost`.
    pub host: Option<String>,
    /// The port there.
    #[schemars(range(min = 1, max = 65535))]
    pub port: u16,
    /// The port to listen on at 127.0.0.1. Default: a free port, chosen once.
    #[schemars(range(min = 1, max = 65535))]
    pub local_port: Option<u16>,
}

/// A SOCKS5 proxy to whatever the host can reach. It asks for a random password, which is in `socksUrl`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Socks {
    /// The port to listen on at 127.0.0.1. Default: a free port, chosen once.
    #[schemars(range(min = 1, max = 65535))]
    pub local_port: Option<u16>,
}

/// The variable in which `exec` gives a forward's local port.
pub fn port_variable(name: &str) -> String {
    format!("PULUMI_SSH_PORT_{}", name.to_ascii_uppercase().replace(['-', '.'], "_"))
}

/// A field of a forward, for a message. The name is a user's value, since the whole map may be secret.
pub(crate) fn forward_field(name: &str, field: &'static str) -> Text {
    text!("forwards[\"{}\"].{}", value(name), field)
}

pub(super) fn check(forwards: &BTreeMap<String, Forward>) -> Result<(), Failure> {
    if forwards.len() > MAX_FORWARDS {
        return Err(Failure::input("forwards", text!("has more than {} entries", MAX_FORWARDS))
            .hint(hint!("use `socks`, which reaches any number of services through one port")));
    }
    let mut variables = BTreeMap::new();
    for (name, forward) in forwards {
        let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
        if !is_plain || name.len() > MAX_NAME_BYTES {
            let problem = text!("has the name \"{}\", which cannot be part of a variable's name", value(name));
            return Err(Failure::input("forwards", problem).hint(hint!(
                "use up to {} letters, digits, `_`, `-` and `.`, and start with a letter or a digit",
                own(MAX_NAME_BYTES)
            )));
        }
        if let Some(other) = variables.insert(port_variable(name), name) {
            let names = text!("\"{}\" and \"{}\"", value(other), value(name));
            return Err(Failure::input("forwards", text!("has the names {}, which `exec` cannot tell apart", names))
                .hint(hint!("rename one, so that they differ in more than case and punctuation")));
        }
        Limit::Name.check("forwards.host", forward.host.as_ref())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::{collection, prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(14), ..ProptestConfig::default() })]

        #[test]
        fn names_that_pass_give_distinct_variables_that_a_shell_can_read(
            names in collection::btree_set("[aA1_. =é-]{0,3}", 1..4),
        ) {
            let forward = Forward { host: None, port: 1, local_port: None };
            if check(&names.iter().map(|name| (name.clone(), forward.clone())).collect()).is_ok() {
                let variables: std::collections::BTreeSet<_> = names.iter().map(|name| port_variable(name)).collect();
                prop_assert_eq!(variables.len(), names.len());
                prop_assert!(variables.iter().flat_map(|each| each.chars()).all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_')));
            }
        }
    }
}
