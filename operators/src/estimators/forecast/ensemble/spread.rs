//! How far outcomes fall from their forecasts, on either side.
//!
//! The expected size of an error is a product: the recent mean absolute one-step error, its turbulence, and a factor
//! each for the step, the forecast's level and the phase of the cycle. The last two differ between the sides. Each
//! factor is learned from the errors near it, and the [`Shape`] from what is left.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::super::conformal::MAX_ERROR_RATIO;
use super::super::tuned::band;
use super::shape::{ABOVE, BELOW, Shape};
use crate::numerics::lanes::extent;

/// The one-step errors that the mean error remembers, the same for forecasts of 0, and those that turbulence is measured over.
const ERROR_MEMORY: f64 = 200.0;
const ZERO_MEMORY: f64 = 500.0;
const TURBULENCE_MEMORY: f64 = 12.0;
/// The share of the first step's width that follows turbulence.
const TURBULENCE_SHARE: f64 = 0.5;
/// The knots across the levels, which run from 2 mean absolute deviations below the mean to 3 above it.
const LEVEL_KNOTS: usize = 6;
const MAX_PHASES: usize = 48;
/// The first step, the other near ones and the far ones each have factors of their own: an afternoon is far surer from its
/// own morning than from the day before.
const NEAR_STEPS: usize = 7;
const REACHES: usize = 3;
/// The outcomes that a factor's first value of 1 is worth, and those that a factor remembers.
const PRIOR_OUTCOMES: f64 = 16.0;
const FACTOR_MEMORY: f64 = 150.0;
/// A factor stays within this ratio of 1, and an error counts for it as at most so many times its expected size.
const MAX_FACTOR: f64 = 1000.0;
const MAX_SURPRISE: f64 = 8.0;

/// The tail on each side that a phase's factors are calibrated on. A factor must change by about `TAIL_GAIN` times as
/// much as the share of outcomes there.
const TAIL: f64 = 0.1;
const TAIL_GAIN: f64 = 5.0;

/// What the size of an error depends on.
#[derive(Clone, Copy)]
pub(super) struct Situation {
    /// The index of the step.
    pub(super) index: usize,
    /// The forecast less the recent mean of the values, in their mean absolute deviations.
    pub(super) level: f64,
    /// The target's slot within the cycle, and the cycle's slots.
    pub(super) phase: usize,
    pub(super) period: usize,
    /// Whether the forecast is 0, as it is at night for the sun. Most errors are then 0 too.
    pub(super) is_zero: bool,
}

/// The part of the expected size that is settled when a forecast is issued.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Conditions {
    error: f64,
    /// The latest errors over what was expected of them.
    turbulence: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Factor {
    value: f64,
    outcomes: f64,
}

impl Default for Factor {
    fn default() -> Self {
        Self { value: 1.0, outcomes: 0.0 }
    }
}

