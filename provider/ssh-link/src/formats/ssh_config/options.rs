//! The options that concern us, and which line gives each its value.

use std::{collections::HashMap, time::Duration};

use super::{
    MAX_IDENTITIES,
    line::{Line, Origin},
};
use crate::base::{Failure, Hint, Stage, Text, hint, own, quote, text};

pub const ALGORITHMS: [&str; 5] = ["KexAlgorithms", "Ciphers", "MACs", "HostKeyAlgorithms", "PubkeyAcceptedAlgorithms"];

/// What only `ssh` itself does, and the stage that may fail for want of it.
pub const UNHONOURED: [(&str, Stage); 7] = [
    ("CanonicalizeHostname", Stage::Resolve),
    ("GSSAPIAuthentication", Stage::Login),
    ("HostbasedAuthentication", Stage::Login),
    ("KnownHostsCommand", Stage::HostKey),
    ("PKCS11Provider", Stage::Login),
    ("SecurityKeyProvider", Stage::Login),
    ("VerifyHostKeyDNS", Stage::HostKey),
];

const HONOURED: [&str; 26] = [
    "AddressFamily",
    "BindAddress",
    "BindInterface",
    "CertificateFile",
    "ConnectTimeout",
    "GlobalKnownHostsFile",
    "HostKeyAlias",
    "HostName",
    "IdentitiesOnly",
    "IdentityAgent",
    "IdentityFile",
    "KbdInteractiveAuthentication",
    "NoHostAuthenticationForLocalhost",
    "PasswordAuthentication",
    "Port",
    "PreferredAuthentications",
    "ProxyCommand",
    "ProxyJump",
    "ProxyUseFdpass",
    "PubkeyAuthentication",
    "RefuseConnection",
    "RevokedHostKeys",
    "StrictHostKeyChecking",
    "Tag",
    "User",
    "UserKnownHostsFile",
];

const OLD_NAMES: [(&str, &str); 6] = [
    ("ChallengeResponseAuthentication", "KbdInteractiveAuthentication"),
    ("SkeyAuthentication", "KbdInteractiveAuthentication"),
    ("TisAuthentication", "KbdInteractiveAuthentication"),
    ("DSAAuthentication", "PubkeyAuthentication"),
    ("IdentityFile2", "IdentityFile"),
    ("PubkeyAcceptedKeyTypes", "PubkeyAcceptedAlgorithms"),
];

/// The usual spelling of the line's option, if it concerns us.
pub fn name_of(line: &Line) -> Option<&'static str> {
    let names = HONOURED.iter().chain(&ALGORITHMS).chain(UNHONOURED.iter().map(|(name, _)| name));
    names.map(|&name| (name, name)).chain(OLD_NAMES).find(|(written, _)| line.is(written)).map(|(_, name)| name)
}

pub fn refusal_hint() -> Hint {
    hint!("do as that message says, or take the `RefuseConnection` line out of ssh_config")
}

pub struct Value {
    pub option: &'static str,
    pub words: Vec<String>,
    pub origin: Origin,
}

impl Value {
    pub fn parse(option: &'static str, line: &Line) -> Result<Self, Failure> {
        let words = match option {
            "ProxyCommand" | "KnownHostsCommand" if line.rest.is_empty() => return Err(line.no_value(option)),
            "ProxyCommand" | "KnownHostsCommand" => vec![line.rest.into()],
            // People put a space after each comma of the first, and the second is a sentence.
            "ProxyJump" | "RefuseConnection" => vec![line.words(option)?.join(" ")],
            _ => line.words(option)?,
        };
        let value = Self { option, words, origin: line.origin.clone() };
        if value.words.len() > 1 && !option.ends_with("KnownHostsFile") && option != "RevokedHostKeys" {
            let hint = hint!("put a path with spaces in double quotes, and write a list with commas and no spaces");
            return Err(value.error("has more than one value", hint));
        }
        Ok(value)
    }

    pub fn text(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    pub fn is(&self, word: &str) -> bool {
        self.text().eq_ignore_ascii_case(word)
    }

    pub fn is_off(&self) -> bool {
        self.is("no") || self.is("false") || self.is("none")
    }

    pub fn error(&self, problem: impl Into<Text>, hint: Hint) -> Failure {
        self.origin.error(self.option, problem, hint)
    }

    /// Reads `yes`, `no`, or one of the option's other words.
    pub fn flag(&self, others: &[(&str, bool)]) -> Result<bool, Failure> {
        self.choice(&[&[("yes", true), ("no", false), ("true", true), ("false", false)], others].concat())
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, Failure> {
        choices.iter().find(|(word, _)| self.is(word)).map(|&(_, choice)| choice).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|&(word, _)| word).collect();
            self.error("has an unknown value", hint!("use one of these values: {}", own(words.join(", "))))
        })
    }

    pub fn port(&self) -> Result<u16, Failure> {
        let port = if self.text() == "ssh" { Some(22) } else { self.text().parse().ok() };
        port.filter(|&port| port != 0).ok_or_else(|| self.error("is not a port", hint!("use a number from 1 to 65535")))
    }

    pub fn duration(&self) -> Result<Duration, Failure> {
        let seconds = self.text().split_inclusive(char::is_alphabetic).try_fold(0_u32, |total, part| {
            let number = part.trim_end_matches(char::is_alphabetic);
            let unit = match part[number.len()..].to_ascii_lowercase().as_str() {
                "" | "s" => 1,
                "m" => 60,
                "h" => 60 * 60,
                "d" => 24 * 60 * 60,
                "w" => 7 * 24 * 60 * 60,
                _ => return None,
            };
            total.checked_add(number.parse::<u32>().ok()?.checked_mul(unit)?)
        });
        let seconds =
            seconds.ok_or_else(|| self.error("is not a time", hint!("use whole seconds, or a form like 1m30s")))?;
        Ok(Duration::from_secs(seconds.into()))
    }
}

#[derive(Default)]
pub struct Options(HashMap<&'static str, Vec<Value>>);

impl Options {
    /// Whether a further line would count: the first value wins, but key files add up.
    pub fn is_open(&self, option: &str) -> bool {
        match option {
            "IdentityFile" | "CertificateFile" => true,
            "ProxyCommand" | "ProxyJump" => self.get("ProxyCommand").or(self.get("ProxyJump")).is_none(),
            _ => self.get(option).is_none(),
        }
    }

    pub fn add(&mut self, value: Value) -> Result<(), Failure> {
        if value.option == "RefuseConnection" {
            return Err(value.error(text!("forbids this host: {}", quote(value.text())), refusal_hint()));
        }
        // In OpenSSH this one leaves the option unset, so that a later line still counts.
        if value.option == "ConnectTimeout" && value.is("none") {
            return Ok(());
        }
        let values = self.0.entry(value.option).or_default();
        if values.iter().any(|earlier| earlier.words == value.words) {
            return Ok(());
        }
        if values.len() == MAX_IDENTITIES {
            let problem = format!("is given more than {MAX_IDENTITIES} times for this host");
            return Err(value.error(own(problem), hint!("move each line under the Host that needs it")));
        }
        values.push(value);
        Ok(())
    }

    pub fn get(&self, option: &str) -> Option<&Value> {
        self.all(option).first()
    }

    pub fn all(&self, option: &str) -> &[Value] {
        self.0.get(option).map_or(&[], Vec::as_slice)
    }
}
