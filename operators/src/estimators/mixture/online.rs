//! Incremental EM: a key's fit, and how each change to its window moves it.

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use super::model::{MixtureModel, MixtureShape};
use super::scale::ColumnScales;
use super::search::{BatchEm, Move, WeightedRecords};
use super::statistics::Statistics;
use super::{Mixture, Scratch};
use crate::numerics::lanes::*;
use crate::window::SlidingColumns;
use crate::{Sample, Window};

/// EM passes over the whole window while it turns over once.
const PASSES_PER_WINDOW: usize = 4;
/// With forgetting, a pass is also due when a new record weighs this much more than at the last.
const MAX_GAIN: f64 = 1.5;
/// The fewest and most passes from one review to the next.
const MIN_REVIEW_INTERVAL: usize = 1;
const MAX_REVIEW_INTERVAL: usize = 16;

/// A key's state.
#[derive(Serialize, Deserialize)]
pub struct State {
    pub(super) model: MixtureModel,
    statistics: Statistics,
    /// For each record of the window, the mass that each slot took, and last its whole mass.
    record_masses: SlidingColumns<f64>,
    /// The mass of a new record of weight 1. Forgetting raises it instead of lowering the rest.
    gain: f64,
    /// One record's worth of mass.
    unit: f64,
    scale: ColumnScales,
    random: Xoshiro256PlusPlus,
    records_since_pass: usize,
    passes_since_review: usize,
    /// The passes from the last review to the next. It doubles while reviews find nothing better.
    review_interval: usize,
    reviews: usize,
    /// The mean log density at the last review.
    reviewed_fit: f64,
    /// How far chance alone may move the mean log density from there.
    fit_tolerance: f64,
}

impl State {
    pub(super) fn new(shape: MixtureShape) -> Self {
        let mut model = MixtureModel::default();
        model.reset(shape);
        Self {
            model,
            statistics: Statistics::default(),
            record_masses: SlidingColumns::new(shape.slots + 1),
            gain: 1.0,
            unit: 1.0,
            scale: ColumnScales::default(),
            random: Xoshiro256PlusPlus::seed_from_u64(0),
            records_since_pass: 0,
            passes_since_review: 0,
            review_interval: MIN_REVIEW_INTERVAL,
            reviews: 0,
            reviewed_fit: 0.0,
            fit_tolerance: 0.0,
        }
    }

    pub(super) fn is_fitted(&self) -> bool {
        self.model.live().next().is_some()
    }

    /// The number of records that have been learned and not removed.
    pub(super) fn records(&self) -> usize {
        self.record_masses.len()
    }

