//! What a job remembers of a followed file's generations, so that it finds its place again.
//!
//! Manifests, logs and the state folder hold these types as JSON, so a field keeps its saved name, and a new one
//! needs a default.

use std::fs::Metadata;
use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::input::position::TextOffset;
use crate::locking::locked;

/// A second, in the nanoseconds in which times are kept.
pub(super) const SECOND: i64 = 1_000_000_000;

pub(super) fn nanos(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
}

/// A job's place among the generations of a followed file.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Lineage {
    /// When the job first saw the followed name, in nanoseconds since 1970.
    pub(super) began: i64,
    /// The newest rotation that is not to be read again, or at all. Neither is any that is older.
    pub(super) previous: Option<Fingerprint>,
    /// The generation that is being read, or that had the name when the job began.
    pub(super) current: Option<Fingerprint>,
    /// A file that was seen to take the name next, so that no generation lies before it that the job has not seen.
    pub(super) successor: Option<FileId>,
}

/// What a generation is known by. It covers at least one row, since all generations may have the same header.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    /// The text up to the end of the first row.
    pub(super) opening: Digest,
    /// The text that has been read, or else the start of the file.
    pub(super) text: Digest,
    /// The number of lines that have been read, unless the job has only looked at the file.
    pub(super) lines: Option<u64>,
    /// The file that held the text, and its time of modification. These only decide between files with the same text.
    pub(super) file: FileId,
    pub(super) modified: i64,
}

impl Fingerprint {
    /// The same generation, read up to `done`.
    pub(super) fn read_to(self, done: TextOffset) -> Self {
        let text = Digest::from(done);
        let opening = if self.opening.length <= text.length { self.opening } else { text };
        Self { opening, text, lines: Some(done.line - 1), ..self }
    }
}

/// The length and the checksum of the start of a text, after it has been decompressed and decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Digest {
    pub(super) length: u64,
    pub(super) xxh3: u64,
}

impl Digest {
    pub(super) fn of(text: &[u8]) -> Self {
        Self { length: text.len() as u64, xxh3: xxh3_64(text) }
    }
}

impl From<TextOffset> for Digest {
    fn from(cursor: TextOffset) -> Self {
        Self { length: cursor.offset, xxh3: cursor.xxh3 }
    }
}

/// What a file keeps when it is renamed within its folder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct FileId {
    inode: u64,
    /// When the file was created, or 0 if its file system does not say. A deleted file's inode is soon used again.
    pub(super) created: i64,
}

impl FileId {
    pub(super) fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let inode = 0;
        Self { inode, created: metadata.created().map_or(0, nanos) }
    }
}

/// The lineage with which a file is followed until it has a position. Clones share it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Beginning(Arc<Mutex<Option<Lineage>>>);

impl Beginning {
    pub(crate) fn set(&self, lineage: Lineage) {
        *locked(&self.0) = Some(lineage);
    }

    pub(super) fn get(&self) -> Option<Lineage> {
        *locked(&self.0)
    }
}
