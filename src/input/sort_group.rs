//! Inputs that pass through one sorter, which a checkpoint does not save but can rebuild.
//!
//! A checkpoint notes how many of the sorted readings have been sent. A restart sorts the same
//! text again, and skips that many.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::epoch_size::EpochSizer;
use super::position::{Position, Progress, SortProgress};
use super::sorter::Sorter;
use super::work::{EpochInput, InputProgress, Stop, WorkSink, send};
use crate::record::Batch;

/// The length of a short line, by which an epoch's size in bytes becomes one in readings.
const SHORT_LINE_BYTES: usize = 32;

/// A sorter, and the inputs whose readings it holds.
pub(super) struct SortGroup {
    sorter: Sorter,
    /// The inputs that can be read again, each after its index among its source's inputs.
    members: Vec<(u32, Position)>,
}

impl SortGroup {
    /// Without `by_time` the group only reverses the inputs that are newest first.
    pub(super) fn new(by_time: bool) -> Self {
        Self { sorter: Sorter::new(by_time), members: Vec::new() }
    }

    pub(super) fn begin_input(&mut self) {
        self.sorter.begin_source();
    }

    /// Takes the readings out of some work, and returns the rest: its rejects and its counters.
    pub(super) fn take_readings(&mut self, work: EpochInput, newest_first: bool) -> Result<EpochInput, Stop> {
        let rest = self.sorter.add(work.into_batch(), newest_first).map_err(spill_failed)?;
        Ok(rest.into())
    }

    /// `member` is the input's index and position, if it can be read again.
    pub(super) fn end_input(&mut self, member: Option<(u32, Position)>) {
        self.members.extend(member);
    }

    /// Sends the sorted readings after the first `skip`, and returns where the members then stand.
    pub(super) fn send_sorted(
        self,
        skip: u64,
        sizer: &EpochSizer,
        halt: &AtomicBool,
        sink: WorkSink<'_>,
    ) -> Result<Vec<(u32, Position)>, Stop> {
        let Self { mut sorter, mut members } = self;
        sorter.begin_merge().map_err(spill_failed)?;
        let group = members.first().map_or(0, |(id, _)| *id);
        let count = members.len();
        let mut readings = 0;
        // The first epoch marks every member as being sorted. Later ones update only the first, which counts.
        let mut to_update = count;
        loop {
            let mut size = sizer.bytes().div_ceil(SHORT_LINE_BYTES);
            if readings < skip {
                size = size.min((skip - readings) as usize);
            }
            let Some(batch) = sorter.next_batch(size).map_err(spill_failed)? else { break };
            // What came from a pipe cannot be sorted again, so a halt waits for it.
            if halt.load(Relaxed) && count > 0 {
                return Err(Stop::Cancelled);
            }
            readings += batch.readings.len() as u64;
            if readings > skip {
                for (place, (_, position)) in members[..to_update].iter_mut().enumerate() {
                    position.replay = Some(SortProgress { group, members: count, place, readings });
                }
                sizer.send_timed(sink, batch.into(), progress_of(&members[..to_update]))?;
                to_update = to_update.min(1);
            }
        }
        for (_, position) in &mut members {
            position.done = position.counted;
            position.replay = None;
            position.ended = true;
        }
        if count > 0 {
            send(sink, Batch::default().into(), progress_of(&members))?;
        }
        Ok(members)
    }
}

fn progress_of(members: &[(u32, Position)]) -> InputProgress {
    members.iter().map(|(id, position)| (*id, Progress::Text(position.clone()))).collect()
}

fn spill_failed(error: io::Error) -> Stop {
    Stop::failed(format!("the temporary file for sorting, in {}: {error}", std::env::temp_dir().display()))
}
