//! The running moments that bandwidth rules need.

use std::cell::Cell;

use serde::{Deserialize, Serialize};

use super::{Bandwidth, flat_spread};
use crate::{Change, Sample, Window};

/// A sum has lost too many digits when it falls below this share of its largest value.
pub(crate) const CANCELLATION_RATIO: f64 = 1e-4;

/// A running sum that knows when subtraction has eaten its digits.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sum {
    pub(crate) value: f64,
    peak: f64,
}

impl Sum {
    #[inline]
    pub(crate) fn add(&mut self, term: f64) {
        self.value += term;
        self.peak = if self.value > self.peak { self.value } else { self.peak };
    }

    /// Whether `result`, which was computed from this sum, is too small to trust.
    #[inline]
    pub(crate) fn has_lost_precision(&self, result: f64) -> bool {
        result < self.peak * CANCELLATION_RATIO
    }
}

/// The total weight of a window and the variance of its leading columns, in O(1) a change.
///
/// The sums are taken afresh whenever the window has turned over or a removal cancels them,
/// so rounding cannot build up and an outlier leaves no trace.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Moments {
    weight: Sum,
    squared_weight: Sum,
    axes: Vec<ColumnSums>,
    /// The removals since the sums were last taken afresh.
    removals: usize,
    /// The effective number of records that a rule was last asked about, and its factor.
    #[serde(skip)]
    factor: Cell<(f64, f64)>,
}

/// `Σ w (x - origin)` and `Σ w (x - origin)²`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct ColumnSums {
    origin: f64,
    first: f64,
    second: Sum,
}

impl ColumnSums {
    fn scatter(&self, weight: f64) -> f64 {
        self.second.value - self.first * (self.first / weight)
    }
}

impl Moments {
    pub(crate) fn new(columns: usize) -> Self {
        Self {
            weight: Sum::default(),
            squared_weight: Sum::default(),
            axes: vec![ColumnSums::default(); columns],
            removals: 0,
            factor: Cell::default(),
        }
    }

    pub(crate) fn columns(&self) -> usize {
        self.axes.len()
    }

    /// See [`Estimator::prefetch`](crate::Estimator::prefetch).
    #[inline]
    pub(crate) fn prefetch(&self) -> u64 {
        self.weight.value.to_bits() ^ self.axes.first().map_or(0, |axis| axis.first.to_bits())
    }

    pub(crate) fn weight(&self) -> f64 {
        self.weight.value
    }

    /// The effective number of records, `(Σw)² / Σw²`.
    #[inline]
    pub(crate) fn records(&self) -> f64 {
        self.weight.value / self.squared_weight.value * self.weight.value
    }

    /// The [factor](Bandwidth::factor) for these records. The result is cached, so every call must give
    /// the same rule and dimensions.
    #[inline]
    pub(crate) fn factor(&self, rule: &Bandwidth, dimensions: usize) -> f64 {
        let records = self.records();
        if self.factor.get().0 != records {
            self.factor.set((records, rule.factor(records, dimensions)));
        }
        self.factor.get().1
    }

    /// Whether there are enough records for a deviation.
    #[inline]
    pub(crate) fn has_spread(&self) -> bool {
        self.records() > 1.0 + 1e-9
    }

    /// The unbiased weighted standard deviation, or the [`flat_spread`] where that is 0.
    #[inline]
    pub(crate) fn deviation(&self, column: usize) -> f64 {
        self.spread(column).unwrap_or_else(|| flat_spread(self.axes[column].origin))
    }

    /// The unbiased weighted standard deviation, unless that is 0 or there are too few records.
    #[inline]
    pub(crate) fn spread(&self, column: usize) -> Option<f64> {
        let scatter = self.axes[column].scatter(self.weight());
        let variance = scatter / (self.weight() - self.squared_weight.value / self.weight());
        (self.has_spread() && variance >= f64::MIN_POSITIVE).then(|| variance.sqrt())
    }

    #[inline]
    pub(crate) fn learn(&mut self, window: &Window, change: Change<'_>) {
        match change {
            Change::Inserted(_, sample) => self.add(sample, 1.0),
            Change::Removed(_, sample) => {
                self.add(sample, -1.0);
                self.removals += 1;
            }
        }
        let (weight, squared) = (self.weight, self.squared_weight);
        if self.removals > window.len()
            || weight.has_lost_precision(weight.value)
            || squared.has_lost_precision(squared.value)
            || self.axes.iter().any(|axis| axis.second.has_lost_precision(axis.scatter(weight.value)))
        {
            self.rebuild(window);
        }
    }

    #[inline]
    fn add(&mut self, sample: Sample<'_>, sign: f64) {
        let weight = sign * sample.weight;
        self.weight.add(weight);
        self.squared_weight.add(weight * sample.weight);
        for (axis, value) in self.axes.iter_mut().zip(sample.values) {
            let offset = value - axis.origin;
            axis.first += weight * offset;
            axis.second.add(weight * offset * offset);
        }
    }

    #[cold]
    fn rebuild(&mut self, window: &Window) {
        let weights = || (0..window.len()).map(|index| window.weight(index));
        self.weight = Sum::default();
        self.squared_weight = Sum::default();
        self.removals = 0;
        self.weight.add(weights().sum());
        self.squared_weight.add(weights().map(|weight| weight * weight).sum());
        self.axes.fill(ColumnSums::default());
        let Some(anchor) = weights().position(|weight| weight > 0.0) else { return };
        for (column, axis) in self.axes.iter_mut().enumerate() {
            // Measured from one of the values, the mean of a flat column is exact.
            let values = window.column(column);
            let offsets = |origin: f64| {
                values.iter().zip(weights()).map(move |(value, weight)| (value - origin, weight))
            };
            axis.origin =
                values[anchor] + offsets(values[anchor]).map(|(x, w)| w * x).sum::<f64>() / self.weight.value;
            let mut second = 0.0;
            for (offset, weight) in offsets(axis.origin) {
                axis.first += weight * offset;
                second += weight * offset * offset;
            }
            axis.second.add(second);
        }
    }
}
