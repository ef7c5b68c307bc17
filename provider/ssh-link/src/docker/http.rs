//! HTTP/1.1 to a Docker daemon. Requests are pipelined, so that asking about every image on a host costs one round trip.

use std::{future::pending, io, pin::pin};

use futures_util::{Stream, StreamExt};
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::{
    formats::http::{Parsed, ReplyHead},
    session::Stream as SshStream,
};

const MAX_HEAD_BYTES: usize = 64 * 1024;
/// So that the replies which wait behind a head are not copied with it.
const HEAD_STEP_BYTES: usize = 1024;
const MAX_REPLY_BYTES: usize = 32 * 1024 * 1024;

pub type Reader = dyn AsyncBufRead + Send + Unpin;
pub type Writer = dyn AsyncWrite + Send + Unpin;

/// What came in place of a reply. It travels inside an [`io::Error`].
#[derive(Debug, thiserror::Error)]
#[error("it is not HTTP")]
pub struct NotHttp(pub Vec<u8>);

pub struct Reply {
    pub status: u16,
    pub api_version: Option<String>,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn is_ok(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// `None` for an error too.
    pub fn json<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&self.body).ok().filter(|_| self.is_ok())
    }

    /// What the daemon says of an error.
    pub fn message(&self) -> String {
        let json: serde_json::Value = serde_json::from_slice(&self.body).unwrap_or_default();
        json["message"].as_str().map_or_else(|| String::from_utf8_lossy(&self.body).into_owned(), str::to_owned)
    }
}

pub struct Http<'a> {
    pub reader: &'a mut Reader,
    pub writer: &'a mut Writer,
}

impl<'a> Http<'a> {
    pub fn on(stream: &'a mut SshStream) -> Self {
        Self { reader: &mut *stream.reader, writer: &mut *stream.writer }
    }

    /// The last request of a connection. The daemon then closes it, which ends dial-stdio and frees its session.
    pub async fn ask_last(self, request: &str) -> io::Result<Reply> {
        // A command that has failed already cannot be written to, and its ending says why.
        let _ = send(self.writer, head(request, "Content-Length: 0\r\nConnection: close").as_bytes()).await;
        Incoming::begin(self.reader).await?.whole().await
    }

    /// Each request is a method and a path. `read` keeps what is needed of its reply.
    pub async fn ask_all<T>(self, requests: &[String], read: impl Fn(Reply) -> T) -> io::Result<Vec<T>> {
        let heads: String = requests.iter().map(|request| head(request, "Content-Length: 0")).collect();
        let reading = async {
            let mut replies = Vec::new();
            for _ in requests {
                replies.push(read(Incoming::begin(self.reader).await?.whole().await?));
            }
            Ok(replies)
        };
        tokio::select! {
            replies = reading => replies,
            // A write fails when the far side has gone, and then so does the read, after any last words.
            never = async { let _ = send(self.writer, heads.as_bytes()).await; pending().await } => never,
        }
    }

    pub async fn download(self, request: &str) -> io::Result<Incoming<'a>> {
        send(self.writer, head(request, "Content-Length: 0").as_bytes()).await?;
        Incoming::begin(self.reader).await
    }

    /// Afterwards the connection speaks `protocol`.
    pub async fn upgrade(self, request: &str, protocol: &str) -> io::Result<()> {
        let fields = format!("Content-Length: 0\r\nConnection: Upgrade\r\nUpgrade: {protocol}");
        send(self.writer, head(request, &fields).as_bytes()).await?;
        match Incoming::begin(self.reader).await?.head.status {
            101 => Ok(()),
            status => Err(io::Error::other(format!("{request} has the status {status}"))),
        }
    }

    /// Also returns whether all of `body` was sent before the reply came.
    pub async fn upload(self, request: &str, body: impl Stream<Item = Vec<u8>>) -> io::Result<(Reply, bool)> {
        let mut is_sent = false;
        let writing = async {
            let mut body = pin!(body);
            let fields = "Content-Type: application/x-tar\r\nTransfer-Encoding: chunked";
            let mut sent = send(self.writer, head(request, fields).as_bytes()).await;
            while sent.is_ok() && !is_sent {
                let piece = body.next().await.unwrap_or_default();
                sent =
                    send(self.writer, &[format!("{:x}\r\n", piece.len()).as_bytes(), &piece, b"\r\n"].concat()).await;
                is_sent = piece.is_empty();
            }
            pending().await
        };
        let reply = tokio::select! {
            reply = async { Incoming::begin(self.reader).await?.whole().await } => reply,
            never = writing => never,
        };
        reply.map(|reply| (reply, is_sent))
    }
}

fn head(request: &str, fields: &str) -> String {
    format!("{request} HTTP/1.1\r\nHost: docker\r\n{fields}\r\n\r\n")
}

async fn send(writer: &mut Writer, bytes: &[u8]) -> io::Result<()> {
    writer.write_all(bytes).await?;
    writer.flush().await
}

/// A reply whose head has been read.
pub struct Incoming<'a> {
    pub head: ReplyHead,
    reader: &'a mut Reader,
    rest: Rest,
}

