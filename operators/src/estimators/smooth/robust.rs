//! Cleveland's robustness passes: a record's weight is multiplied by `(1 - (r / 6m)²)²`, or by 0
//! beyond `6m`, where `r` is its residual and `m` the median of all their sizes.

use super::local::{Detail, Query};
use super::model::Model;
use super::{Reach, Smooth, Work};
use crate::regression::search::Effort;
use crate::regression::{Frame, Rule};

/// A residual below this share of the typical response is rounding.
const ROUNDING: f64 = 1e-12;

impl Smooth {
    pub(super) fn reweigh(&self, model: &mut Model, frame: Frame<'_>, effort: Effort, work: &mut Work) {
        let mut weights = self.passes(model, frame, work);
        if matches!(self.reach, Reach::Rule(Rule::Search(_))) {
            // The first width was chosen with the outliers' full weight.
            self.choose(
                &self.terms[0],
                frame,
                frame.with_weights(&weights),
                effort,
                &mut model.scales[0],
                work,
            );
            weights = self.passes(model, frame, work);
        }
        model.keep(&[weights]);
    }

    /// The weights after the last pass. Passes stop once all the records that count are fitted exactly.
    fn passes(&self, model: &mut Model, frame: Frame<'_>, Work { local, point, .. }: &mut Work) -> Vec<f64> {
        let mut weights = Vec::from_iter((0..frame.len()).map(|record| frame.weight(record)));
        let counted = Vec::from_iter((0..frame.len()).filter(|&record| weights[record] > 0.0));
        let rounding =
            ROUNDING * median(&mut Vec::from_iter(counted.iter().map(|&record| frame.y[record].abs())));
        let mut residuals = vec![0.0; counted.len()];
        for _ in 0..self.robust {
            let view = frame.with_weights(&weights);
            for (&record, residual) in counted.iter().zip(&mut residuals) {
                let fit =
                    local.at_record(&self.terms[0], view, record, &model.scales[0], Detail::Estimate, point);
                *residual = fit.map_or(*residual, |fit| (frame.y[record] - fit.estimate).abs());
            }
            if counted
                .iter()
                .zip(&residuals)
                .all(|(&record, &size)| size <= rounding || weights[record] == 0.0)
            {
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
    pub(super) fn weigh_newcomer(&self, model: &mut Model, frame: Frame<'_>, record: usize, work: &mut Work) {
        let Work { local, point, scales, .. } = work;
        self.scales(Some(model), frame, 0, scales);
        frame.gather(record, point);
        let view = self.view(Some(model), frame, 0);
        let mut weight = frame.weight(record);
        if let Some(fit) = local.fit(&self.terms[0], view, Query::new(point, scales, Detail::Estimate)) {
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

/// It is 0 for no numbers.
pub(super) fn median(numbers: &mut [f64]) -> f64 {
    let len = numbers.len();
    let mut ranked = |rank| *numbers.select_nth_unstable_by(rank, f64::total_cmp).1;
    if len == 0 { 0.0 } else { ranked((len - 1) / 2).midpoint(ranked(len / 2)) }
}
