//! Getting the bytes of files and images onto the link: compressed on several cores, and with a status line.

mod compression;
mod progress;
mod speed;

use std::{future::ready, pin::pin, sync::Mutex};

use futures_util::{FutureExt, Stream, StreamExt, TryFutureExt, TryStreamExt, stream};
use tokio::{sync::mpsc, time::Instant};

use self::{
    compression::{CORES, Compressor},
    speed::LinkSpeed,
};
pub use self::{
    compression::{Format, shrinks},
    progress::{Progress, megabytes},
};
use crate::base::{Cause, Failure, Stage, describe, lock, text};

/// Most pieces are compressed by themselves, and smaller ones would have fewer repetitions.
pub const PIECE_BYTES: usize = 2 << 20;
const MAX_PIECES_AHEAD: usize = 4;
/// A piece goes to the link in slices, so that progress is smooth.
pub const SLICE_BYTES: usize = 128 << 10;
const SLICES_AHEAD: usize = 2;

#[derive(Default)]
pub struct Piece {
    pub bytes: Vec<u8>,
    /// How many of the bytes count as progress. The others are headers and the like.
    pub content_bytes: u64,
    pub is_compressed: bool,
}

pub fn link() -> (mpsc::Sender<Vec<u8>>, mpsc::Receiver<Vec<u8>>) {
    mpsc::channel(SLICES_AHEAD)
}

/// Ends early, and without an error, if `link` is closed. Its reader knows why.
pub async fn send(
    pieces: impl Stream<Item = Result<Piece, Failure>>,
    format: Option<Format>,
    progress: &Progress<'_>,
    link: mpsc::Sender<Vec<u8>>,
) -> Result<(), Failure> {
    let (speed, mut compressor) = (Mutex::new(LinkSpeed::default()), format.map(Compressor::new));
    // The empty piece ends what the others have left open.
    let last = Piece { is_compressed: true, ..Piece::default() };
    let compressing = pieces.chain(stream::iter([Ok(last)])).map_ok(|piece| {
        let effort = lock(&speed).effort_for(&piece);
        let bytes = match &mut compressor {
            Some(compressor) => compressor.begin(piece.bytes, effort).left_future(),
            None => ready(Ok(piece.bytes)).right_future(),
        };
        bytes.map_ok(move |bytes| (bytes, piece.content_bytes)).map_err(|error| not_compressed(&error))
    });
    let mut compressed = pin!(compressing.try_buffered((*CORES + 1).min(MAX_PIECES_AHEAD)));
    while let Some((bytes, mut content_bytes)) = compressed.try_next().await? {
        let slices =
            if bytes.len() > SLICE_BYTES { bytes.chunks(SLICE_BYTES).map(Vec::from).collect() } else { vec![bytes] };
        for (slices_left, slice) in (1..=slices.len() as u64).rev().zip(slices) {
            let (began, size) = (Instant::now(), slice.len());
            if size > 0 && link.send(slice).await.is_err() {
                return Ok(());
            }
            lock(&speed).note(size, began.elapsed());
            let share = content_bytes / slices_left;
            content_bytes -= share;
            progress.advance(share);
        }
    }
    Ok(())
}

fn not_compressed(error: &std::io::Error) -> Failure {
    Failure::new(Stage::Input, Cause::Fatal, text!("what is to be sent could not be compressed: {}", describe(error)))
}
