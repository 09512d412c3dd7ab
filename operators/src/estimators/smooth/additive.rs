//! `y = α + Σ fⱼ(x)`, by backfitting: each term in turn is smoothed against what the others leave,
//! and centred. A sweep costs O(terms · window²).
//!
//! The model keeps each term's partial residuals, so that an estimate is one local fit for each.

use super::local::{Detail, FitRequest};
use super::model::WindowModel;
use super::{FitBuffers, Smooth};
use crate::least_squares::LeastSquares;
use crate::numerics::gram::Columns;
use crate::numerics::lanes::padded;
use crate::regression::RegressionData;
use crate::regression::search::Effort;

/// A kept sweep that moved the fit by more than this share of the response's spread is flagged.
const CONVERGED_RATIO: f64 = 1e-2;
/// Sweeps stop when one moves the fit this many times as far as an earlier one did.
const DIVERGED_RATIO: f64 = 10.0;
/// The first sweeps, in which the widths are chosen afresh.
const WIDTH_SEARCH_SWEEPS: usize = 3;

impl Smooth {
    pub(super) fn backfit(
        &self,
        model: &mut WindowModel,
        frame: RegressionData<'_>,
        effort: Effort,
        buffers: &mut FitBuffers,
    ) {
        let (sweeps, tolerance) = if effort == Effort::Quick { (10, 1e-3) } else { (200, 1e-9) };
        model.intercept = frame.mean(frame.y);
        let mut residuals = Vec::from_iter(frame.y.iter().map(|y| y - model.intercept));
        let size = |column: &[f64]| frame.powers(column, 0.0)[2].sqrt();
        let spread = size(&residuals);
        let mut curves = self.lines(frame, &mut residuals);
        let mut partials = curves.clone();
        let mut centres = model.centres.clone();
        let mut least = f64::INFINITY;
        let counted = (0..frame.len()).filter(|&record| frame.weight(record) > 0.0).count() as f64;
        for sweep in 0..sweeps {
            let mut change = residuals.clone();
            let mut df = 1.0;
            for (index, term) in self.terms.iter().enumerate() {
                let curve = &mut curves[index];
                let partial = &mut partials[index];
                let scales = &mut model.scales[index];
                for record in 0..frame.len() {
                    partial[record] = residuals[record] + curve[record];
                }
                let view = frame.with_y(partial);
                if sweep < WIDTH_SEARCH_SWEEPS {
                    self.choose(term, frame, view, effort, scales, buffers);
                }
                for (record, height) in curve.iter_mut().enumerate() {
                    let fit = buffers.local.at_record(
                        term,
                        view,
                        record,
                        scales,
                        Detail::Estimate,
                        &mut buffers.point,
                    );
                    df += fit.as_ref().map_or(0.0, |fit| frame.weight(record) * fit.leverage);
                    *height = fit.map_or(0.0, |fit| fit.estimate);
                }
                centres[index] = frame.mean(curve);
                df -= 1.0;
                for record in 0..frame.len() {
                    curve[record] -= centres[index];
                    residuals[record] = partial[record] - curve[record];
                }
            }
            // Terms that share a predictor can trade a line for ever, so only their sum is watched.
            for (before, after) in change.iter_mut().zip(&residuals) {
                *before -= after;
            }
            let moved = size(&change);
            // Local polynomials can amplify each other on few records, so the calmest sweep counts.
            if sweep < WIDTH_SEARCH_SWEEPS || moved < least {
                least = moved;
                model.df = Some(df);
                model.converged = moved <= CONVERGED_RATIO * spread;
                model.noise = (counted - df > 0.51).then(|| size(&residuals).powi(2) / (counted - df));
                model.centres.clone_from(&centres);
                model.keep(&partials);
            }
            if moved <= tolerance * spread || moved > DIVERGED_RATIO * least {
                break;
            }
        }
    }

    /// Each term's part of the linear regression, which is taken off the centred `residuals`.
    /// Sweeps alone would be slow to share that out among correlated predictors.
    fn lines(&self, frame: RegressionData<'_>, residuals: &mut [f64]) -> Vec<Vec<f64>> {
        let count = self.predictors.len();
        let len = padded(frame.len());
        let mut data = Vec::new();
        for column in (0..count).map(|axis| frame.x(axis)).chain([frame.y]) {
            let mean = frame.mean(column);
            data.extend(column.iter().map(|x| x - mean));
            data.resize(padded(data.len()), 0.0);
        }
        let mut weights = Vec::from_iter((0..frame.len()).map(|record| frame.weight(record)));
        weights.resize(len, 0.0);
        let starts = Vec::from_iter((0..=count).map(|column| column * len));
        let mut solver = LeastSquares::default();
        let slopes = solver.fit(Columns { data: &data, starts: &starts }, &weights);
        let mut curves = vec![vec![0.0; frame.len()]; self.terms.len()];
        for (axis, slope) in slopes.iter().enumerate() {
            let term = self.terms.iter().position(|term| term.axes().contains(&axis));
            let curve = &mut curves[term.expect("every predictor is in a term")];
            for ((height, residual), x) in curve.iter_mut().zip(&mut *residuals).zip(&data[axis * len..]) {
                *height += slope * x;
                *residual -= slope * x;
            }
        }
        curves
    }

    /// Finds a new record's partial residuals: the fixed point of backfitting for it alone, while
    /// the other records keep theirs.
    pub(super) fn backfit_new_record(
        &self,
        model: &mut WindowModel,
        frame: RegressionData<'_>,
        record: usize,
        buffers: &mut FitBuffers,
    ) {
        let FitBuffers { local, point, scales, numbers: gains } = buffers;
        frame.gather(record, point);
        let mut error = frame.y[record] - model.intercept;
        let mut total_gain = 1.0;
        gains.clear();
        for (index, term) in self.terms.iter().enumerate() {
            self.scales(Some(model), frame, index, scales);
            let request =
                FitRequest { skip: Some(record), ..FitRequest::new(point, scales, Detail::Estimate) };
            let fit = local.fit(term, self.view(Some(model), frame, index), request);
            let (height, gain) = match fit {
                Some(fit) => (fit.estimate - model.centres[index], frame.weight(record) * fit.leverage),
                None => (0.0, 1.0),
            };
            model.records.column_mut(index)[record] = height;
            error -= height;
            total_gain += gain;
            gains.push(gain);
        }
        for (index, gain) in gains.iter().enumerate() {
            model.records.column_mut(index)[record] += (1.0 + gain) / total_gain * error;
        }
    }
}
