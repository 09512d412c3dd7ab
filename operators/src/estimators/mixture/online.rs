//! Incremental EM: a key's fit, and how each change to its window moves it.

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use super::model::{Model, Shape};
use super::scale::Scale;
use super::search::{Data, Move, Search};
use super::statistics::Statistics;
use super::{Mixture, Scratch};
use crate::numerics::lanes::*;
use crate::window::Table;
use crate::{Sample, Window};

/// EM passes over the whole window while it turns over once.
const PASSES: usize = 4;
/// With forgetting, a pass is also due when a new record weighs this much more than at the last.
const FADED: f64 = 1.5;
/// The fewest and most passes from one review to the next.
const PATIENCE: (usize, usize) = (1, 16);

/// A key's state.
#[derive(Serialize, Deserialize)]
pub struct State {
    pub(super) model: Model,
    statistics: Statistics,
    /// For each record of the window, the mass that each slot took, and last its whole mass.
    ledger: Table<f64>,
    /// The mass of a new record of weight 1. Forgetting raises it instead of lowering the rest.
    gain: f64,
    /// One record's worth of mass.
    unit: f64,
    scale: Scale,
    random: Xoshiro256PlusPlus,
    records_since_pass: usize,
    passes_since_review: usize,
    patience: usize,
    reviews: usize,
    /// The mean log density at the last review, and its bound on chance changes.
    reviewed: (f64, f64),
}

impl State {
    pub(super) fn new(shape: Shape) -> Self {
        let (mut model, statistics, scale): (Model, _, _) = Default::default();
        model.reset(shape);
        Self {
            model,
            statistics,
            ledger: Table::new(shape.slots + 1),
            gain: 1.0,
            unit: 1.0,
            scale,
            random: Xoshiro256PlusPlus::seed_from_u64(0),
            records_since_pass: 0,
            passes_since_review: 0,
            patience: PATIENCE.0,
            reviews: 0,
            reviewed: (0.0, 0.0),
        }
    }

    pub(super) fn is_fitted(&self) -> bool {
        self.model.live().next().is_some()
    }

    /// The number of records that have been learned and not removed.
    pub(super) fn records(&self) -> usize {
        self.ledger.len()
    }

    /// Moves the fit to the records of `window`, weighted as if `mixture` had learned them in order.
    pub(super) fn refit_to(&mut self, mixture: &Mixture, window: &Window, scratch: &mut Scratch) {
        let slots = self.model.shape.slots;
        self.ledger.clear();
        for index in 0..window.len() {
            let age = window.len() - 1 - index;
            let mass = window.weight(index) * mixture.forgetting.powf(age as f64);
            self.ledger.push(std::iter::repeat_n(0.0, slots).chain([mass]));
        }
        self.gain = 1.0;
        self.refit(mixture, window, true, scratch);
    }

    pub(super) fn insert(
        &mut self,
        mixture: &Mixture,
        window: &Window,
        index: usize,
        sample: Sample<'_>,
        scratch: &mut Scratch,
    ) {
        self.gain /= mixture.forgetting;
        let (mass, slots) = (sample.weight * self.gain, self.model.shape.slots);
        if !self.is_fitted() || self.scale.is_outdated_by(sample.values) {
            self.ledger.insert(index, std::iter::repeat_n(0.0, slots).chain([mass]));
            return self.refit(mixture, window, true, scratch);
        }
        let posterior = &mut scratch.posterior;
        self.model.explain(sample.values, posterior);
        // Chance puts fewer than one record in ten million this far from its component.
        if posterior.nearest > 28.0 + 3.0 * sample.values.len() as f64
            && mass > 0.0
            && let Some(slot) = self.spare_slot(sample.values)
        {
            self.statistics.restart(slot, sample.values);
            self.ledger.column_mut(slot).fill(0.0);
            posterior.responsibilities.fill(0.0);
            posterior.responsibilities[slot] = 1.0;
        }
        let masses = &mut posterior.responsibilities;
        vectorized!(simd => for at in (0..masses.len()).step_by(LANES) {
            store(load(simd, masses, at, 0.0) * mass, masses, at);
        });
        self.statistics.share(sample.values, masses);
        self.ledger.insert(index, masses[..slots].iter().copied().chain([mass]));

        self.records_since_pass += 1;
        if self.records_since_pass > window.len() / PASSES || self.gain > FADED {
            self.passes_since_review += 1;
            self.refit(mixture, window, self.passes_since_review >= self.patience, scratch);
        } else {
            self.model.maximize(&self.statistics, self.unit, &self.scale.floors);
        }
    }

    /// The model itself follows at the next insertion, unless the record leaves a hole.
    pub(super) fn remove(
        &mut self,
        mixture: &Mixture,
        window: &Window,
        index: usize,
        sample: Sample<'_>,
        scratch: &mut Scratch,
    ) {
        let fitted = self.is_fitted();
        if fitted {
            let masses = &mut scratch.posterior.responsibilities;
            masses.resize(self.model.weights.len(), 0.0);
            masses[..self.model.shape.slots]
                .iter_mut()
                .zip(self.ledger.row(index))
                .for_each(|(mass, taken)| *mass = -taken);
            self.statistics.share(sample.values, masses);
        }
        self.ledger.remove(index);
        if window.len() + 1 < mixture.warm_up {
            self.model.weights.fill(0.0);
        } else if fitted && self.statistics.cancelled(&self.scale.floors) {
            self.refit(mixture, window, true, scratch);
        }
    }

