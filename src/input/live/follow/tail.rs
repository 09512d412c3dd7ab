//! The bytes of a file that may still be written to. They end only once a newer generation has rows.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::contents::Contents;
use super::lineage::{FileId, nanos};
use super::listing::{ListedFile, Listing, merge};
use crate::input::InputOptions;
use crate::supervisor::{self, ShuttingDown};

/// How often a followed file is looked at.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// No generation is taken to have come and gone between two looks that are less than this far apart.
pub(super) const WATCH_GAP: Duration = Duration::from_millis(250);
/// The newest rotation is left once it has not grown for this long, as some writer may still have it open.
const QUIET_DELAY: Duration = Duration::from_secs(1);
/// So many of the last bytes are read again each time, to see that they are still there.
pub(super) const OVERLAP_BYTES: u64 = 4096;

/// The error of a file that was emptied in place, as logrotate's `copytruncate` does.
pub(super) const TRUNCATED: ErrorKind = ErrorKind::StaleNetworkFileHandle;

/// Sleeps until the next look. After a costly one, which `began` long ago, the pause is longer.
pub(super) fn pause(began: Instant) -> Result<(), ShuttingDown> {
    supervisor::sleep((10 * began.elapsed()).clamp(POLL_INTERVAL, Duration::from_secs(1)))
}

/// What a [`Tail`] shares with its follower, which reads its text on another thread.
#[derive(Default)]
pub(super) struct TailProgress {
    /// The offset of the next byte in the file.
    pub(super) offset: AtomicU64,
    /// The file that was seen to take the followed name from this one.
    pub(super) successor: OnceLock<FileId>,
}

pub(super) struct Tail {
    file: File,
    listed: ListedFile,
    /// The path that is followed.
    name: PathBuf,
    options: InputOptions,
    progress: Arc<TailProgress>,
    /// The last bytes that were read.
    overlap: Vec<u8>,
    /// When no other file was last seen to have the name, if this one has had it.
    last_newest: Option<Instant>,
    last_growth: Instant,
}

impl Tail {
    /// Reads `file` from the offset in `progress`, for as long as another holds that too.
    pub(super) fn new(
        file: File,
        listed: ListedFile,
        name: PathBuf,
        options: InputOptions,
        progress: Arc<TailProgress>,
    ) -> Self {
        let now = Instant::now();
        let last_newest = listed.is_active.then_some(now);
        Self { file, listed, name, options, progress, overlap: Vec::new(), last_newest, last_growth: now }
    }

    /// Returns whether the file has the followed name, and notes which file takes that from it.
    fn watch_name(&mut self) -> bool {
        let active = self.name.metadata().ok().map(|metadata| FileId::of(&metadata));
        let is_active = active == Some(self.listed.id);
        let was_watched = self.last_newest.take().is_some_and(|look| look.elapsed() < WATCH_GAP);
        match active {
            _ if is_active => self.last_newest = Some(Instant::now()),
            None if was_watched => self.last_newest = Some(Instant::now()),
            Some(successor) if was_watched => _ = self.progress.successor.set(successor),
            _ => {}
        }
        is_active
    }

    /// Whether the writer has gone on to a newer file.
    fn is_superseded(&self) -> io::Result<bool> {
        let listing = Listing::read(&self.name)?;
        let contents = Contents { listing: &listing, options: &self.options };
        let modified = self.file.metadata()?.modified()?;
        let rotations = merge(listing.series(None));
        let own = rotations.iter().position(|file| file.id == self.listed.id);
        for (index, file) in rotations.iter().enumerate() {
            let is_newer = match own {
                Some(own) => index > own || (index < own && file.modified > nanos(modified)),
                None => file.modified >= nanos(modified),
            };
            if is_newer && contents.may_have_rows(file)? {
                return Ok(true);
            }
        }
        let is_quiet = self.last_growth.elapsed().max(modified.elapsed().unwrap_or_default()) >= QUIET_DELAY;
        // Once rotations are not kept beside the file, waiting could cost a whole generation.
        match listing.active() {
            Some(active) if is_quiet || own.is_none() => contents.may_have_rows(active),
            _ => Ok(false),
        }
    }

    /// Reads what the file has now, and checks that what was read or listed before is still there.
    fn read_available(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let offset = self.progress.offset.load(Relaxed);
        let mut file = &self.file;
        file.seek(SeekFrom::Start(offset))?;
        let count = file.read(buffer)?;
        file.seek(SeekFrom::Start(offset - self.overlap.len() as u64))?;
        let mut again = Vec::new();
        file.take(self.overlap.len() as u64).read_to_end(&mut again)?;
        if again != self.overlap || (count == 0 && offset < self.listed.len) {
            return Err(io::Error::new(TRUNCATED, "it has been truncated"));
        }
        if count > 0 {
            let kept = OVERLAP_BYTES as usize;
            self.progress.offset.store(offset + count as u64, Relaxed);
            self.overlap.extend_from_slice(&buffer[count.saturating_sub(kept)..count]);
            self.overlap.drain(..self.overlap.len().saturating_sub(kept));
            self.last_growth = Instant::now();
        }
        Ok(count)
    }
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !buffer.is_empty() && Arc::strong_count(&self.progress) > 1 {
            let began = Instant::now();
            let is_active = self.watch_name();
            let count = self.read_available(buffer)?;
            if count > 0 {
                return Ok(count);
            }
            // The follower reports any lasting error in the folder, once this file has ended.
            if !is_active && self.is_superseded().unwrap_or_else(|error| error.kind() != ErrorKind::NotFound)
            {
                return self.read_available(buffer);
            }
            pause(began)?;
        }
        Ok(0)
    }
}
