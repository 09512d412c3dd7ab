//! The normal equations of a network's coefficients, with a ridge on all but the intercept.

use serde::{Deserialize, Serialize};

use super::NetworkBuffers;
use super::basis::{Activations, Basis, BasisShape};
use crate::bandwidth::Sum;
use crate::numerics::cholesky::{factor, inner, solve_lower, solve_upper};
use crate::numerics::gram::{Columns, weighted_gram};
use crate::numerics::lanes::padded;
use crate::regression::RegressionData;

/// A function that keeps less than this share of the window's weight, once the earlier ones are
/// projected out, is lost in the rounding of the sums. Its coefficient is 0.
const COLLINEAR_RATIO: f64 = 1e-12;
/// The records in a [`Block`].
const BLOCK: usize = 256;

#[derive(Serialize, Deserialize)]
pub(super) struct Equations {
    /// The lower triangle of `Σ w z zᵀ`, where `z` is the activations and then the response.
    gram: Vec<f64>,
    size: usize,
    /// Responses are measured from this.
    level: f64,
    /// The mean weight of a record.
    unit: f64,
    /// `Σ w`.
    weight: Sum,
    /// `Σ w (y - level)²`.
    scatter: Sum,
}

impl Equations {
    pub(super) fn new(
        basis: &Basis,
        shape: BasisShape,
        frame: RegressionData<'_>,
        buffers: &mut NetworkBuffers,
    ) -> Self {
        let NetworkBuffers { activations, point, block, .. } = buffers;
        let size = basis.len() + 2;
        let level = frame.mean(frame.y);
        let gram = block.gram(frame, size, |record, row| {
            frame.gather(record, point);
            basis.activate(shape, point, activations);
            row[..size - 1].copy_from_slice(&activations.values);
            row[size - 1] = frame.y[record] - level;
        });
        let mut weight = Sum::default();
        weight.add(gram[0]);
        let mut scatter = Sum::default();
        scatter.add(gram[size * size - 1]);
        Self { unit: gram[0] / frame.len() as f64, gram, size, level, weight, scatter }
    }

    /// Adds a record, or with a negative weight takes it out. The response is appended to the activations.
    #[inline]
    pub(super) fn add(&mut self, Activations { values, .. }: &mut Activations, y: f64, weight: f64) {
        values.push(y - self.level);
        for (index, row) in self.gram.chunks_exact_mut(self.size).enumerate() {
            let weighted = weight * values[index];
            for (sum, value) in row.iter_mut().zip(&values[..=index]) {
                *sum += weighted * value;
            }
        }
        self.weight.add(weight);
        self.scatter.add(weight * (y - self.level).powi(2));
    }

    /// Whether a record that has left took most of the sums' digits with it.
    pub(super) fn is_cancelled(&self) -> bool {
        self.weight.has_lost_precision(self.weight.value)
            || self.scatter.has_lost_precision(self.scatter.value)
    }

    /// The penalty on a squared coefficient.
    pub(super) fn penalty(&self, ridge: f64) -> f64 {
        ridge * self.unit
    }

    /// The response's weighted squares about its mean.
    pub(super) fn scatter(&self) -> f64 {
        self.scatter.value
    }

    /// Finds the coefficients and the Cholesky factor, and returns the penalised sum of squares.
    pub(super) fn solve(&self, ridge: f64, cholesky: &mut Vec<f64>, coefficients: &mut Vec<f64>) -> f64 {
        let size = self.size;
        // The last pivot is what the basis leaves of the response's squares.
        let mut left = 0.0;
        cholesky.clone_from(&self.gram);
        factor(cholesky, size, |column, pivot| {
            left = pivot;
            let pivot = if column == 0 { pivot } else { pivot + self.penalty(ridge) };
            if column + 1 < size && pivot > COLLINEAR_RATIO * self.gram[0] { pivot } else { f64::INFINITY }
        });
        cholesky[(size - 1) * size..][..size - 1].clone_into(coefficients);
        solve_upper(cholesky, size, coefficients);
        coefficients[0] += self.level;
        left.max(0.0)
    }

    /// The trace of the hat matrix, from the factor that [`solve`](Self::solve) left.
    pub(super) fn degrees_of_freedom(&self, ridge: f64, cholesky: &[f64]) -> f64 {
        let mut column = vec![0.0; self.size - 1];
        let kept = (1..self.size - 1).filter(|index| cholesky[index * (self.size + 1)] > 0.0);
        let mut shares = 0.0;
        for index in kept {
            column.fill(0.0);
            column[index] = 1.0;
            shares += 1.0 - self.penalty(ridge) * leverage(cholesky, &mut column);
        }
        1.0 + shares
    }
}

/// `zᵀ G⁻¹ z`, for which it overwrites `z`.
pub(super) fn leverage(cholesky: &[f64], z: &mut [f64]) -> f64 {
    solve_lower(cholesky, z.len() + 1, z);
    inner(z, z)
}

/// Columns for a few records at a time, so that memory does not grow with the window.
#[derive(Default)]
pub(super) struct Block {
    data: Vec<f64>,
    weights: Vec<f64>,
}

impl Block {
    /// The weighted Gram matrix of the rows that `fill` makes for the frame's records.
    pub(super) fn gram(
        &mut self,
        frame: RegressionData<'_>,
        size: usize,
        mut fill: impl FnMut(usize, &mut [f64]),
    ) -> Vec<f64> {
        // Columns a power of two apart would share a few lines of the cache.
        const STRIDE: usize = BLOCK + 8;
        let starts = Vec::from_iter((0..size).map(|column| column * STRIDE));
        let mut total = vec![0.0; size * size];
        let mut part = vec![0.0; size * size];
        let mut row = vec![0.0; size];
        self.data.clear();
        self.data.resize(size * STRIDE, 0.0);
        for first in (0..frame.len()).step_by(BLOCK) {
            self.weights.clear();
            let data = &mut self.data[..];
            for (place, record) in (first..frame.len()).take(BLOCK).enumerate() {
                fill(record, &mut row);
                for (start, &value) in starts.iter().zip(&row) {
                    data[start + place] = value;
                }
                self.weights.push(frame.weight(record));
            }
            self.weights.resize(padded(self.weights.len()), 0.0);
            weighted_gram(Columns { data: &self.data, starts: &starts }, &self.weights, &mut part);
            for (total, part) in total.iter_mut().zip(&part) {
                *total += part;
            }
        }
        total
    }
}
