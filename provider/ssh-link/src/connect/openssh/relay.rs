//! Carrying bytes between `ssh` and the server, and noticing when the server has gone silent.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::unix::pipe,
    sync::watch,
    time::timeout,
};

use super::{BUFFER_BYTES, streams::close};
use crate::{
    base::{Text, describe},
    connect::liveness::{CLOSED_BY_SERVER, DEAD_AFTER_INTERVALS, KEEPALIVE_INTERVAL, WENT_SILENT},
    session::{Duplex, End},
};

pub async fn relay(
    stream: BufReader<Box<dyn Duplex>>,
    mut from_ssh: BufReader<pipe::Receiver>,
    mut to_ssh: pipe::Sender,
    logged_in: Arc<AtomicBool>,
    closed: watch::Sender<Option<End>>,
) {
    let (from_server, mut to_server) = tokio::io::split(stream);
    let upload = async {
        // What the server said last, such as why it disconnected, must still reach `ssh`.
        let _ = tokio::io::copy_buf(&mut from_ssh, &mut to_server).await;
        std::future::pending().await
    };
    let ended = tokio::select! {
        ended = download(BufReader::with_capacity(BUFFER_BYTES, from_server), &mut to_ssh, &logged_in) => ended,
        never = upload => never,
    };
    close(&closed, ended.unwrap_or_else(|error| describe(&error)));
}

/// Returns why no more will come.
async fn download(
    mut from_server: impl AsyncBufRead + Unpin,
    to_ssh: &mut pipe::Sender,
    logged_in: &AtomicBool,
) -> io::Result<Text> {
    let mut silent_intervals = 0;
    while silent_intervals < DEAD_AFTER_INTERVALS {
        let Ok(received) = timeout(KEEPALIVE_INTERVAL, from_server.fill_buf()).await else {
            // `ssh` sends keepalives only after the login.
            silent_intervals += u32::from(logged_in.load(Ordering::Relaxed));
            continue;
        };
        let count = match received? {
            [] => return Ok(CLOSED_BY_SERVER.into()),
            bytes => to_ssh.write(bytes).await?,
        };
        from_server.consume(count);
        silent_intervals = 0;
    }
    Ok(WENT_SILENT.into())
}
