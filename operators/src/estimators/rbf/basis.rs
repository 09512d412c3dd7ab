//! The basis functions, and their values at a point.

use serde::{Deserialize, Serialize};

use crate::Kernel;
use crate::numerics::cholesky::inner;
use crate::numerics::lanes::*;

#[derive(Clone, Copy, Debug)]
pub(super) struct BasisShape {
    pub(super) kernel: Kernel,
    pub(super) renormalize: bool,
}

/// A function's bandwidth along an axis is its width times the axis's unit.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Basis {
    /// A column for each predictor.
    pub(super) centres: Vec<Vec<f64>>,
    pub(super) widths: Vec<f64>,
    pub(super) units: Vec<f64>,
}

/// The basis at one point.
#[derive(Default)]
pub(super) struct Activations {
    /// A 1 for the intercept, and then each function's value.
    pub(super) values: Vec<f64>,
    /// The squared distance to each centre in its bandwidths, and the least of them.
    pub(super) distances: Vec<f64>,
    pub(super) nearest: f64,
    /// The sum of the kernels. It is 0 only if a compact kernel reaches no centre.
    pub(super) total: f64,
}

impl Activations {
    #[inline]
    pub(super) fn value(&self, coefficients: &[f64]) -> f64 {
        coefficients[0] + inner(&self.values[1..], &coefficients[1..])
    }
}

impl Basis {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.widths.len()
    }

    pub(super) fn activate(&self, shape: BasisShape, point: &[f64], out: &mut Activations) {
        let Activations { values, distances, nearest, total } = out;
        distances.resize(padded(self.len()), 0.0);
        values.resize(1 + distances.len(), 0.0);
        values[0] = 1.0;
        vectorized!(simd => {
            let mut least = splat(simd, f64::MAX);
            for at in (0..self.len()).step_by(LANES) {
                let mut squared = splat(simd, 0.0);
                for ((centres, unit), &x) in self.centres.iter().zip(&self.units).zip(point) {
                    let offset = (load(simd, centres, at, f64::INFINITY) - x) * unit.recip();
                    squared = offset.mul_add(offset, squared);
                }
                let width = load(simd, &self.widths, at, 1.0);
                squared /= width * width;
                store(squared, distances, at);
                least = least.min(squared);
            }
            *nearest = least.reduce_min();
            // Only the ratios of renormalised Gaussians matter, and those need not underflow.
            let shift = if shape.renormalize && shape.kernel == Kernel::Gaussian { *nearest } else { 0.0 };
            let mut sum = splat(simd, 0.0);
            for at in (0..self.len()).step_by(LANES) {
                let profile = shape.kernel.profile(simd, load(simd, distances, at, 0.0) - shift);
                store(profile, values, 1 + at);
                sum += profile;
            }
            *total = sum.reduce_sum();
        });
        values.truncate(1 + self.len());
        if shape.kernel == Kernel::Gaussian {
            *total = total.max(f64::MIN_POSITIVE);
        }
        if shape.renormalize && *total > 0.0 {
            let share = total.recip();
            for value in &mut values[1..] {
                *value *= share;
            }
        }
    }
}
