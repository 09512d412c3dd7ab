//! One file of a log: frames with checksums, each synced before the next is written.
//!
//! So a crash can tear only the last. A bad frame with a good one after it is damage.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::durable::sync_folder;

/// A body's length, the checksum of that, and the checksum of the body.
const HEAD: usize = 16;
/// The file grows by so many zeros at a time. Syncing over them needs no journal, which is quicker.
const RESERVE: usize = 1 << 20;

pub(super) struct Segment {
    file: File,
    identity: u64,
    /// Where its entries begin and end, and where the file does.
    start: u64,
    end: u64,
    length: u64,
}

fn head(body: &[u8], identity: u64) -> io::Result<[u8; HEAD]> {
    let length = u32::try_from(body.len()).map_err(|_| io::Error::other("an entry is over 4 GiB"))?;
    let sums =
        u128::from(length_sum(length, identity)) << 32 | u128::from(xxh3_64_with_seed(body, identity)) << 64;
    Ok((u128::from(length) | sums).to_le_bytes())
}

fn length_sum(length: u32, identity: u64) -> u32 {
    xxh3_64_with_seed(&length.to_le_bytes(), identity) as u32
}

impl Segment {
    /// It appears under its name only with its first frame whole.
    pub(super) fn create(path: &Path, identity: u64, opening: &[u8]) -> io::Result<Self> {
        let unnamed = path.with_file_name("new");
        let mut segment = Self { file: File::create(&unnamed)?, identity, start: 0, end: 0, length: 0 };
        segment.append(opening)?;
        fs::rename(unnamed, path)?;
        sync_folder(path.parent().unwrap_or(path))?;
        Ok(Self { start: segment.end, ..segment })
    }

    /// Cuts off what follows its last whole frame.
    pub(super) fn reopen(path: &Path, identity: u64, start: u64, end: u64) -> io::Result<Self> {
        let mut file = File::options().write(true).open(path)?;
        file.set_len(end)?;
        file.seek(SeekFrom::End(0))?;
        file.sync_all().map(|()| Self { file, identity, start, end, length: end })
    }

    pub(super) fn entry_bytes(&self) -> u64 {
        self.end - self.start
    }

    pub(super) fn append(&mut self, body: &[u8]) -> io::Result<()> {
        self.file.write_all(&[&head(body, self.identity)?, body].concat())?;
        self.end += (HEAD + body.len()) as u64;
        // Large frames gain less from the zeros than it costs to write them.
        if self.end > self.length && body.len() < RESERVE / 16 {
            self.file.write_all(&vec![0; RESERVE])?;
            self.file.seek(SeekFrom::Start(self.end))?;
            self.length = self.end + RESERVE as u64;
        }
        self.file.sync_data()
    }
}

/// The bodies of a segment's frames, up to the first that is not whole.
pub(super) struct Frames<'a> {
    bytes: &'a [u8],
    identity: u64,
    offset: usize,
}

impl<'a> Frames<'a> {
    pub(super) fn new(bytes: &'a [u8], identity: u64) -> Self {
        Self { bytes, identity, offset: 0 }
    }

    fn at(&self, offset: usize) -> Option<&'a [u8]> {
        let (stored, rest) = self.bytes[offset..].split_first_chunk::<HEAD>()?;
        let words = u128::from_le_bytes(*stored);
        let length = Some(words as u32).filter(|&length| length > 0)?;
        let body = rest
            .get(..length as usize)
            .filter(|_| length_sum(length, self.identity) == (words >> 32) as u32)?;
        (head(body, self.identity).ok()? == *stored).then_some(body)
    }

    /// Of the next frame.
    pub(super) fn offset(&self) -> u64 {
        self.offset as u64
    }

    /// After the last good frame: whether another lies further on.
    pub(super) fn is_damaged(&self) -> bool {
        (self.offset..self.bytes.len()).any(|offset| self.at(offset).is_some())
    }
}

impl<'a> Iterator for Frames<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        self.at(self.offset).inspect(|body| self.offset += HEAD + body.len())
    }
}
