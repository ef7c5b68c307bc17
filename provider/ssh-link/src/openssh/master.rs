//! Starting an `ssh` control master on our byte stream, and following it to the login.

use std::{
    ffi::OsString,
    io::{self, Write},
    process::Stdio,
};

use russh::keys::{Certificate, PublicKey};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::unix::pipe,
    process::{Child, Command},
    sync::watch,
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    cannot_run,
    config::config_arguments,
    log::Log,
    streams::{Master, close},
    workspace::{HOST_KEY_MARK, WATCHDOG, Workspace},
};
use crate::{
    Cause, Failure, Stage, banner,
    credentials::agent,
    failure::{describe, printable},
    keys,
    known_hosts::Presented,
    process,
    route::Hop,
    session::{Duplex, End, Session},
    ssh_config::Source,
    trace::Trace,
    trust::Trust,
};

const BUFFER_BYTES: usize = 64 * 1024;
/// These win over ssh_config: no prompts, no side effects, and host keys only as we say.
const OPTIONS: [&str; 18] = [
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
    "StrictHostKeyChecking=yes",
    "NoHostAuthenticationForLocalhost=no",
    "VerifyHostKeyDNS=no",
    "UpdateHostKeys=no",
    "CheckHostIP=no",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
];
const LEGACY_OPTIONS: [&str; 4] = [
    "KexAlgorithms=+diffie-hellman-group14-sha1,diffie-hellman-group-exchange-sha1,diffie-hellman-group1-sha1",
    "Ciphers=+aes128-cbc,aes192-cbc,aes256-cbc,3des-cbc",
    "MACs=+hmac-sha1",
    "PubkeyAcceptedAlgorithms=+ssh-rsa",
];

pub async fn establish(
    stream: Box<dyn Duplex>,
    hop: &Hop,
    config: &Source,
    alias: &str,
    trust: &mut Trust<'_>,
    trace: &Trace,
) -> Result<Session, Failure> {
    let local = |error: io::Error| cannot_run(&error);
    let workspace = Workspace::new().map_err(local)?;
    let mut to_ssh = workspace.pipe("to-ssh").and_then(pipe::Sender::from_file).map_err(local)?;
    let from_ssh = workspace.pipe("from-ssh").and_then(pipe::Receiver::from_file).map_err(local)?;
    let mut judged = workspace.pipe("judged").map_err(local)?;
    let mut watchdog = spawn(&workspace, hop, config, alias, trust).await.map_err(local)?;
    let mut log = Log::new(watchdog.stderr.take().ok_or_else(|| local(io::ErrorKind::BrokenPipe.into()))?);

    trace.enter(&hop.place, Stage::Banner);
    let (mut from_ssh, mut its_version) = (BufReader::with_capacity(BUFFER_BYTES, from_ssh), String::new());
    tokio::select! {
        read = from_ssh.read_line(&mut its_version) => drop(read.map_err(local)?),
        () = async { while log.next().await.is_some() {} } => return Err(log.failure(Stage::Input)),
    }
    let mut stream = BufReader::with_capacity(BUFFER_BYTES, stream);
    let version = banner::exchange(&mut stream, &its_version, trace).await?;
    let server_version = printable(&String::from_utf8_lossy(&version));
    to_ssh.write_all(&[&version[..], b"\r\n"].concat()).await.map_err(local)?;

    trace.enter(&hop.place, Stage::KeyExchange);
    trace.heard("server version", &server_version);
    let closed = watch::Sender::new(None);
    let relay = AbortOnDropHandle::new(tokio::spawn(relay(stream, from_ssh, to_ssh, closed.clone())));
    let presented = loop {
        let line = log.next().await.ok_or_else(|| log.failure(Stage::KeyExchange))?;
        if let Some(key) = line.strip_prefix(HOST_KEY_MARK) {
            break read_host_key(key)?;
        }
    };

    trace.enter(&hop.place, Stage::HostKey);
    trust.judge(&presented, trace)?;
    workspace.write("trusted", &format!("* {}\n", keys::bare(&presented.key))).map_err(local)?;
    judged.write_all(b"\n").map_err(local)?;

    trace.enter(&hop.place, Stage::Login);
    loop {
        let Some(line) = log.next().await else { return Err(log.login_failure(hop).await) };
        // The server's banner is in the same log and can say anything, so the socket is the proof.
        if line.starts_with("Entering interactive session") && workspace.path("control").exists() {
            break;
        }
    }
    workspace.forget_keys();
    let master = Master::start(workspace, watchdog, relay, log, closed);
    Ok(Session::new(Box::new(master), hop, server_version, presented))
}

async fn spawn(workspace: &Workspace, hop: &Hop, config: &Source, alias: &str, trust: &Trust<'_>) -> io::Result<Child> {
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
    options.extend(LEGACY_OPTIONS.iter().filter(|_| hop.legacy_algorithms).map(ToString::to_string));

    let mut command = Command::new("/bin/sh");
    if credentials.has_given_key {
        options.extend(["PubkeyAuthentication=yes".into(), "IdentityAgent=SSH_AUTH_SOCK".into()]);
        options.push("PreferredAuthentications=publickey,gssapi-with-mic,hostbased".into());
        options.push(format!("IdentitiesOnly={}", if credentials.any_agent_key { "no" } else { "yes" }));
        let needs_agent = credentials.any_agent_key || credentials.suspect.is_some();
        match agent::find(if needs_agent { &credentials.agents } else { &[] }, &mut Vec::new()).await {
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
        .args(workspace.lend(credentials)?)
        .args(["-l", &hop.user, "-p", &hop.port.to_string(), "--", alias])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
}

async fn relay(
    stream: BufReader<Box<dyn Duplex>>,
    mut from_ssh: BufReader<pipe::Receiver>,
    mut to_ssh: pipe::Sender,
    closed: watch::Sender<Option<End>>,
) {
    let (from_server, mut to_server) = tokio::io::split(stream);
    let mut from_server = BufReader::with_capacity(BUFFER_BYTES, from_server);
    let upload = async {
        // What the server said last, such as why it disconnected, must still reach `ssh`.
        let _ = tokio::io::copy_buf(&mut from_ssh, &mut to_server).await;
        std::future::pending().await
    };
    let copied = tokio::select! {
        copied = tokio::io::copy_buf(&mut from_server, &mut to_ssh) => copied,
        never = upload => never,
    };
    let reason = copied.map_or_else(|error| describe(&error), |_| "the server closed the connection".into());
    close(&closed, &reason);
}

fn read_host_key(line: &str) -> Result<Presented, Failure> {
    let certificate = Certificate::from_openssh(line).ok();
    let key =
        certificate.as_ref().map(|one| one.public_key().clone().into()).or_else(|| PublicKey::from_openssh(line).ok());
    let key = key
        .ok_or_else(|| Failure::new(Stage::HostKey, Cause::Fatal, "the host's key is of a type that we cannot read"))?;
    Ok(Presented { key, certificate })
}
