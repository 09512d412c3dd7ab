//! Batch EM on the window: starting points, and candidates that get a fit out of a local optimum.

use rand::Rng;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::model::MixtureModel;
use super::pass::WindowPass;
use super::scale::ColumnScales;
use super::statistics::Statistics;
use crate::Window;

/// A candidate must beat the present fit by this much log-likelihood, after BIC's penalty.
const SCORE_MARGIN: f64 = 2.0;
/// EM has settled, for the purpose of a comparison, when a pass gains less than this a record.
const TRIAL_TOLERANCE: f64 = 1e-4;
/// The most EM passes that a candidate gets.
const TRIAL_PASSES: usize = 40;

/// A starting point that the user chose.
#[derive(Debug)]
pub(super) enum Start {
    Slices,
    /// `variances` and `weights` may be empty.
    Given {
        means: Vec<f64>,
        variances: Vec<f64>,
        weights: Vec<f64>,
    },
}

/// The records that a mixture is fitted to.
#[derive(Clone, Copy)]
pub(super) struct WeightedRecords<'a> {
    pub(super) window: &'a Window,
    /// Each record's weight, after forgetting. They add up to 1.
    pub(super) masses: &'a [f64],
    /// The effective number of records.
    pub(super) records: f64,
    pub(super) scale: &'a ColumnScales,
}

/// A change to try on a fit.
#[derive(Clone, Copy)]
pub(super) enum Move {
    /// Start afresh from so many records far from each other, as k-means++ picks them.
    Reseed(usize),
    /// Cut the component in this slot in two.
    Split(usize),
    /// Take a component out, more likely a light one.
    Drop,
    /// Take one out and cut another in two.
    Shift,
}

/// Buffers for batch EM.
#[derive(Default)]
pub(super) struct BatchEm {
    pub(super) pass: WindowPass,
    statistics: Statistics,
    candidate: MixtureModel,
    numbers: Vec<f64>,
    order: Vec<usize>,
}

impl BatchEm {
    /// Runs EM until a pass gains less than `tolerance` a record, or the score `target` is out of
    /// reach. Returns the log-likelihood less BIC's penalty.
    pub(super) fn iterate(
        &mut self,
        model: &mut MixtureModel,
        data: WeightedRecords<'_>,
        passes: usize,
        tolerance: f64,
        target: f64,
    ) -> f64 {
        let mut previous = f64::NEG_INFINITY;
        let mut score = f64::NEG_INFINITY;
        for pass in 0..passes {
            let likelihood =
                self.pass.run(model, data.window, data.masses, &mut self.statistics, |_, _, _| ());
            score = likelihood * data.records - 0.5 * model.parameters() as f64 * data.records.ln();
            model.maximize(&self.statistics, 1.0 / data.records, &data.scale.floors);
            let gain = (likelihood - previous).abs();
            let hopeless = score + gain * data.records * ((passes - pass) as f64) < target;
            // A fresh start often lingers near a saddle before it begins to climb.
            if pass >= passes / 4 && (gain < tolerance || hopeless) || gain < 1e-3 * tolerance {
                break;
            }
            previous = likelihood;
        }
        score
    }

    /// Lets `model` settle, and returns its score.
    pub(super) fn settle(&mut self, model: &mut MixtureModel, data: WeightedRecords<'_>) -> f64 {
        self.iterate(model, data, TRIAL_PASSES / 4, TRIAL_TOLERANCE, f64::NEG_INFINITY)
    }

    /// Tries a move on `model`, whose score is `score`, and tells whether it was kept.
    pub(super) fn attempt(
        &mut self,
        change: Move,
        model: &mut MixtureModel,
        score: &mut f64,
        data: WeightedRecords<'_>,
        random: &mut Xoshiro256PlusPlus,
    ) -> bool {
        let mut candidate = std::mem::take(&mut self.candidate);
        candidate.copy_from(model);
        let possible = match change {
            Move::Reseed(count) => self.reseed(&mut candidate, count, data, random),
            Move::Split(slot) => self.split(&mut candidate, slot, model, data, random),
            Move::Drop => drop_one(&mut candidate, random),
            Move::Shift => {
                drop_one(&mut candidate, random)
                    && draw(candidate.weights.iter().copied().enumerate(), random)
                        .is_some_and(|slot| self.split(&mut candidate, slot, model, data, random))
            }
        };
        let candidate_score = if possible {
            self.iterate(&mut candidate, data, TRIAL_PASSES, TRIAL_TOLERANCE, *score + SCORE_MARGIN)
        } else {
            f64::NEG_INFINITY
        };
        let wins = candidate_score > *score + SCORE_MARGIN || (possible && model.live().next().is_none());
        if wins {
            *score = candidate_score;
            self.adopt(model, &mut candidate, data.scale);
        }
        self.candidate = candidate;
        wins
    }

    pub(super) fn start(&mut self, start: &Start, model: &mut MixtureModel, data: WeightedRecords<'_>) {
        let (slots, d) = (model.shape.slots, model.shape.dimensions);
        match start {
            Start::Given { means, variances, weights } => {
                for slot in 0..slots {
                    let weight = match weights.get(slot) {
                        Some(weight) => weight / weights.iter().sum::<f64>(),
                        None => 1.0 / slots as f64,
                    };
                    let variance = |j: usize| {
                        variances.get(slot * d + j).copied().unwrap_or(data.scale.deviations[j].powi(2))
                    };
                    model.means.set_slot(slot, means[slot * d..].iter().copied());
                    model.set(
                        slot,
                        weight,
                        &data.scale.floors,
                        |a, b| if a == b { variance(a) } else { 0.0 },
                    );
                }
            }
            Start::Slices => self.start_from_slices(model, data),
        }
    }

