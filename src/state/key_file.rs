//! One worker's keys, in frames that each hold keys of one slot, so that any other worker can take its own.
//!
//! A frame is three little-endian `u64`s (the slot, the body's length and its xxh3) and the body.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::{damage, in_file};
use crate::durable::begin_write_back;

const HEAD_BYTES: usize = 24;
const BUFFER_BYTES: usize = 128 << 10;
/// A file goes to the disk in pieces of this size. Synced all at once, it would hold up the syncs of the log.
const WRITE_BACK_BYTES: u64 = 4 << 20;
/// The frame of an operator's silences, as JSON. It is in worker 0's file, if there are any.
pub(super) const SILENCES_SLOT: usize = crate::record::SLOTS as usize;

/// A file of slots, as the manifest knows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KeyFile {
    /// The index of the operator in the manifest.
    pub(crate) operator: usize,
    pub(crate) worker: usize,
    pub(crate) keys: u64,
    pub(crate) bytes: u64,
    /// The checksum of the frames' heads, end to end.
    xxh3: u64,
}

pub(crate) struct KeyWriter {
    file: BufWriter<File>,
    heads: Xxh3,
    described: KeyFile,
    /// The bytes that the system has been asked to write to the disk.
    written_back: u64,
}

impl KeyWriter {
    pub(crate) fn create(folder: &Path, operator: usize, worker: usize) -> io::Result<Self> {
        std::fs::create_dir_all(folder)?;
        let described = KeyFile { operator, worker, keys: 0, bytes: 0, xxh3: 0 };
        Ok(Self {
            file: BufWriter::with_capacity(BUFFER_BYTES, File::create(folder.join(described.name()))?),
            heads: Xxh3::new(),
            described,
            written_back: 0,
        })
    }

    pub(crate) fn write(&mut self, slot: usize, keys: usize, body: &[u8]) -> io::Result<()> {
        let head = [slot as u64, body.len() as u64, xxh3_64(body)].map(u64::to_le_bytes);
        self.heads.update(head.as_flattened());
        self.described.keys += keys as u64;
        self.described.bytes += (HEAD_BYTES + body.len()) as u64;
        self.file.write_all(head.as_flattened())?;
        self.file.write_all(body)?;
        let flushed = self.described.bytes - self.file.buffer().len() as u64;
        if flushed - self.written_back >= WRITE_BACK_BYTES {
            begin_write_back(self.file.get_ref(), self.written_back..flushed);
            self.written_back = flushed;
        }
        Ok(())
    }

    /// The description for the manifest, and the file, which has yet to be synced.
    pub(crate) fn finish(self) -> io::Result<(KeyFile, File)> {
        Ok((KeyFile { xxh3: self.heads.digest(), ..self.described }, self.file.into_inner()?))
    }
}

impl KeyFile {
    pub(super) fn name(&self) -> String {
        format!("keys-{}-{}", self.operator, self.worker)
    }

    /// Gives the body of each `wanted` slot to `take`, after checking it. An error names the file.
    pub(super) fn read(
        &self,
        folder: &Path,
        wanted: impl FnMut(usize) -> bool,
        take: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let name = self.name();
        File::open(folder.join(&name))
            .and_then(|file| self.read_frames(file, wanted, take))
            .map_err(|error| in_file(&name, error))
    }

    fn read_frames(
        &self,
        file: File,
        mut wanted: impl FnMut(usize) -> bool,
        mut take: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let wrong_checksum = || damage("a checksum is wrong");
        let mut file = BufReader::with_capacity(BUFFER_BYTES, file);
        // Reading first makes a file that cannot be read at all fail as that, and not for its length.
        file.fill_buf()?;
        let mut left = file.get_ref().metadata()?.len();
        if left != self.bytes {
            return Err(damage(format_args!("it has {left} bytes where {} were written", self.bytes)));
        }
        let mut heads = Xxh3::new();
        let mut body = Vec::new();
        while left > 0 {
            let mut head = [[0; 8]; 3];
            file.read_exact(head.as_flattened_mut())?;
            heads.update(head.as_flattened());
            let [slot, length, checksum] = head.map(u64::from_le_bytes);
            left = left.checked_sub(length.saturating_add(HEAD_BYTES as u64)).ok_or_else(wrong_checksum)?;
            if !wanted(slot as usize) {
                file.seek_relative(length as i64)?;
                continue;
            }
            body.resize(length as usize, 0);
            file.read_exact(&mut body)?;
            if xxh3_64(&body) != checksum {
                return Err(wrong_checksum());
            }
            take(&body)?;
        }
        if heads.digest() == self.xxh3 { Ok(()) } else { Err(wrong_checksum()) }
    }
}
