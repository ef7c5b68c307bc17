//! Telling the user that a tunnel cannot connect, and the ways out.

use pulumi_rpc::proto::LogSeverity;
use ssh_link::{
    Failure, Reporter, Stage, shell_quote,
    spec::Address,
    tunnel::{Settings, TunnelReporter},
};

use crate::{log::Voice, resource::name_in};

const DELETE_UNREACHABLE: &str = "PULUMI_SSH_DELETE_UNREACHABLE";

pub fn is_listed_as_gone(host: &str) -> bool {
    std::env::var(DELETE_UNREACHABLE).is_ok_and(|list| lists(&list, host))
}

/// An entry may be `host` as it was typed, or the bare name or address in it.
fn lists(list: &str, host: &str) -> bool {
    let bare = Address::parse(host).map(|address| address.host).unwrap_or_default();
    list.split(',').map(str::trim).any(|entry| {
        !entry.is_empty() && (entry.eq_ignore_ascii_case(host.trim()) || entry.eq_ignore_ascii_case(&bare))
    })
}

pub struct Trouble {
    voice: Voice,
    /// Of the `SshTunnel` component.
    urn: String,
    name: String,
    host: String,
    is_docker: bool,
}

impl Trouble {
    pub fn new(voice: Voice, urn: &str, settings: &Settings) -> Self {
        let host = settings.connection.target.host.trim().to_owned();
        Self { voice, urn: urn.to_owned(), name: name_in(urn).to_owned(), host, is_docker: settings.target.is_docker() }
    }

    fn ways_out(&self, failure: &Failure) -> Option<String> {
        // The variable acts only on the host's own silence or changed key, which a proxy or a dead bastion hides.
        let gone_for_good =
            if self.is_docker && (failure.is_silence() || (failure.pin_changed && failure.is_at_target())) {
                format!("{DELETE_UNREACHABLE}={} pulumi destroy", shell_quote(&self.host))
            } else {
                format!("pulumi state delete --target-dependents {}", shell_quote(&self.urn))
            };
        match failure.stage {
            Stage::Resolve | Stage::Connect | Stage::Banner | Stage::HostKey => Some(format!(
                "the stack's state is whole, and names the host {}. The ways out:\
                 \n  if it has a new address, or was deleted and should come back: pulumi up --refresh --run-program\
                 \n  if it is stopped or firewalled, and this update fixes that: pulumi up --skip-preview\
                 \n  if it is gone for good: {gone_for_good}",
                self.host
            )),
            Stage::Input | Stage::Login => Some(
                "`refresh`, `destroy` and `up --refresh` use the credentials in state. If the program has newer ones, \
                 run a plain `up`, or add `--run-program`"
                    .into(),
            ),
            Stage::KeyExchange | Stage::Session | Stage::Check => None,
        }
    }
}

impl Reporter for Trouble {
    fn status(&self, text: &str) {
        self.voice.status(&format!("SSH tunnel {}: {text}", self.name));
    }

    fn warn(&self, text: &str) {
        self.voice.warn(&format!("SSH tunnel {}: {text}", self.name));
    }

    fn debug(&self, text: &str) {
        self.voice.debug(&format!("SSH tunnel {}: {text}", self.name));
    }
}

impl TunnelReporter for Trouble {
    fn gave_up(&self, failure: &Failure) -> String {
        let mut failure = failure.clone();
        let ways_out = self.ways_out(&failure);
        failure.hints.extend(ways_out);
        self.voice.say(LogSeverity::Error, &format!("SSH tunnel {} cannot connect: {failure}", self.name), false);
        self.voice.secrets.redact(&format!("SSH tunnel {} cannot connect: {}", self.name, failure.headline()))
    }

    fn presumed_gone(&self, failure: &Failure) {
        self.warn(&format!(
            "{} is listed in {DELETE_UNREACHABLE}, so it is treated as an empty Docker daemon. Pulumi would drop its resources \
             from state, and nothing is deleted on the machine. What we saw: {}",
            self.host,
            failure.headline()
        ));
    }
}

#[cfg(test)]
mod tests {
    use super::lists;

    #[test]
    fn only_a_whole_entry_lists_a_host() {
        assert!(lists("a, 10.0.0.5", "root@10.0.0.5:22\n"));
        assert!(lists("VM:2222", "vm:2222"));
        for list in ["", ",", "true", "*", "10.0.0.50", "10.0.0.5:23"] {
            assert!(!lists(list, "10.0.0.5:22"), "{list}");
        }
    }
}
