//! The kernel sum at a point: from the lattice where its error is within the tolerance, or else over the records.

use super::exact::ScaledSum;
use super::folding::Folding;
use super::{Density, State, exact};
use crate::{Kernel, Window};

/// An image is left out if it adds less than `exp(-NEGLIGIBLE)` of the sum.
const NEGLIGIBLE_LOG_RATIO: f64 = 28.0;

impl Density {
    /// The kernel sum at `point`, or `None` if a compact kernel reaches no record.
    #[inline]
    pub(super) fn sum(
        &self,
        state: &State,
        window: &Window,
        point: &[f64],
        scales: &[f64],
    ) -> Option<ScaledSum> {
        let weight = state.moments.weight();
        if let (Some(lattice), Some(accuracy)) = (&state.lattice, &self.accuracy)
            && let Some(sum) = lattice.sum(accuracy, point, scales, weight)
        {
            return Some(ScaledSum { sum, log_unit: 0.0 });
        }
        exact::marginal_sum(self.kernel, window, 0, point, scales, weight)
    }

    /// The kernel sum over the point and its images.
    pub(super) fn folded_sum(
        &self,
        folding: &Folding,
        state: &State,
        window: &Window,
        point: &mut [f64],
        scales: &[f64],
    ) -> Option<ScaledSum> {
        let weight = state.moments.weight();
        if let (Some(lattice), Some(accuracy)) = (&state.lattice, &self.accuracy) {
            // The images beyond the cutoff together err by less than one more estimate.
            let mut sum = Some(0.0);
            let mut estimates = 1;
            folding.images(point, scales, accuracy.cutoff.powi(2), &mut |image| {
                sum = sum.and_then(|sum| Some(sum + lattice.estimate(accuracy, image, scales)?));
                estimates += 1;
            });
            if let Some(sum) =
                sum.filter(|&sum| lattice.is_within_tolerance(accuracy, sum, estimates, weight))
            {
                return Some(ScaledSum { sum, log_unit: 0.0 });
            }
        }
        let log_sum = |image: &[f64]| exact::log_sum(self.kernel, window, image, scales, weight);
        let mut total = log_sum(point);
        let reach = match total {
            Some(own) if self.kernel == Kernel::Gaussian => 2.0 * (weight.ln() - own + NEGLIGIBLE_LOG_RATIO),
            _ => 1.0,
        };
        // The first image is the point itself.
        let mut is_first = true;
        folding.images(point, scales, reach, &mut |image| {
            if is_first {
                is_first = false;
            } else if let Some(term) = log_sum(image) {
                total = Some(total.map_or(term, |total| log_add(total, term)));
            }
        });
        total.map(|log_unit| ScaledSum { sum: 1.0, log_unit })
    }
}

/// `ln(exp(a) + exp(b))`.
fn log_add(a: f64, b: f64) -> f64 {
    a.max(b) + (-(a - b).abs()).exp().ln_1p()
}