    /// The dormant slot that last lay nearest to `point`.
    fn spare_slot(&self, point: &[f64]) -> Option<usize> {
        let distance =
            |slot: &usize| self.scale.distance(point.iter().copied(), self.model.means.slot(*slot));
        self.model.dormant().min_by(|a, b| distance(a).total_cmp(&distance(b)))
    }

    /// Takes the statistics afresh from the whole window, after a review if `review` is set.
    fn refit(&mut self, mixture: &Mixture, window: &Window, review: bool, scratch: &mut Scratch) {
        let Scratch { search, masses, sample, .. } = scratch;
        let slots = self.model.shape.slots;
        self.ledger
            .column_mut(slots)
            .iter_mut()
            .for_each(|mass| *mass = if *mass < 1e-150 { 0.0 } else { *mass / self.gain });
        (self.gain, self.records_since_pass) = (1.0, 0);
        let enough = self.is_fitted() || window.len() >= mixture.warm_up;
        let Some((total, records)) = normalize(self.ledger.column(slots), masses).filter(|_| enough) else {
            return self.model.weights.fill(0.0);
        };
        self.unit = total / records;
        if review {
            self.scale.measure(window, self.model.shape.covariance, sample);
            let data = Data { window, masses, records, scale: &self.scale };
            let improved = mixture.review(&mut self.model, data, self.reviews, &mut self.random, search);
            // The right number of components can change with no sign in the fit.
            let longest = if mixture.auto { PASSES } else { PATIENCE.1 };
            self.patience = if improved { PATIENCE.0 } else { (2 * self.patience).min(longest) };
            (self.reviews, self.passes_since_review) = (self.reviews + 1, 0);
        }
        masses.copy_from_slice(self.ledger.column(slots));
        // One pass is enough, unless a mean has to come from far away.
        for _ in 0..8 {
            self.model.dormant().for_each(|slot| self.ledger.column_mut(slot).fill(0.0));
            let keep = |slot, from, shares: &[f64]| {
                self.ledger.column_mut(slot)[from..][..shares.len()].copy_from_slice(shares)
            };
            let fit = search.pass.run(&self.model, window, masses, &mut self.statistics, keep) / total;
            self.model.maximize(&self.statistics, self.unit, &self.scale.floors);
            if review {
                // A log density under its own Gaussian has the variance d/2.
                self.reviewed = (fit, 3.0 * (window.dimensions() as f64 / records).sqrt());
            } else if (fit - self.reviewed.0).abs() > self.reviewed.1 {
                self.patience = PATIENCE.0;
            }
            if !self.statistics.cancelled(&self.scale.floors) {
                break;
            }
        }
    }

    /// Puts the fit that batch EM converges to in `scratch.converged`.
    pub(super) fn converge(&self, mixture: &Mixture, window: &Window, scratch: &mut Scratch) {
        let Scratch { search, masses, converged: model, scale, sample, .. } = scratch;
        model.copy_from(&self.model);
        scale.measure(window, model.shape.covariance, sample);
        let Some((_, records)) = normalize(self.ledger.column(model.shape.slots), masses) else { return };
        let data = Data { window, masses, records, scale };
        match &mixture.start {
            Some(start) => search.start(start, model, data),
            None => {
                let mut random = self.random.clone();
                (0..8).for_each(|turn| _ = mixture.review(model, data, turn, &mut random, search));
            }
        }
        search.iterate(model, data, 10_000, 1e-12, f64::NEG_INFINITY);
    }
}

impl Mixture {
    /// Makes a first fit, or tries rivals against the present one. Tells whether one won.
    fn review(
        &self,
        model: &mut Model,
        data: Data<'_>,
        turn: usize,
        random: &mut Xoshiro256PlusPlus,
        search: &mut Search,
    ) -> bool {
        let live = model.live().count();
        if let (0, Some(start)) = (live, &self.start) {
            search.start(start, model, data);
            return true;
        }
        let mut score = if live == 0 { f64::NEG_INFINITY } else { search.settle(model, data) };
        let slots = self.shape.slots;
        let mut attempt = |change| search.attempt(change, model, &mut score, data, random);
        let reseed = Move::Reseed(if self.auto { live.max(1) } else { slots });
        if live == 0 {
            return (0..3).filter(|_| attempt(reseed)).count() > 0;
        }
        let rearrange = if turn.is_multiple_of(2) { reseed } else { Move::Shift };
        // Components that share a centre and differ in shape are not found by a split.
        let resize = [Move::Reseed(slots.min(live + 1)), Move::Drop].into_iter().filter(|_| self.auto);
        (0..slots).map(Move::Split).chain(resize).chain([rearrange]).filter(|&change| attempt(change)).count()
            > 0
    }
}

/// Scales `masses` to add up to 1. Returns their sum and effective number, unless all are 0.
pub(super) fn normalize(masses: &[f64], shares: &mut Vec<f64>) -> Option<(f64, f64)> {
    let total: f64 = masses.iter().sum();
    shares.clear();
    shares.extend(masses.iter().map(|mass| mass / total));
    (total > 0.0).then(|| (total, 1.0 / dot(shares, shares)))
}
