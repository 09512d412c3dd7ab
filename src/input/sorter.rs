//! Reorders readings in bounded memory: sorted runs go to a temporary file and are merged.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet, VecDeque};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use serde::{Deserialize, Serialize};

use crate::codec;
use crate::record::{Batch, BatchBuilder, OwnedRecord};

/// Readings sorted in memory at a time.
const RUN_READINGS: usize = 1 << 17;
/// Readings of each run that are in memory during the merge.
const BLOCK_READINGS: usize = 256;

/// What readings are sorted by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Rank {
    /// The reading's time, or 0 if the order is not by time.
    time: i64,
    source: u32,
    /// The reading's number, negated in a source that is newest first.
    place: i64,
}

#[derive(Serialize, Deserialize)]
struct SortItem {
    rank: Rank,
    key: Box<str>,
    record: OwnedRecord,
}

/// A sorted run: its next items, and the offset and length of each block on disk.
#[derive(Default)]
struct SortedRun {
    items: VecDeque<SortItem>,
    blocks: VecDeque<(u64, usize)>,
}

#[derive(Default)]
pub(super) struct Sorter {
    by_time: bool,
    /// The numbers of sources and of readings so far.
    sources: u32,
    readings: i64,
    /// The readings that are in no run yet.
    items: Vec<SortItem>,
    runs: Vec<SortedRun>,
    file: Option<File>,
    /// The repeated local times of daylight saving that each key has had once.
    folds: HashSet<(Box<str>, i64)>,
    /// Each run's next rank, once the merge has begun.
    heap: BinaryHeap<Reverse<(Rank, usize)>>,
}

impl Sorter {
    /// Without `by_time` the sorter only reverses the sources that are newest first.
    pub(super) fn new(by_time: bool) -> Self {
        Self { by_time, ..Self::default() }
    }

    pub(super) fn begin_source(&mut self) {
        self.sources += 1;
    }

    /// Takes a batch's readings, and returns a batch of the rest: its rejects and its counters.
    pub(super) fn add(&mut self, batch: Batch, newest_first: bool) -> io::Result<Batch> {
        for (index, &owner) in batch.owners.iter().enumerate() {
            let key = Box::<str>::from(batch.keys.get(owner));
            let mut record = batch.readings.get(index).to_record();
            if self.by_time && record.head.fold != 0 {
                // Sorting destroys the order that tells the two instants apart, so they are told apart now.
                let is_first_read = self.folds.insert((key.clone(), record.head.time));
                if is_first_read == newest_first {
                    record.head.time = record.head.folded();
                }
                record.head.fold = 0;
            }
            self.readings += 1;
            let rank = Rank {
                time: if self.by_time { record.head.time } else { 0 },
                source: self.sources,
                place: if newest_first { -self.readings } else { self.readings },
            };
            self.items.push(SortItem { rank, key, record });
            if self.items.len() == RUN_READINGS {
                self.spill()?;
            }
        }
        Ok(Batch { rejects: batch.rejects, counters: batch.counters, ..Batch::default() })
    }

    /// Sorts the items, and writes them to the file as a run.
    fn spill(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        self.items.sort_unstable_by_key(|item| item.rank);
        let mut run = SortedRun::default();
        let mut bytes = Vec::new();
        for block in self.items.chunks(BLOCK_READINGS) {
            bytes.clear();
            codec::encode(block, &mut bytes);
            run.blocks.push_back((file.stream_position()?, bytes.len()));
            file.write_all(&bytes)?;
        }
        self.items.clear();
        self.runs.push(run);
        Ok(())
    }

    /// Ends the input and begins the merge.
    pub(super) fn begin_merge(&mut self) -> io::Result<()> {
        self.items.sort_unstable_by_key(|item| item.rank);
        self.runs.push(SortedRun { items: std::mem::take(&mut self.items).into(), blocks: VecDeque::new() });
        for run in 0..self.runs.len() {
            self.enqueue_next(run)?;
        }
        Ok(())
    }

    /// Puts a run's next item in the heap.
    fn enqueue_next(&mut self, index: usize) -> io::Result<()> {
        let run = &mut self.runs[index];
        if run.items.is_empty()
            && let (Some((offset, len)), Some(file)) = (run.blocks.pop_front(), &mut self.file)
        {
            let mut bytes = vec![0; len];
            file.seek(SeekFrom::Start(offset))?;
            file.read_exact(&mut bytes)?;
            run.items = codec::decode(&mut &bytes[..]).map_err(io::Error::other)?;
        }
        if let Some(item) = run.items.front() {
            self.heap.push(Reverse((item.rank, index)));
        }
        Ok(())
    }

    /// Up to `size` readings in their new order, or `None` after the last.
    pub(super) fn next_batch(&mut self, size: usize) -> io::Result<Option<Batch>> {
        let mut builder = BatchBuilder::default();
        while builder.batch.owners.len() < size
            && let Some(Reverse((_, run))) = self.heap.pop()
        {
            let item = self.runs[run].items.pop_front().expect("a run in the heap has an item");
            builder
                .push(&item.key, item.record.reading())
                .expect("the reading has passed these checks before");
            self.enqueue_next(run)?;
        }
        Ok(if builder.batch.owners.is_empty() { None } else { Some(builder.batch) })
    }
}
