//! Inputs that pass through a sorter, which a checkpoint does not save but can rebuild.

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use super::{Feed, Moves, Planned, Reader, Stop, failed, give};
use crate::input::position::{Position, Progress, Replay};
use crate::input::sorter::Sorter;
use crate::record::Batch;

/// Inputs by their index in the job, and where they stand.
type Members = Vec<(u32, Position)>;

/// A sorter, and the inputs whose readings it holds.
pub(super) struct Sorting {
    pub(super) sorter: Sorter,
    pub(super) members: Members,
}

impl Sorting {
    pub(super) fn new(by_time: bool) -> Self {
        Self { sorter: Sorter::new(by_time), members: Vec::new() }
    }
}

impl Reader {
    /// Sorts again what an earlier run had sorted, and gives the part that it had not yet given.
    pub(super) fn finish_replays(&mut self, feed: Feed<'_>) -> Result<(), Stop> {
        let replay = |(index, input): (usize, &Planned)| Some((input.position.as_ref()?.replay?, index));
        let mut begun = Vec::from_iter(self.inputs.iter().enumerate().filter_map(replay));
        begun.sort_by_key(|(replay, _)| (replay.group, replay.place));
        for group in begun.chunk_by(|a, b| a.0.group == b.0.group) {
            let (Replay { members, readings, .. }, first) = group[0];
            if group.len() != members {
                let source = &self.inputs[first].source;
                return Err(failed(format!(
                    "{source} was being sorted with other files; give one process all {members}"
                )));
            }
            let mut sorting = Sorting::new(self.options.sort);
            for &(_, index) in group {
                let mut opened = self.open_later(index)?.expect("an input with a position has rows");
                self.read_one(&mut opened, Some(&mut sorting), feed)?;
            }
            for ((_, position), &(_, index)) in self.replay(sorting, readings, feed)?.into_iter().zip(group) {
                self.inputs[index].position = Some(position);
            }
        }
        Ok(())
    }

    /// Gives the sorted readings after the first `given`, and returns where their inputs then stand.
    pub(super) fn replay(
        &self,
        Sorting { mut sorter, mut members }: Sorting,
        given: u64,
        feed: Feed<'_>,
    ) -> Result<Members, Stop> {
        sorter.merge().map_err(spill_failed)?;
        let (group, count) = (members.first().map_or(0, |first| first.0), members.len());
        let (mut readings, mut moved) = (0, count);
        let wanted = |readings: u64| {
            // As many readings as a chunk of short lines would hold.
            let size = self.pace.bytes().div_ceil(32);
            if readings < given { size.min((given - readings) as usize) } else { size }
        };
        while let Some(batch) = sorter.next(wanted(readings)).map_err(spill_failed)? {
            if self.options.halt.load(Relaxed) && count > 0 {
                return Err(Stop::Unwanted);
            }
            readings += batch.readings.len() as u64;
            if readings > given {
                for (place, (_, position)) in members[..moved].iter_mut().enumerate() {
                    position.replay = Some(Replay { group, members: count, place, readings });
                }
                self.pace.time(|| give(feed, batch.into(), moves(&members[..moved])))?;
                moved = moved.min(1);
            }
        }
        for (_, position) in &mut members {
            (position.done, position.replay, position.ended) = (position.counted, None, true);
        }
        if count > 0 {
            give(feed, Batch::default().into(), moves(&members))?;
        }
        Ok(members)
    }
}

fn moves(members: &[(u32, Position)]) -> Moves {
    members.iter().map(|(id, position)| (*id, Progress::Text(position.clone()))).collect()
}

pub(super) fn spill_failed(error: io::Error) -> Stop {
    failed(format!("the temporary file for sorting, in {}: {error}", std::env::temp_dir().display()))
}
