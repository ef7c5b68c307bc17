//! The formats that a host can unpack, and compressing in them on several cores.

use std::{
    io::{self, Write},
    num::NonZero,
    sync::LazyLock,
    thread,
};

use libdeflater::CompressionLvl;
use tokio::{
    sync::{Semaphore, SemaphorePermit, oneshot},
    task::spawn_blocking,
};
use tokio_util::task::AbortOnDropHandle;

/// In both formats.
const THOROUGH_LEVEL: i32 = 7;
/// The host needs 8 MiB to unpack such a frame.
const FRAME_WINDOW_BITS: u32 = 23;

pub static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
/// These two bound the memory of uploads to many hosts. Compressing a piece takes 7 MB, and an open frame 16.
static FREE_CORES: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(*CORES));
static OPEN_FRAMES: Semaphore = Semaphore::const_new(3);

/// In both, pieces that are compressed one by one can be unpacked as one stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Zstd,
    Gzip,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// For what is compressed already.
    Least,
    Fast,
    Thorough,
}

impl Format {
    pub const BEST_FIRST: [Self; 2] = [Self::Zstd, Self::Gzip];

    /// With `-dc`, it unpacks its input.
    pub fn program(self) -> &'static str {
        match self {
            Self::Zstd => "zstd",
            Self::Gzip => "gzip",
        }
    }

    fn compress(self, bytes: &[u8], effort: Effort) -> io::Result<Vec<u8>> {
        let mut packed = match self {
            Self::Zstd => zstd::bulk::compress(bytes, [-5, 1, THOROUGH_LEVEL][effort as usize])?,
            Self::Gzip => gzip(bytes, [0, 1, THOROUGH_LEVEL][effort as usize])?,
        };
        packed.shrink_to_fit();
        Ok(packed)
    }
}

fn gzip(bytes: &[u8], level: i32) -> io::Result<Vec<u8>> {
    let mut compressor = libdeflater::Compressor::new(CompressionLvl::new(level).unwrap_or_default());
    let mut member = vec![0; compressor.gzip_compress_bound(bytes.len())];
    let size = compressor.gzip_compress(bytes, &mut member).map_err(io::Error::other)?;
    member.truncate(size);
    Ok(member)
}

/// Whether compression saves a twentieth of `sample`.
pub fn shrinks(sample: &[u8]) -> bool {
    Format::Zstd.compress(sample, Effort::Fast).is_ok_and(|packed| packed.len() < sample.len() - sample.len() / 20)
}

/// Compresses the pieces of one upload, in their order.
pub struct Compressor {
    format: Format,
    /// Gets the frame that the last piece has left open.
    open_frame: oneshot::Receiver<Frame>,
}

impl Compressor {
    pub fn new(format: Format) -> Self {
        Self { format, open_frame: oneshot::channel().1 }
    }

    /// The work goes on without being awaited. Only thorough zstd leaves a frame open for the next piece to end.
    pub fn begin(&mut self, bytes: Vec<u8>, effort: Effort) -> impl Future<Output = io::Result<Vec<u8>>> + use<> {
        let (format, (pass_on, next)) = (self.format, oneshot::channel());
        let earlier = std::mem::replace(&mut self.open_frame, next);
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            if (format, effort) != (Format::Zstd, Effort::Thorough) {
                let ending = earlier.await.map_or(Ok(Vec::new()), |frame| frame.encoder.finish())?;
                drop(pass_on);
                let packed = on_a_core(move || format.compress(&bytes, effort)).await?;
                return Ok(if ending.is_empty() { packed } else { [ending, packed].concat() });
            }
            let Some(mut frame) = earlier.await.ok().or_else(Frame::open) else {
                drop(pass_on);
                return on_a_core(move || format.compress(&bytes, effort)).await;
            };
            on_a_core(move || {
                frame.encoder.write_all(&bytes).and_then(|()| frame.encoder.flush())?;
                let packed = std::mem::take(frame.encoder.get_mut());
                let _ = pass_on.send(frame);
                Ok(packed)
            })
            .await
        }));
        async { task.await? }
    }
}

/// A zstd frame of many pieces, which finds repetitions across them. That saves a fifth of a `node_modules`.
struct Frame {
    encoder: zstd::Encoder<'static, Vec<u8>>,
    _place: SemaphorePermit<'static>,
}

impl Frame {
    fn open() -> Option<Self> {
        let place = OPEN_FRAMES.try_acquire().ok()?;
        let mut encoder = zstd::Encoder::new(Vec::new(), THOROUGH_LEVEL).ok()?;
        encoder.long_distance_matching(true).and_then(|()| encoder.window_log(FRAME_WINDOW_BITS)).ok()?;
        Some(Self { encoder, _place: place })
    }
}

async fn on_a_core(work: impl FnOnce() -> io::Result<Vec<u8>> + Send + 'static) -> io::Result<Vec<u8>> {
    let _turn = FREE_CORES.acquire().await;
    spawn_blocking(work).await?
}

#[cfg(test)]
mod tests {
    use futures_util::future::try_join_all;
    use proptest::{collection, prelude::*, sample, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(29), ..ProptestConfig::default() })]

        #[test]
        fn pieces_of_any_effort_unpack_as_one_stream(
            format in sample::select(Format::BEST_FIRST.to_vec()),
            pieces in collection::vec(("[ab]{0,999}", sample::select(vec![Effort::Least, Effort::Fast, Effort::Thorough])), 0..9),
        ) {
            let packed = tokio::runtime::Runtime::new()?.block_on(async {
                let mut compressor = Compressor::new(format);
                let all = pieces.iter().cloned().chain([(String::new(), Effort::Least)]);
                try_join_all(all.map(|(text, effort)| compressor.begin(text.into(), effort))).await
            })?.concat();
            let unpacked = match format {
                Format::Zstd => io::read_to_string(zstd::Decoder::new(packed.as_slice())?)?,
                Format::Gzip => io::read_to_string(flate2::read::MultiGzDecoder::new(packed.as_slice()))?,
            };
            prop_assert_eq!(unpacked, pieces.into_iter().map(|(text, _)| text).collect::<String>());
        }
    }

    #[test]
    fn text_shrinks_and_noise_does_not() {
        let mut noise = vec![0; 8192];
        fastrand::Rng::with_seed(1).fill(&mut noise);
        assert!(!shrinks(&noise) && !shrinks(b""));
        assert!(shrinks(hex::encode(noise).as_bytes()));
    }
}
