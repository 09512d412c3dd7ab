//! A Gaussian mixture's parameters, its E-step for one record, and its M-step.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

use super::Covariance;
use super::statistics::Statistics;
use crate::numerics::cholesky::{self, inner};

/// Squared Mahalanobis distances are capped here, so that a log density is always finite.
pub(super) const FARTHEST: f64 = 1e300;
/// A component with less than this many records' worth of weight falls dormant.
const STARVED: f64 = 0.1;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Shape {
    /// Components, live or dormant. A slot's index is its component's id.
    pub(super) slots: usize,
    pub(super) dimensions: usize,
    pub(super) covariance: Covariance,
}

/// A dormant component has the weight 0, and remembers where it was.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Model {
    pub(super) shape: Shape,
    pub(super) weights: Vec<f64>,
    /// A slot that was never used has infinite means.
    means: Vec<f64>,
    /// Each covariance as a [`cholesky::factor`].
    factors: Vec<f64>,
    /// The log of each weighted density at its own mean.
    log_peaks: Vec<f64>,
}

impl Model {
    /// Leaves every slot unused.
    pub(super) fn reset(&mut self, shape: Shape) {
        let Shape { slots, dimensions: d, .. } = shape;
        self.shape = shape;
        for (list, len, value) in [
            (&mut self.weights, slots, 0.0),
            (&mut self.means, slots * d, f64::INFINITY),
            (&mut self.factors, slots * d * d, 1.0),
            (&mut self.log_peaks, slots, 0.0),
        ] {
            list.clear();
            list.resize(len, value);
        }
    }

    pub(super) fn copy_from(&mut self, other: &Self) {
        self.reset(other.shape);
        (0..other.shape.slots).for_each(|slot| self.copy_slot(slot, other, slot));
    }

    pub(super) fn copy_slot(&mut self, slot: usize, other: &Self, from: usize) {
        (self.weights[slot], self.log_peaks[slot]) = (other.weights[from], other.log_peaks[from]);
        self.mean_mut(slot).copy_from_slice(other.mean(from));
        self.factor_mut(slot).copy_from_slice(other.factor(from));
    }

