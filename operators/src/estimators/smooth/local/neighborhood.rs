//! The kernel's weight on each record, around one point.

use std::ops::Range;

use super::{FitRequest, LocalSmoother};
use crate::Kernel;
use crate::kernel::TIE;
use crate::numerics::gaussian::gaussian_weights;
use crate::numerics::lanes::*;
use crate::numerics::select::kth_least;
use crate::regression::RegressionData;

/// A Gaussian this many bandwidths beyond the nearest record has 1e-32 of the weight of that one.
const GAUSSIAN_REACH: f64 = 12.2;
/// Below this total of Gaussian weights, the point is nearly five bandwidths from every record.
const MIN_TOTAL_WEIGHT: f64 = 1e-5;

#[derive(Default)]
pub(super) struct KernelWeights {
    /// The records that may have any weight.
    pub(super) range: Range<usize>,
    /// The profile for each of them, padded. It is 0 for a record that has no weight of its own.
    pub(super) kernel: Vec<f64>,
    pub(super) total: f64,
    /// Whether the profile has been scaled up, because it would underflow.
    pub(super) is_far: bool,
    /// The distance to the last neighbour, or else 1.
    pub(super) width: f64,
    distances: Vec<f64>,
    ranks: Vec<u64>,
}

impl KernelWeights {
    #[inline]
    pub(super) fn weigh(
        &mut self,
        smoother: &LocalSmoother,
        frame: RegressionData<'_>,
        request: FitRequest<'_>,
    ) {
        let (axis, kernel) = (smoother.variables[0], smoother.kernel);
        let x = frame.x(axis);
        let at = request.point[axis];
        let scale = request.scales[0];
        let is_line = smoother.dimensions == 1 && smoother.metric.is_none();
        let skipped = usize::from(request.skip.is_some());
        let count = smoother.neighbors.map(|neighbors| neighbors.among(frame.len() - skipped));
        self.range = 0..frame.len();
        self.is_far = false;
        self.width = 1.0;

        // Along one predictor, the width can often be had without measuring every record.
        if is_line && (count.is_none() || frame.is_time(axis)) {
            if let Some(count) = count {
                self.width = radius(x, at, count + skipped) * scale;
            }
            if frame.is_time(axis) {
                let reach = if kernel == Kernel::Gaussian { GAUSSIAN_REACH + 5.0 } else { 1.0 + TIE };
                let reach = reach * self.width / scale;
                self.range = x.partition_point(|x| at - x > reach)..x.partition_point(|x| x - at <= reach);
            }
            let stretch = scale * self.stretch(smoother).sqrt();
            self.along(kernel, &x[self.range.clone()], at, stretch.min(f64::MAX), frame);
            self.leave_out(request.skip);
            if self.total >= MIN_TOTAL_WEIGHT {
                return;
            }
            self.range = 0..frame.len();
        }

        self.measure(smoother, frame, request);
        if let Some(count) = count {
            self.width = kth_least(&self.distances[..frame.len()], count, &mut self.ranks).sqrt();
        }
        let stretch = self.stretch(smoother);
        self.profile(kernel, 0.0, stretch, frame);
        if kernel == Kernel::Gaussian && self.total < MIN_TOTAL_WEIGHT {
            let weighty = (0..frame.len()).filter(|&record| frame.weight(record) > 0.0);
            let nearest = weighty.map(|record| self.distances[record]).fold(f64::INFINITY, f64::min);
            self.is_far = true;
            if nearest.is_finite() {
                self.profile(kernel, nearest, stretch, frame);
            }
        } else if self.total == 0.0 && count.is_some() {
            // All the neighbours are equally far, and so on the kernel's edge.
            self.profile(Kernel::Uniform, 0.0, stretch / (1.0 + TIE), frame);
        }
    }

    /// What squared distances are multiplied by. Whatever ties with the last neighbour shares its fate.
    fn stretch(&self, smoother: &LocalSmoother) -> f64 {
        let tapers =
            smoother.neighbors.is_some() && !matches!(smoother.kernel, Kernel::Gaussian | Kernel::Uniform);
        (if tapers { 1.0 + TIE } else { 1.0 } / (self.width * self.width)).clamp(f64::MIN_POSITIVE, f64::MAX)
    }

    fn leave_out(&mut self, record: Option<usize>) {
        if let Some(record) = record.filter(|record| self.range.contains(record)) {
            self.total -= std::mem::take(&mut self.kernel[record - self.range.start]);
        }
    }

