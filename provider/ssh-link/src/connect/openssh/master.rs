//! Starting an `ssh` control master on our byte stream, and following it to the login.

use std::{
    ffi::OsString,
    io::{self, Write},
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use futures_util::future::BoxFuture;
use russh::keys::{Certificate, PublicKey};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::unix::pipe,
    process::{Child, Command},
    sync::watch,
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    BUFFER_BYTES,
    log::Log,
    relay::relay,
    streams::Master,
    workspace::{HOST_KEY_MARK, WATCHDOG, Workspace},
};
use crate::{
    base::{Cause, Failure, Stage, printable, process, quote, text},
    connect::{banner, network::Handshake, sign_in},
    formats::{algorithms, keys, known_hosts::Presented, ssh_config::Source},
    route::{
        credentials::agent,
        system_ssh::{cannot_run, config_arguments},
    },
    session::{Duplex, Session},
};

/// These win over ssh_config: no prompts, no side effects, and host keys only as we say.
const OPTIONS: [&str; 20] = [
    "BatchMode=yes",
    "ControlMaster=yes",
    "ControlPersist=no",
    "ClearAllForwardings=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    "PermitLocalCommand=no",
    "RemoteCommand=none",
    "AddKeysToAgent=no",
    "UserKnownHostsFile=/dev/null",
    "GlobalKnownHostsFile=/dev/null",
    "RevokedHostKeys=none",
    "StrictHostKeyChecking=yes",
    "NoHostAuthenticationForLocalhost=no",
    "VerifyHostKeyDNS=no",
    "UpdateHostKeys=no",
    "CheckHostIP=no",
    "ProxyUseFdpass=no",
    "ServerAliveInterval=5",
    // `ssh` would apply a small count to the login too, and so give up on a sign-in link. The relay does the counting.
    "ServerAliveCountMax=1000",
];

pub fn establish<'f>(
    stream: Box<dyn Duplex>,
    config: &'f Source,
    alias: &'f str,
    handshake: &'f mut Handshake<'_>,
) -> BoxFuture<'f, Result<Session, Failure>> {
    Box::pin(async move {
        let (hop, trace) = (handshake.hop, &handshake.attempt.trace);
        let local = |error: io::Error| cannot_run(&error);
        let workspace = Workspace::new().map_err(local)?;
        let mut to_ssh = workspace.pipe("to-ssh").and_then(pipe::Sender::from_file).map_err(local)?;
        let from_ssh = workspace.pipe("from-ssh").and_then(pipe::Receiver::from_file).map_err(local)?;
        let mut judged = workspace.pipe("judged").map_err(local)?;
        let mut watchdog = spawn(&workspace, config, alias, handshake).await?;
        let mut log = Log::new(watchdog.stderr.take());

        trace.enter(&hop.place, Stage::Banner);
        let (mut from_ssh, mut its_version) = (BufReader::with_capacity(BUFFER_BYTES, from_ssh), String::new());
        tokio::select! {
            read = from_ssh.read_line(&mut its_version) => drop(read.map_err(local)?),
            () = async { while log.next().await.is_some() {} } => return Err(log.failure(hop, Stage::Input)),
        }
        let mut stream = BufReader::with_capacity(BUFFER_BYTES, stream);
        let version = banner::exchange(&mut stream, &its_version, trace).await?;
        let server_version = String::from_utf8_lossy(&version);
        let _turn = handshake.take_turn().await;
        to_ssh.write_all(&[&version[..], b"\r\n"].concat()).await.map_err(local)?;

        trace.enter(&hop.place, Stage::KeyExchange);
        trace.heard(text!("server version: {}", quote(&server_version)));
        let (closed, logged_in) = (watch::Sender::new(None), Arc::<AtomicBool>::default());
        let relay =
            AbortOnDropHandle::new(tokio::spawn(relay(stream, from_ssh, to_ssh, logged_in.clone(), closed.clone())));
        let presented = loop {
            let line = log.next().await.ok_or_else(|| log.failure(hop, Stage::KeyExchange))?;
            if let Some(key) = line.strip_prefix(HOST_KEY_MARK) {
                break read_host_key(key)?;
            }
        };

        trace.enter(&hop.place, Stage::HostKey);
        handshake.trust.judge(&presented, trace)?;
        workspace.write("trusted", &format!("* {}\n", keys::bare(&presented.key))).map_err(local)?;
        judged.write_all(b"\n").map_err(local)?;

        trace.enter(&hop.place, Stage::Login);
        let mut is_signing = false;
        loop {
            // An agent may be waiting for a touch, which is not the server holding the login.
            let offered = sign_in::link_in(&log.said.join("\n"), log.has_had_an_answer()).filter(|_| !is_signing);
            let Some(line) = sign_in::awaiting(trace, async { offered }, log.next()).await else {
                let link_closed = closed.borrow().is_some();
                return Err(log.login_failure(hop, link_closed).await);
            };
            is_signing = line.starts_with("Server accepts key") && (line.ends_with(" agent") || line.contains("-SK "));
            // The server's banner is in the same log and can say anything, so the socket is the proof.
            if line.starts_with("Entering interactive session") && workspace.path("control").exists() {
                break;
            }
        }
        logged_in.store(true, Ordering::Relaxed);
        workspace.forget_keys();
        let master = Master::start(workspace, watchdog, relay, log, closed);
        Ok(Session::new(Arc::new(master), hop.place.clone(), hop.peer(printable(&server_version), presented)))
    })
}

