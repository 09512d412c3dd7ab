//! Reorders readings in bounded memory: sorted runs go to a temporary file and are merged.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet, VecDeque};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use serde::{Deserialize, Serialize};

use crate::codec;
use crate::record::{Batch, BatchBuilder, OwnedRecord};

/// Readings sorted in memory at a time.
const RUN: usize = 1 << 17;
/// Readings of each run that are in memory during the merge.
const BLOCK: usize = 256;

/// The time if that is the order, the source, and the place in it.
type Rank = (i64, u32, i64);

#[derive(Serialize, Deserialize)]
struct Item {
    rank: Rank,
    key: Box<str>,
    held: OwnedRecord,
}

/// A sorted run: its next items, and the offset and length of each block on disk.
#[derive(Default)]
struct Run {
    items: VecDeque<Item>,
    blocks: VecDeque<(u64, usize)>,
}

#[derive(Default)]
pub(super) struct Sorter {
    by_time: bool,
    /// The sources and the readings so far.
    sources: u32,
    count: i64,
    items: Vec<Item>,
    runs: Vec<Run>,
    file: Option<File>,
    /// The repeated local times of daylight saving that each key has had once.
    folds: HashSet<(Box<str>, i64)>,
    /// Each run's next rank, once the merge has begun.
    heap: BinaryHeap<Reverse<(Rank, usize)>>,
}

impl Sorter {
    /// Without `by_time` it only turns round the sources that are newest first.
    pub(super) fn new(by_time: bool) -> Self {
        Self { by_time, ..Self::default() }
    }

    pub(super) fn begin_source(&mut self) {
        self.sources += 1;
    }

    /// Takes a batch's readings, and returns a batch of the rest: its rejects and its tally.
    pub(super) fn add(&mut self, batch: Batch, newest_first: bool) -> io::Result<Batch> {
        for (index, &owner) in batch.owners.iter().enumerate() {
            let (key, mut held) =
                (Box::<str>::from(batch.keys.get(owner)), batch.readings.get(index).to_record());
            if self.by_time && held.head.fold != 0 {
                // Sorting destroys the order that tells the two instants apart.
                let second = self.folds.insert((key.clone(), held.head.time)) == newest_first;
                (held.head.time, held.head.fold) =
                    (if second { held.head.folded() } else { held.head.time }, 0);
            }
            self.count += 1;
            let rank = (
                if self.by_time { held.head.time } else { 0 },
                self.sources,
                if newest_first { -self.count } else { self.count },
            );
            self.items.push(Item { rank, key, held });
            if self.items.len() == RUN {
                self.spill()?;
            }
        }
        Ok(Batch { rejects: batch.rejects, counters: batch.counters, ..Batch::default() })
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        self.items.sort_unstable_by_key(|item| item.rank);
        let (mut run, mut bytes) = (Run::default(), Vec::new());
        for block in self.items.chunks(BLOCK) {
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
    pub(super) fn merge(&mut self) -> io::Result<()> {
        self.items.sort_unstable_by_key(|item| item.rank);
        self.runs.push(Run { items: std::mem::take(&mut self.items).into(), blocks: VecDeque::new() });
        (0..self.runs.len()).try_for_each(|run| self.enter(run))
    }

    /// Puts a run's next item in the heap.
    fn enter(&mut self, index: usize) -> io::Result<()> {
        let run = &mut self.runs[index];
        if run.items.is_empty()
            && let (Some((offset, len)), Some(file)) = (run.blocks.pop_front(), &mut self.file)
        {
            let mut bytes = vec![0; len];
            file.seek(SeekFrom::Start(offset))?;
            file.read_exact(&mut bytes)?;
            run.items = codec::decode(&mut &bytes[..]).map_err(io::Error::other)?;
        }
        self.heap.extend(run.items.front().map(|item| Reverse((item.rank, index))));
        Ok(())
    }

    /// Up to `size` readings in their new order, or `None` after the last.
    pub(super) fn next(&mut self, size: usize) -> io::Result<Option<Batch>> {
        let mut builder = BatchBuilder::default();
        while builder.batch.owners.len() < size
            && let Some(Reverse((_, run))) = self.heap.pop()
        {
            let item = self.runs[run].items.pop_front().expect("a run in the heap has an item");
            builder.push(&item.key, item.held.reading()).expect("the reading has passed these checks before");
            self.enter(run)?;
        }
        Ok(Some(builder.batch).filter(|batch| !batch.owners.is_empty()))
    }
}
