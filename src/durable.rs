//! What files need in order to outlast a crash and to have one writer.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

/// A process that has just been killed may hold its locks a moment longer.
const DYING: Duration = Duration::from_secs(2);

/// Takes the file for as long as it is open.
pub(crate) fn lock(file: &File) -> io::Result<()> {
    let deadline = Instant::now() + DYING;
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => std::thread::sleep(DYING / 100),
            Err(TryLockError::WouldBlock) => {
                return Err(io::Error::other("it is in use by another job or process"));
            }
            locked => return Ok(locked?),
        }
    }
}

/// Makes a folder's new and renamed entries durable. Only Unix can.
pub(crate) fn sync_folder(path: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(path)?.sync_all() } else { Ok(()) }
}

/// Gives a file new contents in one step, so that neither a reader nor a crash finds a part of them.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Renaming would put a file in the place of a device, a pipe or a link.
    if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return fs::write(path, bytes);
    }
    let (path, partial) = (std::path::absolute(path)?, path.with_added_extension("partial"));
    let mut file = File::create(&partial)?;
    file.write_all(bytes).and_then(|()| file.sync_all())?;
    fs::rename(partial, &path)?;
    path.parent().map_or(Ok(()), sync_folder)
}
