//! Copying between a local client and its stream, in two independent halves and blind to the protocol.
//!
//! Each half reads only after it has written what it had. So a slow side slows its own sender, for as long as it likes.

use std::{
    future::poll_fn,
    io,
    pin::{Pin, pin},
    sync::Mutex,
    time::Duration,
};

use futures_util::future::BoxFuture;
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncWrite, AsyncWriteExt, ReadBuf},
    time::{sleep, timeout},
};

use super::client::Client;
use crate::{
    base::lock,
    session::{End, Ending, Stream},
};

const SMALL_BUFFER: usize = 16 * 1024;
const LARGE_BUFFER: usize = 128 * 1024;
/// After its client has gone, the far side has this long to take the last bytes before its command is ended.
const LAST_BYTES_GRACE: Duration = Duration::from_secs(1);
/// A command's exit status can arrive after its output has ended.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);
/// A command that only closed its stdout delays its half-close by this much.
const EXIT_GLANCE: Duration = Duration::from_millis(250);
const FINISH_LIMIT: Duration = Duration::from_secs(600);

/// Whoever knows the protocol follows it through this.
pub trait Observer: Sync {
    fn client_sent(&self, bytes: &[u8]);

    fn server_sent(&self);

    /// Whether an end of the server's data would leave the client without something that it is owed.
    fn owes_more(&self) -> bool {
        false
    }
}

#[derive(Debug)]
pub enum Finish {
    /// Both sides said all they had to.
    Done,
    ClientLeft,
    /// The command's output was delivered whole, but it exited with an error.
    Failed(End),
    /// The stream was lost, its command was killed, or it ended while more was owed. The client has not been told.
    Cut(End),
}

/// `opening` is what the client has sent already.
pub async fn copy(client: &mut dyn Client, stream: &mut Stream, opening: &[u8], observer: &dyn Observer) -> Finish {
    let (can_half_close, is_command) = (client.can_half_close(), stream.is_command());
    let (halves, mut ending) = (Halves { client: Mutex::new(client), observer }, stream.ending.clone());
    let mut upload = pin!(halves.upload(opening, &mut stream.writer, ending.clone()));
    let mut download = pin!(halves.download(&mut stream.reader, ending.clone(), is_command));

    let finish = tokio::select! {
        biased;
        finish = &mut download => match finish {
            Finish::Done if can_half_close && upload.await == Uploaded::ClientLeft => Finish::ClientLeft,
            finish => finish,
        },
        uploaded = &mut upload => tokio::select! {
            biased;
            finish = download => finish,
            finish = halves.watch_client(uploaded, ending.clone()) => finish,
        },
    };
    if matches!(finish, Finish::Done) && is_command {
        // A command that closed its stdout early may still be working through its input.
        let end = timeout(FINISH_LIMIT, ending.wait()).await.ok();
        return end.filter(|end| !end.succeeded()).map_or(Finish::Done, Finish::Failed);
    }
    finish
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Uploaded {
    /// The client's input has ended, and the far side has been told.
    Everything,
    /// The stream ended while the client was quiet.
    StreamEnded,
    /// The stream ended while the client had more to send.
    Refused,
    ClientLeft,
}

/// Both halves use the client, each only for the length of one poll.
struct Halves<'a> {
    client: Mutex<&'a mut dyn Client>,
    observer: &'a dyn Observer,
}

impl Halves<'_> {
    async fn upload(&self, opening: &[u8], writer: &mut (impl AsyncWrite + Unpin), mut ending: Ending) -> Uploaded {
        if writer.write_all(opening).await.is_err() {
            return Uploaded::Refused;
        }
        let (mut buffer, mut ended) = (vec![0; SMALL_BUFFER], pin!(ending.wait()));
        loop {
            let read = tokio::select! {
                biased;
                _ = &mut ended => return Uploaded::StreamEnded,
                read = self.read(&mut buffer) => read,
            };
            let Ok(count) = read else { return Uploaded::ClientLeft };
            if count == 0 {
                let _ = writer.shutdown().await;
                return Uploaded::Everything;
            }
            self.observer.client_sent(&buffer[..count]);
            if writer.write_all(&buffer[..count]).await.is_err() {
                return Uploaded::Refused;
            }
            if count == SMALL_BUFFER {
                buffer.resize(LARGE_BUFFER, 0);
            }
        }
    }

    /// Runs beside the rest of the download, and resolves if that is no longer worth finishing.
    async fn watch_client(&self, uploaded: Uploaded, ending: Ending) -> Finish {
        let (mut sent_in_vain, mut discarded) = (uploaded == Uploaded::Refused, vec![0; SMALL_BUFFER]);
        match uploaded {
            Uploaded::ClientLeft => return Finish::ClientLeft,
            Uploaded::Everything => {}
            // A client that is stuck in a write would never read what has arrived for it.
            Uploaded::StreamEnded | Uploaded::Refused => loop {
                if let Some(end) = ending.peek().filter(|end| sent_in_vain && end.lost.is_some()) {
                    return Finish::Cut(end);
                }
                match self.read(&mut discarded).await {
                    Ok(0) => break,
                    Ok(_) => sent_in_vain = true,
                    Err(_) => return Finish::ClientLeft,
                }
            },
        }
        self.hang_up().await;
        sleep(LAST_BYTES_GRACE).await;
        Finish::ClientLeft
    }

    async fn download(&self, reader: &mut (impl AsyncBufRead + Unpin), mut ending: Ending, is_command: bool) -> Finish {
        let mut has_spoken = false;
        let is_whole = loop {
            let bytes = match reader.fill_buf().await {
                Ok([]) => break !self.observer.owes_more(),
                Ok(bytes) => bytes,
                Err(_) => break false,
            };
            self.observer.server_sent();
            has_spoken = true;
            let Ok(count @ 1..) = self.write(bytes).await else { return Finish::ClientLeft };
            reader.consume(count);
        };
        self.drained().await;
        if !is_whole {
            return Finish::Cut(timeout(EXIT_PATIENCE, ending.wait()).await.unwrap_or_default());
        }
        let end = if is_command { timeout(EXIT_GLANCE, ending.wait()).await.ok() } else { None };
        match end.filter(|end| !end.succeeded()) {
            Some(end) if end.status.is_none() || !has_spoken => Finish::Cut(end),
            failed => {
                let _ = poll_fn(|cx| Pin::new(&mut **lock(&self.client)).poll_shutdown(cx)).await;
                failed.map_or(Finish::Done, Finish::Failed)
            }
        }
    }

    async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut buffer = ReadBuf::new(buffer);
        poll_fn(|cx| Pin::new(&mut **lock(&self.client)).poll_read(cx, &mut buffer)).await?;
        Ok(buffer.filled().len())
    }

    async fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        let count = poll_fn(|cx| Pin::new(&mut **lock(&self.client)).poll_write(cx, bytes)).await?;
        poll_fn(|cx| Pin::new(&mut **lock(&self.client)).poll_flush(cx)).await?;
        Ok(count)
    }

    fn drained(&self) -> BoxFuture<'static, ()> {
        lock(&self.client).drained()
    }

    fn hang_up(&self) -> BoxFuture<'static, ()> {
        lock(&self.client).hang_up()
    }
}

#[cfg(test)]
mod tests;
