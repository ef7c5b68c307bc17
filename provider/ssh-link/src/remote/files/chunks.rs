//! A file's list of content-defined chunks. It waits in the journal, so that the next version of the file can reuse them.

use std::io::{self, Read};

use bytes::{Buf, BufMut};
use fastcdc::v2020::FastCDC;
use xxhash_rust::xxh3::xxh3_64;

/// Chunks are 8 KiB on average, which balances the size of the list against that of the chunks which an edit changes.
const MIN_AVERAGE_BITS: u8 = 13;
const MAX_AVERAGE_BITS: u8 = 20;
/// A large file has larger chunks, so that there are about 2 to this power at most.
const COUNT_BITS: u32 = 15;
/// No chunk is more than 2 to this power times as long as the average, or as short.
const SPREAD_BITS: u8 = 2;
/// For a chunk's hash and length together. A false match is rare, and costs only a second attempt.
const RECORD_BYTES: usize = 5;
const RECORD_BITS: u8 = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Chunk {
    /// It need not resist an attack, since the SHA-256 of a rebuilt file is checked.
    hash: u64,
    pub length: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChunkList {
    /// Two lists have chunks in common only if this is the same.
    pub average_bits: u8,
    pub chunks: Vec<Chunk>,
}

pub fn average_bits_for(size: u64) -> u8 {
    let bits = (u64::BITS - size.leading_zeros()).saturating_sub(COUNT_BITS);
    u8::try_from(bits).unwrap_or(u8::MAX).clamp(MIN_AVERAGE_BITS, MAX_AVERAGE_BITS)
}

fn length_bits(average_bits: u8) -> u8 {
    average_bits + SPREAD_BITS
}

impl ChunkList {
    pub fn of(mut content: impl Read, average_bits: u8) -> io::Result<Self> {
        let [min, average, max] =
            [average_bits - SPREAD_BITS, average_bits, length_bits(average_bits)].map(|bits| 1u32 << bits);
        let (mut chunks, mut buffer) = (Vec::new(), Vec::new());
        loop {
            let is_last = content.by_ref().take(8 * u64::from(max)).read_to_end(&mut buffer)? == 0;
            let mut used = 0;
            // Where a chunk ends can depend on bytes that have not been read yet.
            let is_settled = |offset: usize| is_last || offset + max as usize <= buffer.len();
            for chunk in FastCDC::new(&buffer, min, average, max).take_while(|chunk| is_settled(chunk.offset)) {
                used = chunk.offset + chunk.length;
                chunks.push(Chunk {
                    hash: xxh3_64(&buffer[chunk.offset..used]) >> (64 - RECORD_BITS + length_bits(average_bits)),
                    length: chunk.length as u64,
                });
            }
            if is_last {
                return Ok(Self { average_bits, chunks });
            }
            buffer.drain(..used);
        }
    }

    /// Whether a file of this size can go on with chunks as small as these.
    pub fn suits(&self, size: u64) -> bool {
        average_bits_for(size) <= self.average_bits + 1
    }

    /// `average_bits`, and for each chunk 5 bytes. Their low bits are its length less 1, and the others its hash.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = vec![self.average_bits];
        for chunk in &self.chunks {
            bytes.put_uint(chunk.hash << length_bits(self.average_bits) | (chunk.length - 1), RECORD_BYTES);
        }
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (&average_bits, records) =
            bytes.split_first().filter(|(bits, _)| (MIN_AVERAGE_BITS..=MAX_AVERAGE_BITS).contains(bits))?;
        let bits = length_bits(average_bits);
        let chunk = |record: u64| Chunk { hash: record >> bits, length: record % (1 << bits) + 1 };
        let chunks = records.chunks_exact(RECORD_BYTES).map(|mut record| chunk(record.get_uint(RECORD_BYTES)));
        Some(Self { average_bits, chunks: chunks.collect() })
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn reading_in_steps_gives_the_chunks_of_the_whole() {
        let mut content = vec![0; 1_500_000];
        fastrand::Rng::with_seed(2).fill(&mut content[..1_200_000]);
        let list = ChunkList::of(content.as_slice(), 13).unwrap();
        let expected = FastCDC::new(&content, 2048, 8192, 32768).map(|chunk| chunk.length as u64);
        assert!(list.chunks.iter().map(|chunk| chunk.length).eq(expected));
        assert_eq!(ChunkList::decode(&list.encode()), Some(list));
    }

    #[test]
    fn a_list_stays_short_however_large_the_file() {
        assert_eq!([0, 200 << 20, 2 << 30, u64::MAX].map(average_bits_for), [13, 13, 17, 20]);
        let small = ChunkList { average_bits: 13, chunks: Vec::new() };
        assert!(small.suits(300 << 20) && !small.suits(1 << 30));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(29), ..ProptestConfig::default() })]

        #[test]
        fn a_damaged_list_is_no_panic(bits in 10..24u8, records in any::<Vec<u8>>()) {
            if let Some(list) = ChunkList::decode(&[&[bits][..], &records].concat()) {
                ChunkList::of(records.as_slice(), list.average_bits).unwrap();
            }
        }
    }
}
