//! Cleveland's robustness passes: a record's weight is multiplied by `(1 - (r / 6m)²)²`, or by 0
//! beyond `6m`, where `r` is its residual and `m` the median of all their sizes.

use super::local::{Detail, FitRequest};
use super::model::WindowModel;
use super::{FitBuffers, Reach, Smooth};
use crate::numerics::select::median;
use crate::regression::search::Effort;
use crate::regression::{RegressionData, WidthRule};

/// A residual below this share of the typical response is rounding.
const ROUNDING_RATIO: f64 = 1e-12;

impl Smooth {
    pub(super) fn reweigh(
        &self,
        model: &mut WindowModel,
        frame: RegressionData<'_>,
        effort: Effort,
        buffers: &mut FitBuffers,
    ) {
        let mut weights = self.passes(model, frame, buffers);
        if matches!(self.reach, Reach::Rule(WidthRule::Search(_))) {
            // The first width was chosen with the outliers' full weight.
            self.choose(
                &self.terms[0],
                frame,
                frame.with_weights(&weights),
                effort,
                &mut model.scales[0],
                buffers,
            );
            weights = self.passes(model, frame, buffers);
        }
        model.keep(&[weights]);
    }

    /// The weights after the last pass. Passes stop once all the records that count are fitted exactly.
    fn passes(
        &self,
        model: &mut WindowModel,
        frame: RegressionData<'_>,
        FitBuffers { local, point, .. }: &mut FitBuffers,
    ) -> Vec<f64> {
        let mut weights = Vec::from_iter((0..frame.len()).map(|record| frame.weight(record)));
        let counted = Vec::from_iter((0..frame.len()).filter(|&record| weights[record] > 0.0));
        let rounding =
            ROUNDING_RATIO * median(&mut Vec::from_iter(counted.iter().map(|&record| frame.y[record].abs())));
        let mut residuals = vec![0.0; counted.len()];
        for _ in 0..self.robust {
            let view = frame.with_weights(&weights);
            for (&record, residual) in counted.iter().zip(&mut residuals) {
                let fit =
                    local.at_record(&self.terms[0], view, record, &model.scales[0], Detail::Estimate, point);
                if let Some(fit) = fit {
                    *residual = (frame.y[record] - fit.estimate).abs();
                }
            }
            let is_exact = |(&record, &size): (&usize, &f64)| size <= rounding || weights[record] == 0.0;
            if counted.iter().zip(&residuals).all(is_exact) {
                model.cutoff = f64::INFINITY;
                break;
            }
            let mut sizes = residuals.clone();
            // Where most records are fitted exactly, the rest set the scale.
            if median(&mut sizes) <= rounding {
                sizes.retain(|&size| size > rounding);
            }
            model.cutoff = 6.0 * median(&mut sizes);
            for (&record, residual) in counted.iter().zip(&residuals) {
                weights[record] = frame.weight(record) * bisquare(residual / model.cutoff);
            }
        }
        weights
    }

    /// Makes the passes for one new record, whose weight is still 0, while the others keep theirs.
    pub(super) fn reweigh_new_record(
        &self,
        model: &mut WindowModel,
        frame: RegressionData<'_>,
        record: usize,
        buffers: &mut FitBuffers,
    ) {
        let FitBuffers { local, point, scales, .. } = buffers;
        self.scales(Some(model), frame, 0, scales);
        frame.gather(record, point);
        let view = self.view(Some(model), frame, 0);
        let mut weight = frame.weight(record);
        if let Some(fit) = local.fit(&self.terms[0], view, FitRequest::new(point, scales, Detail::Estimate)) {
            for _ in 0..self.robust {
                // The residual of the fit that includes it, by Sherman and Morrison's formula.
                let residual = (frame.y[record] - fit.estimate) / (1.0 + weight * fit.leverage);
                weight = frame.weight(record) * bisquare(residual / model.cutoff);
            }
        }
        model.records.column_mut(0)[record] = weight;
    }
}

fn bisquare(share: f64) -> f64 {
    (1.0 - share * share).max(0.0).powi(2)
}
