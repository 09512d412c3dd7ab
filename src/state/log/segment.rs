//! One file of a log: frames with checksums, each synced before the next is written.
//!
//! So a crash can tear only the last frame. A bad frame with a good one after it is damage.
//! Frames are laid out alike in every format, which differ only in their bodies.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::durable::sync_folder;

/// A frame's header is little-endian: the body's length as a `u32`, the checksum of that length as
/// a `u32`, and the body's checksum as a `u64`. The log's identity seeds both checksums.
const HEADER_BYTES: usize = 16;
/// The file grows by so many zeros at a time. Syncing over them needs no journal, which is quicker.
const PREALLOCATION_BYTES: usize = 1 << 20;
const PAGE_BYTES: usize = 4096;

pub(super) struct SegmentWriter {
    file: File,
    identity: u64,
    /// The offset after the opening frame.
    entries_start: u64,
    /// The offset after the last frame.
    entries_end: u64,
    /// The offset up to which the file has been filled with zeros.
    allocated: u64,
    /// The buffer in which each frame is put together.
    frame: Vec<u8>,
}

impl SegmentWriter {
    /// Creates a segment with its opening frame, whose body `encode` appends to a buffer. The segment
    /// appears under its name only once that frame is whole, and replaces any file of that name.
    pub(super) fn create(path: &Path, identity: u64, encode: impl FnOnce(&mut Vec<u8>)) -> io::Result<Self> {
        let temporary = path.with_file_name("new");
        let mut writer = Self::new(File::create(&temporary)?, identity, 0, 0);
        writer.append(encode)?;
        writer.entries_start = writer.entries_end;
        fs::rename(temporary, path)?;
        sync_folder(path.parent().unwrap_or(path))?;
        Ok(writer)
    }

    /// Opens a segment for more entries. Cuts off what follows its last whole frame, and syncs it.
    pub(super) fn reopen(
        path: &Path,
        identity: u64,
        entries_start: u64,
        entries_end: u64,
    ) -> io::Result<Self> {
        let mut file = File::options().write(true).open(path)?;
        file.set_len(entries_end)?;
        file.seek(SeekFrom::End(0))?;
        file.sync_all()?;
        Ok(Self::new(file, identity, entries_start, entries_end))
    }

    fn new(file: File, identity: u64, entries_start: u64, entries_end: u64) -> Self {
        Self { file, identity, entries_start, entries_end, allocated: entries_end, frame: Vec::new() }
    }

    pub(super) fn entry_bytes(&self) -> u64 {
        self.entries_end - self.entries_start
    }

    /// Writes and syncs a frame, whose body `encode` appends to a buffer.
    pub(super) fn append(&mut self, encode: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        self.frame.clear();
        self.frame.resize(HEADER_BYTES, 0);
        encode(&mut self.frame);
        let (header, body) = self.frame.split_at_mut(HEADER_BYTES);
        header.copy_from_slice(&frame_header(body, self.identity)?);
        // Large frames gain less from the zeros than it costs to write them.
        let is_small = body.len() < PREALLOCATION_BYTES / 16;

        self.file.write_all(&self.frame)?;
        self.entries_end += self.frame.len() as u64;
        if self.entries_end > self.allocated && is_small {
            // After one large write, Linux would keep the zeros in large pages, and dirty a whole one at each frame.
            for _ in 0..PREALLOCATION_BYTES / PAGE_BYTES {
                self.file.write_all(&[0; PAGE_BYTES])?;
            }
            self.file.seek(SeekFrom::Start(self.entries_end))?;
            self.allocated = self.entries_end + PREALLOCATION_BYTES as u64;
        }
        self.file.sync_data()
    }
}

