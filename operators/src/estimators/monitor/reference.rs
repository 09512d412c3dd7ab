//! One column's past as the views see it: a row of features for each reading.

use serde::{Deserialize, Serialize};

use super::past::Past;
use super::predictor::LAGS;
use super::widths::MAX_RESIDUALS;
use crate::Calendar;
use crate::domain::Domain;
use crate::window::{FloatColumns, SlidingColumns, Timeline};

/// Readings in the level and the variability.
pub(super) const LEVEL_READINGS: usize = 16;
/// Readings in the mean that is set against the cycle.
pub(super) const SHORT_LEVEL_READINGS: usize = 4;

/// What is kept of each reading. A feature that cannot be had is NaN.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Feature {
    Value,
    /// The mean of the latest [`LEVEL_READINGS`] values.
    Level,
    /// The mean absolute change between them.
    Variability,
    /// The mean of the latest [`SHORT_LEVEL_READINGS`] values.
    ShortLevel,
    /// The share of the cycle that has passed.
    Phase,
    /// The median of the values at this phase in three earlier cycles.
    Usual,
    /// The value less its forecast.
    Residual,
}

pub(super) const FEATURES: usize = Feature::Residual as usize + 1;

/// The features of one reading.
#[derive(Clone, Copy)]
pub(super) struct Features(pub(super) [f64; FEATURES]);

impl std::ops::Index<Feature> for Features {
    type Output = f64;

    fn index(&self, feature: Feature) -> &f64 {
        &self.0[feature as usize]
    }
}

impl Features {
    pub(super) const MISSING: Self = Self([f64::NAN; FEATURES]);

    pub(super) fn set(&mut self, feature: Feature, value: f64) {
        self.0[feature as usize] = value;
    }
}

/// The features that may be kept in single precision, in the order of their columns.
const DERIVED: [Feature; 5] =
    [Feature::Level, Feature::Variability, Feature::ShortLevel, Feature::Phase, Feature::Residual];
/// The newest rows, to which the predictor is fitted. Only they keep their usual values.
pub(super) const FITTED_ROWS: usize = MAX_RESIDUALS + LAGS;
/// The rows from which single precision saves enough memory, and a kernel sum has enough terms to even out its rounding.
const MIN_SINGLE_ROWS: usize = 1024;
/// The unit changes when the readings' scale lies this many times above or below it.
const UNIT_RANGE: f64 = 1e12;

/// The readings that one column is judged against, in time order.
///
/// Levels are kept as offsets from their rows' values, so single precision costs a large value no digits.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Reference {
    times: Timeline,
    values: SlidingColumns<f64>,
    derived: FloatColumns,
    /// The power of two that the derived features count in, but for the phases.
    unit: f64,
    /// The usual values of the newest rows.
    usual: SlidingColumns<f64>,
}

impl Feature {
    /// Its place among the [`DERIVED`].
    #[inline]
    fn derived_column(self) -> usize {
        DERIVED.iter().position(|&own| own == self).expect("the feature is a derived one")
    }
}

impl Reference {
    pub(super) fn new() -> Self {
        Self {
            times: Timeline::default(),
            values: SlidingColumns::new(1),
            derived: FloatColumns::new(DERIVED.len()),
            unit: 1.0,
            usual: SlidingColumns::new(1),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.times.len()
    }

    pub(super) fn times(&self) -> &Timeline {
        &self.times
    }

    pub(super) fn values(&self) -> &[f64] {
        self.values.column(0)
    }

    /// Any feature but the usual value, which [`usual_at`](Self::usual_at) gives.
    #[inline]
    pub(super) fn past(&self, feature: Feature) -> Past<'_> {
        let derived =
            |unit, bases| Past { cells: self.derived.column(feature.derived_column()), unit, bases };
        match feature {
            Feature::Value => Past::of(self.values()),
            Feature::Level | Feature::ShortLevel => derived(self.unit, Some(self.values())),
            Feature::Phase => derived(1.0, None),
            _ => derived(self.unit, None),
        }
    }

    /// A row's usual value, or NaN if it is not among the [`FITTED_ROWS`].
    #[inline]
    pub(super) fn usual_at(&self, row: usize) -> f64 {
        self.usual_index(row).map_or(f64::NAN, |index| self.usual.column(0)[index])
    }

    #[inline]
    fn usual_index(&self, row: usize) -> Option<usize> {
        (row + self.usual.len()).checked_sub(self.len())
    }

    /// What is kept of a `number` in one of the [`DERIVED`], in a row that has this `value`.
    #[inline]
    fn cell(&self, feature: Feature, number: f64, value: f64) -> f64 {
        match feature {
            Feature::Level | Feature::ShortLevel => (number - value) / self.unit,
            Feature::Phase => number,
            _ => number / self.unit,
        }
    }

