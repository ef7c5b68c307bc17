//! Reading what is sent of a file, and noticing if the file has changed since it was hashed.

use std::{
    cell::Cell,
    io::{self, BufReader, Read},
    ops::Range,
};

use ring::digest::{Context, SHA256};
use xxhash_rust::xxh3::Xxh3Default;

use super::{
    payload::LARGE_BYTES,
    reader::Reader,
    tree::{Item, Tree, shorten},
};
use crate::base::Failure;

const BUFFER_BYTES: usize = 256 << 10;

enum Check {
    Hash(Box<Context>),
    Checksum(Box<Xxh3Default>),
    /// For parts of a file.
    OnTheHost,
}

pub struct CheckedReader<'a> {
    item: &'a Item,
    content: BufReader<Reader<'a>>,
    check: Check,
    bytes_left: u64,
    /// Gets the number of bytes added.
    counter: &'a Cell<u64>,
}

impl<'a> CheckedReader<'a> {
    /// Without `ranges`, it reads the whole file.
    pub fn open(
        tree: &'a Tree,
        name: &str,
        ranges: Option<Vec<Range<u64>>>,
        counter: &'a Cell<u64>,
    ) -> Result<Self, Failure> {
        let (item, content) = (&tree.items[name], tree.open(name, 0)?);
        let (content, check) = match ranges {
            Some(ranges) => (content.only(ranges), Check::OnTheHost),
            None if item.checksum.is_some() => (content, Check::Checksum(Box::default())),
            None => (content, Check::Hash(Context::new(&SHA256).into())),
        };
        let (bytes_left, buffer_bytes) = (content.bytes_left(), if item.size < LARGE_BYTES { 0 } else { BUFFER_BYTES });
        Ok(Self { item, content: BufReader::with_capacity(buffer_bytes, content), check, bytes_left, counter })
    }

    pub fn has_given_the_hashed_content(self) -> bool {
        self.bytes_left == 0
            && match self.check {
                Check::Hash(context) => shorten(context.finish().as_ref()) == self.item.hash,
                Check::Checksum(checksum) => Some(checksum.digest()) == self.item.checksum,
                Check::OnTheHost => true,
            }
    }
}

impl Read for CheckedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.content.read(buffer)?;
        match &mut self.check {
            Check::Hash(context) => context.update(&buffer[..count]),
            Check::Checksum(checksum) => checksum.update(&buffer[..count]),
            Check::OnTheHost => {}
        }
        self.bytes_left -= count as u64;
        self.counter.set(self.counter.get() + count as u64);
        Ok(count)
    }
}
