//! A window as a regular series: one slot for each step of the sampling interval.

use serde::{Deserialize, Serialize};

use crate::Window;
use crate::window::Table;

/// How records are put into slots.
#[derive(Clone, Copy)]
pub(super) struct Spacing {
    /// The sampling interval, in ticks.
    pub(super) ticks: i64,
    /// The most empty slots in a row that are filled in.
    pub(super) max_gap: usize,
}

/// A record less than half an interval after the one that opened the last slot takes that slot
/// over. A short gap is filled with a straight line. A long one is left out, and breaks the series.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Series {
    /// The columns [`VALUE`], [`WEIGHT`], [`RUN`] and [`FILLED`].
    slots: Table<f64>,
    /// The time of the latest record in or before each slot. The slot leaves with that record.
    times: Table<i64>,
    /// The time of the record that opened the last slot.
    opened: i64,
}

const VALUE: usize = 0;
const WEIGHT: usize = 1;
const RUN: usize = 2;
const FILLED: usize = 3;

impl Series {
    pub(super) fn new() -> Self {
        Self { slots: Table::new(4), times: Table::new(1), opened: 0 }
    }

    pub(super) fn values(&self) -> &[f64] {
        self.slots.column(VALUE)
    }

    /// Each slot's weight as a target. It is 0 for a filled slot, and for the slot after one,
    /// whose lags were drawn toward it and so give it away.
    pub(super) fn weights(&self) -> &[f64] {
        self.slots.column(WEIGHT)
    }

    /// For each slot, how many came before it since the last break, evicted ones included.
    pub(super) fn runs(&self) -> &[f64] {
        self.slots.column(RUN)
    }

    pub(super) fn is_filled(&self, slot: usize) -> bool {
        self.slots.column(FILLED)[slot] > 0.0
    }

    /// Whether the series ends with `slots` slots that no break divides.
    pub(super) fn ends_with(&self, slots: usize) -> bool {
        self.slots.len() >= slots && self.runs().last().is_some_and(|run| run + 1.0 >= slots as f64)
    }

    #[inline]
    pub(super) fn push(&mut self, spacing: Spacing, time: i64, value: f64, weight: f64) {
        let Some(last) = self.slots.len().checked_sub(1) else {
            return self.open(time, [value, weight, 0.0, 0.0]);
        };
        let (previous, run, elapsed) =
            (self.values()[last], self.runs()[last], time.saturating_sub(self.opened));
        let steps = if elapsed == spacing.ticks {
            1
        } else {
            (elapsed.saturating_add(spacing.ticks / 2) / spacing.ticks) as usize
        };
        match steps {
            0 => {
                self.slots.column_mut(VALUE)[last] = value;
                self.slots.column_mut(WEIGHT)[last] =
                    if last > 0 && self.is_filled(last - 1) { 0.0 } else { weight };
                self.times.column_mut(0)[last] = time;
            }
            1 => self.open(time, [value, weight, run + 1.0, 0.0]),
            _ if steps - 1 > spacing.max_gap => self.open(time, [value, weight, 0.0, 0.0]),
            _ => {
                let before = self.times.column(0)[last];
                for step in (1..steps).map(|step| step as f64) {
                    self.open(
                        before,
                        [previous + (value - previous) * step / steps as f64, 0.0, run + step, 1.0],
                    );
                }
                self.open(time, [value, 0.0, run + steps as f64, 0.0]);
            }
        }
    }

    #[inline]
    fn open(&mut self, time: i64, slot: [f64; 4]) {
        self.slots.push(slot);
        self.times.push([time]);
        self.opened = time;
    }

    /// Drops the slots whose records have left `window`.
    #[inline]
    pub(super) fn trim(&mut self, window: &Window) {
        let oldest = window.times().first();
        while self.times.column(0).first().is_some_and(|time| oldest.is_none_or(|oldest| time < oldest)) {
            self.slots.remove(0);
            self.times.remove(0);
        }
    }

    pub(super) fn rebuild(&mut self, spacing: Spacing, window: &Window) {
        self.slots.clear();
        self.times.clear();
        for (index, (&time, &value)) in window.times().iter().zip(window.column(0)).enumerate() {
            self.push(spacing, time, value, window.weight(index));
        }
    }
}
