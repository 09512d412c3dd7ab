//! A window as a regular series: one slot for each step of the sampling interval.

use serde::{Deserialize, Serialize};

use crate::window::SlidingColumns;
use crate::{Sample, Window};

/// How records are put into slots.
#[derive(Clone, Copy)]
pub(super) struct Spacing {
    /// The sampling interval, in ticks.
    pub(super) ticks: i64,
    /// The most empty slots in a row that are filled in.
    pub(super) max_gap: usize,
    /// If longer gaps keep their place as holes: the cycle, in slots, whose phase must survive.
    pub(super) cycle: Option<usize>,
}

/// Where a slot's value came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SlotSource {
    Record,
    /// The slot lies in a short gap, and its value is interpolated.
    Filled,
    /// The slot lies in a long gap, and only keeps later slots in phase.
    Hole,
}

/// The slots of one key.
///
/// A record less than half an interval after the one that opened the last slot takes that slot
/// over. A short gap is filled with a straight line. A long one breaks the series.
///
/// A covariate that is missing keeps its previous value. Slots before its first value are given that value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct RegularSeries {
    /// The columns [`WEIGHT`], [`RUN`] and [`SOURCE`], then the target and each covariate.
    slots: SlidingColumns<f64>,
    /// The time of the latest record in or before each slot. The slot leaves with that record.
    times: SlidingColumns<i64>,
    /// The time of the record that opened the last slot.
    opened: i64,
    /// At least so many of the last slots, evicted ones included, have the weight 1.
    unit_weights: usize,
    /// Whether each covariate has had a value.
    known: Vec<bool>,
}

// The columns of the slots.
const WEIGHT: usize = 0;
const RUN: usize = 1;
const SOURCE: usize = 2;
const VALUES: usize = 3;

/// Holes are limited in proportion to the window's records, counted as at least this many.
const MIN_COUNTED_RECORDS: usize = 256;
const SLOTS_PER_RECORD: usize = 4;

impl RegularSeries {
    pub(super) fn new(covariates: usize) -> Self {
        let slots = SlidingColumns::new(VALUES + 1 + covariates);
        Self {
            slots,
            times: SlidingColumns::new(1),
            opened: 0,
            unit_weights: 0,
            known: vec![false; covariates],
        }
    }

    pub(super) fn len(&self) -> usize {
        self.slots.len()
    }

    pub(super) fn covariates(&self) -> usize {
        self.known.len()
    }

    pub(super) fn values(&self) -> &[f64] {
        self.column(0)
    }

    /// The target if `index` is 0, or else a covariate.
    pub(super) fn column(&self, index: usize) -> &[f64] {
        self.slots.column(VALUES + index)
    }

    pub(super) fn times(&self) -> &[i64] {
        self.times.column(0)
    }

    /// Each slot's weight as a target: 0 for a filled slot, and for the slot after one, whose value
    /// has leaked into its own lags through the interpolation.
    pub(super) fn weights(&self) -> &[f64] {
        self.slots.column(WEIGHT)
    }

    /// For each slot, how many came before it since the last break, evicted ones included.
    pub(super) fn runs(&self) -> &[f64] {
        self.slots.column(RUN)
    }

    pub(super) fn source(&self, slot: usize) -> SlotSource {
        [SlotSource::Record, SlotSource::Filled, SlotSource::Hole][self.slots.column(SOURCE)[slot] as usize]
    }

    /// The number of slots since the last break.
    pub(super) fn unbroken(&self) -> usize {
        self.runs().last().map_or(0, |&run| self.len().min(run as usize + 1))
    }

    /// Whether every slot from `first` on is sure to have the weight 1, and the series has no break.
    pub(super) fn is_unweighted_from(&self, first: usize) -> bool {
        self.unit_weights + first >= self.len() && self.unbroken() == self.len()
    }

    /// Replaces the straight line's value in a filled slot.
    pub(super) fn refill(&mut self, slot: usize, value: f64) {
        self.slots.column_mut(VALUES)[slot] = value;
    }

