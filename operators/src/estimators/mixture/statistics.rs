//! The sufficient statistics of each component.

use serde::{Deserialize, Serialize};

use super::model::Model;
use crate::bandwidth::CANCELLED;

/// For each component, `Σ m z zᵀ` with `z = (1, x - anchor)`, where `m` is the share of a
/// record's weight that the component took. The anchor is near the mean, which saves digits.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Statistics {
    dimensions: usize,
    anchors: Vec<f64>,
    /// Square matrices of side `dimensions + 1`, of which the lower triangles count.
    sums: Vec<f64>,
    /// The largest that each diagonal entry has been.
    peaks: Vec<f64>,
}

impl Statistics {
    /// No records yet, and anchors at the model's means.
    pub(super) fn reset(&mut self, model: &Model) {
        let (slots, side) = (model.shape.slots, model.shape.dimensions + 1);
        self.dimensions = side - 1;
        self.anchors.resize(slots * self.dimensions, 0.0);
        self.sums.resize(slots * side * side, 0.0);
        self.peaks.resize(slots * side, 0.0);
        (0..slots).for_each(|slot| self.restart(slot, model.mean(slot)));
    }

    /// Empties one component and anchors it.
    pub(super) fn restart(&mut self, slot: usize, anchor: &[f64]) {
        let side = self.dimensions + 1;
        self.anchors[slot * anchor.len()..][..anchor.len()].copy_from_slice(anchor);
        self.sums[slot * side * side..][..side * side].fill(0.0);
        self.peaks[slot * side..][..side].fill(0.0);
    }

    /// Adds a point, or with a negative mass takes it out.
    #[inline]
    pub(super) fn add(&mut self, slot: usize, point: &[f64], mass: f64) {
        if mass == 0.0 {
            return;
        }
        let side = self.dimensions + 1;
        let offsets = point.iter().zip(&self.anchors[slot * point.len()..]).map(|(x, anchor)| x - anchor);
        let (first, rows) = self.sums[slot * side * side..][..side * side].split_at_mut(side);
        first[0] += mass;
        for (a, (row, offset)) in rows.chunks_exact_mut(side).zip(offsets.clone()).enumerate() {
            let weighted = mass * offset;
            row[0] += weighted;
            row[1..=a + 1]
                .iter_mut()
                .zip(offsets.clone())
                .for_each(|(sum, offset)| *sum += weighted * offset);
        }
        self.note_peaks(slot);
    }

    /// Adds the weighted Gram matrix of many `z`.
    pub(super) fn add_gram(&mut self, slot: usize, gram: &[f64]) {
        self.sums[slot * gram.len()..].iter_mut().zip(gram).for_each(|(sum, term)| *sum += term);
        self.note_peaks(slot);
    }

    #[inline]
    fn note_peaks(&mut self, slot: usize) {
        let side = self.dimensions + 1;
        for j in 0..side {
            self.peaks[slot * side + j] = self.peaks[slot * side + j].max(self.sum(slot, j, j));
        }
    }

    #[inline]
    fn sum(&self, slot: usize, row: usize, column: usize) -> f64 {
        let side = self.dimensions + 1;
        self.sums[(slot * side + row) * side + column]
    }

    #[inline]
    pub(super) fn mass(&self, slot: usize) -> f64 {
        self.sum(slot, 0, 0)
    }

    #[inline]
    pub(super) fn mean(&self, slot: usize, mean: &mut [f64]) {
        for (j, mean) in mean.iter_mut().enumerate() {
            *mean = self.anchors[slot * self.dimensions + j] + self.sum(slot, j + 1, 0) / self.mass(slot);
        }
    }

    /// `Σ m (x[a] - mean[a]) (x[b] - mean[b])`, for `a >= b`.
    #[inline]
    pub(super) fn scatter(&self, slot: usize, a: usize, b: usize) -> f64 {
        self.sum(slot, a + 1, b + 1) - self.sum(slot, a + 1, 0) * (self.sum(slot, b + 1, 0) / self.mass(slot))
    }

    /// Whether a removal, or a mean far from its anchor, has cost too many digits.
    pub(super) fn cancelled(&self, floors: &[f64]) -> bool {
        self.peaks.chunks_exact(self.dimensions + 1).enumerate().any(|(slot, peaks)| {
            let mass = self.mass(slot);
            let lost = |j: usize| self.scatter(slot, j, j).max(mass * floors[j]) < CANCELLED * peaks[j + 1];
            peaks[0] > 0.0 && (mass < CANCELLED * peaks[0] || (0..self.dimensions).any(lost))
        })
    }
}
