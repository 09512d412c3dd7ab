//! Local linear fits to an autoregression's residuals, on nested neighbourhoods of the present.
//!
//! With `G` the neighbours' weighted Gram matrix, `Ḡ` that of an average row and `x` the present,
//! the equivalent kernel is `lᵢ = wᵢ xᵢᵀ (G + λḠ)⁻¹ x`. The residual expected `h` steps ahead is
//! `Σ lᵢ e[i + h]`, so one fit serves every step.

use serde::{Deserialize, Serialize};

use super::autoregression::{COLLINEAR_SHARE, ROUNDING_ERROR};
use super::columns::{PRIOR, RESIDUAL, TARGET};
use super::features::{FeatureTable, Term};
use crate::Kernel;
use crate::numerics::cholesky;
use crate::numerics::gram::{Columns, weighted_gram};
use crate::numerics::lanes::*;
use crate::window::Floats;

/// This share of the last value is taken from the other lags before distances are measured.
/// Otherwise a difference in level would count once for each lag, and drown that in shape.
const SHARED_LEVEL: f64 = 0.7;
/// A neighbourhood's radius in a Gaussian's standard deviations.
const GAUSSIAN_RADIUS: f64 = 3.0;

/// The terms on which the present is compared with past moments.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct NeighborSpace {
    pub(super) terms: Vec<Term>,
    /// `Ḡ`, for the ones and the terms.
    pub(super) average_row: Vec<f64>,
    /// The first slot that has all the terms.
    pub(super) reach: usize,
}

/// The past moments near the present, and the latest fit to them.
#[derive(Default)]
pub(super) struct NeighborFit {
    /// 1, and the present value of each term.
    query: Vec<f64>,
    /// The squared distance of each slot from the space's reach on; infinite if it may not be used.
    pub(super) all_distances: Vec<f64>,
    /// The neighbours' slots.
    slots: Vec<u32>,
    /// The neighbours' squared distances.
    distances: Vec<f64>,
    pub(super) squared_radius: f64,
    pub(super) weights: Vec<f64>,
    /// The neighbours' ones, terms and residuals, column by column.
    data: Vec<f64>,
    starts: Vec<usize>,
    /// The Cholesky factor of `G + λḠ`.
    factor: Vec<f64>,
    /// `(G + λḠ)⁻¹ x`.
    solution: Vec<f64>,
    equivalent_kernel: Vec<f64>,
}

impl NeighborFit {
    /// Measures the distance to every past moment, and returns the least squared one.
    pub(super) fn measure(&mut self, features: &FeatureTable, space: &NeighborSpace) -> f64 {
        let len = features.len();
        let rows = len - space.reach;
        self.query.clear();
        self.query.push(1.0);
        self.query.extend(space.terms.iter().map(|&term| features.at(term, len)));
        let Self { query, all_distances, data, .. } = self;
        all_distances.clear();
        all_distances.resize(padded(rows), 0.0);
        data.clear();
        let last = features.at(Term::LAST, len);
        let nearest = vectorized!(simd => {
            features.slots.column(TARGET).skip(space.reach - 1).append_to(data);
            let lasts = &data[..];
            for (&term, &present) in space.terms.iter().zip(&query[1..]) {
                let past = features.slots.column(term.column).skip(space.reach - term.lag);
                let shared = if term.has_level() && term != Term::LAST { SHARED_LEVEL } else { 0.0 };
                let present = present - shared * last;
                for at in (0..all_distances.len()).step_by(LANES) {
                    let earlier = load(simd, lasts, at, 0.0).mul_add(-shared, past.load(simd, at, 0.0));
                    let offset = earlier - present;
                    store(offset.mul_add(offset, load(simd, all_distances, at, 0.0)), all_distances, at);
                }
            }
            let priors = features.slots.column(PRIOR).skip(space.reach);
            let far = splat(simd, f64::INFINITY);
            let mut nearest = far;
            for at in (0..all_distances.len()).step_by(LANES) {
                let is_usable = priors.load(simd, at, 0.0).simd_gt(0.0);
                let squared = is_usable.select(load(simd, all_distances, at, 0.0), far);
                store(squared, all_distances, at);
                nearest = nearest.min(squared);
            }
            nearest.reduce_min()
        });
        self.distances.clone_from(&self.all_distances);
        self.slots.clear();
        self.slots.extend(space.reach as u32..(space.reach + self.distances.len()) as u32);
        self.squared_radius = f64::INFINITY;
        nearest
    }

