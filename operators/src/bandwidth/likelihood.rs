//! Likelihood cross-validation: the widths that maximise `Σᵢ wᵢ ln f₋ᵢ(xᵢ)`, where `f₋ᵢ` is the
//! Gaussian kernel density of all the other records.
//!
//! Each `f₋ᵢ` is a mixture, so EM climbs that sum: `hⱼ² ← Σᵢ wᵢ Σₖ rᵢₖ (xᵢⱼ - xₖⱼ)²`, with `rᵢₖ`
//! the responsibility of record `k` for record `i`. A pass costs O(records² · columns).

use super::Bandwidth;
use super::subsample::{SampledColumn, Subsample};
use crate::numerics::fixed_point::fixed_point;
use crate::numerics::lanes::*;

/// A squared offset is capped here, so that a responsibility of 0 never meets an infinity.
const MAX_SQUARED_OFFSET: f64 = 1e200;

/// The maximum that lies uphill from Scott's rule.
pub(super) fn widths(subsample: &Subsample, columns: &[&SampledColumn], tolerance: f64) -> Vec<f64> {
    let factor = Bandwidth::Scott.factor(subsample.records, columns.len());
    let width = |column: &SampledColumn, log: f64| column.deviation * factor * log.exp();
    let floors = Vec::from_iter(columns.iter().map(|column| (column.floor / width(column, 0.0)).ln()));
    let logs = fixed_point(&floors, tolerance, |logs| {
        let axes =
            columns.iter().zip(&*logs).map(|(column, &log)| (&column.values[..], 1.0 / width(column, log)));
        let squares = mean_squares(&Vec::from_iter(axes), &subsample.shares);
        for (log, square) in logs.iter_mut().zip(squares) {
            *log += 0.5 * square.ln();
        }
    });
    columns.iter().zip(logs).map(|(column, log)| width(column, log)).collect()
}

/// `Σᵢ wᵢ Σₖ rᵢₖ (xᵢⱼ - xₖⱼ)² / hⱼ²` for each of the `axes`: its values, and one over its width.
fn mean_squares(axes: &[(&[f64], f64)], shares: &[f64]) -> Vec<f64> {
    let mut sums = vec![0.0; axes.len()];
    // For one record, its squared distance to each other record, and then that record's responsibility.
    let mut terms = vec![0.0; padded(shares.len())];
    vectorized!(simd => {
        for (own, share) in shares.iter().enumerate() {
            terms[..shares.len()].fill(0.0);
            terms[shares.len()..].fill(f64::INFINITY);
            terms[own] = f64::INFINITY;
            let mut nearest = splat(simd, 0.0);
            for &axis in axes {
                nearest = splat(simd, f64::INFINITY);
                for (at, terms) in (0..).step_by(LANES).zip(terms.chunks_exact_mut(LANES)) {
                    let distances = Lanes::from_slice(simd, terms) + squares(simd, axis, own, at);
                    distances.store_slice(terms);
                    nearest = nearest.min(distances);
                }
            }
            // Measured from the nearest record, the terms cannot all underflow.
            let nearest = nearest.reduce_min();
            let mut total = splat(simd, 0.0);
            for (at, terms) in (0..).step_by(LANES).zip(terms.chunks_exact_mut(LANES)) {
                let masses = exp(simd, (Lanes::from_slice(simd, terms) - nearest) * -0.5) * load(simd, shares, at, 0.0);
                masses.store_slice(terms);
                total += masses;
            }
            for (sum, &axis) in sums.iter_mut().zip(axes) {
                let mut weighted = splat(simd, 0.0);
                for (at, terms) in (0..).step_by(LANES).zip(terms.chunks_exact(LANES)) {
                    weighted = squares(simd, axis, own, at).mul_add(Lanes::from_slice(simd, terms), weighted);
                }
                *sum += share * (weighted.reduce_sum() / total.reduce_sum());
            }
        }
    });
    sums
}

/// The squared offsets, in widths, from record `own` to the eight from `at`.
#[inline(always)]
fn squares<S: Simd>(simd: S, (values, scale): (&[f64], f64), own: usize, at: usize) -> Lanes<S> {
    let offset = (load(simd, values, at, values[own]) - values[own]) * scale;
    (offset * offset).min(MAX_SQUARED_OFFSET)
}
