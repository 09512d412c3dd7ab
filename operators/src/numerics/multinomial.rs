//! Weighted multinomial logistic regression by Newton's method.
//!
//! The fit minimises `-Σ wᵢ ln p(yᵢ | xᵢ) + λ/2 Σₖ |βₖ - β̄|²`, where `βₖ` are class `k`'s slopes and
//! `β̄` their mean. The last class has all its coefficients at 0, which changes no probability.

use super::cholesky::{self, inner};
use super::gram::{Columns, weighted_gram};
use super::lanes::*;

/// Separated classes gain about one unit of log odds in each step, and rounding hides the 36th.
const MAX_STEPS: usize = 30;
/// The most times that a step which raises the loss is halved.
const MAX_HALVINGS: usize = 60;
/// A step that moves the log odds by less than this leaves an error of about its square.
const STEP_TOLERANCE: f64 = 1e-5;
/// A column that keeps less than this share of its curvature beside the earlier ones is noise.
const COLLINEAR_RATIO: f64 = 1e-11;

/// Records in columns of whole vectors. The padding has no weight.
#[derive(Clone, Copy)]
pub(crate) struct LabeledDesign<'a> {
    /// The predictors, of which the first is all ones.
    pub(crate) columns: Columns<'a>,
    pub(crate) weights: &'a [f64],
    /// Each record's class, from 0.
    pub(crate) labels: &'a [f64],
    /// Each class's total weight, which is positive. There are at least two.
    pub(crate) totals: &'a [f64],
}

/// Buffers for repeated fits.
#[derive(Default)]
pub(crate) struct Multinomial {
    /// Each class's intercept and slopes, end to end, without the last class.
    coefficients: Vec<f64>,
    /// The gradient, and then the step.
    step: Vec<f64>,
    hessian: Vec<f64>,
    diagonal: Vec<f64>,
    /// The coefficients that the data cannot determine, which stay 0.
    aliased: Vec<bool>,
    /// Each column's typical size.
    sizes: Vec<f64>,
    /// A column for each class but the last.
    probabilities: Vec<f64>,
    terms: Vec<f64>,
    gram: Vec<f64>,
}

impl Multinomial {
    /// Each class's log odds against the last, at a `row` that starts with 1.
    pub(crate) fn log_odds(&self, row: &[f64]) -> impl Iterator<Item = f64> {
        self.coefficients.chunks_exact(row.len()).map(|own| inner(own, row)).chain([0.0])
    }

    /// Fits, and tells whether there is a minimum. Without a penalty, separated classes have none.
    pub(crate) fn fit(&mut self, design: LabeledDesign<'_>, penalty: f64) -> bool {
        let width = design.columns.width();
        let total: f64 = design.totals.iter().sum();
        let (last, others) = design.totals.split_last().expect("there are classes");
        self.coefficients.clear();
        for own in others {
            self.coefficients.extend((0..width).map(|j| if j == 0 { (own / last).ln() } else { 0.0 }));
        }
        self.aliased.clear();
        let mut loss = self.evaluate(design, penalty);
        for _ in 0..MAX_STEPS {
            self.differentiate(design, penalty);
            if !self.solve(width) && penalty == 0.0 {
                return false;
            }
            for (own, step) in self.coefficients.iter_mut().zip(&self.step) {
                *own += step;
            }
            if self
                .step
                .iter()
                .zip(self.sizes.iter().cycle())
                .all(|(step, size)| step.abs() * size < STEP_TOLERANCE)
            {
                return true;
            }
            let bound = loss + 1e-12 * total;
            for _ in 0..MAX_HALVINGS {
                loss = self.evaluate(design, penalty);
                if loss <= bound {
                    break;
                }
                for (own, step) in self.coefficients.iter_mut().zip(&mut self.step) {
                    *step *= 0.5;
                    *own -= *step;
                }
            }
        }
        penalty > 0.0
    }

    /// A slope less the mean of its like over all classes; 0 for an intercept.
    fn centred(&self, index: usize, width: usize) -> f64 {
        let (column, classes) = (index % width, self.coefficients.len() / width + 1);
        let mean = self.coefficients[column..].iter().step_by(width).sum::<f64>() / classes as f64;
        if column == 0 { 0.0 } else { self.coefficients[index] - mean }
    }