    /// Fits each component to an equal slice of the records, sorted by their first column.
    fn start_from_slices(&mut self, model: &mut MixtureModel, data: WeightedRecords<'_>) {
        let slots = model.shape.slots;
        let first = data.window.column(0);
        self.order.clear();
        self.order.extend(0..first.len());
        self.order.sort_unstable_by(|&a, &b| first[a].total_cmp(&first[b]).then(a.cmp(&b)));
        self.statistics.reset(model);
        for slot in 0..slots {
            let slice = &self.order[slot * first.len() / slots..(slot + 1) * first.len() / slots];
            let middle = data.window.get(slice[slice.len() / 2], &mut self.numbers);
            self.statistics.restart(slot, middle.values);
            for &index in slice {
                let record = data.window.get(index, &mut self.numbers);
                self.statistics.add(slot, record.values, data.masses[index]);
            }
        }
        model.maximize(&self.statistics, 1.0 / data.records, &data.scale.floors);
    }

    fn reseed(
        &mut self,
        model: &mut MixtureModel,
        count: usize,
        data: WeightedRecords<'_>,
        random: &mut impl Rng,
    ) -> bool {
        let WeightedRecords { window, masses, scale, .. } = data;
        model.reset(model.shape);
        // Squared distances to the nearest seed so far, in deviations; any large number at first.
        let distances = &mut self.numbers;
        distances.clear();
        distances.resize(window.len(), 1e100);
        for slot in 0..count {
            let odds = distances.iter().zip(masses).map(|(distance, mass)| distance * mass);
            let Some(seed) = draw(odds.enumerate(), random) else { break };
            let record =
                |index: usize| (0..window.dimensions()).map(move |column| window.column(column)[index]);
            model.means.set_slot(slot, record(seed));
            model.set(slot, 1.0 / count as f64, &scale.floors, |a, b| {
                if a == b { (scale.deviations[a] / count as f64).powi(2) } else { 0.0 }
            });
            for (index, distance) in distances.iter_mut().enumerate() {
                *distance = distance.min(scale.distance(record(index), model.means.slot(slot)));
            }
        }
        true
    }

    /// Cuts a component along a random direction, keeping its mean and covariance overall.
    /// `before` still holds what `model` does.
    fn split(
        &mut self,
        model: &mut MixtureModel,
        slot: usize,
        before: &MixtureModel,
        data: WeightedRecords<'_>,
        random: &mut impl Rng,
    ) -> bool {
        let is_live = model.weights[slot] > 0.0;
        if !is_live {
            return false;
        }
        let Some(spare) = model.dormant().next() else { return false };
        let shift = &mut self.numbers;
        shift.clear();
        shift.extend((0..model.shape.dimensions).map(|_| random.random::<f64>() - 0.5));
        let length = shift.iter().map(|x| x * x).sum::<f64>().sqrt();
        for row in (0..shift.len()).rev() {
            shift[row] = 0.8 / length * (0..=row).map(|j| before.root(slot, row, j) * shift[j]).sum::<f64>();
        }
        for (half, sign) in [(slot, 1.0), (spare, -1.0)] {
            model.means.set_slot(
                half,
                before.means.slot(slot).zip(&*shift).map(|(center, shift)| center + sign * shift),
            );
            model.set(half, before.weights[slot] / 2.0, &data.scale.floors, |a, b| {
                before.covariance(slot, a, b) - shift[a] * shift[b]
            });
        }
        true
    }

    /// Moves the candidate's components into the slots of those most like them, so that ids last.
    /// Slots never used before are taken in the order of the first column's means.
    fn adopt(&mut self, model: &mut MixtureModel, candidate: &mut MixtureModel, scale: &ColumnScales) {
        model.weights.fill(0.0);
        loop {
            let pairs = candidate.live().flat_map(|from| model.dormant().map(move |slot| (from, slot)));
            let ranked = pairs.map(|(from, slot)| {
                let distance = scale.distance(candidate.means.slot(from), model.means.slot(slot))
                    + scale.distance(deviations(candidate, from), deviations(model, slot));
                (distance, candidate.means[(from, 0)], from, slot)
            });
            let closest = ranked.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
            let Some((_, _, from, slot)) = closest else { return };
            model.copy_slot(slot, candidate, from);
            candidate.weights[from] = 0.0;
        }
    }
}

/// A component's standard deviation in each column.
fn deviations(model: &MixtureModel, slot: usize) -> impl Iterator<Item = f64> {
    (0..model.shape.dimensions).map(move |j| model.covariance(slot, j, j).sqrt())
}

/// Takes out a random component, more likely a light one, and tells whether there was one to spare.
fn drop_one(model: &mut MixtureModel, random: &mut impl Rng) -> bool {
    let odds = model.live().map(|slot| (slot, 1.0 / model.weights[slot]));
    match draw(odds, random) {
        Some(slot) if model.live().count() > 1 => {
            model.weights[slot] = 0.0;
            true
        }
        _ => false,
    }
}

/// An index, with a probability in proportion to its odds; `None` if all are 0.
fn draw(odds: impl Iterator<Item = (usize, f64)> + Clone, random: &mut impl Rng) -> Option<usize> {
    let mut remaining = random.random::<f64>() * odds.clone().map(|(_, odds)| odds).sum::<f64>();
    let mut drawn = None;
    for (index, odds) in odds.filter(|(_, odds)| *odds > 0.0) {
        drawn = Some(index);
        remaining -= odds;
        if remaining < 0.0 {
            break;
        }
    }
    drawn
}
