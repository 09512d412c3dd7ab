//! The design matrix of a regression on lagged features.

use super::super::series::RegularSeries;
use super::columns::{SEASON, TARGET, VALID};
use super::features::{FeatureTable, Term};
use crate::numerics::gram::{Columns, weighted_gram};
use crate::numerics::lanes::*;

#[derive(Default)]
pub(super) struct LagDesign {
    /// The features' columns, the slots' weights and a column of ones, `stride` apart.
    data: Vec<f64>,
    stride: usize,
    len: usize,
    width: usize,
    all_valid: bool,
    /// The slots before the main profile has seen each phase.
    first_cycle: usize,
    /// Where the ones, each chosen term and the target start in `data`.
    starts: Vec<usize>,
    /// The slot of the first row's target.
    pub(super) first: usize,
    /// The weight of each row, padded with zeros.
    pub(super) weights: Vec<f64>,
    pub(super) residuals: Vec<f64>,
    pub(super) gram: Vec<f64>,
}

impl LagDesign {
    pub(super) fn load(&mut self, features: &FeatureTable, series: &RegularSeries) {
        self.len = features.len();
        self.width = features.width();
        self.stride = padded(features.len()) + LANES;
        self.first_cycle = features.periods.main.unwrap_or(0);
        self.data.clear();
        for column in 0..self.width {
            features.slots.append_to(column, &mut self.data);
            self.data.resize((column + 1) * self.stride, 0.0);
        }
        self.data.resize((self.width + 1) * self.stride, 0.0);
        series.slots().copy_weights(0, &mut self.data[self.width * self.stride..]);
        self.data.resize((self.width + 2) * self.stride, 1.0);
        self.all_valid = !features.slots.valid().contains(&false);
    }

    /// A column of the features as it was loaded or, after the last, the slots' weights.
    pub(super) fn column(&self, column: usize) -> &[f64] {
        &self.data[column * self.stride..][..self.len]
    }

    pub(super) fn target_mut(&mut self) -> &mut [f64] {
        &mut self.data[TARGET * self.stride..][..self.len]
    }

    /// Takes the rows in which all `terms` are valid, and returns how many have weight.
    /// Their weights get a mean of 1.
    pub(super) fn choose(&mut self, terms: &[Term]) -> usize {
        let reach = |term: &Term| term.lag + if term.column == SEASON { self.first_cycle } else { 0 };
        self.first = terms.iter().map(reach).fold(1, usize::max).min(self.len);
        let start = |column: usize, lag: usize| column * self.stride + self.first.saturating_sub(lag);
        self.starts.clear();
        self.starts.push(start(self.width + 1, 0));
        self.starts.extend(terms.iter().map(|term| start(term.column, term.lag)));
        self.starts.push(start(TARGET, 0));

        let rows = padded(self.len - self.first);
        self.weights.clear();
        self.weights.extend_from_slice(&self.data[start(self.width, 0)..][..rows]);
        if !self.all_valid {
            for lag in terms.iter().filter(|term| term.column == TARGET).map(|term| term.lag).chain([0]) {
                let valid = &self.data[start(VALID, lag)..];
                for (weight, valid) in self.weights.iter_mut().zip(valid) {
                    *weight *= valid;
                }
            }
        }
        let usable = self.weights.iter().filter(|&&weight| weight > 0.0).count();
        if usable > 0 {
            let unit = usable as f64 / dot(&self.weights, &self.data[(self.width + 1) * self.stride..]);
            for weight in &mut self.weights {
                *weight *= unit;
            }
        }
        usable
    }

    /// Fills `gram` for the ones, the terms and the target, in that order.
    pub(super) fn fill_gram(&mut self) {
        self.gram.resize(self.starts.len().pow(2), 0.0);
        weighted_gram(Columns { data: &self.data, starts: &self.starts }, &self.weights, &mut self.gram);
    }

    /// Fills `residuals` for an intercept and a coefficient for each term, and returns their
    /// weighted mean absolute value.
    pub(super) fn fill_residuals(&mut self, coefficients: &[f64]) -> f64 {
        let Self { data, starts, weights, residuals, .. } = self;
        residuals.resize(weights.len(), 0.0);
        vectorized!(simd => {
            let mut sum = splat(simd, 0.0);
            let mut total = splat(simd, 0.0);
            for at in (0..weights.len()).step_by(LANES) {
                let mut residual = load(simd, data, starts[coefficients.len()] + at, 0.0);
                for (start, coefficient) in starts.iter().zip(coefficients) {
                    let term = Lanes::from_slice(simd, &data[start + at..][..LANES]);
                    residual = term.mul_add(-coefficient, residual);
                }
                store(residual, residuals, at);
                let weight = load(simd, weights, at, 0.0);
                sum = residual.abs().mul_add(weight, sum);
                total += weight;
            }
            sum.reduce_sum() / total.reduce_sum().max(1.0)
        })
    }

    /// Multiplies the weights by `1 / √(1 + (residual / delta)²)`. A fit with them is one step
    /// toward the least pseudo-Huber loss, which counts large errors by their absolute value.
    ///
    /// The weights also fade with age, by a factor of e over 1,024 slots or a quarter of the window.
    pub(super) fn discount(&mut self, delta: f64) {
        let fading = (-(LANES as f64) / (self.len / 4).max(1024) as f64).exp();
        let Self { weights, residuals, .. } = self;
        vectorized!(simd => {
            let mut age_weight = 1.0;
            for at in (0..weights.len()).step_by(LANES).rev() {
                let size = load(simd, residuals, at, 0.0) * (1.0 / delta);
                store(load(simd, weights, at, 0.0) * age_weight / size.mul_add(size, 1.0).sqrt(), weights, at);
                age_weight *= fading;
            }
        });
    }
}
