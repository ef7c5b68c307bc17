//! Getting the bytes of files and images onto the link: compressed on several cores, and with a status line.

mod compression;
mod progress;

use std::{
    num::NonZero,
    pin::pin,
    sync::{LazyLock, Mutex},
    thread,
};

use futures_util::{Stream, TryStreamExt};
use tokio::{
    sync::{Semaphore, mpsc},
    task::spawn_blocking,
    time::Instant,
};
use tokio_util::task::AbortOnDropHandle;

use self::compression::{Effort, LinkSpeed};
pub use self::{
    compression::{Format, shrinks},
    progress::{Progress, megabytes},
};
use crate::base::{Cause, Failure, Stage, describe, lock, text};

/// Each piece is compressed by itself. Smaller ones would find fewer repetitions.
pub const PIECE_BYTES: usize = 2 << 20;
const MAX_PIECES_AHEAD: usize = 4;
/// A piece goes to the link in slices, so that progress is smooth.
const SLICE_BYTES: usize = 128 << 10;
const SLICES_AHEAD: usize = 2;

static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
/// A compressor needs several MB, so uploads to many hosts take turns.
static COMPRESSORS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(*CORES));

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
    let speed = Mutex::new(LinkSpeed::default());
    let compressing = pieces.map_ok(|piece| {
        let effort = lock(&speed).effort_for(&piece);
        let task = AbortOnDropHandle::new(tokio::spawn(compress(piece, format, effort)));
        async { task.await.unwrap_or_else(|error| Err(error.into())).map_err(|error| not_compressed(&error)) }
    });
    let mut compressed = pin!(compressing.try_buffered((*CORES + 1).min(MAX_PIECES_AHEAD)));
    while let Some(Piece { bytes, mut content_bytes, .. }) = compressed.try_next().await? {
        let slices = bytes.chunks(SLICE_BYTES);
        for (slices_left, slice) in (1..=slices.len() as u64).rev().zip(slices) {
            let began = Instant::now();
            if link.send(slice.to_vec()).await.is_err() {
                return Ok(());
            }
            lock(&speed).note(slice.len(), began.elapsed());
            let share = content_bytes / slices_left;
            content_bytes -= share;
            progress.advance(share);
        }
    }
    Ok(())
}

async fn compress(piece: Piece, format: Option<Format>, effort: Effort) -> std::io::Result<Piece> {
    let Some(format) = format else { return Ok(piece) };
    let _turn = COMPRESSORS.acquire().await;
    spawn_blocking(move || Ok(Piece { bytes: format.compress(&piece.bytes, effort)?, ..piece })).await?
}

fn not_compressed(error: &std::io::Error) -> Failure {
    Failure::new(Stage::Input, Cause::Fatal, text!("what is to be sent could not be compressed: {}", describe(error)))
}