    /// Shrinks the neighbourhood to the radius `r` at which `Σ (1 - d²/r²)` is about `mass`.
    /// Unlike the distance to the k-th neighbour, this is not upset by ties.
    pub(super) fn narrow(&mut self, mass: f64) {
        // `Σ (r² - d²) - mass r²` is convex in r², so Newton's method falls to its root.
        let (mut count, mut sum) = within(&self.distances, self.squared_radius);
        while count > mass {
            let next = (sum / (count - mass)).max(ROUNDING_ERROR * ROUNDING_ERROR);
            let settled = next > 0.8 * self.squared_radius;
            self.squared_radius = self.squared_radius.min(next);
            if settled {
                break;
            }
            (count, sum) = within(&self.distances, self.squared_radius);
        }
        // Every neighbour is written and only some are counted, which spares a branch that is hard to predict.
        let mut kept = 0;
        for index in 0..self.slots.len() {
            let distance = self.distances[index];
            self.slots[kept] = self.slots[index];
            self.distances[kept] = distance;
            kept += usize::from(distance < self.squared_radius);
        }
        self.slots.truncate(kept);
        self.distances.truncate(kept);
    }

    /// Fits the neighbours with `shrink` average rows as the penalty, and fills `expected` with
    /// the residuals of the steps ahead.
    pub(super) fn fit(
        &mut self,
        features: &FeatureTable,
        space: &NeighborSpace,
        kernel: Kernel,
        shrink: f64,
        expected: &mut [f64],
    ) {
        self.gather(features, space);
        self.weigh(kernel);
        let size = self.query.len();
        let len = self.weights.len();
        self.factor.resize(size * size, 0.0);
        weighted_gram(Columns { data: &self.data, starts: &self.starts }, &self.weights, &mut self.factor);
        for (cell, average) in self.factor.iter_mut().zip(&space.average_row) {
            *cell += shrink * average;
        }
        let floor = COLLINEAR_SHARE * self.factor[0];
        cholesky::factor(
            &mut self.factor,
            size,
            |_, pivot| if pivot > floor { pivot } else { f64::INFINITY },
        );
        self.solution.clone_from(&self.query);
        cholesky::solve_lower(&self.factor, size, &mut self.solution);
        cholesky::solve_upper(&self.factor, size, &mut self.solution);

        let Self { data, weights, solution, equivalent_kernel, .. } = self;
        equivalent_kernel.resize(len, 0.0);
        vectorized!(simd => {
            for at in (0..len).step_by(LANES) {
                let mut leverage = splat(simd, 0.0);
                for (column, &share) in solution.iter().enumerate() {
                    leverage = load(simd, data, column * len + at, 0.0).mul_add(share, leverage);
                }
                store(leverage * load(simd, weights, at, 0.0), equivalent_kernel, at);
            }
        });
        expected[0] = dot(equivalent_kernel, &data[size * len..]);
        sum_successors(
            features.slots.column(RESIDUAL),
            &self.slots,
            &self.equivalent_kernel,
            &mut expected[1..],
        );
    }

    /// The intercept and coefficients of the latest fit's first step.
    pub(super) fn coefficients(&self) -> Vec<f64> {
        let size = self.query.len();
        let len = self.weights.len();
        let weighted: Vec<f64> =
            self.data[size * len..].iter().zip(&self.weights).map(|(e, w)| e * w).collect();
        let mut coefficients: Vec<f64> =
            self.starts.iter().map(|&start| dot(&weighted, &self.data[start..])).collect();
        cholesky::solve_lower(&self.factor, size, &mut coefficients);
        cholesky::solve_upper(&self.factor, size, &mut coefficients);
        coefficients
    }

