//! The kernel sum over every record of the window.

use crate::numerics::lanes::*;
use crate::{Kernel, Window};

/// Below this share of the total weight, a Gaussian sum may have lost terms to underflow.
const UNDERFLOW_RATIO: f64 = 1e-150;

/// A positive sum in a unit that keeps it from underflowing.
pub(super) struct ScaledSum {
    pub(super) sum: f64,
    pub(super) log_unit: f64,
}

/// `ln Σ wᵢ k(|(point - xᵢ) · scales|)`, or `None` if a compact kernel reaches no record.
pub(super) fn log_sum(
    kernel: Kernel,
    window: &Window,
    point: &[f64],
    scales: &[f64],
    weight: f64,
) -> Option<f64> {
    marginal_log_sum(kernel, window, 0, point, scales, weight)
}

/// The [`log_sum`] over as many columns as the `point` has, starting at `from`.
pub(crate) fn marginal_log_sum(
    kernel: Kernel,
    window: &Window,
    from: usize,
    point: &[f64],
    scales: &[f64],
    weight: f64,
) -> Option<f64> {
    marginal_sum(kernel, window, from, point, scales, weight).map(|scaled| scaled.sum.ln() + scaled.log_unit)
}

/// The same sum, before its logarithm is taken.
pub(super) fn marginal_sum(
    kernel: Kernel,
    window: &Window,
    from: usize,
    point: &[f64],
    scales: &[f64],
    weight: f64,
) -> Option<ScaledSum> {
    let operands =
        KernelSum { window, from, first: window.column(from), weights: window.weights(), point, scales };
    let sum = operands.sum(kernel, 0.0);
    if kernel != Kernel::Gaussian || sum > UNDERFLOW_RATIO * weight {
        return (sum > 0.0).then_some(ScaledSum { sum, log_unit: 0.0 });
    }
    // Measured from the nearest record, the largest term is exp(0).
    let nearest = operands.nearest();
    Some(ScaledSum { sum: operands.sum(kernel, nearest), log_unit: -0.5 * nearest })
}

/// The operands of a kernel sum at one point.
#[derive(Clone, Copy)]
struct KernelSum<'a> {
    window: &'a Window,
    /// The index of the first column in the sum, and that column's values.
    from: usize,
    first: &'a [f64],
    weights: Option<&'a [f64]>,
    point: &'a [f64],
    scales: &'a [f64],
}

impl KernelSum<'_> {
    /// Squared distances to eight records, in bandwidths; infinite past the window's end.
    #[inline(always)]
    fn distances<S: Simd>(&self, simd: S, at: usize) -> Lanes<S> {
        let offset = (load(simd, self.first, at, f64::INFINITY) - self.point[0]) * self.scales[0];
        let mut squared = offset * offset;
        for column in 1..self.point.len() {
            let offset = (load(simd, self.window.column(self.from + column), at, 0.0) - self.point[column])
                * self.scales[column];
            squared = offset.mul_add(offset, squared);
        }
        squared
    }

    /// The kernel sum with `shift` taken off every squared distance.
    fn sum(self, kernel: Kernel, shift: f64) -> f64 {
        vectorized!(simd => {
            let mut sum = splat(simd, 0.0);
            if let (Kernel::Gaussian, [point], None, 0.0) = (kernel, self.point, self.weights, shift) {
                return gaussian_sum(simd, self.first, *point, self.scales[0]);
            }
            for at in (0..self.first.len()).step_by(LANES) {
                // Only a record without weight can be nearer than `shift`.
                let terms = kernel.profile(simd, (self.distances(simd, at) - shift).max(0.0));
                sum = match self.weights {
                    Some(weights) => terms.mul_add(load(simd, weights, at, 0.0), sum),
                    None => sum + terms,
                };
            }
            sum.reduce_sum()
        })
    }

    /// The least squared distance to a record that has weight.
    #[cold]
    fn nearest(self) -> f64 {
        vectorized!(simd => {
            let mut least = splat(simd, f64::INFINITY);
            for at in (0..self.first.len()).step_by(LANES) {
                let nearer = least.min(self.distances(simd, at));
                least = match self.weights {
                    Some(weights) => load(simd, weights, at, 0.0).simd_gt(0.0).select(nearer, least),
                    None => nearer,
                };
            }
            least.reduce_min()
        })
    }
}

/// The commonest case, one unweighted column, with nothing but the arithmetic in its loop.
#[inline(always)]
fn gaussian_sum<S: Simd>(simd: S, values: &[f64], point: f64, scale: f64) -> f64 {
    // A term is at least exp(-600), which is nothing beside a sum that is not far.
    let factor = -0.5 * scale * scale;
    let farthest = splat(simd, -600.0 / factor);
    let mut sum = splat(simd, 0.0);
    in_strides!(at, N in values.len() => {
        let mut squared = loads::<S, N>(simd, values, at, f64::INFINITY);
        for value in &mut squared {
            *value = ((*value - point) * (*value - point)).min(farthest);
        }
        add_exps(simd, squared, factor, &mut sum);
    });
    sum.reduce_sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Sample;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::numerics::seeded())]
        #[test]
        fn matches_a_plain_log_sum_exp(
            records in prop::collection::vec((prop::array::uniform3(-2.0..2.0f64), 0..3u8), 1..40),
            dimensions in 1..=3usize,
            weighted: bool,
            away in prop::sample::select(vec![0.0, 3.0, 500.0]),
        ) {
            let (point, scales) = (&[away, 0.1, -0.3][..dimensions], &[2.0, 0.5, 1.0][..dimensions]);
            let mut window = Window::new(dimensions, weighted);
            let mut logs = Vec::new();
            for (values, weight) in records.into_iter().chain([([1.0; 3], 1)]) {
                let weight = if weighted { f64::from(weight) } else { 1.0 };
                window.insert(Sample::new(0, &values[..dimensions], weight));
                logs.push(weight.ln() - 0.5 * (0..dimensions).map(|j| ((values[j] - point[j]) * scales[j]).powi(2)).sum::<f64>());
            }
            let top = logs.iter().copied().fold(f64::MIN, f64::max);
            let plain = top + logs.iter().map(|log| (log - top).exp()).sum::<f64>().ln();
            let ours = log_sum(Kernel::Gaussian, &window, point, scales, logs.len() as f64).unwrap();
            prop_assert!((ours - plain).abs() < 1e-12 * (1.0 + plain.abs()));
        }
    }
}
