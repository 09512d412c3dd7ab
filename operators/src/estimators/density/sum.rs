//! The kernel sum at a point: from the lattice where it can vouch for it, and otherwise exactly.

use super::folding::Folding;
use super::lattice::CUTOFF;
use super::{Density, State, exact};
use crate::{Kernel, Window};

/// An image is left out if it adds less than `exp(-NEGLIGIBLE)` of the sum.
const NEGLIGIBLE: f64 = 28.0;

impl Density {
    /// The log of the kernel sum at `point`, or `None` if a compact kernel reaches no record.
    #[inline]
    pub(super) fn log_sum(
        &self,
        state: &State,
        window: &Window,
        point: &[f64],
        scales: &[f64],
    ) -> Option<f64> {
        let (lattice, weight) = (state.lattice.as_ref().zip(self.accuracy.as_ref()), state.moments.weight());
        let quick = lattice.and_then(|(lattice, accuracy)| lattice.sum(accuracy, point, scales, weight));
        quick.map(f64::ln).or_else(|| exact::log_sum(self.kernel, window, point, scales, weight))
    }

    /// The same, over the point and its images.
    pub(super) fn folded_log_sum(
        &self,
        folding: &Folding,
        state: &State,
        window: &Window,
        point: &mut [f64],
        scales: &[f64],
    ) -> Option<f64> {
        let weight = state.moments.weight();
        if let Some((lattice, accuracy)) = state.lattice.as_ref().zip(self.accuracy.as_ref()) {
            // The images beyond the cutoff together err by less than one more estimate.
            let (mut sum, mut estimates) = (Some(0.0), 1);
            folding.images(point, scales, CUTOFF * CUTOFF, &mut |image| {
                sum = sum.and_then(|sum| Some(sum + lattice.estimate(accuracy, image, scales)?));
                estimates += 1;
            });
            if let Some(sum) = sum.filter(|&sum| lattice.vouches(accuracy, sum, estimates, weight)) {
                return Some(sum.ln());
            }
        }
        let log_sum = |image: &[f64]| exact::log_sum(self.kernel, window, image, scales, weight);
        let (mut total, mut others) = (log_sum(point), false);
        let reach = match total {
            Some(own) if self.kernel == Kernel::Gaussian => 2.0 * (weight.ln() - own + NEGLIGIBLE),
            _ => 1.0,
        };
        folding.images(point, scales, reach, &mut |image| {
            // The point itself comes first.
            if std::mem::replace(&mut others, true)
                && let Some(term) = log_sum(image)
            {
                total =
                    Some(total.map_or(term, |total| total.max(term) + (-(total - term).abs()).exp().ln_1p()));
            }
        });
        total
    }
}