async fn spawn(
    workspace: &Workspace,
    config: &Source,
    alias: &str,
    handshake: &Handshake<'_>,
) -> Result<Child, Failure> {
    let Handshake { hop, trust, .. } = handshake;
    let credentials = &hop.credentials;
    let plain = trust.algorithms();
    let certificates =
        plain.iter().filter(|_| trust.takes_certificates()).map(russh::keys::Algorithm::to_certificate_type);
    let host_keys: Vec<_> = certificates.chain(plain.iter().map(ToString::to_string)).collect();
    let mut options: Vec<String> = OPTIONS.map(String::from).into();
    options.extend([
        format!("ControlPath={}", workspace.path("control").display()),
        format!("ProxyCommand=/bin/sh {}", workspace.path("relay").display()),
        format!("KnownHostsCommand=/bin/sh {} %I %t %K", workspace.path("ask").display()),
        format!("HostKeyAlgorithms={}", host_keys.join(",")),
    ]);
    if hop.legacy_algorithms {
        options.extend(algorithms::legacy().map(|(option, names)| format!("{option}=+{}", names.join(","))));
    }

    let mut command = Command::new("/bin/sh");
    if credentials.has_given_key {
        options.extend(["PubkeyAuthentication=yes".into(), "IdentityAgent=SSH_AUTH_SOCK".into()]);
        options.push("PreferredAuthentications=publickey,gssapi-with-mic,hostbased".into());
        options.push(format!("IdentitiesOnly={}", if credentials.any_agent_key { "no" } else { "yes" }));
        match agent::find(if credentials.uses_agent() { &credentials.agents } else { &[] }, &mut Vec::new()).await? {
            Some(agent) => command.env("SSH_AUTH_SOCK", agent.location.to_string()),
            None => command.env_remove("SSH_AUTH_SOCK"),
        };
    }
    process::detach(&mut command)
        .args(["-c", WATCHDOG, "pulumi-ssh"])
        .arg(workspace.path(""))
        .args(["-vv", "-N"])
        .args(config_arguments(config))
        .args(options.iter().map(|option| OsString::from(format!("-o{option}"))))
        .args(workspace.lend(credentials).map_err(|error| cannot_run(&error))?)
        .args(["-l", &hop.user, "-p", &hop.port.to_string(), "--", alias])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|error| cannot_run(&error))
}

fn read_host_key(line: &str) -> Result<Presented, Failure> {
    let certificate = Certificate::from_openssh(line).ok();
    let key =
        certificate.as_ref().map(|one| one.public_key().clone().into()).or_else(|| PublicKey::from_openssh(line).ok());
    let key = key
        .ok_or_else(|| Failure::new(Stage::HostKey, Cause::Fatal, "the host's key is of a type that we cannot read"))?;
    Ok(Presented { key, certificate })
}
