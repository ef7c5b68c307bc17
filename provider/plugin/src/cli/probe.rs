//! `pulumi-resource-ssh probe`: what `waitForSsh` does, from a terminal.

use std::{
    env,
    io::{self, Write},
    process::ExitCode,
    sync::{Arc, Mutex},
};

use pulumi_rpc::Value;
use serde_json::{Value as Json, json};
use ssh_link::{
    base::{Failure, Reporter, Secrets, Stage, Step, Text, lock, text},
    wait::WaitReport,
};

use super::serve::stop_signal;
use crate::{
    framework::{inputs, secrets},
    resources::wait_for_ssh::Inputs,
};

const BAD_INPUT: u8 = 2;
const INTERRUPTED: u8 = 130;
const AFTER_HELP: &str = "\
Secrets come from the environment, never from arguments:
  PULUMI_SSH_PASSWORD              as `password`
  PULUMI_SSH_PRIVATE_KEY           as `privateKey`
  PULUMI_SSH_PRIVATE_KEY_PASSWORD  as `privateKeyPassword`
  PULUMI_SSH_PROXY_URL             as `proxyUrl`, for one with a password in it

Exit codes:
  0  ready
  2  bad input, key file or ssh_config
  3  the host was not reached (resolve, connect, banner)
  4  key exchange or host key
  5  login
  6  logged in, but a check failed";

/// Log in to a host as the provider would, and show each stage
///
/// This runs the same code as waitForSsh, so it shows why a host that `ssh` reaches fails under Pulumi. Each option is
/// the input of that name. As in the provider, the user is root unless it is given or in ssh_config.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
#[allow(clippy::struct_excessive_bools)]
pub struct Arguments {
    /// The host, in any form that `host` takes
    #[arg(value_name = "[USER@]HOST")]
    host: String,
    /// The SSH port
    #[arg(short, long)]
    port: Option<u32>,
    /// The user to log in as
    #[arg(short = 'l', long)]
    user: Option<String>,
    /// A private key file
    #[arg(short = 'i', long, value_name = "FILE")]
    private_key_path: Option<String>,
    /// A user certificate
    #[arg(long, value_name = "FILE")]
    certificate: Option<String>,
    /// The SSH agent's socket
    #[arg(long, value_name = "PATH")]
    agent_socket_path: Option<String>,
    /// The host's public key or fingerprint
    #[arg(long, value_name = "KEY")]
    host_key: Option<String>,
    /// How the host's key is checked
    #[arg(long, value_name = "MODE", value_parser = ["accept-new", "strict", "off"])]
    host_key_checking: Option<String>,
    /// A known_hosts file to obey
    #[arg(long, value_name = "FILE")]
    known_hosts_path: Option<String>,
    /// Bastions, outermost first; their keys come from ssh_config, the agent and ~/.ssh
    #[arg(short = 'J', long, value_name = "HOST,...", value_delimiter = ',')]
    jump_hosts: Vec<String>,
    /// A socks5:// or http:// proxy
    #[arg(long, value_name = "URL")]
    proxy_url: Option<String>,
    /// A command through which to reach the host
    #[arg(long, value_name = "COMMAND")]
    proxy_command: Option<String>,
    /// The ssh_config file to read, or `none`
    #[arg(short = 'F', long, value_name = "FILE")]
    ssh_config_path: Option<String>,
    /// The SSH client to use
    #[arg(long, value_parser = ["builtin", "openssh"])]
    client: Option<String>,
    /// Also offer SHA-1 and CBC algorithms
    #[arg(long)]
    legacy_algorithms: bool,
    /// The limit for one attempt [default: 15]
    #[arg(long, value_name = "SECONDS", value_parser = finite)]
    per_dial_timeout: Option<f64>,
    /// Keep trying for this long; 0 is one attempt
    #[arg(short, long, value_name = "SECONDS", default_value_t = 0.0, value_parser = finite)]
    timeout_seconds: f64,
    /// Also check that cloud-init has finished
    #[arg(long)]
    cloud_init: bool,
    /// Also check that Docker answers
    #[arg(long)]
    docker: bool,
    /// Also check that this command succeeds
    #[arg(long)]
    command: Option<String>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

fn finite(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("it must be a number of seconds")
}

impl Arguments {
    fn inputs(&self) -> Value {
        let secret = |name: &str| env::var(format!("PULUMI_SSH_{name}")).ok();
        let connection = json!({
            "host": self.host,
            "port": self.port,
            "user": self.user,
            "password": secret("PASSWORD"),
            "privateKey": secret("PRIVATE_KEY"),
            "privateKeyPassword": secret("PRIVATE_KEY_PASSWORD"),
            "privateKeyPath": self.private_key_path,
            "certificate": self.certificate,
            "agentSocketPath": self.agent_socket_path,
            "hostKey": self.host_key,
            "hostKeyChecking": self.host_key_checking,
            "knownHostsPath": self.known_hosts_path,
            "jumpHosts": self.jump_hosts.iter().map(|host| json!({ "host": host })).collect::<Json>(),
            "proxyUrl": self.proxy_url.clone().or_else(|| secret("PROXY_URL")),
            "proxyCommand": self.proxy_command,
            "sshConfigPath": self.ssh_config_path,
            "client": self.client,
            "legacyAlgorithms": self.legacy_algorithms.then_some(true),
            "perDialTimeout": self.per_dial_timeout,
        });
        let until = json!({ "cloudInit": self.cloud_init, "docker": self.docker, "command": self.command });
        json!({ "connection": connection, "timeoutSeconds": self.timeout_seconds, "until": until }).into()
    }
}

struct Terminal {
    secrets: Secrets,
    quiet: bool,
    warnings: Mutex<Vec<String>>,
}

impl Reporter for Terminal {
    fn status(&self, text: &Text) {
        if !self.quiet {
            let _ = writeln!(io::stderr(), "{}", text.render(&self.secrets));
        }
    }