#[derive(Clone, Copy)]
enum Rest {
    Bytes(u64),
    /// With what is left of the current one.
    Chunks(u64),
    UntilClosed,
}

impl<'a> Incoming<'a> {
    async fn begin(reader: &'a mut Reader) -> io::Result<Self> {
        let mut received = Vec::new();
        loop {
            let (available, before) = (reader.fill_buf().await?, received.len());
            received.extend_from_slice(&available[..available.len().min(HEAD_STEP_BYTES)]);
            match ReplyHead::parse(&received) {
                Parsed::Complete(head, length) => {
                    reader.consume(length - before);
                    let rest = match head.content_length {
                        _ if matches!(head.status, 204 | 304) => Rest::Bytes(0),
                        _ if head.is_chunked => Rest::Chunks(0),
                        length => length.map_or(Rest::UntilClosed, Rest::Bytes),
                    };
                    return Ok(Self { head, reader, rest });
                }
                Parsed::Partial if (before + 1..MAX_HEAD_BYTES).contains(&received.len()) => {
                    reader.consume(received.len() - before);
                }
                _ if received.is_empty() => return Err(io::ErrorKind::UnexpectedEof.into()),
                _ => return Err(io::Error::other(NotHttp(received))),
            }
        }
    }

    /// Appends the next part of the body to `body`. Returns false at its end.
    pub async fn read_into(&mut self, body: &mut Vec<u8>) -> io::Result<bool> {
        if let Rest::Chunks(0) = self.rest {
            let size = httparse::parse_chunk_size(&line(self.reader).await?);
            let Ok(httparse::Status::Complete((_, size))) = size else { return Err(io::ErrorKind::InvalidData.into()) };
            while size == 0 && !line(self.reader).await?.trim_ascii().is_empty() {}
            self.rest = if size == 0 { Rest::Bytes(0) } else { Rest::Chunks(size) };
        }
        let left = match self.rest {
            Rest::Bytes(0) => return Ok(false),
            Rest::Bytes(left) | Rest::Chunks(left) => left,
            Rest::UntilClosed => u64::MAX,
        };
        let available = self.reader.fill_buf().await?;
        let count = available.len().min(usize::try_from(left).unwrap_or(usize::MAX));
        body.extend_from_slice(&available[..count]);
        self.reader.consume(count);
        match &mut self.rest {
            Rest::UntilClosed => return Ok(count > 0),
            _ if count == 0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            Rest::Bytes(left) | Rest::Chunks(left) => *left -= count as u64,
        }
        if let Rest::Chunks(0) = self.rest {
            line(self.reader).await?;
        }
        Ok(true)
    }

    pub async fn whole(mut self) -> io::Result<Reply> {
        let mut body = Vec::new();
        while self.read_into(&mut body).await? {
            if body.len() > MAX_REPLY_BYTES {
                return Err(io::ErrorKind::InvalidData.into());
            }
        }
        Ok(Reply { status: self.head.status, api_version: self.head.api_version, body })
    }
}

async fn line(reader: &mut Reader) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    reader.take(MAX_HEAD_BYTES as u64).read_until(b'\n', &mut line).await?;
    if line.ends_with(b"\n") { Ok(line) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

#[cfg(test)]
mod tests {
    use proptest::{collection, prelude::*, test_runner::RngSeed};
    use tokio::io::BufReader;

    use super::*;

    fn bodies(received: Vec<u8>, count: usize, piece_bytes: usize) -> io::Result<Vec<Vec<u8>>> {
        let (mut reader, mut writer) =
            (BufReader::with_capacity(piece_bytes, io::Cursor::new(received)), tokio::io::sink());
        let (http, requests) = (Http { reader: &mut reader, writer: &mut writer }, vec!["GET /".to_owned(); count]);
        tokio::runtime::Builder::new_current_thread().build()?.block_on(http.ask_all(&requests, |reply| reply.body))
    }

    fn reply(pieces: &[String], is_chunked: bool) -> String {
        if !is_chunked {
            return format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{}", pieces.concat().len(), pieces.concat());
        }
        let chunks: Vec<_> = pieces.iter().map(|piece| format!("{:x}\r\n{piece}\r\n", piece.len())).collect();
        format!("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{}0\r\nSum: 1\r\n\r\n", chunks.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(14), ..ProptestConfig::default() })]

        #[test]
        fn replies_come_apart_and_one_that_is_cut_short_is_an_error(
            replies in collection::vec((collection::vec("[0a\r\n]{1,20}", 0..4), any::<bool>()), 1..4),
            piece_bytes in 1usize..50,
            cut in any::<prop::sample::Index>(),
        ) {
            let received = replies.iter().map(|(pieces, is_chunked)| reply(pieces, *is_chunked)).collect::<String>().into_bytes();
            let expected: Vec<_> = replies.iter().map(|(pieces, _)| pieces.concat().into_bytes()).collect();
            prop_assert!(bodies(received[..cut.index(received.len())].to_vec(), replies.len(), piece_bytes).is_err());
            prop_assert_eq!(bodies(received, replies.len(), piece_bytes).unwrap(), expected);
        }
    }
}
