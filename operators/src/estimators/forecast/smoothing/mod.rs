//! Exponential smoothing, for a series that is too short for an autoregression to learn its trend and season.
//!
//! On each of a few scales, the [`season`] is taken out, and a bank of [`filters`] runs over what is left. The
//! forecast is the mean of them all, weighted by the likelihood of their one-step errors. It depends on the values
//! alone, and costs O(values) each time.

mod filters;
mod season;

use super::scale::{CURVATURES, WorkingScale};
use filters::FilterBank;
use season::Season;

/// The most values that are smoothed.
pub(super) const MAX_VALUES: usize = 256;
pub(super) const MIN_VALUES: usize = 3;
/// The scales are one model in several guises, so their likelihoods are tempered by this power.
const SCALE_TEMPER: f64 = 0.5;

/// A worker's buffers.
#[derive(Default)]
pub(super) struct Smoother {
    season: Season,
    bank: FilterBank,
    working: Vec<f64>,
    /// The forecast on each scale, end to end.
    paths: Vec<f64>,
}

impl Smoother {
    /// Fills `path` with the steps after `values`, which have a season of so many steps if `period` is above 1.
    pub(super) fn forecast(&mut self, values: &[f64], period: usize, path: &mut [f64]) {
        let straight = WorkingScale::spanning(values);
        if straight.span == 0.0 {
            path.fill(values[0]);
            return;
        }
        self.paths.clear();
        let mut costs = [0.0; 3];
        for (cost, &curvature) in costs.iter_mut().zip(&CURVATURES) {
            let scale = straight.curved(curvature);
            self.working.clear();
            self.working.extend(values.iter().map(|&value| scale.forward(value)));
            // The transform's Jacobian makes likelihoods on different scales comparable.
            let slopes = filters::fading_sum(self.working.iter().map(|&working| scale.log_slope(working)));
            self.season.remove(&mut self.working, period);
            let (error, count) = self.bank.forecast(&self.working, path);
            *cost = count * error.ln() - slopes;
            for (slot, working) in (values.len()..).zip(&*path) {
                self.paths.push(scale.backward((working + self.season.at(slot)).min(10.0)));
            }
        }
        let least = costs.into_iter().fold(f64::INFINITY, f64::min);
        let weights = costs.map(|cost| (SCALE_TEMPER * (least - cost)).exp());
        let total: f64 = weights.iter().sum();
        path.fill(0.0);
        for (weight, own) in weights.iter().zip(self.paths.chunks_exact(path.len())) {
            for (step, value) in path.iter_mut().zip(own) {
                *step += weight / total * value;
            }
        }
    }
}

/// The median of the latest `values`.
pub(super) fn latest_median(values: &[f64]) -> f64 {
    const COUNT: usize = 15;
    let mut buffer = [0.0; COUNT];
    let latest = &mut buffer[..values.len().min(COUNT)];
    latest.copy_from_slice(&values[values.len() - latest.len()..]);
    latest.sort_by(f64::total_cmp);
    (latest[(latest.len() - 1) / 2] + latest[latest.len() / 2]) / 2.0
}

/// Turns mean absolute `errors` into shares in proportion to `error ^ -power`, which is their Laplace likelihood.
fn likelihood_shares<const N: usize>(errors: [f64; N], power: f64) -> [f64; N] {
    let least = errors.into_iter().fold(f64::INFINITY, f64::min);
    let weights = errors.map(|error| (least / error).powf(power));
    let total: f64 = weights.iter().sum();
    weights.map(|weight| weight / total)
}

/// Errors this small on the working scale are rounding.
const ROUNDING_ERROR: f64 = 1e-7;
