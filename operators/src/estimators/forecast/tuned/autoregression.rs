//! An autoregression on the whole window, and the path that it leads to.

use serde::{Deserialize, Serialize};

use super::columns::TARGET;
use super::design::LagDesign;
use super::features::{FeatureTable, Term};
use crate::numerics::cholesky;

/// A column that keeps less than this share of its squared length adds nothing to earlier ones.
pub(super) const COLLINEAR_SHARE: f64 = 1e-11;
/// Residuals this small on the working scale are rounding.
pub(super) const ROUNDING_ERROR: f64 = 1e-6;
/// The column of ones in a Gram matrix.
pub(super) const INTERCEPT: usize = 0;
/// The column of [`Term::LAST`] in a Gram matrix.
pub(super) const LEVEL: usize = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Autoregression {
    /// The regressors. [`Term::LAST`] comes first, if it is one of them.
    pub(super) terms: Vec<Term>,
    /// Whether the level's coefficients sum to 1, so that the fit is one of changes.
    pub(super) differenced: bool,
    /// Whether the intercept is held at 0.
    pub(super) driftless: bool,
    /// The intercept, then one for each term. Empty before the first fit.
    pub(super) coefficients: Vec<f64>,
}

impl Autoregression {
    /// Starts again, unfitted, with these `terms`.
    pub(super) fn reset(&mut self, terms: impl IntoIterator<Item = Term>) {
        self.terms.clear();
        self.terms.extend(terms);
        self.coefficients.clear();
        self.differenced = false;
        self.driftless = false;
    }

    pub(super) fn longest_lag(&self) -> usize {
        self.terms.iter().map(|term| term.lag).max().unwrap_or(0)
    }

    /// Fits by least squares at first, and from then on reweighs by the previous fit's residuals.
    pub(super) fn fit(&mut self, design: &mut LagDesign) {
        if design.choose(&self.terms) <= self.terms.len() && !self.coefficients.is_empty() {
            return;
        }
        if !self.coefficients.is_empty() {
            let typical = design.fill_residuals(&self.coefficients);
            design.discount(typical.max(ROUNDING_ERROR));
        }
        design.fill_gram();
        let gram = &mut design.gram;
        let size = self.terms.len() + 2;
        let anchored = self.terms.first() == Some(&Term::LAST);
        if anchored {
            subtract_last_value(gram, &self.terms);
        }
        // Until they are solved for, the coefficients' buffer holds each column's squared length.
        self.coefficients.clear();
        self.coefficients.extend(gram.iter().step_by(size + 1));
        let lengths = &self.coefficients;
        let total = gram[0];
        cholesky::factor(gram, size, |column, pivot| {
            let left_out = (column == INTERCEPT && self.driftless) || (column == LEVEL && self.differenced);
            if left_out || pivot <= COLLINEAR_SHARE * lengths[column].max(total) {
                f64::INFINITY
            } else {
                pivot
            }
        });
        self.coefficients.clear();
        self.coefficients.extend_from_slice(&gram[(size - 1) * size..][..size - 1]);
        cholesky::solve_upper(gram, size, &mut self.coefficients);
        if anchored {
            let others = self.terms.iter().zip(&self.coefficients[1..]).skip(1);
            let taken: f64 =
                others.filter(|(term, _)| term.has_level()).map(|(_, coefficient)| coefficient).sum();
            self.coefficients[1] += 1.0 - taken;
        }
    }

    /// The fitted value of the target at `slot`, which may be the one after the last.
    #[inline]
    pub(super) fn predict(&self, features: &FeatureTable, slot: usize) -> f64 {
        let products =
            self.terms.iter().zip(&self.coefficients[1..]).map(|(&term, b)| b * features.at(term, slot));
        self.coefficients[0] + products.sum::<f64>()
    }

    /// Fills `path` with the steps after the last slot, each from those before it.
    pub(super) fn extrapolate(&self, features: &FeatureTable, path: &mut [f64]) {
        path.fill(self.coefficients[0]);
        for (term, coefficient) in self.terms.iter().zip(&self.coefficients[1..]) {
            let known = features.slots.column(term.column).skip(features.len() - term.lag);
            for (index, step) in path.iter_mut().enumerate().take(term.lag) {
                *step += coefficient * known.get(index);
            }
            if term.column != TARGET {
                for (index, step) in path.iter_mut().enumerate().skip(term.lag) {
                    *step += coefficient * features.ahead(term.column, index + 1 - term.lag);
                }
            }
        }
        self.propagate(path);
    }

    /// Turns what is added at each step into its effect on the path, through the target's lags.
    pub(super) fn propagate(&self, path: &mut [f64]) {
        /// An explosive fit stops here, far outside any bounds on the forecast.
        const MAX_WORKING_VALUE: f64 = 1e12;
        for step in 1..path.len() {
            let mut value = path[step];
            // The latest lag comes last, so that the others need not wait for the previous step.
            for (term, coefficient) in self.terms.iter().zip(&self.coefficients[1..]).rev() {
                if term.column == TARGET && term.lag <= step {
                    value += coefficient * path[step - term.lag];
                }
            }
            path[step] = value.clamp(-MAX_WORKING_VALUE, MAX_WORKING_VALUE);
        }
    }
}

/// Rewrites the Gram matrix of the ones, `terms` and the target as if the last value, which is
/// the first term, had been subtracted from the target and from each other term with a level.
pub(super) fn subtract_last_value(gram: &mut [f64], terms: &[Term]) {
    let size = terms.len() + 2;
    let changed = || (2..size).filter(|column| terms.get(column - 1).is_none_or(|term| term.has_level()));
    for row in changed() {
        for column in 0..size {
            gram[row * size + column] -= gram[LEVEL * size + column];
        }
    }
    for row in gram.chunks_exact_mut(size) {
        for column in changed() {
            row[column] -= row[LEVEL];
        }
    }
}
