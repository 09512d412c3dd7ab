//! A bank of exponential smoothers. With `e` the one-step error, each follows
//!
//! ```text
//! trend ← φ trend + α β e,    level ← level + φ trend + drift + α e
//! ```
//!
//! for a grid of `α`. The drift is a share of the least-squares slope: half of it gives the theta method.

use super::{ROUNDING_ERROR, likelihood_shares};
use crate::numerics::lanes::*;

const ALPHAS: [f64; LANES] = [0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.85, 1.0];
const DAMPING: f64 = 0.9;
/// An error counts this much as the one after it.
const FADING: f64 = 0.99;
/// The powers by which likelihoods are tempered: among the `α` of one model, and among the models, which a few dozen
/// one-step errors tell less about than they seem to.
const ALPHA_TEMPER: f64 = 0.5;
const MODEL_TEMPER: f64 = 0.2;

#[derive(Clone, Copy)]
struct Model {
    beta: f64,
    drift_share: f64,
    prior: f64,
}

/// The theta method, a steady drift, and a damped trend at two paces.
const MODELS: [Model; 4] = [
    Model { beta: 0.0, drift_share: 0.5, prior: 1.0 },
    Model { beta: 0.0, drift_share: 1.0, prior: 1.0 },
    Model { beta: 0.1, drift_share: 0.0, prior: 0.5 },
    Model { beta: 0.3, drift_share: 0.0, prior: 0.5 },
];

/// The state of one model after the last value, for each `α`.
#[derive(Clone, Copy, Default)]
struct Filters {
    levels: [f64; LANES],
    trends: [f64; LANES],
    /// The fading sums of absolute errors.
    errors: [f64; LANES],
}

#[derive(Default)]
pub(super) struct FilterBank([Filters; MODELS.len()]);

pub(super) fn fading_sum(terms: impl Iterator<Item = f64>) -> f64 {
    terms.fold(0.0, |sum, term| FADING * sum + term)
}

impl FilterBank {
    /// Fills `path` with the steps after `values`. Returns the mean absolute one-step error, and how many errors count.
    pub(super) fn forecast(&mut self, values: &[f64], path: &mut [f64]) -> (f64, f64) {
        let slope = slope(values);
        self.run(values, slope);
        let count = fading_sum(values.iter().map(|_| 1.0));
        let mut means = [[0.0; MODELS.len()]; 3];
        for (model, filters) in self.0.iter().enumerate() {
            let errors = filters.errors.map(|sum| (sum / count).max(ROUNDING_ERROR));
            let shares = likelihood_shares(errors, ALPHA_TEMPER * count);
            for (mean, each) in means.iter_mut().zip([filters.levels, filters.trends, errors]) {
                mean[model] = shares.iter().zip(each).map(|(share, value)| share * value).sum();
            }
        }
        let [levels, trends, errors] = means;
        let likelihoods = likelihood_shares(errors, MODEL_TEMPER * count);
        let total: f64 = likelihoods.iter().zip(MODELS).map(|(share, model)| share * model.prior).sum();
        let (mut level, mut trend, mut drift, mut error) = (0.0, 0.0, 0.0, 0.0);
        for (index, model) in MODELS.into_iter().enumerate() {
            let share = likelihoods[index] * model.prior / total;
            level += share * levels[index];
            trend += share * trends[index];
            drift += share * model.drift_share * slope;
            error += share * errors[index];
        }
        for step in path {
            trend *= DAMPING;
            level += trend + drift;
            *step = level;
        }
        (error, count)
    }

    fn run(&mut self, values: &[f64], slope: f64) {
        // A filter starts from the mean of as many values as it remembers.
        let counts = ALPHAS.map(|alpha| ((1.0 / alpha) as usize).min(values.len()));
        let starts = counts.map(|count| values[..count].iter().sum::<f64>() / count as f64);
        let ages = counts.map(|count| (count + 1) as f64 / 2.0);
        let drifts = MODELS.map(|model| model.drift_share * slope);
        vectorized!(simd => {
            let alphas = load(simd, &ALPHAS, 0, 0.0);
            let mut levels = [splat(simd, 0.0); MODELS.len()];
            let mut trends = levels;
            let mut errors = levels;
            for model in 0..MODELS.len() {
                levels[model] = load(simd, &ages, 0, 0.0).mul_add(-drifts[model], load(simd, &starts, 0, 0.0));
            }
            for (slot, &value) in values.iter().enumerate() {
                for model in 0..MODELS.len() {
                    let trend = trends[model] * DAMPING;
                    let expected = levels[model] + trend + drifts[model];
                    let error = splat(simd, value) - expected;
                    let correction = alphas * error;
                    levels[model] = expected + correction;
                    trends[model] = correction.mul_add(MODELS[model].beta, trend);
                    if slot > 0 {
                        errors[model] = errors[model].mul_add(FADING, error.abs());
                    }
                }
            }
            for (model, filters) in self.0.iter_mut().enumerate() {
                store(levels[model], &mut filters.levels, 0);
                store(trends[model], &mut filters.trends, 0);
                store(errors[model], &mut filters.errors, 0);
            }
        });
    }
}

/// The slope of the least-squares line through `values`.
fn slope(values: &[f64]) -> f64 {
    let count = values.len() as f64;
    let middle = (count - 1.0) / 2.0;
    let products = values.iter().enumerate().map(|(slot, value)| (slot as f64 - middle) * value);
    products.sum::<f64>() / (count * (count * count - 1.0) / 12.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_vector_loop_follows_the_recursion() {
        let values = Vec::from_iter((0..40).map(|slot| f64::from(slot * slot % 7) + 0.3 * f64::from(slot)));
        let mut bank = FilterBank::default();
        bank.run(&values, 0.3);
        for (model, filters) in MODELS.iter().zip(bank.0) {
            let (alpha, drift) = (ALPHAS[4], 0.3 * model.drift_share);
            let (mut level, mut trend) = ((values[0] + values[1]) / 2.0 - 1.5 * drift, 0.0);
            for value in &values {
                let error = value - (level + DAMPING * trend + drift);
                level += DAMPING * trend + drift + alpha * error;
                trend = DAMPING * trend + alpha * model.beta * error;
            }
            assert!((filters.levels[4] - level).abs() < 1e-10 && (filters.trends[4] - trend).abs() < 1e-10);
        }
    }
}
