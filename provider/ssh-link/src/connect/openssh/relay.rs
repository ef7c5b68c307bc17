//! Carrying bytes between `ssh` and the server, and noticing when the server has gone silent.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::unix::pipe,
    sync::watch,
    time::timeout,
};

use super::streams::close;
use crate::{
    base::{Text, describe},
    session::{Duplex, End},
};

const BUFFER_BYTES: usize = 64 * 1024;
/// After the login, `ssh` sends a keepalive this often. Silence is counted in these steps, so that a suspended process
/// does not wake to find every link dead.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(5);
const DEAD_AFTER_INTERVALS: u32 = 4;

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
            silent_intervals += u32::from(logged_in.load(Ordering::Relaxed));
            continue;
        };
        let count = match received? {
            [] => return Ok("the server closed the connection".into()),
            bytes => to_ssh.write(bytes).await?,
        };
        from_server.consume(count);
        silent_intervals = 0;
    }
    Ok("the server did not answer keepalives for 20 s".into())
}
