//! A Gaussian mixture's parameters.

use serde::{Deserialize, Serialize};

use super::Covariance;
use super::slotted::{Slotted, lower};
use crate::numerics::lanes::padded;

/// Squared Mahalanobis distances are capped here, so that a log density is always finite.
pub(super) const MAX_SQUARED_DISTANCE: f64 = 1e300;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct MixtureShape {
    /// Components, live or dormant. A slot's index is its component's id.
    pub(super) slots: usize,
    pub(super) dimensions: usize,
    pub(super) covariance: Covariance,
}

/// A dormant component has the weight 0, and remembers where it was.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct MixtureModel {
    pub(super) shape: MixtureShape,
    /// Each component's weight, padded with zeros to whole vectors.
    pub(super) weights: Vec<f64>,
    /// A slot that was never used has infinite means.
    pub(super) means: Slotted,
    /// Each covariance's lower triangular root `L`, with `1 / L[j][j]` on the diagonal.
    pub(super) factors: Slotted,
    /// The log of each weighted density at its own mean, padded likewise.
    pub(super) log_peaks: Vec<f64>,
}

impl MixtureModel {
    /// Leaves every slot unused.
    pub(super) fn reset(&mut self, shape: MixtureShape) {
        let MixtureShape { slots, dimensions: d, .. } = shape;
        self.shape = shape;
        self.means.reset(slots, d, f64::INFINITY);
        self.factors.reset(slots, lower(d, 0), 1.0);
        for list in [&mut self.weights, &mut self.log_peaks] {
            list.clear();
            list.resize(padded(slots), 0.0);
        }
    }

    pub(super) fn copy_from(&mut self, other: &Self) {
        self.reset(other.shape);
        for slot in 0..other.shape.slots {
            self.copy_slot(slot, other, slot);
        }
    }

    pub(super) fn copy_slot(&mut self, slot: usize, other: &Self, from: usize) {
        self.weights[slot] = other.weights[from];
        self.log_peaks[slot] = other.log_peaks[from];
        self.means.set_slot(slot, other.means.slot(from));
        self.factors.set_slot(slot, other.factors.slot(from));
    }

    pub(super) fn live(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.shape.slots).filter(|&slot| self.weights[slot] > 0.0)
    }

    pub(super) fn dormant(&self) -> impl Iterator<Item = usize> {
        (0..self.shape.slots).filter(|&slot| self.weights[slot] == 0.0)
    }

    /// An entry of the lower triangular `L`, where `L Lᵀ` is the covariance.
    pub(super) fn root(&self, slot: usize, row: usize, column: usize) -> f64 {
        let entry = self.factors[(slot, lower(row, column))];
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
}
