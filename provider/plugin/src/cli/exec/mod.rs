//! `pulumi-resource-ssh exec`: a stack's tunnels, held open around any command.

mod child;
mod stack;
mod variables;

use std::{
    ffi::OsString,
    io::{self, Write},
    path::Path,
    process::ExitCode,
    sync::Arc,
};

use ssh_link::{
    base::{Failure, hint, own, text},
    connect::Dialer,
    tunnel::{LocalAddress, Ports, Role, Settings, Tunnel},
};
use tokio::process::Command;

use self::{stack::StoredTunnel, variables::Variables};
use crate::{
    framework::{log::Log, secrets},
    resources::{
        tunnel::{bypass, reporter::TunnelLogger, stored},
        unreachable::is_listed_as_gone,
    },
};

/// As with `env` and `docker run`, which leaves the usual codes to the command.
const OUR_FAILURE: u8 = 125;
const AFTER_HELP: &str = "\
Examples:
  pulumi-resource-ssh exec -- docker ps
  pulumi-resource-ssh exec --stack prod -- pulumi destroy --target URN

The exit code is the command's, or 128 plus the signal that ended it. 125 means that the tunnels could not be opened,
126 that the command could not be run, and 127 that it was not found.";

/// Run a command while a stack's tunnels are open
///
/// Run it in the Pulumi project's folder. It reads the tunnels from the stack's state through the `pulumi` on PATH, and
/// keeps their secrets in memory. Where one Docker tunnel is meant, any command but `pulumi` gets DOCKER_HOST.
/// Where one tunnel has another target, its port is in PULUMI_SSH_LOCAL_PORT. Each forward's port is in
/// PULUMI_SSH_PORT_<NAME>, and the proxy's URL is in PULUMI_SSH_SOCKS_URL.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// The stack, also given to the command as PULUMI_STACK [default: the selected one]
    #[arg(short, long)]
    stack: Option<String>,
    /// Open only the tunnel with this name or URN; may be repeated [default: all]
    #[arg(short, long, value_name = "NAME")]
    tunnel: Vec<String>,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub async fn exec(arguments: Arguments) -> io::Result<ExitCode> {
    let mut held = Held { log: Log::new(None), dialer: Arc::default(), tunnels: Vec::new() };
    let result = match stack::tunnels(arguments.stack.as_deref(), &arguments.tunnel).await {
        Ok(tunnels) => run(&arguments, &tunnels, &mut held).await,
        Err(message) => Err(message),
    };
    for tunnel in held.tunnels {
        tunnel.close().await;
    }
    held.dialer.close();
    held.log.flush().await;
    result.or_else(|message| writeln!(io::stderr(), "error: {message}").map(|()| OUR_FAILURE.into()))
}

struct Held {
    log: Log,
    dialer: Arc<Dialer>,
    tunnels: Vec<Tunnel>,
}

impl Held {
    fn open(&mut self, tunnel: &StoredTunnel, settings: Settings) -> Result<(), String> {
        let reporter = TunnelLogger::new(self.log.logger("", &tunnel.configuration), &tunnel.urn, &settings);
        let opened = Tunnel::open(settings, self.dialer.clone(), Arc::new(reporter));
        self.tunnels.push(opened.map_err(|failure| explain(tunnel, &failure))?);
        Ok(())
    }
}

fn explain(tunnel: &StoredTunnel, failure: &Failure) -> String {
    text!("SSH tunnel {}: {}", own(&tunnel.name), failure).render(&secrets::of(&tunnel.configuration))
}

async fn run(arguments: &Arguments, tunnels: &[StoredTunnel], held: &mut Held) -> Result<ExitCode, String> {
    let (program, rest) = arguments.command.split_first().ok_or("no command was given")?;
    let runs = |name: &str| Path::new(program).file_stem().is_some_and(|stem| stem.to_string_lossy().starts_with(name));
    // From here on a signal must not end us before the addresses are given up.
    let signals = child::Signals::catch().map_err(|error| error.to_string())?;

    let (mut to_docker, mut variables) = (Vec::new(), Variables::default());
    for tunnel in tunnels {
        let settings = stored::settings(&tunnel.configuration, is_listed_as_gone);
        let settings = Settings { role: Role::Fallback, ..settings.map_err(|failure| explain(tunnel, &failure))? };
        // It may be an operation that does not start the tunnel's provider, which would refuse.
        if runs("pulumi") {
            bypass::refuse_for(&settings).map_err(|failure| explain(tunnel, &failure))?;
        }
        if settings.target.is_docker() {
            to_docker.push((tunnel, settings.clone()));
        }
        variables.add(&settings);
        held.open(tunnel, settings)?;
    }

    let mut command = Command::new(program);
    command.args(rest).envs(arguments.stack.iter().map(|stack| ("PULUMI_STACK", stack)));
    variables.give_to(&mut command);
    let docker_host = match to_docker.as_slice() {
        // It would send the default Docker provider to the host, and override one that has certificates.
        _ if runs("pulumi") => None,
        [(_, settings)] if !settings.address.uses_tls() => Some(settings.address.url()),
        // Docker's client takes certificates only as files, so it gets a private socket in their place.
        [(tunnel, settings)] => {
            let address = LocalAddress::private_socket().map_err(|failure| explain(tunnel, &failure))?;
            held.open(tunnel, Settings { address: address.clone(), ports: Ports::default(), ..settings.clone() })?;
            Some(address.url())
        }
        // Without DOCKER_HOST it would act on this machine's own daemon.
        [] if runs("docker") => return Err(format!("there is no Docker tunnel among: {}", stack::names(tunnels))),
        several if runs("docker") => {
            let names = stack::names(several.iter().map(|(tunnel, _)| *tunnel));
            return Err(stack::with_hint(
                format!("this stack has several Docker tunnels: {names}"),
                hint!("choose one with --tunnel"),
            ));
        }
        [_, _, ..] => {
            let _ = writeln!(
                io::stderr(),
                "warning: DOCKER_HOST is left as it was, as there are several Docker tunnels; choose one with --tunnel"
            );
            None
        }
        [] => None,
    };
    if let Some(host) = docker_host {
        command.env("DOCKER_HOST", host);
        for overriding in ["DOCKER_CONTEXT", "DOCKER_CERT_PATH", "DOCKER_TLS", "DOCKER_TLS_VERIFY"] {
            command.env_remove(overriding);
        }
    }
    Ok(child::run(&mut command, signals).await)
}
