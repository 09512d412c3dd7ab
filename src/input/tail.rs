//! The bytes of a file that is still being written. They end only once it has been rotated.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use same_file::Handle;

/// How often a followed file is looked at.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// So many of the last bytes are read again each time, to see that they are still there.
const OVERLAP_BYTES: usize = 256;

/// The error of a file that was emptied in place, as logrotate's `copytruncate` does.
pub(super) const TRUNCATED: io::ErrorKind = io::ErrorKind::StaleNetworkFileHandle;

pub(super) struct Tail {
    file: Handle,
    /// The path that is followed, at which the newest file is.
    name: PathBuf,
    offset: u64,
    /// The last bytes that were read.
    overlap: Vec<u8>,
}

impl Tail {
    pub(super) fn open(path: &Path, name: &Path) -> io::Result<Self> {
        Ok(Self {
            file: Handle::from_file(File::open(path)?)?,
            name: name.into(),
            offset: 0,
            overlap: Vec::new(),
        })
    }

    /// Whether another file has taken the name and has bytes. Until then, the writer may still hold this one.
    fn has_successor(&self) -> bool {
        let is_begun = |next: &Handle| next.as_file().metadata().is_ok_and(|metadata| metadata.len() > 0);
        Handle::from_path(&self.name).is_ok_and(|next| next != self.file && is_begun(&next))
    }

    /// Reads what the file has now, and checks that what was read before is still there.
    fn read_available(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.as_file();
        file.seek(SeekFrom::Start(self.offset))?;
        let count = file.read(buffer)?;
        file.seek(SeekFrom::Start(self.offset - self.overlap.len() as u64))?;
        let mut again = Vec::new();
        file.take(self.overlap.len() as u64).read_to_end(&mut again)?;
        if again != self.overlap {
            return Err(io::Error::new(TRUNCATED, "it has been truncated"));
        }
        self.offset += count as u64;
        self.overlap.extend_from_slice(&buffer[count.saturating_sub(OVERLAP_BYTES)..count]);
        self.overlap.drain(..self.overlap.len().saturating_sub(OVERLAP_BYTES));
        Ok(count)
    }
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let is_last = buffer.is_empty() || self.has_successor();
            match self.read_available(buffer)? {
                0 if !is_last => crate::supervisor::sleep(POLL_INTERVAL)?,
                count => return Ok(count),
            }
        }
    }
}
