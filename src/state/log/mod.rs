//! The write-ahead log of what cannot be read again. `docs/checkpoints.md` specifies the format.
//!
//! Each source and process has a [`folder`] of [`segment`]s. A segment's first frame, its opening,
//! holds the number of its format, the names of its columns and the remembered receipts, and each later frame holds one entry.
//! One log may have segments in [`format1`], which is only read, and in [`format2`].
//! A log's [`count`] of entries is kept apart from it, so that an [`audit`] can tell what it has lost.

mod audit;
mod count;
mod folder;
mod format1;
mod format2;
#[cfg(test)]
mod fuzz;
mod segment;
#[cfg(test)]
mod tests;
mod wire;

use std::fmt::Display;
use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use crate::console::Console;
use crate::error::Error;
use crate::input::{ColumnNames, EntryVisitor, IdempotencyCache, LogEntry, LogLocation, WriteAheadLog};
pub(super) use audit::LogAudit;
use count::CountWriter;
pub(super) use folder::COUNT_PREFIX;
use folder::LogFolder;
pub(crate) use folder::{logs, prune_log, remove_log};
use segment::{SegmentReader, SegmentWriter, Tail};
use wire::{DecodeError, Format, Opening};

/// A segment takes no more entries once they have this many bytes.
const SEGMENT_BYTES: u64 = 32 << 20;

struct SegmentedLog {
    folder: LogFolder,
    /// The number of the next entry.
    next: u64,
    /// The log's identity, and the file whose lock makes the log this process's.
    claim: Option<(u64, File)>,
    /// The count of entries, once a writable log has been claimed.
    count: Option<CountWriter>,
    /// The segment that takes new entries. It is always in format 2, and has the present columns.
    writer: Option<SegmentWriter>,
    /// The columns of the records in new entries.
    columns: ColumnNames,
    /// The size at which a segment is full.
    segment_bytes: u64,
}

impl LogLocation for LogFolder {
    fn is_writable(&self) -> bool {
        self.writable
    }

    fn folder(&self) -> &Path {
        &self.path
    }

    fn open(&self, next: u64) -> Box<dyn WriteAheadLog> {
        Box::new(SegmentedLog::new(self.clone(), next))
    }
}

impl WriteAheadLog for SegmentedLog {
    fn identity(&mut self) -> io::Result<u64> {
        if let Some((identity, _lock)) = &self.claim {
            return Ok(*identity);
        }
        let (identity, lock) = self.folder.claim()?;
        if self.folder.writable {
            self.count = Some(CountWriter::open(&self.folder.count_path, self.next)?);
        }
        self.claim = Some((identity, lock));
        Ok(identity)
    }

    fn replay(
        &mut self,
        columns: &ColumnNames,
        cache: &mut IdempotencyCache,
        console: &Console,
        visit: EntryVisitor<'_>,
    ) -> Result<(), Error> {
        self.columns = columns.clone();
        self.replay_segments(cache, console, visit).map_err(Error::io(self.folder.path.display()))
    }

    fn append(&mut self, entry: &LogEntry, cache: &IdempotencyCache) -> Result<u64, Error> {
        self.write(entry, cache).map_err(Error::io(self.folder.path.display()))?;
        self.next += 1;
        self.write_count().map_err(Error::io(self.folder.count_path.display()))?;
        Ok(self.next)
    }
}

impl SegmentedLog {
    fn new(folder: LogFolder, next: u64) -> Self {
        Self {
            folder,
            next,
            claim: None,
            count: None,
            writer: None,
            columns: ColumnNames::default(),
            segment_bytes: SEGMENT_BYTES,
        }
    }

    fn replay_segments(
        &mut self,
        cache: &mut IdempotencyCache,
        console: &Console,
        visit: EntryVisitor<'_>,
    ) -> io::Result<()> {
        // The lock comes first, so that no other process changes the segments.
        self.identity()?;
        let firsts = self.folder.segments()?;
        if firsts.is_empty() && self.next > 0 {
            console.warn(format_args!(
                "{} is empty, so its idempotency keys are forgotten; if the last run was cut short, so are any \
                 records that it took after the checkpoint",
                self.folder
            ));
        }
        let start = firsts.iter().rposition(|&first| first <= self.next).unwrap_or(0);
        for (index, &first) in firsts.iter().enumerate().skip(start) {
            if first > self.next {
                return Err(damaged(format_args!("the entries {} to {} are missing", self.next, first - 1)));
            }
            let is_last = index + 1 == firsts.len();
            if self.replay_segment(first, is_last, cache, visit)?.is_break() {
                return Ok(());
            }
        }
        // The last entry may not have been counted, and its rows are written now.
        self.write_count()
    }