    #[inline]
    pub(super) fn set(&mut self, feature: Feature, row: usize, number: f64) {
        match feature {
            Feature::Value => {
                let levels = [Feature::Level, Feature::ShortLevel].map(|own| (own, self.past(own).get(row)));
                self.values.column_mut(0)[row] = number;
                for (own, level) in levels {
                    self.set(own, row, level);
                }
            }
            Feature::Usual => {
                if let Some(index) = self.usual_index(row) {
                    self.usual.column_mut(0)[index] = number;
                }
            }
            _ => {
                let cell = self.cell(feature, number, self.values()[row]);
                self.derived.set(feature.derived_column(), row, cell);
            }
        }
    }

    /// Goes over to single precision if there are enough rows, and keeps readings that differ by about this `scale` well
    /// within its range.
    pub(super) fn save_memory(&mut self, scale: f64) {
        if self.len() < MIN_SINGLE_ROWS {
            return;
        }
        if scale >= f64::MIN_POSITIVE && !(self.unit / UNIT_RANGE..self.unit * UNIT_RANGE).contains(&scale) {
            let unit = scale.log2().floor().exp2();
            for feature in DERIVED.into_iter().filter(|&feature| feature != Feature::Phase) {
                let column = feature.derived_column();
                for row in 0..self.len() {
                    self.derived.set(column, row, self.derived.column(column).get(row) * self.unit / unit);
                }
            }
            self.unit = unit;
        }
        self.derived.set_precision(true);
    }

    /// Puts a reading at its place in time.
    pub(super) fn insert(&mut self, time: i64, features: Features) {
        let is_late = self.times.last().is_some_and(|newest| newest > time);
        let row = if is_late { self.times.partition_point(|past| past <= time) } else { self.len() };
        if let Some(index) = self.usual_index(row) {
            self.usual.insert(index, [features[Feature::Usual]]);
            if self.usual.len() > FITTED_ROWS {
                self.usual.remove(0);
            }
        }
        let value = features[Feature::Value];
        self.times.insert(row, time);
        self.values.insert(row, [value]);
        self.derived.insert(row, DERIVED.map(|feature| self.cell(feature, features[feature], value)));
    }

    /// Takes out the first reading at `time`.
    pub(super) fn remove(&mut self, time: i64) {
        let row = if self.times.first() == Some(time) { 0 } else { self.rows_before(time) };
        if row < self.len() && self.times.get(row) == time {
            self.remove_row(row);
        }
    }

    #[inline]
    fn remove_row(&mut self, row: usize) {
        if let Some(index) = self.usual_index(row) {
            self.usual.remove(index);
        }
        self.times.remove(row);
        self.values.remove(row);
        self.derived.remove(row);
    }

    /// Makes a row no precedent for the cycle or the residual. No other row has a level and no short level.
    pub(super) fn mark_struck(&mut self, row: usize) {
        self.set(Feature::ShortLevel, row, f64::NAN);
        self.set(Feature::Residual, row, f64::NAN);
    }

    #[inline]
    pub(super) fn is_struck(&self, row: usize) -> bool {
        self.past(Feature::ShortLevel).get(row).is_nan() && !self.past(Feature::Level).get(row).is_nan()
    }

    /// The number of readings before a `time`.
    pub(super) fn rows_before(&self, time: i64) -> usize {
        self.times.partition_point(|past| past < time)
    }

    /// Takes out the readings from one time up to another.
    pub(super) fn remove_span(&mut self, from: i64, until: i64) {
        let first = self.rows_before(from);
        for _ in first..self.rows_before(until) {
            self.remove_row(first);
        }
    }

    /// Drops the oldest readings until at most `len` are left.
    pub(super) fn keep_newest(&mut self, len: usize) {
        while self.len() > len {
            self.remove_row(0);
        }
    }

    /// The median of the values at the phase of `time` in the three latest cycles before it that
    /// the reference holds. One odd cycle does not echo in the median, which is NaN with fewer than
    /// two cycles. The cycles are counted on the wall clock of this `calendar`.
    pub(super) fn usual(&self, time: i64, period: i64, calendar: &Calendar) -> f64 {
        let times = self.times();
        let values = self.values();
        let (Some(oldest), Some(newest)) = (times.first(), times.last()) else { return f64::NAN };
        let first = time.saturating_sub(newest).max(0) / period + 1;
        let [a, b, c] = [0, 1, 2].map(|cycle| {
            let then = time.saturating_sub(period.saturating_mul(first.saturating_add(cycle)));
            let then = then.saturating_add(calendar.offset(time) - calendar.offset(then));
            let after = times.partition_point(|past| past < then).min(times.len() - 1);
            let before = after.saturating_sub(1);
            let nearest = if times.get(before).abs_diff(then) < times.get(after).abs_diff(then) {
                before
            } else {
                after
            };
            if then < oldest { f64::NAN } else { values[nearest] }
        });
        if c.is_nan() { Domain::LINE.mean(&[a, b]) } else { a.min(b).max(a.max(b).min(c)) }
    }
}
