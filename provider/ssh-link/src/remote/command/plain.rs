//! Running a command on a host that has no POSIX `sh`, such as Windows or a router.

use std::future::pending;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt};

use super::{Command, CommandEnd, Output};
use crate::{
    base::Failure,
    host::{HostClient, needs_sh, shell::Channel},
    session::{Request, Stream},
};

pub fn check(command: &Command, host: &HostClient) -> Result<(), Failure> {
    let needs = [
        ("`sudo`", host.uses_sudo()),
        ("`environment`", !command.environment.is_empty()),
        ("`directory`", command.directory.is_some()),
        ("`reboot`", command.reboot.is_some()),
        ("keeping a secret command out of the process list", command.is_secret),
    ];
    needs.into_iter().find(|(_, is_asked)| *is_asked).map_or(Ok(()), |(what, _)| Err(needs_sh(what)))
}

pub async fn run(command: &Command<'_>, host: &HostClient, output: &Output) -> Result<CommandEnd, Failure> {
    let session = host.session();
    let mut stream = match session.open(&Request::CommandOnce(command.text.to_owned())).await {
        Ok(stream) => stream,
        Err(failure) if session.is_usable() => return Err(failure),
        Err(failure) => return Ok(CommandEnd::Cut(failure)),
    };
    let mut stderr = stream.stderr.listen();
    let Stream { reader, writer, ending, .. } = &mut stream;
    let write = async {
        let _ = writer.write_all(command.stdin.as_bytes()).await;
        let _ = writer.shutdown().await;
        pending().await
    };
    let read = async {
        while let Ok(bytes @ [_, ..]) = reader.fill_buf().await {
            let count = bytes.len();
            output.push(Channel::Stdout, bytes);
            reader.consume(count);
        }
        ending.wait().await
    };
    let listen = async {
        while let Some(bytes) = stderr.recv().await {
            output.push(Channel::Stderr, &bytes);
        }
        pending().await
    };
    let end = tokio::select! {
        biased;
        never = listen => never,
        never = write => never,
        end = read => end,
    };
    std::iter::from_fn(|| stderr.try_recv().ok()).for_each(|bytes| output.push(Channel::Stderr, &bytes));
    Ok(match &end.lost {
        Some(reason) => CommandEnd::Cut(session.lost(reason)),
        None => CommandEnd::Ended(end),
    })
}
