//! Reading parts of one file of a tree. Uploads to several hosts can do so at once.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    sync::Mutex,
};

use crate::base::lock;

pub enum Storage<'a> {
    Memory(&'a [u8]),
    /// With its position.
    File(File, u64),
    /// It holds other files too, and this one starts at the offset.
    Spool(&'a Mutex<File>, u64),
}

pub struct Reader<'a> {
    storage: Storage<'a>,
    /// What is left to read.
    ranges: VecDeque<Range<u64>>,
}

impl<'a> Reader<'a> {
    pub fn new(storage: Storage<'a>, range: Range<u64>) -> Self {
        Self { storage, ranges: [range].into() }
    }

    pub fn bytes_left(&self) -> u64 {
        self.ranges.iter().map(|range| range.end - range.start).sum()
    }

    pub fn only(self, ranges: Vec<Range<u64>>) -> Self {
        Self { ranges: ranges.into(), ..self }
    }
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ranges.front().is_some_and(Range::is_empty) {
            self.ranges.pop_front();
        }
        let Some(range) = self.ranges.front_mut() else { return Ok(0) };
        let (start, length) = (range.start, range.end - range.start);
        let count = match &mut self.storage {
            Storage::Memory(bytes) => {
                let mut bytes = io::Cursor::new(bytes);
                bytes.set_position(start);
                bytes.take(length).read(buffer)?
            }
            Storage::File(file, position) => {
                if *position != start {
                    file.seek(SeekFrom::Start(start))?;
                }
                let count = file.take(length).read(buffer)?;
                *position = start + count as u64;
                count
            }
            Storage::Spool(spool, offset) => {
                let mut spool = lock(spool);
                spool.seek(SeekFrom::Start(*offset + start))?;
                Read::by_ref(&mut *spool).take(length).read(buffer)?
            }
        };
        range.start += count as u64;
        Ok(count)
    }
}
