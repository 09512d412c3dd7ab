//! What one worker makes of one batch.

use std::ops::Range;

use super::{Counters, Keys, Provenance, Reject, Row, Signal};
use crate::{Cell, Panel, RowView, Rows};

/// The rows that are brought into the cache at one time.
const PREFETCH_ROWS: usize = 128;

/// All of a row but its numbers.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RowHead {
    /// The order of the input that released the row. Workers' rows are merged by this.
    pub(crate) order: u128,
    pub(crate) time: i64,
    /// An index into [`Results::keys`].
    pub(crate) key: u32,
    /// An index into [`Results::rows`].
    pub(crate) row: u32,
    /// The digits after the point of a numeric time, so that it is written as it came.
    pub(crate) places: u8,
}

/// One key's picture.
#[derive(Clone, Debug)]
pub(crate) struct Figure {
    /// The order of the key's first record.
    pub(crate) order: u128,
    pub(crate) key: String,
    pub(crate) panels: Vec<Panel>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Results {
    pub(crate) epoch: u64,
    /// The index of the job's operator that gave these results.
    pub(crate) stage: usize,
    /// The signal that the batch held, if it is one for the writer.
    pub(crate) signal: Option<Signal>,
    pub(crate) keys: Keys,
    /// The rows' heads, in the order of output.
    pub(crate) heads: Vec<RowHead>,
    /// The rows, in the order that they were computed, which is key by key.
    pub(crate) rows: Rows,
    /// The rejects, in the order of output.
    pub(crate) rejects: Vec<Reject>,
    /// The orders of the batch's readings that jumped ahead, and now wait for their keys' next records.
    pub(crate) held: Vec<u64>,
    /// The orders of the batch's readings whose keys could not be made.
    pub(crate) refused: Vec<u64>,
    /// The joined tags of each key that has an event among the rows, after its index, if the schema has tags.
    pub(crate) event_tags: Vec<(u32, Box<str>)>,
    pub(crate) provenance: Provenance,
    pub(crate) figures: Vec<Figure>,
    pub(crate) counters: Counters,
    /// More results follow in the same round.
    pub(crate) partial: bool,
}

impl Results {
    #[inline]
    pub(crate) fn row(&self, head: &RowHead) -> RowView<'_> {
        self.rows.get(head.row as usize)
    }

    /// Some of the heads, with their indices. Rows lie key by key, so reading them in the order of output would
    /// miss the cache at each. The iterator therefore prefetches a run of rows as it reaches their start.
    #[inline]
    pub(crate) fn prefetched_heads(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, &RowHead)> {
        rows.clone().zip(&self.heads[rows]).inspect(move |(index, _)| {
            if index % PREFETCH_ROWS == 0 {
                self.prefetch(*index);
            }
        })
    }

    /// Brings a run of rows into the cache, by reading a little of each in a loop whose misses overlap.
    #[inline(never)]
    fn prefetch(&self, start: usize) {
        let is_empty = |cell: Option<&Cell>| usize::from(matches!(cell, Some(Cell::Empty)));
        let mut touched = 0;
        for head in self.heads[start..].iter().take(PREFETCH_ROWS) {
            let RowView { values, cells, status, .. } = self.row(head);
            touched ^= values.last().map_or(0, |value| value.to_bits() as usize)
                ^ is_empty(cells.first())
                ^ is_empty(cells.last())
                ^ status.as_str().len();
        }
        // The reads must not be optimised away.
        std::hint::black_box(touched);
    }

    /// The rows as a library user gets them.
    pub(crate) fn owned_rows(&self) -> impl Iterator<Item = Row> {
        self.heads.iter().map(|head| {
            let RowView { values, cells, status, .. } = self.row(head);
            Row {
                key: self.keys.get(head.key).to_owned(),
                time: head.time,
                values: values.to_vec(),
                cells: cells.to_vec(),
                status: status.clone(),
            }
        })
    }
}