    fn write_count(&mut self) -> io::Result<()> {
        match &mut self.count {
            Some(count) => count.set(self.next),
            None => Ok(()),
        }
    }

    /// Replays the segment whose first entry has the number `first`.
    fn replay_segment(
        &mut self,
        first: u64,
        is_last: bool,
        cache: &mut IdempotencyCache,
        visit: EntryVisitor<'_>,
    ) -> io::Result<ControlFlow<()>> {
        let identity = self.identity()?;
        let path = self.folder.segment_path(first);
        let mut frames = SegmentReader::open(&path, identity)?;

        let opening =
            frames.next_body()?.ok_or_else(|| damaged(format_args!("segment {first} is damaged")))?;
        let Opening { format, columns, receipts } =
            wire::decode_opening(opening).map_err(|error| undecodable(first, error))?;
        cache.extend(receipts);
        let columns =
            columns.or_else(|| self.folder.format_1_columns.clone()).unwrap_or_else(|| self.columns.clone());
        let entries_start = frames.offset;

        let mut next = first;
        while let Some(frame) = frames.next_body()? {
            let mut entry = wire::decode_entry(format, frame).map_err(|error| undecodable(first, error))?;
            cache.extend(std::mem::take(&mut entry.receipts));
            next += 1;
            let readings = &entry.batch.readings;
            if next > self.next && readings.len() > 0 && readings.get(0).values.len() < columns.values.len() {
                return Err(undecodable(first, DecodeError::Invalid("a reading lacks a column".into())));
            }
            if next > self.next && visit(entry, &columns, next).is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        if frames.tail()? == Tail::Damaged || (is_last && next < self.next) {
            return Err(damaged(format_args!("entry {next}, in segment {first}, is damaged or missing")));
        }
        self.next = self.next.max(next);

        if is_last && self.folder.writable {
            // Reopening cuts off a torn frame and syncs the rest, which an old segment needs too: its
            // last entry must be durable before a new segment follows it.
            let writer = SegmentWriter::reopen(&path, identity, entries_start, frames.offset)?;
            if format == Format::CURRENT && columns == self.columns {
                self.writer = Some(writer);
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn write(&mut self, entry: &LogEntry, cache: &IdempotencyCache) -> io::Result<()> {
        let writer = match self.writer.take() {
            Some(writer) if writer.entry_bytes() < self.segment_bytes => writer,
            _ => self.start_segment(cache)?,
        };
        self.writer.insert(writer).append(|body| wire::encode_entry(entry, body))
    }

    /// A segment opens with the remembered receipts, so that they outlast the entries that brought them.
    ///
    /// If the last segment has an older format or other columns, and no entries, the new one has the same name
    /// and replaces it in one step. Nothing is lost, as `cache` has the old opening's receipts.
    fn start_segment(&mut self, cache: &IdempotencyCache) -> io::Result<SegmentWriter> {
        let path = self.folder.segment_path(self.next);
        let identity = self.identity()?;
        SegmentWriter::create(&path, identity, |body| wire::encode_opening(&self.columns, cache, body))
    }
}

fn damaged(problem: impl Display) -> io::Error {
    io::Error::other(format!(
        "{problem}; restore this log, or delete its numbered files and run `kernelflow state` with --accept-loss"
    ))
}

/// The error for a frame that is intact and cannot be decoded, in the segment that begins at `first`.
fn undecodable(first: u64, error: DecodeError) -> io::Error {
    match error {
        DecodeError::Invalid(problem) => {
            damaged(format_args!("segment {first} cannot be decoded: {problem}"))
        }
        DecodeError::LaterVersion(unknown) => io::Error::new(
            io::ErrorKind::Unsupported,
            format!(
                "a later version of kernelflow wrote segment {first}, which has {unknown}; \
                 go on with that version or a newer one"
            ),
        ),
    }
}
