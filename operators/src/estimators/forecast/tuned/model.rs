//! What tuning has chosen for a key, and how its coefficients are kept up to date.

use serde::{Deserialize, Serialize};

use super::super::series::RegularSeries;
use super::autoregression::Autoregression;
use super::columns::{PRIOR, RESIDUAL, TARGET};
use super::design::LagDesign;
use super::features::FeatureTable;
use super::neighbors::NeighborSpace;
use super::periods::Periods;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct TunedModel {
    pub(super) features: FeatureTable,
    /// An autoregression for each set of candidate terms. The local fits correct the first.
    pub(super) linear: [Autoregression; 3],
    pub(super) space: NeighborSpace,
    /// The target's lags in the first autoregression or the space, ascending.
    pub(super) lags: Vec<usize>,
    /// The longest lag of any term.
    pub(super) reach: usize,
    /// The features' periods that chance does not explain.
    pub(super) confirmed: Periods,
    /// The mean weight of a slot that has any.
    unit_weight: f64,
}

impl TunedModel {
    pub(super) fn new(covariates: usize) -> Self {
        Self {
            features: FeatureTable::new(covariates),
            linear: Default::default(),
            space: NeighborSpace::default(),
            lags: Vec::new(),
            reach: 0,
            confirmed: Periods::default(),
            unit_weight: 1.0,
        }
    }

    /// Updates the coefficients, and what the local fits take from them.
    pub(super) fn refit(&mut self, series: &RegularSeries, design: &mut LagDesign) {
        design.load(&self.features, series);
        for linear in &mut self.linear {
            linear.fit(design);
        }
        self.score_all(design);
        self.fit_average_row(design);
    }

    /// Gives every row of the features its residual and its weight as a neighbour.
    fn score_all(&mut self, design: &mut LagDesign) {
        let weights = design.column(self.features.width());
        let weighted = weights.iter().filter(|&&weight| weight > 0.0).count();
        self.unit_weight = if weighted > 0 { weights.iter().sum::<f64>() / weighted as f64 } else { 1.0 };
        design.choose(&self.linear[0].terms);
        design.fill_residuals(&self.linear[0].coefficients);
        for slot in 0..self.features.len() {
            let row = slot.checked_sub(design.first).filter(|&row| design.weights[row] > 0.0);
            self.features.slots.set(PRIOR, slot, row.map_or(0.0, |row| design.weights[row]));
            self.features.slots.set(RESIDUAL, slot, row.map_or(0.0, |row| design.residuals[row]));
        }
    }

    /// Measures the Gram matrix of an average row, which is the local fits' penalty.
    fn fit_average_row(&mut self, design: &mut LagDesign) {
        let rows = design.choose(&self.space.terms).max(1) as f64;
        design.fill_gram();
        let size = self.space.terms.len() + 1;
        self.space.average_row.clear();
        for row in design.gram.chunks_exact(size + 1).take(size) {
            self.space.average_row.extend(row[..size].iter().map(|cell| cell / rows));
        }
    }

    /// Gives the features' last row its residual and its weight as a neighbour.
    #[inline]
    pub(super) fn score_last(&mut self, series: &RegularSeries) {
        let features = &mut self.features;
        let longest = self.linear[0].longest_lag();
        let slot = features.len() - 1;
        let valid = |lag: usize| lag <= slot && features.slots.valid()[slot - lag];
        let usable = longest <= slot && valid(0) && self.lags.iter().all(|&lag| valid(lag));
        let prior = if usable { series.weight(slot) / self.unit_weight } else { 0.0 };
        let residual = if prior > 0.0 {
            features.slots.get(TARGET, slot) - self.linear[0].predict(features, slot)
        } else {
            0.0
        };
        features.slots.set(PRIOR, slot, prior);
        features.slots.set(RESIDUAL, slot, residual);
    }
}