impl Factor {
    /// Learns an error that was `surprise` times its expected size.
    #[inline]
    fn learn(&mut self, surprise: f64, weight: f64) {
        self.outcomes = FACTOR_MEMORY.min(self.outcomes + weight);
        let gain = weight / (self.outcomes + PRIOR_OUTCOMES);
        self.value = (self.value * (1.0 + gain * (surprise - 1.0))).clamp(1.0 / MAX_FACTOR, MAX_FACTOR);
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Spread {
    /// The one-step errors so far, and their recent mean absolute value.
    outcomes: f64,
    error: f64,
    /// The means of the very latest such errors, and of their expected sizes.
    latest: [f64; 2],
    /// For the steps 1, 2, 4 and so on, the growth from the one before, over that of a random walk.
    steps: Vec<Factor>,
    /// The factors of the levels, at the first step and at the others.
    levels: [[[Factor; 2]; LEVEL_KNOTS]; 2],
    /// The forecasts of 0 that have had their outcomes, and their recent mean absolute error. That stands in for all the
    /// factors but the phase's, since an outcome that is mostly 0 says little of the next.
    zero_outcomes: f64,
    zero_error: f64,
    /// The factors of the phases at each reach, and the slots in their cycle.
    phases: Vec<[Factor; 2]>,
    period: usize,
    /// For other forecasts and for those of 0, a shape for each band of steps that has had an outcome.
    shapes: [Vec<Shape>; 2],
}

/// The two knots around a `place`, each with its share.
#[inline]
fn around(place: f64) -> [(usize, f64); 2] {
    let knot = place as usize;
    [(knot, 1.0 - (place - knot as f64)), (knot + 1, place - knot as f64)]
}

impl Situation {
    fn step_knots(self) -> [(usize, f64); 2] {
        let knot = band(self.index);
        around(knot as f64 + (self.index + 1) as f64 / (1usize << knot) as f64 - 1.0)
    }

    fn level_knots(self) -> [(usize, f64); 2] {
        around((self.level + 2.0).clamp(0.0, LEVEL_KNOTS as f64 - 1.000_001))
    }

    fn reach(self) -> usize {
        usize::from(self.index > 0) + usize::from(self.index >= NEAR_STEPS)
    }

    fn phase_cell(self) -> usize {
        self.reach() * MAX_PHASES + self.phase * self.period.min(MAX_PHASES) / self.period
    }
}

impl Spread {
    pub(super) fn new() -> Self {
        Self { steps: vec![Factor::default()], ..Self::default() }
    }

    /// The conditions now. Until there have been errors, the series' `mean_change` stands in for them.
    pub(super) fn conditions(&self, mean_change: impl FnOnce() -> f64) -> Conditions {
        const TRUSTED_OUTCOMES: f64 = 4.0;
        let mut error = self.error;
        if self.outcomes < TRUSTED_OUTCOMES {
            error += (mean_change() - error) * (1.0 - self.outcomes / TRUSTED_OUTCOMES);
        }
        // A little of the mean error in both keeps a quiet night from deciding.
        let [actual, expected] = self.latest.map(|mean| mean + 0.1 * error);
        Conditions { error, turbulence: if expected > 0.0 { actual / expected } else { 1.0 } }
    }

    /// Takes from `other` the further steps that this spread has not scored.
    pub(super) fn extend_from(&mut self, other: &Self) {
        self.steps.extend(other.steps.iter().skip(self.steps.len()));
        for (shapes, others) in self.shapes.iter_mut().zip(&other.shapes) {
            shapes.extend(others.iter().skip(shapes.len()).cloned());
        }
    }

    /// Forgets errors larger than the window's whole `range`: what caused them has left it.
    /// The range leaves rare values out, which the outcomes of forecasts of 0 are, so for those the `values` decide.
    pub(super) fn limit(&mut self, range: f64, values: &[f64]) {
        if self.zero_error > range {
            let (low, high) = extent(values);
            self.zero_error = self.zero_error.min(high - low);
        }
        self.error = self.error.min(range);
        self.latest = self.latest.map(|mean| mean.min(range));
    }

    /// The expected size of an error on each side, turbulence aside.
    #[inline]
    fn calm_sizes(&self, error: f64, situation: Situation) -> [f64; 2] {
        let phase = self.phases.get(situation.phase_cell()).filter(|_| self.period == situation.period);
        if situation.is_zero {
            // A shape starts with half of its errors on each side, and these all lie on one.
            let size = 2.0 * self.zero_error(error);
            return [BELOW, ABOVE].map(|side| size * phase.map_or(1.0, |factors| factors[side].value));
        }
        let [(knot, _), (next, share)] = situation.step_knots();
        // Past the last knot the growth goes on as it did before it.
        let beyond = self.steps.get(next).or(self.steps.last());
        let beyond = beyond.map_or(1.0, |factor| 1.0 + share * (factor.value - 1.0));
        let growth = beyond * self.steps.iter().take(knot + 1).map(|factor| factor.value).product::<f64>();
        let size = error * growth * ((situation.index + 1) as f64).sqrt();
        [BELOW, ABOVE].map(|side| {
            let level: f64 = situation
                .level_knots()
                .iter()
                .map(|&(knot, share)| share * self.levels[situation.index.min(1)][knot][side].value)
                .sum();
            size * level * phase.map_or(1.0, |factors| factors[side].value)
        })
    }

    /// The expected size of an error on each side.
    #[inline]
    pub(super) fn sizes(&self, conditions: Conditions, situation: Situation) -> [f64; 2] {
        self.calm_sizes(conditions.error, situation).map(|size| size * conditions.stir(situation))
    }

    /// The mean absolute error in this `situation`, if its forecast is 0.
    pub(super) fn zero_mean(&self, conditions: Conditions, situation: Situation) -> Option<f64> {
        situation.is_zero.then(|| self.zero_error(conditions.error))
    }

    /// The mean absolute error of forecasts of 0. That of all forecasts, `error`, counts as one more of them.
    fn zero_error(&self, error: f64) -> f64 {
        self.zero_error + (error - self.zero_error) / (1.0 + self.zero_outcomes)
    }

    pub(super) fn shape(&self, situation: Situation) -> &Shape {
        static PRIOR: LazyLock<Shape> = LazyLock::new(Shape::default);
        let shapes = &self.shapes[usize::from(situation.is_zero)];
        shapes.get(band(situation.index)).or(shapes.last()).unwrap_or(&PRIOR)
    }

    /// Learns, with this `weight`, the `error` of a forecast that was issued in these `conditions`, perhaps with known sizes. One within `rounding`
    /// is none.
    #[inline]
    pub(super) fn learn(
        &mut self,
        (conditions, issued_sizes): (Conditions, Option<[f64; 2]>),
        situation: Situation,
        error: f64,
        weight: f64,
        rounding: f64,
    ) {
        let size = if error.abs() > rounding { error.abs() } else { 0.0 };
        let side = if error > 0.0 { ABOVE } else { BELOW };
        let calm = self.calm_sizes(conditions.error, situation);
        if situation.index == 0 {
            let expected = if size == 0.0 { (calm[BELOW] + calm[ABOVE]) / 2.0 } else { calm[side] };
            self.learn_first_step(size, expected, rounding);
        }
        if situation.is_zero && situation.index == 0 {
            self.zero_outcomes = ZERO_MEMORY.min(self.zero_outcomes + 1.0);
            self.zero_error += (size - self.zero_error) / self.zero_outcomes;
        }
        if conditions.error <= rounding && !situation.is_zero || calm[side] <= 0.0 {
            return;
        }
        self.make_room(situation);
        let band = band(situation.index);
        let expected = calm.map(|size| size * conditions.stir(situation));
        let surprise = (size / expected[side]).min(MAX_SURPRISE);
        let shape = &mut self.shapes[usize::from(situation.is_zero)][band];
        if situation.period > 1 {
            let is_in_tail = size > expected[side] * shape.exceeded_with(side, TAIL);
            for (other, factor) in self.phases[situation.phase_cell()].iter_mut().enumerate() {
                // One phase may miss mostly on one side, so its factors also follow how often a tail is reached.
                let by_size = if other == side || size == 0.0 { surprise - 1.0 } else { 0.0 };
                let by_tail = TAIL_GAIN * (f64::from(is_in_tail && other == side) - TAIL);
                factor.learn(1.0 + (by_size + by_tail) / 2.0, weight);
            }
        }
        shape.learn(side, size, issued_sizes.unwrap_or(expected), weight);

        if situation.is_zero {
            return;
        }
        let [(knot, _), (next, share)] = situation.step_knots();
        for (knot, share) in [(knot, 1.0 - share), (next, share)] {
            let knot = knot.min(self.steps.len() - 1);
            if knot > 0 && share > 0.0 {
                self.steps[knot].learn(surprise, weight * share);
            }
        }
        // No error at all narrows both sides.
        for side in [BELOW, ABOVE].into_iter().filter(|&other| other == side || size == 0.0) {
            for (knot, share) in situation.level_knots() {
                self.levels[situation.index.min(1)][knot][side].learn(surprise, weight * share);
            }
        }
    }

    #[inline]
    fn learn_first_step(&mut self, size: f64, expected: f64, rounding: f64) {
        let size =
            if self.error > rounding { size.min(MAX_ERROR_RATIO * self.error.max(expected)) } else { size };
        self.outcomes += 1.0;
        // Later outcomes weigh more from the start, since the first come from the worst fits.
        let gain = 2.0 / (self.outcomes + 1.0);
        self.error += (size - self.error) * gain.max(1.0 / ERROR_MEMORY);
        for (mean, latest) in self.latest.iter_mut().zip([size, expected]) {
            *mean += (latest - *mean) / TURBULENCE_MEMORY;
        }
    }

    /// Gives the `situation` its factors and its shape.
    #[inline]
    fn make_room(&mut self, situation: Situation) {
        // Steps that are nearer to the knot before say too little of the next one.
        let [(knot, _), (next, share)] = situation.step_knots();
        let knots = 1 + if share >= 0.5 { next } else { knot };
        self.steps.resize(self.steps.len().max(knots), Factor::default());
        let shapes = &mut self.shapes[usize::from(situation.is_zero)];
        while shapes.len() <= band(situation.index) {
            shapes.push(Shape::default());
        }
        if self.period != situation.period {
            self.period = situation.period;
            self.phases.clear();
            self.phases.resize(MAX_PHASES * REACHES, Default::default());
        }
    }
}

impl Conditions {
    /// The factor for turbulence in a `situation`. The present says less about steps that are further off.
    #[inline]
    fn stir(self, situation: Situation) -> f64 {
        if situation.is_zero {
            return 1.0;
        }
        1.0 + TURBULENCE_SHARE / ((situation.index + 1) as f64).sqrt() * (self.turbulence - 1.0)
    }
}