    /// Fills the probabilities, and returns the loss.
    fn evaluate(
        &mut self,
        LabeledDesign { columns, weights, labels, totals }: LabeledDesign<'_>,
        penalty: f64,
    ) -> f64 {
        let (len, width) = (weights.len(), columns.width());
        self.probabilities.resize((totals.len() - 1) * len, 0.0);
        let Self { probabilities, coefficients, .. } = self;
        let loss = vectorized!(simd => {
            for (odds, own) in probabilities.chunks_exact_mut(len).zip(coefficients.chunks_exact(width)) {
                odds.fill(own[0]);
                for (column, &slope) in own.iter().enumerate().skip(1) {
                    for (odds, x) in odds.chunks_exact_mut(LANES).zip(columns.column(column, len).chunks_exact(LANES)) {
                        Lanes::from_slice(simd, x).mul_add(slope, Lanes::from_slice(simd, odds)).store_slice(odds);
                    }
                }
            }
            let zero = splat(simd, 0.0);
            let mut loss = zero;
            for at in (0..len).step_by(LANES) {
                let cells = (at..probabilities.len()).step_by(len);
                let label = load(simd, labels, at, 0.0);
                // The greatest log odds, and those of the record's own class.
                let (mut top, mut own) = (zero, zero);
                for (class, cell) in cells.clone().enumerate() {
                    let odds = load(simd, probabilities, cell, 0.0);
                    top = top.max(odds);
                    own = label.simd_eq(class as f64).select(odds, own);
                }
                let mut sum = exp(simd, -top);
                for cell in cells.clone() {
                    let odds = exp(simd, load(simd, probabilities, cell, 0.0) - top);
                    store(odds, probabilities, cell);
                    sum += odds;
                }
                for cell in cells {
                    store(load(simd, probabilities, cell, 0.0) / sum, probabilities, cell);
                }
                loss = load(simd, weights, at, 0.0).mul_add(top - own + ln(simd, sum), loss);
            }
            loss.reduce_sum()
        });
        let squares =
            self.coefficients.iter().enumerate().map(|(index, own)| own * self.centred(index, width));
        loss + 0.5 * penalty * squares.sum::<f64>()
    }

    /// Minus the gradient, and the lower triangle of the Hessian.
    fn differentiate(
        &mut self,
        LabeledDesign { columns, weights, labels, totals }: LabeledDesign<'_>,
        penalty: f64,
    ) {
        let (len, width, size) = (weights.len(), columns.width(), self.coefficients.len());
        self.hessian.resize(size * size, 0.0);
        self.gram.resize(width * width, 0.0);
        self.terms.resize(len, 0.0);
        self.step.clear();
        for (class, own) in self.probabilities.chunks_exact(len).enumerate() {
            for (((term, weight), label), p) in self.terms.iter_mut().zip(weights).zip(labels).zip(own) {
                *term = weight * (f64::from(*label == class as f64) - p);
            }
            for column in 0..width {
                let pull = penalty * self.centred(class * width + column, width);
                self.step.push(dot(&self.terms, columns.column(column, len)) - pull);
            }
            for (other, theirs) in self.probabilities.chunks_exact(len).enumerate().take(class + 1) {
                let same = f64::from(other == class);
                for (((term, weight), p), q) in self.terms.iter_mut().zip(weights).zip(own).zip(theirs) {
                    *term = weight * p * (same - q);
                }
                weighted_gram(columns, &self.terms, &mut self.gram);
                if self.aliased.is_empty() && class == 0 {
                    self.sizes.clear();
                    self.sizes
                        .extend(self.gram.iter().step_by(width + 1).map(|sum| (sum / self.gram[0]).sqrt()));
                }
                for (column, row) in self.gram.chunks_exact(width).enumerate() {
                    let block = &mut self.hessian[(class * width + column) * size + other * width..][..width];
                    block.copy_from_slice(row);
                    block[column] +=
                        if column == 0 { 0.0 } else { penalty * (same - 1.0 / totals.len() as f64) };
                }
            }
        }
    }

    /// Turns the gradient into the step. Tells whether the likelihood has kept its curvature in
    /// every direction that had some at the start.
    fn solve(&mut self, width: usize) -> bool {
        let size = self.step.len();
        let is_first_step = self.aliased.is_empty();
        let mut curved = true;
        self.diagonal.clear();
        self.diagonal.extend(self.hessian.iter().step_by(size + 1));
        cholesky::factor(&mut self.hessian, size, |index, pivot| {
            let sound = pivot > COLLINEAR_RATIO * self.diagonal[index];
            if is_first_step {
                self.aliased.push(if index < width { !sound } else { self.aliased[index % width] });
            }
            curved &= sound || self.aliased[index];
            if sound && !self.aliased[index] { pivot } else { f64::INFINITY }
        });
        cholesky::solve_lower(&self.hessian, size, &mut self.step);
        cholesky::solve_upper(&self.hessian, size, &mut self.step);
        curved
    }
}
