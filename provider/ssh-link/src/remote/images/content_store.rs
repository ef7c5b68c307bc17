//! Reading an image's blobs one by one from the local containerd store, where `docker save` would export all of them.
//!
//! The daemon's socket serves containerd's content API for BuildKit. Docker does not promise that, so it may be missing.

use std::io;

use bytes::{Buf, BufMut, Bytes};
use futures_util::future::try_join_all;
use h2::client::SendRequest;
use prost::Message;
use serde::Deserialize;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::{
    inspected::{Inspected, Platform},
    local::Link,
    saved::{Layer, MAGIC_BYTES, MAX_DOCUMENT_BYTES, Saved, Span, compression_of, has_layers},
};
use crate::docker::REPLY_PATIENCE;

const READ: &str = "http://docker/containerd.services.content.v1.Content/Read";
const WINDOW_BYTES: u32 = 8 << 20;
const FRAME_BYTES: u32 = 1 << 20;

#[derive(Message)]
struct ReadRequest {
    #[prost(string, tag = 1)]
    digest: String,
    #[prost(uint64, tag = 2)]
    offset: u64,
    #[prost(uint64, tag = 3)]
    size: u64,
}

#[derive(Message)]
struct ReadResponse {
    #[prost(bytes = "bytes", tag = 2)]
    data: Bytes,
}

#[derive(Deserialize)]
struct Manifest {
    config: Descriptor,
    layers: Vec<Descriptor>,
}

#[derive(Deserialize)]
struct Descriptor {
    digest: String,
    size: u64,
}

pub struct ContentStore {
    requests: SendRequest<Bytes>,
    _connection: AbortOnDropHandle<()>,
}

impl ContentStore {
    /// The store, with what it has of `image`. Each layer's span is its whole blob.
    pub async fn find(image: &Inspected) -> io::Result<(Self, Saved)> {
        let finding = async {
            let store = Self::open().await?;
            for digest in image.manifest_digests() {
                if let Some(saved) = store.describe(digest, image).await? {
                    return Ok((store, saved));
                }
            }
            Err(io::Error::other("no manifest has the image's layers"))
        };
        timeout(REPLY_PATIENCE, finding).await?
    }

    async fn open() -> io::Result<Self> {
        let mut link = Link::open().await.map_err(|_| io::ErrorKind::NotConnected)?;
        link.http().upgrade("POST /grpc", "h2c").await?;
        let (stream, command) = link.into_stream();
        let mut builder = h2::client::Builder::new();
        builder
            .initial_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES);
        let (requests, connection) = builder.handshake(stream).await.map_err(io::Error::other)?;
        // If it fails, so does each request.
        let running = async move { drop((connection.await, command)) };
        Ok(Self { requests, _connection: AbortOnDropHandle::new(tokio::spawn(running)) })
    }

    async fn describe(&self, manifest: &str, image: &Inspected) -> io::Result<Option<Saved>> {
        let start = |size| Span { offset: 0, size };
        let manifest: Manifest = serde_json::from_slice(&self.read(manifest, start(MAX_DOCUMENT_BYTES)).await?)?;
        let configuration = self.read(&manifest.config.digest, start(MAX_DOCUMENT_BYTES)).await?;
        let platform: Platform = serde_json::from_slice(&configuration)?;
        let fits = manifest.layers.len() == image.layers().len() && image.is_for(&platform);
        if !fits || !has_layers(&configuration, image.layers())? {
            return Ok(None);
        }
        let layers = manifest.layers.into_iter().map(|Descriptor { digest, size }| async move {
            let compression = compression_of(&self.read(&digest, start(MAGIC_BYTES)).await?);
            Ok::<_, io::Error>(Layer { span: start(size), digest, compression })
        });
        Ok(Some(Saved { configuration, layers: try_join_all(layers).await? }))
    }

    /// It gives less if the blob ends before the span does.
    pub async fn read(&self, digest: &str, Span { offset, size }: Span) -> io::Result<Vec<u8>> {
        let request = ReadRequest { digest: digest.to_owned(), offset, size };
        let (mut messages, mut content) = (self.call(&request).await.map_err(io::Error::other)?, Vec::new());
        // Each gRPC message follows a flag and its length.
        while messages.try_get_u8().is_ok() {
            let length = messages.try_get_u32()? as usize;
            content.extend_from_slice(&ReadResponse::decode((&mut messages).take(length))?.data);
        }
        Ok(content)
    }

    async fn call(&self, message: &impl Message) -> Result<Bytes, Box<dyn std::error::Error + Send + Sync>> {
        let mut body = vec![0];
        body.put_u32(message.encoded_len().try_into()?);
        message.encode(&mut body)?;
        let head = http::Request::post(READ).header("content-type", "application/grpc").header("te", "trailers");
        let (reply, mut sending) = self.requests.clone().ready().await?.send_request(head.body(())?, false)?;
        sending.send_data(body.into(), true)?;
        let ((head, mut incoming), mut messages) = (reply.await?.into_parts(), Vec::new());
        while let Some(data) = incoming.data().await.transpose()? {
            incoming.flow_control().release_capacity(data.len())?;
            messages.extend_from_slice(&data);
        }
        let fields = incoming.trailers().await?.unwrap_or(head.headers);
        let field = |name| fields.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        if field("grpc-status") == "0" { Ok(messages.into()) } else { Err(field("grpc-message").into()) }
    }
}
