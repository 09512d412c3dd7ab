//! The bytes of a file that is still being written. They end only once it has been rotated.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use same_file::Handle;

/// How often it looks for more.
pub(super) const POLL: Duration = Duration::from_millis(50);
/// So many of the last bytes are read again each time, to see that they are still there.
const OVERLAP: usize = 256;

/// The error of a file that was emptied in place, as logrotate's `copytruncate` does.
pub(super) const TRUNCATED: io::ErrorKind = io::ErrorKind::StaleNetworkFileHandle;

pub(super) struct Tail {
    file: Handle,
    /// Where the newest file is.
    name: PathBuf,
    offset: u64,
    last: Vec<u8>,
}

impl Tail {
    pub(super) fn open(path: &Path, name: &Path) -> io::Result<Self> {
        Ok(Self {
            file: Handle::from_file(File::open(path)?)?,
            name: name.into(),
            offset: 0,
            last: Vec::new(),
        })
    }

    /// Its writer may hold on to it until it has begun the next.
    fn has_successor(&self) -> bool {
        let is_begun = |next: &Handle| next.as_file().metadata().is_ok_and(|metadata| metadata.len() > 0);
        Handle::from_path(&self.name).is_ok_and(|next| next != self.file && is_begun(&next))
    }

    fn read_on(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (mut file, mut again) = (self.file.as_file(), Vec::new());
        file.seek(SeekFrom::Start(self.offset))?;
        let count = file.read(buffer)?;
        file.seek(SeekFrom::Start(self.offset - self.last.len() as u64))?;
        file.take(self.last.len() as u64).read_to_end(&mut again)?;
        if again != self.last {
            return Err(io::Error::new(TRUNCATED, "it has been truncated"));
        }
        self.offset += count as u64;
        self.last.extend_from_slice(&buffer[count.saturating_sub(OVERLAP)..count]);
        self.last.drain(..self.last.len().saturating_sub(OVERLAP));
        Ok(count)
    }
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let is_last = buffer.is_empty() || self.has_successor();
            match self.read_on(buffer)? {
                0 if !is_last => std::thread::sleep(POLL),
                count => return Ok(count),
            }
        }
    }
}
