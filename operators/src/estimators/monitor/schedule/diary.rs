//! Four weeks of one column, as the least reading, the greatest and the largest jump in each cell of the local clock.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::time::{DAY, SECOND};

/// The days that are remembered.
pub(super) const DAYS: i64 = 28;
const MINUTE: i64 = 60 * SECOND;
/// The lengths that a cell may have, in minutes. Each divides a day.
const CELL_MINUTES: [i64; 9] = [15, 30, 60, 120, 180, 240, 360, 720, 1440];
/// The cells that are kept beyond those days, for the neighbours of the oldest.
const SPARE_CELLS: i64 = 8;

/// What the readings of a span of time came to. An empty one has its `low` above its `high`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Extent {
    pub(super) low: f32,
    pub(super) high: f32,
    /// The largest change from one reading to the next.
    pub(super) jump: f32,
}

impl Extent {
    pub(super) const EMPTY: Self = Self { low: f32::INFINITY, high: f32::NEG_INFINITY, jump: 0.0 };

    pub(super) fn is_empty(self) -> bool {
        self.low > self.high
    }

    pub(super) fn with(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            jump: self.jump.max(other.jump),
        }
    }

    /// How far it reaches beyond `other`, on either side.
    pub(super) fn beyond(self, other: Self) -> f32 {
        (self.high - other.high).max(other.low - self.low).max(0.0)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Diary {
    /// The ticks in a cell, and the wall time at which cell 0 begins.
    pub(super) length: i64,
    origin: i64,
    /// The latest cells, and the number of the last.
    cells: VecDeque<Extent>,
    pub(super) newest: i64,
}

/// The ticks in a cell for readings that are a `step` apart, unless that is over a day.
pub(super) fn cell_length(step: f64) -> Option<i64> {
    CELL_MINUTES.into_iter().map(|minutes| minutes * MINUTE).find(|&length| step <= 1.1 * length as f64)
}

impl Diary {
    /// A diary whose first cell is centred on a `wall` time, so that regular readings keep to their cells.
    pub(super) fn new(length: i64, wall: i64) -> Self {
        Self { length, origin: wall.saturating_sub(length / 2), cells: VecDeque::new(), newest: -1 }
    }

    pub(super) fn cells_per_day(&self) -> i64 {
        DAY / self.length
    }

    /// The cells by which a schedule may slip. Longer cells than an hour allow for that themselves.
    pub(super) fn slack(&self) -> i64 {
        i64::from(self.length <= 60 * MINUTE)
    }

    pub(super) fn cell_at(&self, wall: i64) -> i64 {
        wall.saturating_sub(self.origin).div_euclid(self.length)
    }

    /// The wall time in the middle of a `cell`.
    pub(super) fn middle(&self, cell: i64) -> i64 {
        self.origin.saturating_add(cell.saturating_mul(self.length)).saturating_add(self.length / 2)
    }

    fn index(&self, cell: i64) -> Option<usize> {
        self.cells.len().checked_sub(usize::try_from(self.newest - cell).ok()? + 1)
    }

    /// The cells from `first` to `last` together.
    pub(super) fn span(&self, first: i64, last: i64) -> Extent {
        (first..=last)
            .filter_map(|cell| self.index(cell))
            .fold(Extent::EMPTY, |all, index| all.with(self.cells[index]))
    }

    pub(super) fn add(&mut self, cell: i64, reading: Extent) {
        let most = DAYS * self.cells_per_day() + SPARE_CELLS;
        for _ in 0..(cell - self.newest).min(most) {
            if self.cells.len() as i64 == most {
                self.cells.pop_front();
            } else if self.cells.len() == self.cells.capacity() {
                self.cells.reserve_exact(self.cells_per_day() as usize + SPARE_CELLS as usize);
            }
            self.cells.push_back(Extent::EMPTY);
        }
        self.newest = self.newest.max(cell);
        if let Some(index) = self.index(cell) {
            self.cells[index] = self.cells[index].with(reading);
        }
    }

    /// Empties the cells from one wall time up to another.
    pub(super) fn forget(&mut self, from: i64, until: i64) {
        let cells = self.cell_at(from)..=self.cell_at(until.saturating_sub(1));
        for (cell, extent) in (i64::MIN..=self.newest).rev().zip(self.cells.iter_mut().rev()) {
            if cells.contains(&cell) {
                *extent = Extent::EMPTY;
            }
        }
    }
}
