//! What files need in order to outlast a crash and to have one writer.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

/// How long to wait for a lock. A process that has just been killed may hold its locks a moment longer.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Takes an exclusive lock on the file, which lasts for as long as it is open.
pub(crate) fn lock(file: &File) -> io::Result<()> {
    let deadline = Instant::now() + LOCK_TIMEOUT;
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                std::thread::sleep(LOCK_POLL_INTERVAL)
            }
            Err(TryLockError::WouldBlock) => {
                return Err(io::Error::other("it is in use by another job or process"));
            }
            locked => return Ok(locked?),
        }
    }
}

/// Opens a file to read and write, and locks it.
pub(crate) fn open_locked(path: &Path, create: bool) -> io::Result<File> {
    let file = File::options().read(true).write(true).create(create).truncate(false).open(path)?;
    lock(&file)?;
    Ok(file)
}

/// Asks the system to start writing these `bytes` of a file to the disk, and does not wait. Only Linux does so, as the
/// first step of dropping them from its cache.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub(crate) fn begin_write_back(file: &File, bytes: Range<u64>) {
    #[cfg(target_os = "linux")]
    if let Some(length) = std::num::NonZeroU64::new(bytes.end - bytes.start) {
        // It is only advice, and the sync that follows reports any failure to write.
        _ = rustix::fs::fadvise(file, bytes.start, Some(length), rustix::fs::Advice::DontNeed);
    }
}

/// Makes a folder's new and renamed entries durable. Only Unix can; elsewhere this does nothing.
pub(crate) fn sync_folder(path: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(path)?.sync_all() } else { Ok(()) }
}

/// Makes the name of a new or renamed file durable.
pub(crate) fn sync_parent(path: &Path) -> io::Result<()> {
    std::path::absolute(path)?.parent().map_or(Ok(()), sync_folder)
}

/// Gives a file new contents in one step, so that neither a reader nor a crash finds a part of them.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Renaming would put a file in the place of a device, a pipe or a link.
    if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return fs::write(path, bytes);
    }
    let partial = path.with_added_extension("partial");
    let mut file = File::create(&partial)?;
    file.write_all(bytes)?;
    file.sync_all()?;
    fs::rename(partial, path)?;
    sync_parent(path)
}
