//! Telling the user that a tunnel cannot connect, and the ways out.

use pulumi_rpc::Urn;
use ssh_link::{
    base::{Cause, Failure, Hint, Reporter, Stage, Text, hint, own, shell, text, value},
    tunnel::{Settings, TunnelReporter},
};

use crate::{framework::log::Logger, resources::unreachable::DELETE_UNREACHABLE};

/// Adds the way out to the news that resources have stayed behind on another machine.
pub fn left_behind(news: impl Into<Text>) -> Text {
    hint!(
        "run `pulumi up --refresh`, which makes again whatever is missing. If the tunnel's `machine` is the id of a VM \
         that this stack manages, the next VM gets everything by itself"
    )
    .below(news)
}

pub struct TunnelLogger {
    logger: Logger,
    /// Of the `SshTunnel` component.
    urn: String,
    name: Text,
    host: String,
    is_docker_only: bool,
}

impl TunnelLogger {
    pub fn new(logger: Logger, urn: &str, settings: &Settings) -> Self {
        let host = settings.connection.target.host.trim().to_owned();
        let is_docker_only = settings.target.is_docker() && settings.ports.is_empty();
        Self { logger, urn: urn.to_owned(), name: own(Urn(urn).name()), host, is_docker_only }
    }

    fn ways_out(&self, failure: &Failure) -> Option<Hint> {
        // The variable acts only on the host's own silence or changed key, which a proxy or a dead bastion hides.
        let gone_for_good = if self.is_docker_only && (failure.is_silence() || failure.is_another_machine()) {
            text!("{}={} pulumi destroy", DELETE_UNREACHABLE, value(shell::quote(&self.host)))
        } else {
            text!("pulumi state delete --target-dependents {}", own(shell::quote(&self.urn)))
        };
        match failure.stage {
            _ if failure.cause == Cause::Local => None,
            Stage::Resolve | Stage::Connect | Stage::Banner | Stage::HostKey => Some(hint!(
                "The stack's state is whole, and names the host {}. The ways out:\
                 \n  if it has a new address, or was deleted and should come back: pulumi up --refresh --run-program\
                 \n  if it is stopped or firewalled, and this update fixes that: pulumi up --skip-preview\
                 \n  if it is gone for good: {}",
                value(&self.host),
                gone_for_good
            )),
            Stage::Input | Stage::Login => Some(hint!(
                "`refresh`, `destroy` and `up --refresh` use the credentials in state. If the program has newer ones, \
                 run a plain `up`, or add `--run-program`"
            )),
            Stage::KeyExchange
            | Stage::Session
            | Stage::Check
            | Stage::Command
            | Stage::Files
            | Stage::Image
            | Stage::Release => None,
        }
    }
}

impl Reporter for TunnelLogger {
    fn status(&self, news: &Text) {
        self.logger.status(&text!("SSH tunnel {}: {}", &self.name, news));
    }

    fn warn(&self, news: &Text) {
        self.logger.warn(&text!("SSH tunnel {}: {}", &self.name, news));
    }

    fn debug(&self, news: &Text) {
        self.logger.debug(&text!("SSH tunnel {}: {}", &self.name, news));
    }
}

impl TunnelReporter for TunnelLogger {
    fn gave_up(&self, failure: &Failure) -> Text {
        let failure = self
            .ways_out(failure)
            .into_iter()
            .fold(failure.clone(), |failure, more| failure.extend_hint(".\n  ", more));
        self.logger.error(&text!("SSH tunnel {} cannot connect: {}", &self.name, &failure));
        text!("SSH tunnel {} cannot connect: {}", &self.name, failure.headline())
    }

    fn presumed_gone(&self, failure: &Failure) {
        self.warn(&text!(
            "{} is listed in {}, so it is treated as an empty Docker daemon. Pulumi would drop its resources from state, \
             and nothing is deleted on the machine. What we saw: {}",
            value(&self.host),
            DELETE_UNREACHABLE,
            failure.headline()
        ));
    }

    fn reached_an_empty_daemon(&self) {
        self.warn(&left_behind(
            "it reaches another Docker daemon than the one in state, and nothing has followed it. The new daemon is empty.",
        ));
    }

    fn render(&self, text: &Text) -> String {
        self.logger.render(text)
    }
}