    /// Copies the neighbours' rows into `data`, and their priors into `weights`.
    fn gather(&mut self, features: &FeatureTable, space: &NeighborSpace) {
        let count = self.slots.len();
        let len = padded(count);
        let copy = |into: &mut Vec<f64>, term: Term| {
            let values = features.slots.column(term.column);
            values.gather(self.slots.iter().map(|&slot| slot as usize - term.lag), into);
            into.extend(std::iter::repeat_n(0.0, len - count));
        };
        self.data.clear();
        self.data.resize(len, 1.0);
        for &term in &space.terms {
            copy(&mut self.data, term);
        }
        copy(&mut self.data, Term { column: RESIDUAL, lag: 0 });
        self.weights.clear();
        copy(&mut self.weights, Term { column: PRIOR, lag: 0 });
        self.starts.clear();
        self.starts.extend((0..self.query.len()).map(|column| column * len));
    }

    /// Multiplies the priors by the kernel. A Gaussian is lowered to end at the radius.
    fn weigh(&mut self, kernel: Kernel) {
        let Self { weights, distances, .. } = self;
        let edge = if kernel == Kernel::Gaussian { GAUSSIAN_RADIUS.powi(2) } else { 1.0 };
        let scale = edge / self.squared_radius;
        let outside = if kernel == Kernel::Uniform { f64::INFINITY } else { edge };
        vectorized!(simd => {
            let lowest = kernel.profile(simd, splat(simd, outside));
            for at in (0..weights.len()).step_by(LANES) {
                let closeness = kernel.profile(simd, load(simd, distances, at, 0.0) * scale) - lowest;
                store(closeness * load(simd, weights, at, 0.0), weights, at);
            }
        });
    }
}

/// The number and the sum of the `values` below `limit`.
fn within(values: &[f64], limit: f64) -> (f64, f64) {
    vectorized!(simd => {
        let mut count = splat(simd, 0.0);
        let mut sum = splat(simd, 0.0);
        for at in (0..values.len()).step_by(LANES) {
            let value = load(simd, values, at, f64::INFINITY);
            let inside = value.simd_lt(limit);
            count = inside.select(count + 1.0, count);
            sum = inside.select(sum + value, sum);
        }
        (count.reduce_sum(), sum.reduce_sum())
    })
}

/// `sums[h] = Σ shares[i] values[slots[i] + 1 + h]`, with zeros after the last value.
fn sum_successors(values: Floats<'_>, slots: &[u32], shares: &[f64], sums: &mut [f64]) {
    vectorized!(simd => {
        for at in (0..sums.len()).step_by(LANES) {
            let mut sum = splat(simd, 0.0);
            for (&slot, &share) in slots.iter().zip(shares) {
                sum = values.load(simd, slot as usize + 1 + at, 0.0).mul_add(share, sum);
            }
            store(sum, sums, at);
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::numerics::seeded())]
        #[test]
        fn vector_loops_match_plain_ones(
            values in prop::collection::vec(0.0..9.0f64, 12..40),
            steps in 0..30usize,
        ) {
            let inside = || values.iter().filter(|&&value| value < 4.0);
            let (count, sum) = within(&values, 4.0);
            prop_assert!(count == inside().count() as f64 && (sum - inside().sum::<f64>()).abs() < 1e-10);

            let mut sums = vec![f64::NAN; steps];
            sum_successors(Floats::Double(&values), &[2, 11], &[0.25, -2.0], &mut sums);
            let at = |slot: usize| values.get(slot).copied().unwrap_or(0.0);
            for (step, sum) in sums.iter().enumerate() {
                prop_assert!((sum - (0.25 * at(3 + step) - 2.0 * at(12 + step))).abs() < 1e-12);
            }
        }
    }
}
