//! The three standard streams of a shell on the host.

use std::{future::pending, io, time::Duration};

use futures_util::future::BoxFuture;
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncWrite, AsyncWriteExt},
    sync::mpsc,
    time::timeout,
};

use super::reply::ReplyReader;
use crate::{
    pool::Lease,
    session::{End, Ending, Stream},
};

/// More empty lines than a shell reads ahead, so that one of them reaches the script that is running.
static INTERRUPTION: [u8; 32 * 1024] = [b'\n'; 32 * 1024];
/// A little more than an interrupted command is given to end by itself.
const CLOSE_LIMIT: Duration = Duration::from_secs(7);

#[derive(Clone, Copy)]
pub enum Channel {
    Stdout,
    Stderr,
}

pub type Sink<'a> = &'a mut (dyn FnMut(Channel, &[u8]) + Send);

/// What follows a request.
pub enum Input<'a> {
    Bytes(&'a [u8]),
    /// The shell's input ends with this.
    Last(mpsc::Receiver<Vec<u8>>),
}

pub const NO_INPUT: Input = Input::Bytes(&[]);

/// The commands that end a reply. `last_line` is expanded by the shell.
pub fn ending_a_reply(mark: &str, last_line: &str) -> String {
    format!(r#"printf '\001%s\n' {mark} >&2; printf '\001%s%s\n' {mark} "{last_line}""#)
}

pub struct Pipes {
    pub lease: Lease,
    stderr: mpsc::UnboundedReceiver<Vec<u8>>,
    pub mark: String,
    /// An interruption would be taken for the rest of what is being sent.
    is_sending: bool,
}

impl Pipes {
    pub fn new(lease: Lease, mark: String) -> Self {
        Self { stderr: lease.stream.stderr.listen(), lease, mark, is_sending: false }
    }

    pub fn is_open(&self) -> bool {
        self.lease.session().is_usable() && self.lease.stream.ending.peek().is_none()
    }

    /// Sends `request` and then all of `input`, and gives the reply to `sink` as it comes. Returns the reply's last line.
    pub fn exchange<'f>(
        &'f mut self,
        request: &'f str,
        input: Input<'f>,
        sink: Sink<'f>,
    ) -> BoxFuture<'f, Result<String, End>> {
        Box::pin(async move {
            let Stream { reader, writer, ending, .. } = &mut self.lease.stream;
            self.is_sending = true;
            let writing = async {
                // A write fails when the shell has ended, and its output or its end says why.
                let _ = write(writer, request, input).await;
                self.is_sending = false;
                pending().await
            };
            tokio::select! {
                never = writing => never,
                replied = read(&self.mark, reader, &mut self.stderr, ending, sink) => replied,
            }
        })
    }

    /// Sends a line that gets no reply.
    pub async fn post(&mut self, line: &str) -> io::Result<()> {
        self.lease.stream.writer.write_all(format!("{line}\n").as_bytes()).await
    }

    /// Sends a last line. What the shell has said so far is no part of how the stream ends.
    pub async fn hand_over(mut self, line: &str) -> io::Result<Lease> {
        self.lease.stream.stderr.clear();
        self.post(line).await?;
        Ok(self.lease)
    }

    /// Closing the channel would signal whatever shares the shell's process group, so the shell is asked to leave.
    pub async fn close(mut self, interrupts: bool) {
        let Stream { reader, writer, ending, .. } = &mut self.lease.stream;
        drop(self.stderr);
        let ask = async {
            if interrupts && !self.is_sending {
                writer.write_all(&INTERRUPTION).await?;
            }
            writer.shutdown().await
        };
        let listen = async {
            let _ = tokio::io::copy_buf(reader, &mut tokio::io::sink()).await;
            ending.wait().await
        };
        let _ = timeout(CLOSE_LIMIT, async { tokio::join!(ask, listen) }).await;
    }
}

async fn write(writer: &mut (impl AsyncWrite + Unpin), request: &str, input: Input<'_>) -> io::Result<()> {
    writer.write_all(request.as_bytes()).await?;
    let mut input = match input {
        Input::Bytes(bytes) => return writer.write_all(bytes).await,
        Input::Last(input) => input,
    };
    while let Some(bytes) = input.recv().await {
        writer.write_all(&bytes).await?;
    }
    writer.shutdown().await
}

async fn read(
    mark: &str,
    stdout: &mut (impl AsyncBufRead + Unpin),
    stderr: &mut mpsc::UnboundedReceiver<Vec<u8>>,
    ending: &mut Ending,
    sink: Sink<'_>,
) -> Result<String, End> {
    let (mut out, mut err) = (ReplyReader::new(mark), ReplyReader::new(mark));
    let mut is_open = true;
    loop {
        if let (Some(line), Some(_)) = (out.last_line(), err.last_line()) {
            return Ok(line);
        }
        tokio::select! {
            // Nothing holds stderr back at its source, so it comes first.
            biased;
            Some(bytes) = stderr.recv() => sink(Channel::Stderr, &err.push(&bytes)),
            bytes = stdout.fill_buf(), if is_open => {
                let bytes = bytes.unwrap_or_default();
                let count = bytes.len();
                sink(Channel::Stdout, &out.push(bytes));
                stdout.consume(count);
                is_open = count > 0;
            }
            end = ending.wait(), if !is_open => return Err(end),
        }
    }
}
