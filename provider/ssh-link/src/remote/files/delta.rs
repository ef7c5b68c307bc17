//! Which parts of a new file the host can take from the old one.

use std::{cmp::Reverse, collections::HashMap, ops::Range, sync::Arc};

use super::chunks::ChunkList;

/// Each part costs the host a process or more, which takes as long as a slow link needs for this much.
const MIN_REUSED_BYTES: u64 = 32 << 10;
/// On average, so that a file with edits all over takes no longer than if it were sent whole.
const BYTES_FOR_EACH_REUSED_PART: u64 = 256 << 10;
const MAX_REUSED_PARTS: u64 = 4000;

#[derive(Clone, Debug, PartialEq, Eq)]
struct Part {
    /// In the new file.
    range: Range<u64>,
    /// Where the old file has the same bytes.
    old_offset: Option<u64>,
}

impl Part {
    fn length(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn copying_from(&self, offset: u64) -> String {
        format!("part {offset} {} {}", self.range.start, self.length())
    }
}

#[derive(Debug)]
pub struct Delta {
    parts: Vec<Part>,
    /// Of the new file.
    pub chunks: Arc<ChunkList>,
}

impl Delta {
    /// `None` if less than a tenth of the new file would be reused.
    pub fn between(old: &ChunkList, new: Arc<ChunkList>) -> Option<Self> {
        let mut parts = matched(old, &new);
        let size = parts.last()?.range.end;
        let mut reused: Vec<_> = parts.iter_mut().filter(|part| part.old_offset.is_some()).collect();
        reused.sort_by_key(|part| Reverse(part.length()));
        let allowed = (size / BYTES_FOR_EACH_REUSED_PART).clamp(16, MAX_REUSED_PARTS);
        for (rank, part) in (0..).zip(reused) {
            if rank >= allowed || part.length() < MIN_REUSED_BYTES {
                part.old_offset = None;
            }
        }
        let delta = Self { parts: joined(parts), chunks: new };
        (delta.new_bytes() < size - size / 10).then_some(delta)
    }

    /// What has to be sent.
    pub fn new_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.parts.iter().filter(|part| part.old_offset.is_none()).map(|part| part.range.clone())
    }

    pub fn new_bytes(&self) -> u64 {
        self.new_ranges().map(|range| range.end - range.start).sum()
    }

    /// The calls of `part` in rebuild.sh that copy from the old file.
    pub fn copying_old_parts(&self) -> Vec<String> {
        self.parts.iter().filter_map(|part| Some(part.copying_from(part.old_offset?))).collect()
    }

    /// Those that copy from a file with what has been sent.
    pub fn copying_new_parts(&self) -> Vec<String> {
        let mut sent = 0;
        let line = |part: &Part| {
            sent += part.length();
            part.copying_from(sent - part.length())
        };
        self.parts.iter().filter(|part| part.old_offset.is_none()).map(line).collect()
    }
}

fn matched(old: &ChunkList, new: &ChunkList) -> Vec<Part> {
    let (mut offsets, mut first_of, mut offset) = (Vec::new(), HashMap::new(), 0);
    for (index, chunk) in old.chunks.iter().enumerate() {
        offsets.push(offset);
        offset += chunk.length;
        first_of.entry(chunk).or_insert(index);
    }
    let (mut next, mut end) = (0, 0);
    let part = |chunk| {
        // Of equal chunks, the one that goes on from the last makes a longer part.
        let found = if old.chunks.get(next) == Some(chunk) { Some(next) } else { first_of.get(chunk).copied() };
        next = found.unwrap_or(next) + 1;
        end += chunk.length;
        Part { range: end - chunk.length..end, old_offset: found.map(|index| offsets[index]) }
    };
    joined(new.chunks.iter().map(part))
}

fn joined(parts: impl IntoIterator<Item = Part>) -> Vec<Part> {
    let mut joined: Vec<Part> = Vec::new();
    for part in parts {
        match joined.last_mut() {
            Some(last) if last.old_offset.map(|offset| offset + last.length()) == part.old_offset => {
                last.range.end = part.range.end;
            }
            _ => joined.push(part),
        }
    }
    joined
}

#[cfg(test)]
mod tests {
    use proptest::{collection, prelude::*, test_runner::RngSeed};

    use super::*;

    fn noise(seed: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        bytes
    }

    fn delta(old: &[u8], new: &[u8]) -> Option<Delta> {
        Delta::between(&ChunkList::of(old, 13).unwrap(), ChunkList::of(new, 13).unwrap().into())
    }

    fn slice(bytes: &[u8], range: Range<u64>) -> &[u8] {
        &bytes[usize::try_from(range.start).unwrap()..usize::try_from(range.end).unwrap()]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(29), ..ProptestConfig::default() })]

        #[test]
        fn the_script_gives_the_new_file_from_few_new_bytes(
            seed: u64,
            zeros in 0..300_000usize,
            edits in collection::vec((0..900_000usize, 0..9000usize, 0..9000usize), 0..6),
        ) {
            let old = [noise(seed, 500_000), vec![0; zeros], noise(!seed, 500_000)].concat();
            let mut new = old.clone();
            for &(at, removed, added) in &edits {
                new.splice(at..at + removed, noise(at as u64, added));
            }
            let delta = delta(&old, &new).unwrap();
            let sent = delta.new_ranges().map(|range| slice(&new, range)).collect::<Vec<_>>().concat();
            let mut rebuilt = vec![0; new.len()];
            for (from, lines) in [(&old, delta.copying_old_parts()), (&sent, delta.copying_new_parts())] {
                for line in lines {
                    let numbers: Vec<usize> = line.split(' ').skip(1).map(|word| word.parse().unwrap()).collect();
                    rebuilt[numbers[1]..][..numbers[2]].copy_from_slice(&from[numbers[0]..][..numbers[2]]);
                }
            }
            prop_assert!(rebuilt == new);
            prop_assert!(sent.len() <= edits.len() * (100_000 + zeros));
        }
    }

    #[test]
    fn a_file_with_too_little_in_common_or_too_many_pieces_is_sent_whole() {
        let old = noise(1, 2_000_000);
        let edited_all_over: Vec<_> = old.chunks(25_000).flat_map(|part| &part[1..]).copied().collect();
        assert!(delta(&old, &noise(2, 2_000_000)).is_none());
        assert!(delta(&old, &edited_all_over).is_none());
        assert!(delta(&old, b"").is_none());
    }
}
