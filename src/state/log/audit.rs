//! Checks that a log still has all that it took after a checkpoint, and makes it whole without what it has lost.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::count::{read_count, reset_count};
use super::folder::LogFolder;
use super::segment::{SegmentReader, Tail};
use crate::durable::sync_folder;

/// What a log's files show. Making one changes nothing.
pub(in crate::state) struct LogAudit {
    folder: LogFolder,
    /// The number of the first entry that the checkpoint does not cover.
    start: u64,
    /// How many entries the log has taken, if that is known.
    count: Option<u64>,
    /// The segments that a replay needs, in order.
    segments: Vec<SegmentAudit>,
}

struct SegmentAudit {
    first: u64,
    /// The number after that of the last entry before any bad frame.
    end: u64,
    /// The offset after that entry, or 0 if even the opening is bad.
    whole_bytes: u64,
    /// Whether more than zeros follows.
    is_torn: bool,
    /// Whether a whole frame follows, which no crash can cause.
    is_damaged: bool,
}

impl LogAudit {
    /// Reads the log called `name`, of which a checkpoint covers the entries before `start`.
    pub(in crate::state) fn new(state: &Path, name: &str, start: u64) -> io::Result<Self> {
        let folder = LogFolder::named(state, name);
        let count = read_count(&folder.count_path)?;
        let identity = folder.read_identity()?;
        let firsts = if folder.path.exists() { folder.segments()? } else { Vec::new() };
        let needed = firsts.iter().rposition(|&first| first <= start).unwrap_or(0);
        let mut segments = Vec::new();
        for &first in &firsts[needed..] {
            let mut frames = SegmentReader::open(&folder.segment_path(first), identity.unwrap_or_default())?;
            let mut whole_frames = 0_u64;
            while frames.next_body()?.is_some() {
                whole_frames += 1;
            }
            let tail = frames.tail()?;
            segments.push(SegmentAudit {
                first,
                end: first + whole_frames.saturating_sub(1),
                whole_bytes: frames.offset,
                is_torn: tail != Tail::Zeros,
                is_damaged: whole_frames == 0 || tail == Tail::Damaged,
            });
        }
        Ok(Self { folder, start, count, segments })
    }

    /// Whether there is no trace of the log in its state folder.
    pub(in crate::state) fn is_absent(&self) -> bool {
        self.count.is_none() && self.segments.is_empty()
    }

    /// What the log has certainly lost, as a sentence about it.
    pub(in crate::state) fn loss(&self) -> Option<String> {
        let name = &self.folder;
        let mut next = self.start;
        for SegmentAudit { first, end, is_damaged, .. } in &self.segments {
            if *first > next {
                return Some(format!("{name} has lost its entries {next} to {}", first - 1));
            }
            if *is_damaged || *end < next {
                return Some(format!(
                    "{name} is damaged or cut short at its entry {end}, in segment {first}"
                ));
            }
            next = *end;
        }
        let count = self.count.filter(|&count| count > next)?;
        Some(format!(
            "{name} has lost the last {} of the {} entries that it took after the checkpoint",
            count - next,
            count - self.start
        ))
    }

    /// What is odd about a log that has no count to judge it by. A crash alone may explain it.
    pub(in crate::state) fn oddity(&self) -> Option<String> {
        let name = &self.folder;
        match self.segments.last() {
            _ if self.count.is_some() => None,
            None => Some(format!("{name} is empty or gone")),
            Some(last) => last.is_torn.then(|| format!("{name} ends in a torn entry")),
        }
    }

    /// Renumbers the entries that are left so that none is missing. What is cut off or unusable is first kept in `aside`.
    /// After a crash in between, another audit and repair complete the work.
    pub(in crate::state) fn repair(&self, aside: &Path) -> io::Result<()> {
        let folder = &self.folder;
        let keep = |first: u64| -> io::Result<()> {
            let copy = aside.join(format!("{folder}-{first:020}"));
            fs::copy(folder.segment_path(first), &copy)?;
            // Windows syncs only a file that is open for writing.
            File::options().write(true).open(copy)?.sync_all()?;
            sync_folder(aside)
        };
        let mut next = self.start;
        for segment in &self.segments {
            let path = folder.segment_path(segment.first);
            if segment.whole_bytes == 0 || segment.end < self.start {
                keep(segment.first)?;
                if segment.first <= self.start {
                    self.remove_segments_before(segment.first)?;
                }
                fs::remove_file(path)?;
                continue;
            }
            if segment.is_torn {
                keep(segment.first)?;
                let file = File::options().write(true).open(&path)?;
                file.set_len(segment.whole_bytes)?;
                file.sync_all()?;
            }
            let missing = segment.first.saturating_sub(next);
            fs::rename(path, folder.segment_path(segment.first - missing))?;
            next = segment.end - missing;
        }
        if folder.path.exists() {
            sync_folder(&folder.path)?;
        }
        reset_count(&folder.count_path, next)
    }

    /// The checkpoint covers these segments, and a replay must not begin in one that ends before it.
    fn remove_segments_before(&self, first: u64) -> io::Result<()> {
        for older in self.folder.segments()?.into_iter().filter(|&older| older < first) {
            fs::remove_file(self.folder.segment_path(older))?;
        }
        Ok(())
    }
}
