//! Kalman's filter for the coefficients of several targets that share their rows and their noise.
//!
//! For a row `x`, the covariance `P` and the noise `r`, the gain is `P x / (xᵀ P x + r)`. A step costs O(coefficients²).

use serde::{Deserialize, Serialize};

use super::basis::Row;
use crate::numerics::lanes::*;

/// An error of more standard deviations than this counts as one of that size, as in Huber's loss.
const MAX_DEVIATIONS: f64 = 2.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Kalman {
    /// The lower triangle of `P`, row by row.
    covariance: Vec<f64>,
    /// The coefficients of each target.
    pub(super) coefficients: Vec<Vec<f64>>,
}

pub(super) fn predict(coefficients: &[f64], row: &Row) -> f64 {
    row.iter().map(|&(index, value)| coefficients[index] * value).sum()
}

fn row_start(row: usize) -> usize {
    row * (row + 1) / 2
}

impl Kalman {
    /// A filter of so many `targets` and `coefficients`, with the lower triangle of their prior `covariance`.
    pub(super) fn new(covariance: Vec<f64>, coefficients: usize, targets: usize) -> Self {
        Self { covariance, coefficients: vec![vec![0.0; coefficients]; targets] }
    }

    /// Lets the first coefficients wander. Two that lie `d` apart do so with the covariance `level + shape · correlations[d]`.
    pub(super) fn drift(&mut self, level: f64, shape: f64, correlations: &[f64]) {
        for row in 0..correlations.len() {
            let cells = &mut self.covariance[row_start(row)..=row_start(row) + row];
            for (cell, correlation) in cells.iter_mut().rev().zip(correlations) {
                *cell += level + shape * correlation;
            }
        }
    }

    /// Learns a `row` on which the targets were missed by these `errors`. The error of the `leading` one tells how far
    /// to trust it.
    pub(super) fn learn(
        &mut self,
        row: &Row,
        errors: &[f64],
        leading: usize,
        noise: f64,
        spread: &mut Vec<f64>,
    ) {
        let size = self.coefficients[0].len();
        spread.clear();
        spread.resize(size, 0.0);
        for &(index, value) in row {
            add_multiple(&mut spread[..index], &self.covariance[row_start(index)..], value);
            let mut at = row_start(index) + index;
            for (later, sum) in spread.iter_mut().enumerate().skip(index) {
                *sum += value * self.covariance[at];
                at += later + 1;
            }
        }
        let variance = predict(spread, row).max(0.0) + noise;
        let variance = variance * (errors[leading].abs() / variance.sqrt() / MAX_DEVIATIONS).max(1.0);
        for (coefficients, error) in self.coefficients.iter_mut().zip(errors) {
            add_multiple(coefficients, spread, error / variance);
        }
        let covariance = &mut self.covariance;
        vectorized!(simd => {
            for row in 0..size {
                let cells = &mut covariance[row_start(row)..=row_start(row) + row];
                add_multiple_with(simd, cells, spread, -spread[row] / variance);
            }
        });
    }
}

/// Adds `factor` times the first of the `terms` to the `sums`.
fn add_multiple(sums: &mut [f64], terms: &[f64], factor: f64) {
    vectorized!(simd => add_multiple_with(simd, sums, terms, factor));
}

#[inline(always)]
fn add_multiple_with<S: Simd>(simd: S, sums: &mut [f64], terms: &[f64], factor: f64) {
    let (whole, rest) = sums.as_chunks_mut::<LANES>();
    let (whole_terms, _) = terms.as_chunks::<LANES>();
    for (sums, terms) in whole.iter_mut().zip(whole_terms) {
        Lanes::from_slice(simd, terms).mul_add(factor, Lanes::from_slice(simd, sums)).store_slice(sums);
    }
    for (sum, term) in rest.iter_mut().zip(&terms[whole.len() * LANES..]) {
        *sum += factor * term;
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};

    use super::*;

    #[test]
    fn without_drift_it_is_ridge_regression() {
        const SIZE: usize = 19;
        let design = DMatrix::from_fn(60, SIZE, |row, column| {
            ((row * 7 + column * column * 3 + row * column) % 5) as f64 / 4.0
        });
        let targets = DVector::from_fn(60, |row, _| (row as f64).sin());
        let identity = (0..SIZE).flat_map(|row| (0..=row).map(move |column| f64::from(row == column)));
        let mut filter = Kalman::new(identity.collect(), SIZE, 1);
        for (cells, target) in design.row_iter().zip(&targets) {
            let row = Row::from_iter(cells.iter().copied().enumerate().filter(|&(_, value)| value != 0.0));
            let error = target - predict(&filter.coefficients[0], &row);
            filter.learn(&row, &[error], 0, 4.0, &mut Vec::new());
        }
        let gram = design.transpose() * &design + 4.0 * DMatrix::<f64>::identity(SIZE, SIZE);
        let ridge = gram.cholesky().unwrap().solve(&(design.transpose() * targets));
        assert!((ridge - DVector::from_vec(filter.coefficients.remove(0))).amax() < 1e-10);
    }
}