    fn warn(&self, text: &Text) {
        self.status(&text!("warning: {}", text));
        lock(&self.warnings).push(text.render(&self.secrets));
    }

    fn debug(&self, _: &Text) {}
}

pub async fn probe(arguments: Arguments) -> io::Result<ExitCode> {
    let (value, inputs) = match inputs::check::<Inputs>(arguments.inputs()) {
        Ok(inputs::Checked { value, known: Some(inputs) }) => (value, inputs.wait),
        checked => {
            let message = checked.err().map(|problems| problems.to_string()).unwrap_or_default();
            if arguments.json {
                writeln!(
                    io::stdout(),
                    "{:#}",
                    json!({ "ready": false, "error": { "stage": Stage::Input, "message": message } })
                )?;
            } else {
                writeln!(io::stderr(), "error: {message}")?;
            }
            return Ok(BAD_INPUT.into());
        }
    };
    let terminal = Terminal { secrets: secrets::of(&value), quiet: arguments.json, warnings: Mutex::default() };
    let dialer = Arc::default();
    let wait = inputs.into_wait(&dialer, &terminal, None);
    let stopped = stop_signal()?;
    let outcome = tokio::select! {
        outcome = wait.run() => outcome,
        () = stopped => return Ok(INTERRUPTED.into()),
    };
    if arguments.json {
        writeln!(io::stdout(), "{:#}", as_json(&outcome, &terminal))?;
    } else {
        print(&outcome, &terminal.secrets)?;
    }
    Ok(outcome.result.as_ref().map_or_else(exit_code, |_| 0).into())
}

fn exit_code(failure: &Failure) -> u8 {
    match failure.stage {
        Stage::Input => BAD_INPUT,
        Stage::Resolve | Stage::Connect | Stage::Banner => 3,
        Stage::KeyExchange | Stage::HostKey => 4,
        Stage::Login => 5,
        Stage::Session | Stage::Check | Stage::Command | Stage::Files | Stage::Image | Stage::Release => 6,
    }
}

fn print(outcome: &WaitReport, secrets: &Secrets) -> io::Result<()> {
    let mut out = io::stdout();
    let mut place = None;
    for (index, step) in outcome.steps.iter().enumerate() {
        if place.replace(&step.place) != Some(&step.place) {
            writeln!(out, "{}", Text::from(&step.place).render(secrets))?;
        }
        let result = if outcome.result.is_err() && index + 1 == outcome.steps.len() { "failed" } else { "ok" };
        writeln!(out, "  {:<13}{result:<7}{:>8.1} ms", step.stage, step.took.as_secs_f64() * 1000.0)?;
    }
    match &outcome.result {
        Ok(ready) => {
            writeln!(out, "ready after {:.2} s", outcome.elapsed.as_secs_f64())?;
            writeln!(out, "server:      {}", ready.peer.server_version)?;
            writeln!(out, "host key:    {}", ready.peer.host_key())?;
            writeln!(out, "fingerprint: {}", ready.peer.host_key_fingerprint())?;
            ready.findings.stdout.iter().try_for_each(|stdout| write!(out, "{stdout}"))
        }
        Err(failure) => writeln!(io::stderr(), "error: {}", Text::from(failure).render(secrets)),
    }
}

fn as_json(outcome: &WaitReport, terminal: &Terminal) -> Json {
    let render = |text: &Text| text.render(&terminal.secrets);
    let stage = |step: &Step| json!({ "hop": render(&Text::from(&step.place)), "stage": step.stage, "seconds": step.took.as_secs_f64() });
    let mut json = match &outcome.result {
        Ok(ready) => json!({
            "ready": true,
            "host": ready.peer.host,
            "port": ready.peer.port,
            "user": ready.peer.user,
            "hostKey": ready.peer.host_key(),
            "hostKeyFingerprint": ready.peer.host_key_fingerprint(),
            "serverVersion": ready.peer.server_version,
            "stdout": ready.findings.stdout,
        }),
        Err(failure) => json!({
            "ready": false,
            "error": {
                "stage": failure.stage,
                "hop": failure.place.as_ref().map(|place| render(&place.into())),
                "evidence": failure.grounds().map(render).collect::<Json>(),
                "hints": failure.hint.iter().map(|hint| render(&hint.clone().into())).collect::<Json>(),
                "message": render(&failure.into()),
            },
        }),
    };
    json["attempts"] = outcome.attempts.into();
    json["elapsedSeconds"] = outcome.elapsed.as_secs_f64().into();
    json["stages"] = outcome.steps.iter().map(stage).collect();
    json["warnings"] = lock(&terminal.warnings).clone().into();
    json
}
