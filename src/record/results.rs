//! What one worker makes of one batch.

use super::{Counters, Keys, Reject, Row, Signal};
use crate::{Cell, Panel, RowView, Rows};

/// All of a row but its numbers.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RowHead {
    /// The place of the input that released it. Workers' rows merge by this.
    pub(crate) order: u128,
    pub(crate) time: i64,
    /// An index into [`Results::keys`].
    pub(crate) key: u32,
    /// An index into [`Results::rows`].
    pub(crate) row: u32,
    pub(crate) places: u8,
}

/// One key's picture.
#[derive(Clone, Debug)]
pub(crate) struct Figure {
    /// The place of the key's first record.
    pub(crate) order: u128,
    pub(crate) key: String,
    pub(crate) panels: Vec<Panel>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Results {
    pub(crate) epoch: u64,
    /// Which of the job's operators they come from.
    pub(crate) stage: usize,
    /// The one that the batch held, if it is for the writer.
    pub(crate) signal: Option<Signal>,
    pub(crate) keys: Keys,
    /// In the order of output.
    pub(crate) heads: Vec<RowHead>,
    /// In the order that they were computed, which is key by key.
    pub(crate) rows: Rows,
    /// In the order of output.
    pub(crate) rejects: Vec<Reject>,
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

    /// The heads with their indices. Rows lie key by key, so reading them in this order would wait
    /// for memory at each. Here a run of them is first touched in a loop in which those waits overlap.
    #[inline]
    pub(crate) fn fetched_heads(&self) -> impl Iterator<Item = (usize, &RowHead)> {
        const RUN: usize = 128;
        let touch = |head: &RowHead| {
            let RowView { values, cells, status, .. } = self.row(head);
            let is_empty = |cell: Option<&Cell>| usize::from(matches!(cell, Some(Cell::Empty)));
            values.last().map_or(0, |value| value.to_bits() as usize)
                ^ is_empty(cells.first())
                ^ is_empty(cells.last())
                ^ status.as_str().len()
        };
        self.heads.iter().enumerate().inspect(move |(index, _)| {
            if index % RUN == 0 {
                std::hint::black_box(
                    self.heads[*index..].iter().take(RUN).map(touch).fold(0, |all, one| all ^ one),
                );
            }
        })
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
