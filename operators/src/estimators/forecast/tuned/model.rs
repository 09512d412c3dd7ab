//! What tuning has chosen for a key, and how its coefficients are kept up to date.

use serde::{Deserialize, Serialize};

use super::super::series::Series;
use super::design::Design;
use super::frame::{Frame, PRIOR, RESIDUAL, SOUND, TARGET};
use super::linear::Linear;
use super::neighbors::Space;
use super::periods::Periods;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Model {
    pub(super) frame: Frame,
    /// One for each recipe. The local fits correct the first.
    pub(super) linear: [Linear; 3],
    pub(super) space: Space,
    /// The target's lags in the first autoregression or the space, ascending.
    pub(super) lags: Vec<usize>,
    /// The longest lag of any term.
    pub(super) reach: usize,
    /// Those of the frame's periods that chance does not explain.
    pub(super) confirmed: Periods,
    /// The mean weight of a slot that has any.
    unit_weight: f64,
}

impl Model {
    pub(super) fn new(covariates: usize) -> Self {
        Self {
            frame: Frame::new(covariates),
            linear: Default::default(),
            space: Space::default(),
            lags: Vec::new(),
            reach: 0,
            confirmed: Periods::default(),
            unit_weight: 1.0,
        }
    }

    /// Updates the coefficients, and what the local fits take from them.
    pub(super) fn refit(&mut self, series: &Series, design: &mut Design) {
        design.load(&self.frame, series);
        self.linear.iter_mut().for_each(|linear| linear.fit(design));

        let weights = series.weights();
        let weighted = weights.iter().filter(|&&weight| weight > 0.0).count();
        self.unit_weight = if weighted > 0 { weights.iter().sum::<f64>() / weighted as f64 } else { 1.0 };
        design.choose(&self.linear[0].terms);
        design.fill_residuals(&self.linear[0].coefficients);
        for column in [PRIOR, RESIDUAL] {
            self.frame.column_mut(column).fill(0.0);
        }
        let first = design.first;
        for (slot, (&weight, &residual)) in
            (first..self.frame.len()).zip(design.weights.iter().zip(&design.residuals))
        {
            if weight > 0.0 {
                self.frame.column_mut(PRIOR)[slot] = weight;
                self.frame.column_mut(RESIDUAL)[slot] = residual;
            }
        }

        let rows = design.choose(&self.space.terms).max(1) as f64;
        design.fill_gram();
        let size = self.space.terms.len() + 1;
        self.space.average_row.clear();
        for row in design.gram.chunks_exact(size + 1).take(size) {
            self.space.average_row.extend(row[..size].iter().map(|cell| cell / rows));
        }
    }

    /// Gives the frame's last row its residual and its weight as a neighbour.
    #[inline]
    pub(super) fn score_last(&mut self, series: &Series) {
        let (frame, longest) = (&mut self.frame, self.linear[0].longest_lag());
        let slot = frame.len() - 1;
        let sound = |lag: usize| lag <= slot && frame.column(SOUND)[slot - lag] > 0.0;
        let usable = longest <= slot && sound(0) && self.lags.iter().all(|&lag| sound(lag));
        let prior = if usable { series.weights()[slot] / self.unit_weight } else { 0.0 };
        let residual =
            if prior > 0.0 { frame.column(TARGET)[slot] - self.linear[0].predict(frame, slot) } else { 0.0 };
        frame.column_mut(PRIOR)[slot] = prior;
        frame.column_mut(RESIDUAL)[slot] = residual;
    }
}