    pub(super) fn live(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.shape.slots).filter(|&slot| self.weights[slot] > 0.0)
    }

    pub(super) fn dormant(&self) -> impl Iterator<Item = usize> {
        (0..self.shape.slots).filter(|&slot| self.weights[slot] == 0.0)
    }

    #[inline]
    pub(super) fn mean(&self, slot: usize) -> &[f64] {
        &self.means[slot * self.shape.dimensions..][..self.shape.dimensions]
    }

    pub(super) fn mean_mut(&mut self, slot: usize) -> &mut [f64] {
        &mut self.means[slot * self.shape.dimensions..][..self.shape.dimensions]
    }

    #[inline]
    pub(super) fn factor(&self, slot: usize) -> &[f64] {
        let len = self.shape.dimensions.pow(2);
        &self.factors[slot * len..][..len]
    }

    fn factor_mut(&mut self, slot: usize) -> &mut [f64] {
        let len = self.shape.dimensions.pow(2);
        &mut self.factors[slot * len..][..len]
    }

    pub(super) fn log_peak(&self, slot: usize) -> f64 {
        self.log_peaks[slot]
    }

    /// An entry of the lower triangular `L`, where `L Lᵀ` is the covariance.
    pub(super) fn root(&self, slot: usize, row: usize, column: usize) -> f64 {
        let entry = self.factor(slot)[row * self.shape.dimensions + column];
        if row == column { 1.0 / entry } else { entry }
    }

    pub(super) fn covariance(&self, slot: usize, a: usize, b: usize) -> f64 {
        (0..=a.min(b)).map(|j| self.root(slot, a, j) * self.root(slot, b, j)).sum()
    }

    /// The number of free parameters, for BIC.
    pub(super) fn parameters(&self) -> usize {
        let d = self.shape.dimensions;
        let covariance = match self.shape.covariance {
            Covariance::Full => d * (d + 1) / 2,
            Covariance::Diagonal => d,
            Covariance::Spherical => 1,
        };
        self.live().count() * (1 + d + covariance)
    }

    /// Sets a slot's weight and covariance. No column's variance, given the columns before it,
    /// falls below its floor; a covariance that respects the floors is left exactly as it is.
    #[inline]
    pub(super) fn set(
        &mut self,
        slot: usize,
        weight: f64,
        floors: &[f64],
        covariance: impl Fn(usize, usize) -> f64,
    ) {
        let Shape { dimensions: d, covariance: form, .. } = self.shape;
        let factor = self.factor_mut(slot);
        for a in 0..d {
            for b in 0..a {
                factor[a * d + b] = if form == Covariance::Full { covariance(a, b) } else { 0.0 };
            }
            factor[a * d + a] = match form {
                Covariance::Spherical if a > 0 => factor[0],
                Covariance::Spherical => (0..d).map(|j| covariance(j, j)).sum::<f64>() / d as f64,
                _ => covariance(a, a),
            };
        }
        cholesky::factor(factor, d, |column, pivot| pivot.max(floors[column]));
        let log_inverse_root: f64 = factor.iter().step_by(d + 1).map(|inverse| inverse.ln()).sum();
        self.weights[slot] = weight;
        self.log_peaks[slot] = weight.ln() + log_inverse_root - 0.5 * d as f64 * (2.0 * PI).ln();
    }

    /// The M-step, where one record's worth of weight is `unit`.
    ///
    /// A component with fewer than `2d + 2` records makes up the difference with the variances
    /// pooled over all components, so that it cannot collapse onto a few points.
    pub(super) fn maximize(&mut self, statistics: &Statistics, unit: f64, floors: &[f64]) {
        let Shape { slots, dimensions: d, .. } = self.shape;
        let fed = || (0..slots).filter(|&slot| statistics.mass(slot) > STARVED * unit);
        let total: f64 = fed().map(|slot| statistics.mass(slot)).sum();
        self.weights.fill(0.0);
        for slot in fed() {
            let mass = statistics.mass(slot);
            let lacking = ((2 * d + 2) as f64 * unit - mass).max(0.0);
            let pooled =
                |column| fed().map(|slot| statistics.scatter(slot, column, column)).sum::<f64>() / total;
            let scale = 1.0 / (mass + lacking);
            statistics.mean(slot, self.mean_mut(slot));
            self.set(slot, mass / total, floors, |a, b| {
                (statistics.scatter(slot, a, b)
                    + if a == b && lacking > 0.0 { lacking * pooled(a) } else { 0.0 })
                    * scale
            });
        }
    }

    /// The E-step for one point. There must be a live component.
    #[inline]
    pub(super) fn explain(&self, point: &[f64], posterior: &mut Posterior) {
        let Posterior { responsibilities, offsets, likeliest, log_density, nearest } = posterior;
        responsibilities.clear();
        responsibilities.resize(self.shape.slots, f64::NEG_INFINITY);
        let mut top = f64::NEG_INFINITY;
        *nearest = FARTHEST;
        for slot in self.live() {
            offsets.clear();
            offsets.extend(point.iter().zip(self.mean(slot)).map(|(x, mean)| x - mean));
            cholesky::solve_lower(self.factor(slot), point.len(), offsets);
            let squared = inner(offsets, offsets).min(FARTHEST);
            *nearest = nearest.min(squared);
            responsibilities[slot] = self.log_peaks[slot] - 0.5 * squared;
            if responsibilities[slot] > top {
                (top, *likeliest) = (responsibilities[slot], slot);
            }
        }
        responsibilities
            .iter_mut()
            .for_each(|log| *log = if *log > top - 600.0 || *log == top { (*log - top).exp() } else { 0.0 });
        let sum: f64 = responsibilities.iter().sum();
        responsibilities.iter_mut().for_each(|share| *share /= sum);
        *log_density = top + sum.ln();
    }
}

/// What a model makes of one point.
#[derive(Default)]
pub(super) struct Posterior {
    pub(super) responsibilities: Vec<f64>,
    pub(super) likeliest: usize,
    pub(super) log_density: f64,
    /// The least squared Mahalanobis distance to a component.
    pub(super) nearest: f64,
    offsets: Vec<f64>,
}
