//! A local polynomial of any degree, in any variables, by weighted least squares.

use super::{Detail, LocalFit, LocalSolver, MIN_FREEDOM_RATIO};
use crate::numerics::cholesky::inner;
use crate::numerics::lanes::*;
use crate::{Smooth, Status};

impl LocalSolver {
    /// Fits the loaded design.
    pub(super) fn least_squares(&mut self, detail: Detail) -> LocalFit {
        let level = self.design.y[self.design.anchor];
        let (target, y) = self.design.target();
        for (target, y) in target.iter_mut().zip(y) {
            *target = y - level;
        }
        self.weights.clone_from(&self.design.weights);
        self.solver.fit(self.design.columns(), &self.weights).clone_into(&mut self.coefficients);
        let noise = if detail >= Detail::Noise { self.noise() } else { None };
        let estimate = level + self.linear_predictor();
        self.coefficients[0] += level;
        LocalFit { estimate, noise, ..self.influence(detail) }
    }

    /// The leverage, spread and status of the solver's latest fit, on the scale of the polynomial.
    pub(super) fn influence(&mut self, detail: Detail) -> LocalFit {
        self.dual.clone_from(&self.at_point);
        self.solver.solve(&mut self.dual);
        let mut spread = 0.0;
        if detail >= Detail::Spread {
            self.design.evaluate(&self.dual, &mut self.values);
            spread = squares(&self.values, &self.weights, Some(&self.design.kernel));
        }
        let status = if self.solver.rank() < self.design.terms() { Smooth::REDUCED } else { Status::OK };
        LocalFit {
            estimate: f64::NAN,
            leverage: inner(&self.dual, &self.at_point),
            spread,
            noise: None,
            status,
        }
    }

    /// `Σ kw r² / (Σ k - Σ k hᵢ)`, where `hᵢ` is a record's leverage in the local fit. It is unbiased
    /// if the polynomial is right.
    fn noise(&mut self) -> Option<f64> {
        let Self { design, solver, coefficients, dual, weights, values, neighborhood, .. } = self;
        let mut freedom = neighborhood.total;
        for term in 0..design.terms() {
            solver.orthonormal(term, dual);
            design.evaluate(dual, values);
            freedom -= squares(values, weights, Some(&design.kernel));
        }
        design.evaluate(coefficients, values);
        for (fitted, target) in values.iter_mut().zip(design.target().0) {
            *fitted -= *target;
        }
        (freedom > MIN_FREEDOM_RATIO * neighborhood.total).then(|| squares(values, weights, None) / freedom)
    }
}

/// `Σ weight · factor · value²`, over whole vectors.
pub(super) fn squares(values: &[f64], weights: &[f64], factors: Option<&[f64]>) -> f64 {
    vectorized!(simd => {
        let mut sum = splat(simd, 0.0);
        for at in (0..values.len()).step_by(LANES) {
            let value = load(simd, values, at, 0.0);
            let other = match factors {
                Some(factors) => value * load(simd, factors, at, 0.0),
                None => value,
            };
            sum = (value * load(simd, weights, at, 0.0)).mul_add(other, sum);
        }
        sum.reduce_sum()
    })
}
