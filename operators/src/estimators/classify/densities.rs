//! Bayes' rule on a density for each class: `π̂ₖ fₖ(x)`.
//!
//! `fₖ` is what `density` or `mixture` makes of the class's records, or for naive Bayes the
//! product of a kernel density for each numeric column and a histogram for each discrete one.

use super::classes::{Class, State};
use super::{Classifier, Classify, Scratch};
use crate::estimators::density::exact;
use crate::numerics::lanes::*;
use crate::{Estimator, Kernel, Question, Rows, Status, Texts};

impl Classify {
    pub(super) fn weigh_densities(&self, state: &State, scratch: &mut Scratch) -> Result<Status, Status> {
        // A mixture reaches everywhere, so the kernel decides whether a point has support.
        if matches!(self.classifier, Classifier::Mixture(_)) && self.kernel != Kernel::Gaussian {
            self.measure(state, scratch);
            if scratch.neighborhood.nearest() > self.kernel.reach() {
                return Err(Status::NO_SUPPORT);
            }
        }
        for (index, class) in state.classes.values().enumerate() {
            let log_density = self.log_density(index, class, state, scratch);
            scratch.log_densities.push(log_density);
            scratch.scores.push(log_density + class.moments.weight().ln());
        }
        Ok(Status::OK)
    }

    /// A class's log density at `scratch.features`. With too few records for a mixture, it is a kernel's.
    pub(super) fn log_density(
        &self,
        index: usize,
        class: &Class,
        state: &State,
        scratch: &mut Scratch,
    ) -> f64 {
        let Scratch { features, scales, mixture_rows, .. } = scratch;
        if let (Classifier::Mixture(mixture), Some(fit)) = (&self.classifier, &class.mixture) {
            let rows = mixture_rows.get_or_insert_with(|| Rows::new(mixture.plan().columns.len()));
            rows.clear();
            mixture.answer(fit, &class.window, Question::Points(features), &mut scratch.mixture, rows);
            if let Some(log_density) = rows.get(0).cells.last().and_then(|cell| cell.number()) {
                return log_density;
            }
        }
        let scales = scales.of_class(index);
        let (point, codes) = features.split_at(self.names.len());
        if !matches!(self.classifier, Classifier::NaiveBayes) {
            return class.log_kernel_sum(self.kernel, 0, point, scales) - self.log_volume;
        }
        let numeric = point.iter().zip(scales).enumerate().map(|(column, (&x, &scale))| {
            class.log_kernel_sum(self.kernel, column, &[x], &[scale]) - self.log_volume
        });
        // A level that is missing, or new to the window, is no evidence.
        let discrete = state.levels.iter().zip(codes).zip(point.len()..);
        let known = discrete.filter(|((levels, code), _)| !levels.name(**code).is_empty());
        let histograms = known.map(|((levels, &code), column)| {
            let (matching, present) =
                level_weights(class.window.column(column), class.window.weights(), code);
            ((matching + 1.0) / (present + levels.len() as f64)).ln()
        });
        numeric.chain(histograms).sum()
    }
}

impl Class {
    /// The log of the kernel density of the columns from `first` on, but for the kernel's volume.
    pub(super) fn log_kernel_sum(&self, kernel: Kernel, first: usize, point: &[f64], scales: &[f64]) -> f64 {
        let weight = self.moments.weight();
        let log_sum = exact::marginal_log_sum(kernel, &self.window, first, point, scales, weight);
        let log_scale = scales.iter().map(|scale| scale.ln()).sum::<f64>() - weight.ln();
        // A NaN is a point too far away for its squared distance.
        log_sum.filter(|log_sum| !log_sum.is_nan()).map_or(f64::NEG_INFINITY, |log_sum| log_sum + log_scale)
    }
}

/// The weight of the records that have this `code`, and of those that have any.
fn level_weights(codes: &[f64], weights: Option<&[f64]>, code: f64) -> (f64, f64) {
    let missing = Texts::code("");
    vectorized!(simd => {
        let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
        let (mut matching, mut present) = (zero, zero);
        for at in (0..codes.len()).step_by(LANES) {
            let weight = if let Some(weights) = weights { load(simd, weights, at, 0.0) } else { one };
            let codes = load(simd, codes, at, missing);
            matching += codes.simd_eq(code).select(weight, zero);
            present += codes.simd_eq(missing).select(zero, weight);
        }
        (matching.reduce_sum(), present.reduce_sum())
    })
}