    /// Finds the weights along one predictor in one pass, without keeping the distances.
    fn along(&mut self, kernel: Kernel, x: &[f64], point: f64, scale: f64, frame: RegressionData<'_>) {
        let weights = frame.weights.map(|weights| &weights[self.range.clone()]);
        self.kernel.resize(padded(x.len()), 0.0);
        let out = &mut self.kernel[..];
        self.total = match (kernel, weights) {
            (Kernel::Gaussian, None) => gaussian_weights(x, point, scale, out),
            _ => vectorized!(simd => {
                let mut total = splat(simd, 0.0);
                for at in (0..x.len()).step_by(LANES) {
                    let offset = (load(simd, x, at, f64::INFINITY) - point) * scale;
                    total += keep(simd, kernel.profile(simd, offset * offset), weights, out, at);
                }
                total.reduce_sum()
            }),
        };
    }

    /// The squared distance to each record. It is infinite for the padding and the record left out.
    fn measure(&mut self, smoother: &LocalSmoother, frame: RegressionData<'_>, request: FitRequest<'_>) {
        self.distances.clear();
        self.distances.resize(padded(frame.len()), 0.0);
        let (distances, axes) = (&mut self.distances[..], smoother.axes());
        vectorized!(simd => match &smoother.metric {
            None => {
                for (&axis, &scale) in axes.iter().zip(request.scales) {
                    let (x, point) = (frame.x(axis), request.point[axis]);
                    for at in (0..x.len()).step_by(LANES) {
                        let offset = (load(simd, x, at, point) - point) * scale;
                        store(offset.mul_add(offset, load(simd, distances, at, 0.0)), distances, at);
                    }
                }
            }
            Some(metric) => {
                for direction in metric.directions() {
                    for at in (0..frame.len()).step_by(LANES) {
                        let mut along = splat(simd, 0.0);
                        for ((&axis, scale), share) in axes.iter().zip(request.scales).zip(direction) {
                            let offset = load(simd, frame.x(axis), at, 0.0) - request.point[axis];
                            along = offset.mul_add(scale * share, along);
                        }
                        store(along.mul_add(along, load(simd, distances, at, 0.0)), distances, at);
                    }
                }
            }
        });
        distances[frame.len()..].fill(f64::INFINITY);
        if let Some(record) = request.skip {
            distances[record] = f64::INFINITY;
        }
    }

    /// The weights from the distances, with `shift` taken off each.
    fn profile(&mut self, kernel: Kernel, shift: f64, stretch: f64, frame: RegressionData<'_>) {
        self.kernel.resize(self.distances.len(), 0.0);
        let (distances, out) = (&self.distances[..], &mut self.kernel[..]);
        self.total = vectorized!(simd => {
            let mut total = splat(simd, 0.0);
            for at in (0..distances.len()).step_by(LANES) {
                let squared = (load(simd, distances, at, 0.0) - shift).max(0.0) * stretch;
                total += keep(simd, kernel.profile(simd, squared), frame.weights, out, at);
            }
            total.reduce_sum()
        });
    }
}

/// Stores and returns the `profile` of those records that have weight.
#[inline(always)]
fn keep<S: Simd>(
    simd: S,
    profile: Lanes<S>,
    weights: Option<&[f64]>,
    out: &mut [f64],
    at: usize,
) -> Lanes<S> {
    let kept = match weights {
        Some(weights) => load(simd, weights, at, 0.0).simd_gt(0.0).select(profile, splat(simd, 0.0)),
        None => profile,
    };
    kept.store_slice(&mut out[at..at + LANES]);
    kept
}

/// The distance from `point` to the `count`-th nearest of the ascending `x`.
fn radius(x: &[f64], point: f64, count: usize) -> f64 {
    let count = count.min(x.len());
    let (mut low, mut high) = (0, x.len() - count);
    while low < high {
        let start = low.midpoint(high);
        if point - x[start] > x[start + count] - point { low = start + 1 } else { high = start }
    }
    (point - x[low]).abs().max((x[low + count - 1] - point).abs())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::numerics::seeded())]
        #[test]
        fn the_radius_is_that_of_a_sort(mut x in prop::collection::vec(0..20u8, 1..30), point in -3..23i8, count in 1..30usize) {
            x.sort_unstable();
            let (x, point) = (Vec::from_iter(x.into_iter().map(f64::from)), f64::from(point));
            let mut distances = Vec::from_iter(x.iter().map(|x| (x - point).abs()));
            distances.sort_by(f64::total_cmp);
            prop_assert_eq!(radius(&x, point, count), distances[count.min(x.len()) - 1]);
        }
    }
}
