//! How much of the reference resembles the present, and the score that follows from it.
//!
//! The precedent of a point is `Σ exp(-|(point - xᵢ) / h|² / 2)`: its kernel density, counted in
//! records. The sum runs from the newest record back, and stops once it is ample, so an ordinary
//! record costs a small part of the window.

use super::past::Past;
use crate::domain::Domain;
use crate::numerics::lanes::*;

/// The precedent, in records, that opens an alert under the usual budget.
pub(super) const ALERT_PRECEDENT: f64 = 0.1;
/// A precedent this many times the one that opens an alert is ample, and scores 0.
const AMPLE_RATIO: f64 = 100.0;
/// How fast the alerting surprise rises with the log of the budget, as measured on Gaussian noise.
const BUDGET_POWER: f64 = 1.5;
/// Scores stop here, which keeps them finite.
pub(super) const MAX_SCORE: f64 = 1e6;
/// Records summed between looks at the total.
const BLOCK_RECORDS: usize = 8 * LANES;

/// One coordinate of a view.
#[derive(Clone, Copy)]
pub(super) struct KernelAxis<'a> {
    /// The reference, oldest first. A NaN resembles nothing.
    pub(super) past: Past<'a>,
    pub(super) present: f64,
    pub(super) width: f64,
    pub(super) domain: Domain,
}

/// Squared distances from the present to eight records, in widths; NaN past the end.
#[inline(always)]
fn distances<S: Simd>(simd: S, axes: &[KernelAxis<'_>], at: usize) -> Lanes<S> {
    let mut squared = splat(simd, 0.0);
    for axis in axes {
        let mut offset = (axis.past.load(simd, at) - axis.present).abs();
        if let Domain::Circle(turn) = axis.domain {
            let around = splat(simd, turn) - offset;
            offset = around.simd_lt(offset).select(around, offset);
        }
        offset *= 1.0 / axis.width;
        squared = offset.mul_add(offset, squared);
    }
    squared
}

/// The precedent, or any number from `enough` up if it is that large.
pub(super) fn weight(axes: &[KernelAxis<'_>], enough: f64) -> f64 {
    let len = axes[0].past.len();
    vectorized!(simd => {
        let mut sum = splat(simd, 0.0);
        for block in (0..len.div_ceil(BLOCK_RECORDS)).rev() {
            for at in (block * BLOCK_RECORDS..len.min((block + 1) * BLOCK_RECORDS)).step_by(LANES) {
                sum += exp(simd, distances(simd, axes, at) * -0.5);
            }
            if sum.reduce_sum() >= enough {
                break;
            }
        }
        sum.reduce_sum()
    })
}

/// The index of the record that is nearest to the present, and its squared distance.
pub(super) fn nearest(axes: &[KernelAxis<'_>]) -> (usize, f64) {
    vectorized!(simd => {
        let mut best = (0, f64::INFINITY);
        for at in (0..axes[0].past.len()).step_by(LANES) {
            let squared = distances(simd, axes, at);
            if squared.simd_lt(best.1).any_true() {
                for (index, squared) in (at..).zip(squared.to_array()) {
                    if squared < best.1 {
                        best = (index, squared);
                    }
                }
            }
        }
        best
    })
}

/// Turns precedents into scores for a budget of false alarms.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sensitivity {
    /// The surprise, `ln(ample / precedent)`, at a score of 1.
    alert_surprise: f64,
}

impl Sensitivity {
    pub(super) const USUAL_BUDGET: f64 = 1e-4;

    /// The sensitivity for a `budget` that so many `columns` share.
    pub(super) fn new(budget: f64, columns: usize) -> Self {
        let rarity = (budget / columns as f64).ln() / Self::USUAL_BUDGET.ln();
        Self { alert_surprise: AMPLE_RATIO.ln() * rarity.powf(BUDGET_POWER) }
    }

    /// The score `√(surprise / alert_surprise)`, which far out grows like the distance. With the usual
    /// budget it is 1 for a precedent of `alert_precedent`. The first axis is reflected at its bounds.
    pub(super) fn score(self, axes: &mut [KernelAxis<'_>], alert_precedent: f64) -> f64 {
        let ample = AMPLE_RATIO * alert_precedent;
        let KernelAxis { present, domain, .. } = axes[0];
        let mut sum = weight(axes, ample);
        if let Domain::Interval(low, high) = domain {
            for bound in [low, high] {
                if bound.is_finite() && sum < ample {
                    axes[0].present = 2.0 * bound - present;
                    sum += weight(axes, ample);
                }
            }
            axes[0].present = present;
        }
        // Where every term underflows, the nearest record's stands for the sum.
        let surprise = if sum > 0.0 { (ample / sum).ln() } else { ample.ln() + 0.5 * nearest(axes).1 };
        (surprise.max(0.0) / self.alert_surprise).sqrt().min(MAX_SCORE)
    }

    /// The score of a distance that is `ratio` times its limit under the usual budget.
    pub(super) fn scale(self, ratio: f64) -> f64 {
        (ratio * (AMPLE_RATIO.ln() / self.alert_surprise).sqrt()).min(MAX_SCORE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::numerics::seeded())]
        #[test]
        fn matches_a_plain_loop(
            records in prop::collection::vec((-3.0..3.0f64, 0.0..24.0f64), 1..200),
            hour in 0.0..24.0f64,
        ) {
            let (mut values, hours): (Vec<_>, Vec<_>) = records.into_iter().unzip();
            for value in values.iter_mut().skip(3).step_by(7) {
                *value = f64::NAN;
            }
            let clock = Domain::Circle(24.0);
            let axes = [
                KernelAxis { past: Past::of(&values), present: 0.5, width: 0.7, domain: Domain::LINE },
                KernelAxis { past: Past::of(&hours), present: hour, width: 2.0, domain: clock },
            ];
            let squared = |(value, past): (&f64, &f64)| {
                ((value - 0.5) / 0.7).powi(2) + (clock.offset(hour, *past) / 2.0).powi(2)
            };
            let plain: Vec<f64> =
                values.iter().zip(&hours).map(squared).filter(|squared| !squared.is_nan()).collect();
            let sum: f64 = plain.iter().map(|squared| (-0.5 * squared).exp()).sum();
            prop_assert!((weight(&axes, f64::INFINITY) / sum - 1.0).abs() < 1e-11);
            prop_assert!((weight(&axes, 2.0).min(2.0) / sum.min(2.0) - 1.0).abs() < 1e-11);
            prop_assert!((nearest(&axes).1 - plain.iter().copied().fold(f64::MAX, f64::min)).abs() < 1e-11);
        }
    }
}
