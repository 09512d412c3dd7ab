//! Batch EM on the window: starting points, and rivals that get a fit out of a local optimum.

use rand::Rng;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::model::Model;
use super::pass::Pass;
use super::scale::Scale;
use super::statistics::Statistics;
use crate::Window;

/// A rival must beat the present fit by this much log-likelihood, after BIC's penalty.
const MARGIN: f64 = 2.0;
/// EM has settled, for the purpose of a comparison, when a pass gains less than this a record.
const SETTLED: f64 = 1e-4;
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
pub(super) struct Data<'a> {
    pub(super) window: &'a Window,
    /// Each record's weight, after forgetting. They add up to 1.
    pub(super) masses: &'a [f64],
    /// The effective number of records.
    pub(super) records: f64,
    pub(super) scale: &'a Scale,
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
pub(super) struct Search {
    pub(super) pass: Pass,
    statistics: Statistics,
    rival: Model,
    numbers: Vec<f64>,
    order: Vec<usize>,
}

impl Search {
    /// Runs EM until a pass gains less than `tolerance` a record, or `rival` (a score) is out of
    /// reach. Returns the log-likelihood less BIC's penalty.
    pub(super) fn iterate(
        &mut self,
        model: &mut Model,
        data: Data<'_>,
        passes: usize,
        tolerance: f64,
        rival: f64,
    ) -> f64 {
        let (mut previous, mut score) = (f64::NEG_INFINITY, f64::NEG_INFINITY);
        for pass in 0..passes {
            let likelihood =
                self.pass.run(model, data.window, data.masses, &mut self.statistics, |_, _, _| ());
            score = likelihood * data.records - 0.5 * model.parameters() as f64 * data.records.ln();
            model.maximize(&self.statistics, 1.0 / data.records, &data.scale.floors);
            let gain = (likelihood - previous).abs();
            let hopeless = score + gain * data.records * ((passes - pass) as f64) < rival;
            // A fresh start often lingers near a saddle before it begins to climb.
            if pass >= passes / 4 && (gain < tolerance || hopeless) || gain < 1e-3 * tolerance {
                break;
            }
            previous = likelihood;
        }
        score
    }

    /// Lets `model` settle, and returns its score.
    pub(super) fn settle(&mut self, model: &mut Model, data: Data<'_>) -> f64 {
        self.iterate(model, data, TRIAL_PASSES / 4, SETTLED, f64::NEG_INFINITY)
    }

    /// Tries a move on `model`, whose score is `score`, and tells whether it was kept.
    pub(super) fn attempt(
        &mut self,
        change: Move,
        model: &mut Model,
        score: &mut f64,
        data: Data<'_>,
        random: &mut Xoshiro256PlusPlus,
    ) -> bool {
        let mut rival = std::mem::take(&mut self.rival);
        rival.copy_from(model);
        let possible = match change {
            Move::Reseed(count) => self.reseed(&mut rival, count, data, random),
            Move::Split(slot) => self.split(&mut rival, slot, model, data, random),
            Move::Drop => drop_one(&mut rival, random),
            Move::Shift => {
                drop_one(&mut rival, random)
                    && draw(rival.weights.iter().copied().enumerate(), random)
                        .is_some_and(|slot| self.split(&mut rival, slot, model, data, random))
            }
        };
        let challenge = if possible {
            self.iterate(&mut rival, data, TRIAL_PASSES, SETTLED, *score + MARGIN)
        } else {
            f64::NEG_INFINITY
        };
        let wins = challenge > *score + MARGIN || (possible && model.live().next().is_none());
        if wins {
            *score = challenge;
            self.adopt(model, &mut rival, data.scale);
        }
        self.rival = rival;
        wins
    }

