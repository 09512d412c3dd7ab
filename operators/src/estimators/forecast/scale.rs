//! The scale that the fits work on.
//!
//! With `u = (y - low) / span`, the working value is `ln(1 + c u) / ln(1 + c)`, or `u` itself if
//! the curvature `c` is 0. It is a logarithm whose zero lies `span / c` below the data, so it
//! does not depend on their unit or origin. Below `low` it continues as a straight line.

use serde::{Deserialize, Serialize};

use crate::numerics::lanes::extent;

/// The scales that are tried, from straight to nearly the logarithm of the data's own range.
pub(super) const CURVATURES: [f64; 4] = [0.0, 1.0, 4.0, 16.0];
/// A value more than this many spans outside `low..low + span` is an outlier, and is not fitted on.
const FENCE_SPANS: f64 = 3.0;
/// Working values stop here, so that no sum of squares overflows.
const MAX_WORKING_VALUE: f64 = 1e9;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct WorkingScale {
    low: f64,
    /// The length of the data's range, or 0 if all values are equal.
    pub(super) span: f64,
    pub(super) curvature: f64,
    /// `ln(1 + c)`.
    gain: f64,
}

impl WorkingScale {
    /// The straight scale from the 1st to the 99th percentile of `values`, which it reorders.
    /// If those are equal it spans all the values.
    pub(super) fn of(values: &mut [f64]) -> Self {
        let last = values.len() - 1;
        let mut between = |tail: usize| {
            let low = *values.select_nth_unstable_by(tail, f64::total_cmp).1;
            let high = *values.select_nth_unstable_by(last - tail, f64::total_cmp).1;
            Self { low, span: high - low, curvature: 0.0, gain: 0.0 }
        };
        let trimmed = between((1 + last / 100).min(last / 2));
        if trimmed.span > 0.0 { trimmed } else { between(0) }
    }

    /// The straight scale from the least of `values` to the greatest.
    pub(super) fn spanning(values: &[f64]) -> Self {
        let (low, high) = extent(values);
        Self { low, span: high - low, curvature: 0.0, gain: 0.0 }
    }

    pub(super) fn curved(self, curvature: f64) -> Self {
        Self { curvature, gain: curvature.ln_1p(), ..self }
    }

    /// The length of the range in which values are not outliers.
    pub(super) fn inlier_range(&self) -> f64 {
        (2.0 * FENCE_SPANS + 1.0) * self.span
    }

    pub(super) fn is_outlier(&self, value: f64) -> bool {
        // The margin keeps quantised values off the fence itself, where rounding would decide.
        (value - self.low - 0.5 * self.span).abs() > (FENCE_SPANS + 0.500_123) * self.span
    }

    /// The working value of a `value` in the data's units.
    #[inline]
    pub(super) fn forward(&self, value: f64) -> f64 {
        if self.span == 0.0 {
            return 0.0;
        }
        self.transform(((value - self.low) / self.span).clamp(-MAX_WORKING_VALUE, MAX_WORKING_VALUE))
    }

    /// The working value of `u`.
    #[inline]
    pub(super) fn transform(&self, unit: f64) -> f64 {
        if self.curvature == 0.0 {
            return unit;
        }
        let stretched = self.curvature * unit;
        if stretched > 0.0 { (1.0 + stretched).ln() / self.gain } else { stretched / self.gain }
    }

    /// A `working` value in the data's units.
    #[inline]
    pub(super) fn backward(&self, working: f64) -> f64 {
        let logarithm = working * self.gain;
        let unit = if self.curvature == 0.0 {
            working
        } else if logarithm > 0.0 {
            (logarithm.exp() - 1.0) / self.curvature
        } else {
            logarithm / self.curvature
        };
        self.low + self.span * unit
    }

    /// The log of the working value's slope in `u`, at a `working` value.
    pub(super) fn log_slope(&self, working: f64) -> f64 {
        if self.curvature == 0.0 {
            0.0
        } else {
            (self.curvature / self.gain).ln() - self.gain * working.max(0.0)
        }
    }
}
