//! The number of entries that a log has taken, kept outside the log so that their loss shows.
//!
//! The count is written after an entry has been synced and before it is acknowledged, and is never synced itself. So it is
//! exact after the process has been killed. After the machine has failed it may be too low, but never too high.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, Write};
use std::path::Path;

use crate::durable::replace;

pub(super) struct CountWriter(File);

impl CountWriter {
    /// Opens a log's count, which begins at `count` unless there is one.
    pub(super) fn open(path: &Path, count: u64) -> io::Result<Self> {
        if read_count(path)?.is_none() {
            reset_count(path, count)?;
        }
        File::options().write(true).open(path).map(Self)
    }

    pub(super) fn set(&mut self, count: u64) -> io::Result<()> {
        self.0.rewind()?;
        self.0.write_all(text(count).as_bytes())
    }
}

/// `None` if there is no count, as for a log that an earlier version wrote.
pub(super) fn read_count(path: &Path) -> io::Result<Option<u64>> {
    match fs::read(path) {
        Ok(bytes) => {
            let count = String::from_utf8_lossy(&bytes).trim_end().parse().ok();
            Ok(count.filter(|&count| text(count).as_bytes() == bytes))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// Sets a count durably.
pub(super) fn reset_count(path: &Path, count: u64) -> io::Result<()> {
    replace(path, text(count).as_bytes())
}

/// Every count has the same length, so that one write replaces another.
fn text(count: u64) -> String {
    format!("{count:020}\n")
}