    /// Moves the fit to the records of `window`, weighted as if `mixture` had learned them in order.
    pub(super) fn refit_to(&mut self, mixture: &Mixture, window: &Window, scratch: &mut Scratch) {
        let slots = self.model.shape.slots;
        self.record_masses.clear();
        for index in 0..window.len() {
            let age = window.len() - 1 - index;
            let mass = window.weight(index) * mixture.forgetting.powf(age as f64);
            self.record_masses.push(std::iter::repeat_n(0.0, slots).chain([mass]));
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
        let mass = sample.weight * self.gain;
        let slots = self.model.shape.slots;
        if !self.is_fitted() || self.scale.is_outdated_by(sample.values) {
            self.record_masses.insert(index, std::iter::repeat_n(0.0, slots).chain([mass]));
            self.refit(mixture, window, true, scratch);
            return;
        }
        let posterior = &mut scratch.posterior;
        self.model.posterior_at(sample.values, posterior);
        // Chance puts fewer than one record in ten million this far from its component.
        if posterior.nearest > 28.0 + 3.0 * sample.values.len() as f64
            && mass > 0.0
            && let Some(slot) = self.spare_slot(sample.values)
        {
            self.statistics.restart(slot, sample.values);
            self.record_masses.column_mut(slot).fill(0.0);
            posterior.responsibilities.fill(0.0);
            posterior.responsibilities[slot] = 1.0;
        }
        let masses = &mut posterior.responsibilities;
        vectorized!(simd => for at in (0..masses.len()).step_by(LANES) {
            store(load(simd, masses, at, 0.0) * mass, masses, at);
        });
        self.statistics.share(sample.values, masses);
        self.record_masses.insert(index, masses[..slots].iter().copied().chain([mass]));

        self.records_since_pass += 1;
        if self.records_since_pass > window.len() / PASSES_PER_WINDOW || self.gain > MAX_GAIN {
            self.passes_since_review += 1;
            self.refit(mixture, window, self.passes_since_review >= self.review_interval, scratch);
        } else {
            self.model.maximize(&self.statistics, self.unit, &self.scale.floors);
        }
    }

    /// Takes a record out of the statistics. The model follows at the next insertion, or at once if the
    /// subtraction has cost the statistics their precision.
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
            for (mass, taken) in
                masses[..self.model.shape.slots].iter_mut().zip(self.record_masses.row(index))
            {
                *mass = -taken;
            }
            self.statistics.share(sample.values, masses);
        }
        self.record_masses.remove(index);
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
        for mass in self.record_masses.column_mut(slots) {
            *mass = if *mass < 1e-150 { 0.0 } else { *mass / self.gain };
        }
        self.gain = 1.0;
        self.records_since_pass = 0;
        let is_warm = self.is_fitted() || window.len() >= mixture.warm_up;
        let (total, records) = match normalize(self.record_masses.column(slots), masses) {
            Some(sums) if is_warm => sums,
            _ => {
                self.model.weights.fill(0.0);
                return;
            }
        };
        self.unit = total / records;
        if review {
            self.scale.measure(window, self.model.shape.covariance, sample);
            let data = WeightedRecords { window, masses, records, scale: &self.scale };
            let improved = mixture.review(&mut self.model, data, self.reviews, &mut self.random, search);
            // The right number of components can change with no sign in the fit.
            let longest = if mixture.auto { PASSES_PER_WINDOW } else { MAX_REVIEW_INTERVAL };
            self.review_interval =
                if improved { MIN_REVIEW_INTERVAL } else { (2 * self.review_interval).min(longest) };
            self.reviews += 1;
            self.passes_since_review = 0;
        }
        masses.copy_from_slice(self.record_masses.column(slots));
        // One pass is enough, unless a mean has to come from far away.
        for _ in 0..8 {
            for slot in self.model.dormant() {
                self.record_masses.column_mut(slot).fill(0.0);
            }
            let keep = |slot, from, shares: &[f64]| {
                self.record_masses.column_mut(slot)[from..][..shares.len()].copy_from_slice(shares)
            };
            let fit = search.pass.run(&self.model, window, masses, &mut self.statistics, keep) / total;
            self.model.maximize(&self.statistics, self.unit, &self.scale.floors);
            if review {
                self.reviewed_fit = fit;
                // A log density under its own Gaussian has the variance d/2.
                self.fit_tolerance = 3.0 * (window.dimensions() as f64 / records).sqrt();
            } else if (fit - self.reviewed_fit).abs() > self.fit_tolerance {
                self.review_interval = MIN_REVIEW_INTERVAL;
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
        let Some((_, records)) = normalize(self.record_masses.column(model.shape.slots), masses) else {
            return;
        };
        let data = WeightedRecords { window, masses, records, scale };
        match &mixture.start {
            Some(start) => search.start(start, model, data),
            None => {
                let mut random = self.random.clone();
                for turn in 0..8 {
                    mixture.review(model, data, turn, &mut random, search);
                }
            }
        }
        search.iterate(model, data, 10_000, 1e-12, f64::NEG_INFINITY);
    }
}

impl Mixture {
    /// Makes a first fit, or tries candidates against the present one. Tells whether one won.
    fn review(
        &self,
        model: &mut MixtureModel,
        data: WeightedRecords<'_>,
        turn: usize,
        random: &mut Xoshiro256PlusPlus,
        search: &mut BatchEm,
    ) -> bool {
        let live = model.live().count();
        if let (0, Some(start)) = (live, &self.start) {
            search.start(start, model, data);
            return true;
        }
        let mut score = if live == 0 { f64::NEG_INFINITY } else { search.settle(model, data) };
        let slots = self.shape.slots;
        let mut improved = false;
        let mut attempt = |change| improved |= search.attempt(change, model, &mut score, data, random);
        let reseed = Move::Reseed(if self.auto { live.max(1) } else { slots });
        if live == 0 {
            for _ in 0..3 {
                attempt(reseed);
            }
            return improved;
        }
        for slot in 0..slots {
            attempt(Move::Split(slot));
        }
        if self.auto {
            // Components that share a centre and differ in shape are not found by a split.
            attempt(Move::Reseed(slots.min(live + 1)));
            attempt(Move::Drop);
        }
        attempt(if turn.is_multiple_of(2) { reseed } else { Move::Shift });
        improved
    }
}

/// Scales `masses` to add up to 1. Returns their sum and effective number, unless all are 0.
pub(super) fn normalize(masses: &[f64], shares: &mut Vec<f64>) -> Option<(f64, f64)> {
    let total: f64 = masses.iter().sum();
    shares.clear();
    shares.extend(masses.iter().map(|mass| mass / total));
    (total > 0.0).then(|| (total, 1.0 / dot(shares, shares)))
}
