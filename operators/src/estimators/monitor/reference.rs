//! One column's past as the views see it: a row of features for each reading.

use serde::{Deserialize, Serialize};

use crate::Calendar;
use crate::domain::Domain;
use crate::window::SlidingColumns;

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

/// The readings that one column is judged against, in time order.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Reference {
    times: SlidingColumns<i64>,
    features: SlidingColumns<f64>,
}

impl Reference {
    pub(super) fn new() -> Self {
        Self { times: SlidingColumns::new(1), features: SlidingColumns::new(FEATURES) }
    }

    pub(super) fn len(&self) -> usize {
        self.times.len()
    }

    pub(super) fn times(&self) -> &[i64] {
        self.times.column(0)
    }

    pub(super) fn column(&self, feature: Feature) -> &[f64] {
        self.features.column(feature as usize)
    }

    pub(super) fn column_mut(&mut self, feature: Feature) -> &mut [f64] {
        self.features.column_mut(feature as usize)
    }

    /// Puts a reading at its place in time.
    pub(super) fn insert(&mut self, time: i64, features: Features) {
        let index = match self.times() {
            times @ [.., newest] if *newest > time => times.partition_point(|&past| past <= time),
            times => times.len(),
        };
        self.times.insert(index, [time]);
        self.features.insert(index, features.0);
    }

    /// Takes out the first reading at `time`.
    pub(super) fn remove(&mut self, time: i64) {
        let index = match self.times() {
            [oldest, ..] if *oldest == time => 0,
            times => times.partition_point(|&past| past < time),
        };
        if self.times().get(index) == Some(&time) {
            self.times.remove(index);
            self.features.remove(index);
        }
    }

    /// Makes a row no precedent for the cycle or the residual. No other row has a level and no short level.
    pub(super) fn mark_struck(&mut self, row: usize) {
        self.column_mut(Feature::ShortLevel)[row] = f64::NAN;
        self.column_mut(Feature::Residual)[row] = f64::NAN;
    }

    #[inline]
    pub(super) fn is_struck(&self, row: usize) -> bool {
        self.column(Feature::ShortLevel)[row].is_nan() && !self.column(Feature::Level)[row].is_nan()
    }

    /// The number of readings before a `time`.
    pub(super) fn rows_before(&self, time: i64) -> usize {
        self.times().partition_point(|&past| past < time)
    }

    /// Takes out the readings from one time up to another.
    pub(super) fn remove_span(&mut self, from: i64, until: i64) {
        for index in (self.rows_before(from)..self.rows_before(until)).rev() {
            self.times.remove(index);
            self.features.remove(index);
        }
    }

    /// Drops the oldest readings until at most `len` are left.
    pub(super) fn keep_newest(&mut self, len: usize) {
        while self.len() > len {
            self.times.remove(0);
            self.features.remove(0);
        }
    }

    /// The median of the values at the phase of `time` in the three latest cycles before it that
    /// the reference holds. One odd cycle does not echo in the median, which is NaN with fewer than
    /// two cycles. The cycles are counted on the wall clock of this `calendar`.
    pub(super) fn usual(&self, time: i64, period: i64, calendar: &Calendar) -> f64 {
        let times = self.times();
        let values = self.column(Feature::Value);
        let (Some(&oldest), Some(&newest)) = (times.first(), times.last()) else { return f64::NAN };
        let first = time.saturating_sub(newest).max(0) / period + 1;
        let [a, b, c] = [0, 1, 2].map(|cycle| {
            let then = time.saturating_sub(period.saturating_mul(first.saturating_add(cycle)));
            let then = then.saturating_add(calendar.offset(time) - calendar.offset(then));
            let after = times.partition_point(|&past| past < then).min(times.len() - 1);
            let before = after.saturating_sub(1);
            let nearest =
                if times[before].abs_diff(then) < times[after].abs_diff(then) { before } else { after };
            if then < oldest { f64::NAN } else { values[nearest] }
        });
        if c.is_nan() { Domain::LINE.mean(&[a, b]) } else { a.min(b).max(a.max(b).min(c)) }
    }
}