    pub(super) fn start(&mut self, start: &Start, model: &mut Model, data: Data<'_>) {
        let (slots, d) = (model.shape.slots, model.shape.dimensions);
        match start {
            Start::Given { means, variances, weights } => {
                for slot in 0..slots {
                    let weight = weights
                        .get(slot)
                        .map_or(1.0 / slots as f64, |weight| weight / weights.iter().sum::<f64>());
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
            Start::Slices => {
                let first = data.window.column(0);
                self.order.clear();
                self.order.extend(0..first.len());
                self.order.sort_unstable_by(|&a, &b| first[a].total_cmp(&first[b]).then(a.cmp(&b)));
                self.statistics.reset(model);
                for slot in 0..slots {
                    let slice = &self.order[slot * first.len() / slots..(slot + 1) * first.len() / slots];
                    self.statistics
                        .restart(slot, data.window.get(slice[slice.len() / 2], &mut self.numbers).values);
                    for &index in slice {
                        self.statistics.add(
                            slot,
                            data.window.get(index, &mut self.numbers).values,
                            data.masses[index],
                        );
                    }
                }
                model.maximize(&self.statistics, 1.0 / data.records, &data.scale.floors);
            }
        }
    }

    fn reseed(&mut self, model: &mut Model, count: usize, data: Data<'_>, random: &mut impl Rng) -> bool {
        let Data { window, masses, scale, .. } = data;
        model.reset(model.shape);
        // Squared distances to the nearest seed so far, in deviations; any large number at first.
        let distances = &mut self.numbers;
        distances.clear();
        distances.resize(window.len(), 1e100);
        for slot in 0..count {
            let Some(seed) = draw(
                distances.iter().zip(masses).map(|(distance, mass)| distance * mass).enumerate(),
                random,
            ) else {
                break;
            };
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
        model: &mut Model,
        slot: usize,
        before: &Model,
        data: Data<'_>,
        random: &mut impl Rng,
    ) -> bool {
        let Some(spare) = model.dormant().next().filter(|_| model.weights[slot] > 0.0) else { return false };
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

    /// Moves the rival's components into the slots of those most like them, so that ids last.
    /// Slots never used before are taken in the order of the first column's means.
    fn adopt(&mut self, model: &mut Model, rival: &mut Model, scale: &Scale) {
        fn place(model: &Model, slot: usize) -> (impl Iterator<Item = f64>, impl Iterator<Item = f64>) {
            (
                model.means.slot(slot),
                (0..model.shape.dimensions).map(move |j| model.covariance(slot, j, j).sqrt()),
            )
        }
        model.weights.fill(0.0);
        loop {
            let pairs = rival.live().flat_map(|from| model.dormant().map(move |slot| (from, slot)));
            let ranked = pairs.map(|(from, slot)| {
                let (new, old) = (place(rival, from), place(model, slot));
                (
                    scale.distance(new.0, old.0) + scale.distance(new.1, old.1),
                    rival.means[(from, 0)],
                    from,
                    slot,
                )
            });
            let Some((_, _, from, slot)) =
                ranked.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)))
            else {
                return;
            };
            model.copy_slot(slot, rival, from);
            rival.weights[from] = 0.0;
        }
    }
}

fn drop_one(model: &mut Model, random: &mut impl Rng) -> bool {
    let dropped = draw(model.live().map(|slot| (slot, 1.0 / model.weights[slot])), random)
        .filter(|_| model.live().count() > 1);
    dropped.inspect(|&slot| model.weights[slot] = 0.0).is_some()
}

/// An index, with a probability in proportion to its odds; `None` if all are 0.
fn draw(odds: impl Iterator<Item = (usize, f64)> + Clone, random: &mut impl Rng) -> Option<usize> {
    let mut remaining = random.random::<f64>() * odds.clone().map(|(_, odds)| odds).sum::<f64>();
    let mut drawn = None;
    for (index, odds) in odds.filter(|(_, odds)| *odds > 0.0) {
        (drawn, remaining) = (Some(index), remaining - odds);
        if remaining < 0.0 {
            break;
        }
    }
    drawn
}