    /// Places the newest of a window's `records`, and returns how many slots that added.
    #[inline]
    pub(super) fn push(&mut self, spacing: Spacing, sample: Sample<'_>, records: usize) -> usize {
        let before = self.len();
        let Some(last) = before.checked_sub(1) else {
            self.open(sample.time, 0.0, SlotSource::Record, 0.0);
            self.record(sample, sample.weight);
            self.unit_weights = 0;
            return 1;
        };
        let steps = spacing.steps(self.opened, sample.time);
        if steps > 0 {
            self.advance(last, steps, spacing, sample, records);
        }
        let leaked = self.len() > 1 && self.source(self.len() - 2) == SlotSource::Filled;
        self.record(sample, if leaked { 0.0 } else { sample.weight });
        let added = self.len() - before;
        self.unit_weights =
            if added <= 1 && !leaked && sample.weight == 1.0 { self.unit_weights + added } else { 0 };
        added
    }

    /// Opens the slot of a `sample` that lies `steps` after the slot `last`, and those of the gap between.
    #[inline]
    fn advance(&mut self, last: usize, steps: usize, spacing: Spacing, sample: Sample<'_>, records: usize) {
        let previous = self.values()[last];
        let run = self.runs()[last];
        let missing = steps - 1;
        if missing > spacing.max_gap {
            for _ in 0..spacing.holes(missing, records) {
                self.open(self.times()[last], 0.0, SlotSource::Hole, previous);
            }
            self.open(sample.time, 0.0, SlotSource::Record, 0.0);
            return;
        }
        for step in 1..steps {
            let value = previous + (sample.values[0] - previous) * step as f64 / steps as f64;
            self.open(self.times()[last], run + step as f64, SlotSource::Filled, value);
        }
        self.open(sample.time, run + steps as f64, SlotSource::Record, 0.0);
    }

    /// Adds a slot of no weight, with the covariates of the one before.
    #[inline]
    fn open(&mut self, time: i64, run: f64, source: SlotSource, value: f64) {
        let slot = self.len();
        let head = [0.0, run, f64::from(source as u8), value];
        self.slots.push(head.into_iter().chain(std::iter::repeat(0.0)));
        for column in VALUES + 1..self.slots.width() {
            let column = self.slots.column_mut(column);
            column[slot] = column[slot.saturating_sub(1)];
        }
        self.times.push([time]);
        self.opened = time;
    }

    /// Writes a record into the last slot.
    #[inline]
    fn record(&mut self, sample: Sample<'_>, weight: f64) {
        let last = self.len() - 1;
        self.times.column_mut(0)[last] = sample.time;
        self.slots.column_mut(WEIGHT)[last] = weight;
        self.slots.column_mut(VALUES)[last] = sample.values[0];
        for (index, (&value, known)) in sample.values[1..].iter().zip(&mut self.known).enumerate() {
            if !value.is_nan() {
                let from = if *known { last } else { 0 };
                *known = true;
                self.slots.column_mut(VALUES + 1 + index)[from..].fill(value);
            }
        }
    }

    /// Drops the slots whose records have left `window`.
    #[inline]
    pub(super) fn trim(&mut self, window: &Window) {
        let oldest = window.times().first();
        while self.times().first().is_some_and(|time| oldest.is_none_or(|oldest| time < oldest)) {
            self.drop_oldest();
        }
    }

    /// Drops the oldest slots of a series that is mostly holes.
    pub(super) fn limit(&mut self, spacing: Spacing, records: usize) {
        while spacing.cycle.is_some() && self.len() > SLOTS_PER_RECORD * records.max(MIN_COUNTED_RECORDS) {
            self.drop_oldest();
        }
    }

    #[inline]
    fn drop_oldest(&mut self) {
        self.slots.remove(0);
        self.times.remove(0);
    }

    /// Lays out all of `window` afresh.
    pub(super) fn rebuild(&mut self, spacing: Spacing, window: &Window, buffer: &mut Vec<f64>) {
        self.slots.clear();
        self.times.clear();
        self.known.fill(false);
        for index in 0..window.len() {
            self.push(spacing, window.get(index, buffer), window.len());
            self.limit(spacing, window.len());
        }
    }
}

impl Spacing {
    /// The nearest whole number of intervals between two times in order.
    #[inline]
    pub(super) fn steps(self, from: i64, to: i64) -> usize {
        let elapsed = to.saturating_sub(from);
        // The usual case needs no division.
        if elapsed == self.ticks {
            return 1;
        }
        (elapsed.saturating_add(self.ticks / 2) / self.ticks) as usize
    }

    /// The slots that stand for a long gap. A gap longer than the window loses whole cycles.
    fn holes(self, missing: usize, records: usize) -> usize {
        let most = records.max(MIN_COUNTED_RECORDS);
        let Some(cycle) = self.cycle else { return 0 };
        if missing <= most { missing } else { most + (missing - most) % cycle }
    }
}
