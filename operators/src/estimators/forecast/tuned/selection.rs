//! Which terms an autoregression keeps, by backward elimination.
//!
//! The search starts from all candidates, because seasonal lags often help only in pairs. The term whose
//! loss raises `n ln RSS` least goes, for as long as that is less than a penalty. Terms are taken
//! as differences from the last value, so dropping that one's own term differences the series.

use super::autoregression::{
    Autoregression, COLLINEAR_SHARE, INTERCEPT, LEVEL, ROUNDING_ERROR, subtract_last_value,
};
use super::design::LagDesign;
use super::features::Term;

/// A random walk seems to revert to its mean far more often than a t-test allows (Dickey and
/// Fuller), and a wrong pull is costly many steps ahead. So the level needs four times the evidence.
const LEVEL_DISCOUNT: f64 = 0.25;

#[derive(Default)]
pub(super) struct BackwardElimination {
    /// The Gram matrix, swept on the columns that are in.
    swept: Vec<f64>,
    size: usize,
    /// Whether each column is in the regression.
    kept: Vec<bool>,
    pivot_row: Vec<f64>,
    /// For each term that was kept, the rise in `n ln RSS` that its loss would bring.
    pub(super) importance: Vec<f64>,
}

impl BackwardElimination {
    /// Reduces the terms of `model`, which start with [`Term::LAST`], to at most `most`.
    pub(super) fn prune(&mut self, model: &mut Autoregression, design: &mut LagDesign, most: usize) {
        let rows = design.choose(&model.terms) as f64;
        design.fill_gram();
        subtract_last_value(&mut design.gram, &model.terms);
        self.size = model.terms.len() + 2;
        self.swept.clone_from(&design.gram);
        self.kept.clear();
        for column in 0..self.size - 1 {
            let length = design.gram[column * (self.size + 1)].max(rows);
            self.kept.push(self.cell(column, column) > COLLINEAR_SHARE * length);
            if self.kept[column] {
                self.sweep(column, 1.0);
            }
        }
        // Schwarz's penalty.
        let penalty = rows.max(3.0).ln();
        while let Some((column, cost)) = self.cheapest(rows) {
            if cost >= penalty && self.kept[LEVEL + 1..].iter().filter(|&&kept| kept).count() < most {
                break;
            }
            self.sweep(column, -1.0);
            self.kept[column] = false;
        }
        model.differenced = !self.kept[LEVEL];
        model.driftless = !self.kept[INTERCEPT];
        self.importance.clear();
        self.importance.push(f64::INFINITY);
        for column in (LEVEL + 1..self.size - 1).filter(|&column| self.kept[column]) {
            self.importance.push(self.cost(column, rows));
        }
        let mut kept = self.kept[LEVEL..].iter();
        model.terms.retain(|&term| kept.next() == Some(&true) || term == Term::LAST);
    }

    fn cell(&self, row: usize, column: usize) -> f64 {
        self.swept[row * self.size + column]
    }

    /// The rise in `n ln RSS` if `column` went, with `n` the degrees of freedom that are left.
    fn cost(&self, column: usize, rows: f64) -> f64 {
        let target = self.size - 1;
        let squares =
            self.cell(target, target).max(ROUNDING_ERROR * ROUNDING_ERROR * rows).max(f64::MIN_POSITIVE);
        let rise = self.cell(column, target).powi(2) / self.cell(column, column).abs();
        let freedom = rows - self.kept.iter().filter(|&&kept| kept).count() as f64;
        freedom.max(0.0) * (rise / squares).ln_1p()
    }

    /// The column that is missed least; of equals, the last. A level needs its intercept.
    fn cheapest(&self, rows: f64) -> Option<(usize, f64)> {
        let free = (0..self.size - 1)
            .filter(|&column| self.kept[column] && (column != INTERCEPT || !self.kept[LEVEL]));
        let costs = free.map(|column| {
            let discount = if column == LEVEL { LEVEL_DISCOUNT } else { 1.0 };
            (column, self.cost(column, rows) * discount)
        });
        costs.reduce(|best, next| if next.1 < best.1 + 1e-3 { next } else { best })
    }

    /// Goodnight's sweep: takes `column` into the regression if `sign` is 1, and out if it is -1.
    fn sweep(&mut self, column: usize, sign: f64) {
        let size = self.size;
        self.pivot_row.clear();
        self.pivot_row.extend_from_slice(&self.swept[column * size..][..size]);
        let inverse = 1.0 / self.pivot_row[column];
        for (row, &shared) in self.swept.chunks_exact_mut(size).zip(&self.pivot_row) {
            let factor = shared * inverse;
            for (cell, pivot) in row.iter_mut().zip(&self.pivot_row) {
                *cell -= factor * pivot;
            }
            row[column] = sign * factor;
        }
        let row = &mut self.swept[column * size..][..size];
        for (cell, pivot) in row.iter_mut().zip(&self.pivot_row) {
            *cell = sign * pivot * inverse;
        }
        row[column] = -inverse;
    }
}
