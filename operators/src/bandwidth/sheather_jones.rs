//! Sheather and Jones's plug-in width for one column, in the form that solves the equation
//! `h = (2√π n S(α h^(5/7)))^(-1/5)`.
//!
//! `S(g)` and `T(g)` estimate `∫ f″²` and `∫ f‴²` with a Gaussian of width `g`, and
//! `α = 1.357 (S(1.24 n^(-1/7)) / T(1.23 n^(-1/9)))^(1/7)`, all in robust deviations. Each estimate
//! costs O(records²).

use std::f64::consts::{PI, TAU};

use super::subsample::{SampledColumn, Subsample};
use crate::numerics::fixed_point::fixed_point;
use crate::numerics::lanes::*;

/// The Gaussian's fourth derivative, and minus its sixth, are itself times these polynomials in `t²`.
const FOURTH: [f64; 4] = [3.0, -6.0, 1.0, 0.0];
const SIXTH: [f64; 4] = [15.0, -45.0, 15.0, -1.0];

pub(super) fn width(subsample: &Subsample, column: &SampledColumn, tolerance: f64) -> f64 {
    let (n, unit) = (subsample.records, column.robust_deviation);
    let estimate = |polynomial, order: i32, width: f64| {
        let sum = pair_sum(&column.values, &subsample.shares, 1.0 / (width * unit), polynomial);
        sum * n / (n - 1.0) / (TAU.sqrt() * width.powi(order + 1))
    };
    let pilots =
        estimate(FOURTH, 4, 1.24 * n.powf(-1.0 / 7.0)) / estimate(SIXTH, 6, 1.23 * n.powf(-1.0 / 9.0));
    let alpha = 1.357 * pilots.powf(1.0 / 7.0);
    let start = n.powf(-0.2);
    let logs = fixed_point(&[(column.floor / (start * unit)).ln()], tolerance, |logs| {
        let curvature = estimate(FOURTH, 4, alpha * (start * logs[0].exp()).powf(5.0 / 7.0));
        logs[0] = -0.2 * (2.0 * PI.sqrt() * curvature).ln();
    });
    unit * start * logs[0].exp()
}

/// `Σᵢ Σₖ wᵢ wₖ polynomial(t²) exp(-t²/2)` for `t = (xᵢ - xₖ) · scale`, with `i = k` included.
fn pair_sum(values: &[f64], shares: &[f64], scale: f64, [c0, c1, c2, c3]: [f64; 4]) -> f64 {
    let mut total = 0.0;
    vectorized!(simd => {
        for (own, (&value, &share)) in values.iter().zip(shares).enumerate() {
            let mut sum = splat(simd, 0.0);
            for at in (own + 1..values.len()).step_by(LANES) {
                let offset = (load(simd, values, at, value) - value) * scale;
                // Far past where the Gaussian is 0, and short of where the polynomial overflows.
                let square = (offset * offset).min(1e4);
                let polynomial = square.mul_add(c3, c2).mul_add(square, c1).mul_add(square, c0);
                sum = (polynomial * exp(simd, square * -0.5)).mul_add(load(simd, shares, at, 0.0), sum);
            }
            total += share * (2.0 * sum.reduce_sum() + share * c0);
        }
    });
    total
}