fn frame_header(body: &[u8], identity: u64) -> io::Result<[u8; HEADER_BYTES]> {
    let length = u32::try_from(body.len()).map_err(|_| io::Error::other("an entry is over 4 GiB"))?;
    let mut header = [0; HEADER_BYTES];
    header[..4].copy_from_slice(&length.to_le_bytes());
    header[4..8].copy_from_slice(&length_checksum(length, identity));
    header[8..].copy_from_slice(&xxh3_64_with_seed(body, identity).to_le_bytes());
    Ok(header)
}

fn length_checksum(length: u32, identity: u64) -> [u8; 4] {
    (xxh3_64_with_seed(&length.to_le_bytes(), identity) as u32).to_le_bytes()
}

/// Reads a segment a frame at a time, so that a replay needs no more memory than the run that wrote it.
pub(super) struct SegmentReader {
    file: BufReader<File>,
    identity: u64,
    /// The offset after the last whole frame so far.
    pub(super) offset: u64,
    frame: Vec<u8>,
}

/// What follows a segment's whole frames.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tail {
    Zeros,
    /// Part of a frame, as a crash leaves it.
    Torn,
    /// A whole frame after a bad one, which no crash can cause.
    Damaged,
}

impl SegmentReader {
    pub(super) fn open(path: &Path, identity: u64) -> io::Result<Self> {
        Ok(Self { file: BufReader::new(File::open(path)?), identity, offset: 0, frame: Vec::new() })
    }

    /// The body of the next frame, if that is whole. After `None`, only [`tail`](Self::tail) may be called.
    pub(super) fn next_body(&mut self) -> io::Result<Option<&[u8]>> {
        self.frame.clear();
        (&mut self.file).take(HEADER_BYTES as u64).read_to_end(&mut self.frame)?;
        let Some(length) = checked_length(&self.frame, self.identity) else { return Ok(None) };
        (&mut self.file).take(length.into()).read_to_end(&mut self.frame)?;
        let body = Frames::new(&self.frame, self.identity).next();
        if body.is_some() {
            self.offset += self.frame.len() as u64;
        }
        Ok(body)
    }

    pub(super) fn tail(&mut self) -> io::Result<Tail> {
        let mut rest = Vec::new();
        self.file.seek(SeekFrom::Start(self.offset))?;
        self.file.read_to_end(&mut rest)?;
        Ok(if rest.iter().all(|&byte| byte == 0) {
            Tail::Zeros
        } else if Frames::new(&rest, self.identity).is_damaged() {
            Tail::Damaged
        } else {
            Tail::Torn
        })
    }
}

/// The length of the body, if these `bytes` begin with a header that has the right checksum for it. That checksum lets a
/// search for frames hash few bodies.
fn checked_length(bytes: &[u8], identity: u64) -> Option<u32> {
    let header = bytes.first_chunk::<HEADER_BYTES>()?;
    let length = u32::from_le_bytes(*header.first_chunk()?);
    (length > 0 && header[4..8] == length_checksum(length, identity)).then_some(length)
}

/// The bodies of the frames in some bytes, up to the first that is not whole.
pub(super) struct Frames<'a> {
    bytes: &'a [u8],
    identity: u64,
    offset: usize,
}

impl<'a> Frames<'a> {
    pub(super) fn new(bytes: &'a [u8], identity: u64) -> Self {
        Self { bytes, identity, offset: 0 }
    }

    /// The body of the frame at `offset`, if a whole one begins there.
    fn body_at(&self, offset: usize) -> Option<&'a [u8]> {
        let (header, rest) = self.bytes[offset..].split_first_chunk::<HEADER_BYTES>()?;
        let length = checked_length(header, self.identity)?;
        let body = rest.get(..length as usize)?;
        (frame_header(body, self.identity).ok()? == *header).then_some(body)
    }

    /// Once the frames have ended: whether a whole one lies further on.
    pub(super) fn is_damaged(&self) -> bool {
        (self.offset..self.bytes.len()).any(|offset| self.body_at(offset).is_some())
    }
}

impl<'a> Iterator for Frames<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let body = self.body_at(self.offset)?;
        self.offset += HEADER_BYTES + body.len();
        Some(body)
    }
}
