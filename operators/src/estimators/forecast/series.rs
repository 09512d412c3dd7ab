//! A window as a regular series: one slot for each step of the sampling interval.

use serde::{Deserialize, Serialize};

pub(super) use super::slots::SlotSource;
use super::slots::Slots;
use super::timetable::Spacing;
use crate::window::Timeline;
use crate::{Sample, Window};

/// The slots of one key.
///
/// A record less than half an interval after the one that opened the last slot takes that slot
/// over. When the clocks are set back, the slots that come again are dropped. A short gap is filled with a
/// straight line. A long one breaks the series.
///
/// A covariate that is missing keeps its previous value. Slots before its first value are given that value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct RegularSeries {
    slots: Slots,
    /// The time of the latest record in or before each slot. The slot leaves with that record.
    times: Timeline,
    /// The time of the record that opened the last slot.
    opened: i64,
    /// At least so many of the last slots, evicted ones included, have the weight 1.
    unit_weights: usize,
    /// Whether each covariate has had a value.
    known: Vec<bool>,
}

impl RegularSeries {
    pub(super) fn new(covariates: usize) -> Self {
        Self {
            slots: Slots::new(1 + covariates),
            times: Timeline::default(),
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
        self.slots.values.column(index)
    }

    pub(super) fn times(&self) -> &Timeline {
        &self.times
    }

    /// A slot's weight as a target: 0 for a filled slot, and for the slot after one, whose value
    /// has leaked into its own lags through the interpolation.
    #[inline]
    pub(super) fn weight(&self, slot: usize) -> f64 {
        self.slots.weight(slot)
    }

    pub(super) fn slots(&self) -> &Slots {
        &self.slots
    }

    #[inline]
    pub(super) fn source(&self, slot: usize) -> SlotSource {
        self.slots.source(slot)
    }

    /// The number of slots since the last break.
    pub(super) fn unbroken(&self) -> usize {
        self.slots.unbroken()
    }

    /// Whether every slot from `first` on is sure to have the weight 1, and the series has no break.
    pub(super) fn is_unweighted_from(&self, first: usize) -> bool {
        self.unit_weights + first >= self.len() && self.unbroken() == self.len()
    }

    /// Replaces the straight line's value in a filled slot.
    pub(super) fn refill(&mut self, slot: usize, value: f64) {
        self.slots.values.column_mut(0)[slot] = value;
    }

    /// The slots from the last to that of a record at `time`.
    #[inline]
    pub(super) fn steps_to(&self, spacing: Spacing<'_>, time: i64) -> i64 {
        if self.len() == 0 { 1 } else { spacing.steps(self.opened, time) }
    }

    /// Places the newest of a window's `records`, and returns how many slots that added.
    #[inline]
    pub(super) fn push(&mut self, spacing: Spacing<'_>, sample: Sample<'_>, records: usize) -> usize {
        let steps = self.steps_to(spacing, sample.time);
        for _ in steps.max(-(self.len() as i64))..0 {
            self.slots.drop_newest();
            self.times.remove(self.times.len() - 1);
            self.opened = sample.time;
            self.unit_weights = 0;
        }
        let before = self.len();
        let Some(last) = before.checked_sub(1) else {
            self.open(sample.time, true, SlotSource::Record, 0.0);
            self.record(sample, sample.weight);
            self.unit_weights = 0;
            return 1;
        };
        if steps > 0 {
            self.advance(last, steps as usize, spacing, sample, records);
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
    fn advance(
        &mut self,
        last: usize,
        steps: usize,
        spacing: Spacing<'_>,
        sample: Sample<'_>,
        records: usize,
    ) {
        let previous = self.values()[last];
        let missing = steps - 1;
        if !spacing.is_short_gap(self.opened, sample.time, missing) {
            for _ in 0..spacing.holes(missing, records) {
                self.open(self.times.get(last), true, SlotSource::Hole, previous);
            }
            self.open(sample.time, true, SlotSource::Record, 0.0);
            return;
        }
        for step in 1..steps {
            let value = previous + (sample.values[0] - previous) * step as f64 / steps as f64;
            self.open(self.times.get(last), false, SlotSource::Filled, value);
        }
        self.open(sample.time, false, SlotSource::Record, 0.0);
    }

    /// Adds a slot of no weight, which continues the one before unless it `breaks` the series.
    #[inline]
    fn open(&mut self, time: i64, breaks: bool, source: SlotSource, value: f64) {
        self.slots.push(source, breaks, value);
        self.times.push(time);
        self.opened = time;
    }

    /// Writes a record into the last slot.
    #[inline]
    fn record(&mut self, sample: Sample<'_>, weight: f64) {
        let last = self.len() - 1;
        self.times.set_last(sample.time);
        self.slots.set_weight(last, weight);
        self.slots.values.column_mut(0)[last] = sample.values[0];
        for (index, (&value, known)) in sample.values[1..].iter().zip(&mut self.known).enumerate() {
            if !value.is_nan() {
                let from = if *known { last } else { 0 };
                *known = true;
                self.slots.values.column_mut(1 + index)[from..].fill(value);
            }
        }
    }

    /// Drops the slots whose records have left `window`.
    #[inline]
    pub(super) fn trim(&mut self, window: &Window) {
        let oldest = window.times().first();
        while self.times().first().is_some_and(|time| oldest.is_none_or(|&oldest| time < oldest)) {
            self.drop_oldest();
        }
    }

    /// Drops the oldest slots of a series that is mostly holes.
    pub(super) fn limit(&mut self, spacing: Spacing<'_>, records: usize) {
        while self.len() > spacing.max_slots(records) {
            self.drop_oldest();
        }
    }

    #[inline]
    fn drop_oldest(&mut self) {
        self.slots.drop_oldest();
        self.times.remove(0);
    }

    /// Lays out all of `window` afresh.
    pub(super) fn rebuild(&mut self, spacing: Spacing<'_>, window: &Window, buffer: &mut Vec<f64>) {
        self.slots.clear();
        self.times.clear();
        self.known.fill(false);
        for index in (0..window.len()).filter(|&index| !spacing.is_closed(window.times()[index])) {
            self.push(spacing, window.get(index, buffer), window.len());
            self.limit(spacing, window.len());
        }
    }
}
