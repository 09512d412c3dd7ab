//! A local generalised linear model, by Newton's method with step halving.
//!
//! Where the records are separated the likelihood has no maximum, and the steps never shrink. The
//! fit is then made again with one more record's worth of weight, whose response is ½, spread over
//! the neighbourhood. Every response then lies inside its range, so there is a maximum.

use super::polynomial::squares;
use super::{Detail, LocalFit, LocalSolver};
use crate::estimators::smooth::family::Family;
use crate::numerics::lanes::*;
use crate::{Smooth, limits};

const MAX_ITERATIONS: usize = 25;
const MAX_HALVINGS: usize = 20;
/// Newton's method squares its error, so after a step of this size in the link the rest is rounding.
const STEP_TOLERANCE: f64 = 1e-6;

#[derive(Default)]
pub(super) struct NewtonBuffers {
    step: Vec<f64>,
    /// The polynomial at each row.
    links: Vec<f64>,
}

impl LocalSolver {
    /// Fits the loaded design. `None` if the point is so far out that a rate passes every limit.
    pub(super) fn maximize(&mut self, family: Family, detail: Detail) -> Option<LocalFit> {
        let separated = !self.newton(family);
        if separated {
            let weights = &self.design.weights;
            // Kernel weights count as so many records: (Σ kw)² / Σ k²w.
            let total: f64 = weights.iter().sum();
            let share = 1.0 / (1.0 + total / dot(weights, &self.design.kernel) * total);
            for y in &mut self.design.y {
                *y += share * (0.5 - *y);
            }
            self.newton(family);
        }
        // The weights of the last step are those from before it.
        if detail >= Detail::Spread {
            self.linearize(family);
            self.solver.fit(self.design.columns(), &self.weights);
        }
        let fit = self.influence(detail);
        let estimate = family.mean(self.linear_predictor());
        let slope = family.variance(estimate);
        (estimate <= limits::MAGNITUDE).then_some(LocalFit {
            estimate,
            leverage: fit.leverage * slope,
            spread: fit.spread * slope * slope,
            noise: Some(1.0),
            status: if separated { Smooth::SEPARATED } else { fit.status },
        })
    }

    /// Starts from the local mean, and tells whether it converged.
    fn newton(&mut self, family: Family) -> bool {
        let total: f64 = self.design.weights.iter().sum();
        let start = family.link(dot(&self.design.weights, &self.design.y) / total);
        self.coefficients.clear();
        self.coefficients.resize(self.design.terms(), 0.0);
        if !start.is_finite() {
            return false;
        }
        self.coefficients[0] = start;
        let mut best = self.linearize(family);
        for _ in 0..MAX_ITERATIONS {
            self.solver.fit(self.design.columns(), &self.weights).clone_into(&mut self.likelihood.step);
            self.design.evaluate(&self.likelihood.step, &mut self.values);
            self.advance(1.0);
            if squares(&self.values, &self.design.weights, None) <= STEP_TOLERANCE * STEP_TOLERANCE * total {
                return true;
            }
            let mut share = 1.0;
            for halving in 0.. {
                let reached = self.linearize(family);
                if reached >= best - 1e-11 * (best.abs() + total) {
                    best = reached;
                    break;
                }
                if halving == MAX_HALVINGS {
                    self.advance(-share);
                    return false;
                }
                share /= 2.0;
                self.advance(-share);
            }
        }
        false
    }

    fn advance(&mut self, share: f64) {
        for (coefficient, step) in self.coefficients.iter_mut().zip(&self.likelihood.step) {
            *coefficient += share * step;
        }
    }

    /// Sets the weights and the target of Newton's next step, and returns the log likelihood.
    fn linearize(&mut self, family: Family) -> f64 {
        let Self { design, coefficients, weights, values, likelihood: NewtonBuffers { links, .. }, .. } =
            self;
        design.evaluate(coefficients, links);
        weights.resize(links.len(), 0.0);
        values.resize(links.len(), 0.0);
        let sum = vectorized!(simd => {
            let mut sum = splat(simd, 0.0);
            for at in (0..links.len()).step_by(LANES) {
                let weight = load(simd, &design.weights, at, 0.0);
                let [log_likelihood, residual, variance] =
                    family.expand(simd, load(simd, links, at, 0.0), load(simd, &design.y, at, 0.0));
                sum = weight.mul_add(log_likelihood, sum);
                store(weight * variance, weights, at);
                store(residual / variance, values, at);
            }
            sum.reduce_sum()
        });
        design.target().0.copy_from_slice(values);
        sum
    }
}
