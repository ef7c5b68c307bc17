//! What `docker load` is sent: a tar of one image, without the layers that the host has.
//!
//! A layer that is sure to be needed goes out while the local daemon is still saving the rest.

use std::collections::HashSet;

use futures_util::{Stream, TryStreamExt, stream};
use tar::{EntryType, Header};

use super::{
    export::Export,
    inspected::Inspected,
    manifest::{self, path},
    saved::{Layer, MAGIC_BYTES, Saved, Span, compression_of},
};
use crate::{base::Failure, remote::upload};

const PIECE_BYTES: u64 = upload::PIECE_BYTES as u64;
/// A smaller file may be a document, which only the end of the export shows.
const MIN_EARLY_LAYER_BYTES: u64 = 1024 * 1024;
const BLOCK_BYTES: u64 = 512;

pub struct Archive<'a> {
    pub export: Export,
    pub image: &'a Inspected,
}

enum Piece {
    Text(Vec<u8>),
    Layer { digest: String, span: Span, is_compressed: bool },
}

/// How far the spool has been looked through.
#[derive(Default)]
struct Cursor {
    offset: u64,
    /// Each file that has gone out, with the digits that it was named by.
    sent: Vec<(Span, String)>,
}

impl Archive<'_> {
    /// The classic store says nothing until it has put the whole image together, which can take minutes.
    pub async fn has_begun(&self) -> Result<(), Failure> {
        let Export::Spooled(spool) = &self.export else { return Ok(()) };
        spool.read(Span { offset: 0, size: 1 }).await.map(drop)
    }

    pub async fn ids(&self) -> Result<[String; 2], Failure> {
        Ok(manifest::ids(&*self.export.described().await?))
    }

    /// Of the layers in [`Self::stream`]. `docker save` has to end before it is known.
    pub async fn size(&self, left_out: usize) -> Result<u64, Failure> {
        Ok(layers_above(&*self.export.described().await?, left_out).map(|layer| layer.span.size).sum())
    }

    /// It has every layer above the lowest `left_out`.
    pub fn stream(&self, left_out: usize) -> impl Stream<Item = Result<upload::Piece, Failure>> {
        let batches = stream::try_unfold(Some(Cursor::default()), move |cursor| async move {
            let Some(mut cursor) = cursor else { return Ok::<_, Failure>(None) };
            Ok(Some(match self.next_early_layer(&mut cursor, left_out).await? {
                Some(pieces) => (pieces, Some(cursor)),
                None => (the_rest(&*self.export.described().await?, &cursor, left_out), None),
            }))
        });
        let pieces = batches.map_ok(|pieces| stream::iter(pieces.into_iter().map(Ok))).try_flatten();
        pieces.and_then(|piece| self.read(piece))
    }

    async fn next_early_layer(&self, cursor: &mut Cursor, left_out: usize) -> Result<Option<Vec<Piece>>, Failure> {
        let Export::Spooled(spool) = &self.export else { return Ok(None) };
        loop {
            let head = Span { offset: cursor.offset, size: BLOCK_BYTES + MAGIC_BYTES };
            let Some(bytes) = spool.read(head).await? else { return Ok(None) };
            let (header, start) = bytes.split_at(size_of::<Header>());
            let header = Header::from_byte_slice(header);
            // An extended header could change what the next one means.
            let is_plain =
                matches!(header.entry_type(), EntryType::Regular | EntryType::Directory | EntryType::Symlink);
            let Some(size) = header.entry_size().ok().filter(|_| is_plain) else { return Ok(None) };
            let span = Span { offset: cursor.offset + BLOCK_BYTES, size };
            cursor.offset = span.offset.saturating_add(size.div_ceil(BLOCK_BYTES).saturating_mul(BLOCK_BYTES));

            let name = String::from_utf8_lossy(&header.path_bytes()).into_owned();
            let Some(digits) = name.strip_prefix("blobs/sha256/").or(name.strip_suffix("/layer.tar")) else { continue };
            // Only an uncompressed layer of a new daemon is named by the digest that the image lists.
            let digest = format!("sha256:{digits}");
            let is_needed =
                self.image.layers()[left_out..].contains(&digest) || (left_out == 0 && self.image.has_one_platform());
            if is_needed && size >= MIN_EARLY_LAYER_BYTES {
                cursor.sent.push((span, digits.to_owned()));
                return Ok(Some(layer(&digest, span, !compression_of(start).is_empty())));
            }
        }
    }

    async fn read(&self, piece: Piece) -> Result<upload::Piece, Failure> {
        Ok(match piece {
            Piece::Text(bytes) => upload::Piece { bytes, ..upload::Piece::default() },
            Piece::Layer { digest, span, is_compressed } => {
                upload::Piece { bytes: self.export.read(&digest, span).await?, content_bytes: span.size, is_compressed }
            }
        })
    }
}

/// Each one once.
fn layers_above(saved: &Saved, left_out: usize) -> impl Iterator<Item = &Layer> {
    let mut seen = HashSet::new();
    saved.layers.iter().skip(left_out).filter(move |each| seen.insert(&each.digest))
}

/// The documents come last, so that an archive which is cut short describes no image.
fn the_rest(saved: &Saved, cursor: &Cursor, left_out: usize) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for each in layers_above(saved, left_out) {
        match cursor.sent.iter().find(|(span, _)| *span == each.span) {
            Some((_, digits)) if each.digest.ends_with(digits) => {}
            Some((_, digits)) => pieces.push(Piece::Text(header(&path(&each.digest), 0, Some(digits)))),
            None => pieces.extend(layer(&each.digest, each.span, !each.compression.is_empty())),
        }
    }
    let entry = |(name, content): (String, Vec<u8>)| {
        let size = content.len() as u64;
        [header(&name, size, None), content, padding(size)].concat()
    };
    pieces.push(Piece::Text(manifest::documents(saved).into_iter().flat_map(entry).chain([0; 1024]).collect()));
    pieces
}

fn layer(digest: &str, Span { offset, size }: Span, is_compressed: bool) -> Vec<Piece> {
    let starts = (0..size.div_ceil(PIECE_BYTES)).map(|number| number * PIECE_BYTES);
    let parts = starts.map(|start| Span { offset: offset + start, size: PIECE_BYTES.min(size - start) });
    let mut pieces = vec![Piece::Text(header(&path(digest), size, None))];
    pieces.extend(
        parts
            .map(|span| Piece::Layer { digest: digest.to_owned(), span, is_compressed })
            .chain([Piece::Text(padding(size))]),
    );
    pieces
}

fn header(name: &str, size: u64, link: Option<&str>) -> Vec<u8> {
    let mut header = Header::new_gnu();
    let fields = header.as_old_mut();
    for (field, text) in [(&mut fields.name, name), (&mut fields.linkname, link.unwrap_or_default())] {
        field.iter_mut().zip(text.bytes()).for_each(|(place, byte)| *place = byte);
    }
    header.set_entry_type(if link.is_some() { EntryType::Symlink } else { EntryType::Regular });
    header.set_mode(0o644);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().to_vec()
}

fn padding(size: u64) -> Vec<u8> {
    (size..size.next_multiple_of(BLOCK_BYTES)).map(|_| 0).collect()
}
