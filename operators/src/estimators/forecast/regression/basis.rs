//! The functions of the calendar and of the known inputs that the regression adds up, and their prior covariance.
//!
//! Each is a sum of linear splines on a few knots, so a row has few cells that are not zero. Its prior is Matérn's
//! kernel between the knots, which makes the whole a Gaussian process.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

use super::cycle::{Cycle, Moment};
use super::inputs::{Input, Reading};

/// The most knots around the cycle: for its shape, for that of a day off, for a lesser effect, and for the way
/// in which an input's effect changes with the phase.
const SHAPE_KNOTS: usize = 48;
const DAY_OFF_KNOTS: usize = 24;
const EFFECT_KNOTS: usize = 12;
const INTERACTION_KNOTS: usize = 4;
/// The knots across an input's range.
const INPUT_KNOTS: usize = 8;
/// With more inputs than this, their effects do not change with the phase.
const MAX_INTERACTING_INPUTS: usize = 4;

/// The kernels' lengths: as shares of the cycle for a shape and for an interaction, and of an input's range.
const SHAPE_LENGTH: f64 = 0.05;
const INTERACTION_LENGTH: f64 = 0.15;
const INPUT_LENGTH: f64 = 0.4;

/// The prior variance of a lesser effect, over that of the target.
const EFFECT: f64 = 0.1;

/// What a term's functions are multiplied by.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Factor {
    One,
    DayOff,
    Holiday,
    /// A function for each day of the week.
    Weekday,
    /// Whether an input that has two values is at its unusual one.
    Flag(usize),
    /// A spline in an input, or in one of its running means.
    Curve {
        input: usize,
        smoothing: usize,
    },
}

/// A factor times a spline around the cycle.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Term {
    factor: Factor,
    knots: usize,
    /// The prior variances of the effect's mean over the cycle and of the rest, over that of the target.
    level: f64,
    shape: f64,
    length: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Basis {
    /// The first is the cycle's own shape.
    terms: Vec<Term>,
}

/// The cells of a row that are not zero, each after its index.
pub(super) type Row = Vec<(usize, f64)>;

impl Factor {
    fn size(self) -> usize {
        match self {
            Self::Weekday => 7,
            Self::Curve { .. } => INPUT_KNOTS,
            _ => 1,
        }
    }

    fn correlation(self, a: usize, b: usize) -> f64 {
        match self {
            Self::Curve { .. } => matern(a.abs_diff(b) as f64 / (INPUT_KNOTS - 1) as f64 / INPUT_LENGTH),
            _ => f64::from(a == b),
        }
    }

    /// Two of its functions, with their values. The others are zero.
    fn at(self, moment: Moment, inputs: &[Input], readings: &[Reading]) -> [(usize, f64); 2] {
        let only = |index: usize, is_on: bool| [(index, f64::from(is_on)), (0, 0.0)];
        match self {
            Self::One => only(0, true),
            Self::DayOff => only(0, moment.is_day_off()),
            Self::Holiday => only(0, moment.is_holiday),
            Self::Weekday => only(moment.weekday, true),
            Self::Flag(input) => only(0, inputs[input].position(readings[input][0]) > 0.0),
            Self::Curve { input, smoothing } => {
                let place = inputs[input].position(readings[input][smoothing]) * (INPUT_KNOTS - 1) as f64;
                let knot = (place as usize).min(INPUT_KNOTS - 2);
                [(knot, 1.0 - (place - knot as f64)), (knot + 1, place - knot as f64)]
            }
        }
    }
}

impl Term {
    fn size(&self) -> usize {
        self.factor.size() * self.knots
    }

    /// The prior covariance of two of its coefficients.
    fn covariance(&self, a: usize, b: usize) -> f64 {
        let around = self.level
            + self.shape * circular_correlation(a % self.knots, b % self.knots, self.knots, self.length);
        self.factor.correlation(a / self.knots, b / self.knots) * around
    }
}

impl Basis {
    pub(super) fn new(cycle: Cycle, inputs: &[Input], has_holidays: bool) -> Self {
        let mut terms = Vec::new();
        let mut add = |factor, knots: usize, level, shape| {
            let length =
                if matches!(factor, Factor::Curve { .. }) { INTERACTION_LENGTH } else { SHAPE_LENGTH };
            terms.push(Term { factor, knots: knots.min(cycle.slots()), level, shape, length });
        };
        add(Factor::One, SHAPE_KNOTS, 0.5, 0.5);
        let is_daily = matches!(cycle, Cycle::Day { .. });
        if is_daily {
            add(Factor::DayOff, DAY_OFF_KNOTS, 0.0, 0.25);
            add(Factor::Weekday, EFFECT_KNOTS, 0.0, 0.015);
        }
        // Within a day an effect has a shape. Across days it is mostly a level.
        let (effect_level, effect_shape) = if is_daily { (0.05, 0.1) } else { (1.0, 0.02) };
        if has_holidays {
            add(Factor::Holiday, EFFECT_KNOTS, effect_level, effect_shape);
        }
        let interaction_knots =
            if is_daily && inputs.len() <= MAX_INTERACTING_INPUTS { INTERACTION_KNOTS } else { 1 };
        for (input, kind) in inputs.iter().enumerate() {
            if let Input::Flag { .. } = kind {
                add(Factor::Flag(input), EFFECT_KNOTS, effect_level, effect_shape);
                continue;
            }
            add(Factor::Curve { input, smoothing: 0 }, interaction_knots, 1.0, EFFECT / 2.0);
            add(Factor::Curve { input, smoothing: 1 }, interaction_knots, EFFECT, EFFECT / 2.0);
            add(Factor::Curve { input, smoothing: 2 }, 1, EFFECT, 0.0);
        }
        Self { terms }
    }

    /// The number of coefficients.
    pub(super) fn size(&self) -> usize {
        self.terms.iter().map(Term::size).sum()
    }

    /// The lower triangle of the coefficients' prior covariance, row by row.
    pub(super) fn prior(&self) -> Vec<f64> {
        let mut triangle = Vec::with_capacity(self.size() * (self.size() + 1) / 2);
        let mut start = 0;
        for term in &self.terms {
            for row in 0..term.size() {
                triangle.extend(std::iter::repeat_n(0.0, start));
                triangle.extend((0..=row).map(|column| term.covariance(row, column)));
            }
            start += term.size();
        }
        triangle
    }

    /// The correlation between the first knot of the cycle's own shape and each of them.
    pub(super) fn shape_correlations(&self) -> Vec<f64> {
        let Term { knots, length, .. } = self.terms[0];
        (0..knots).map(|knot| circular_correlation(0, knot, knots, length)).collect()
    }

    pub(super) fn fill_row(&self, moment: Moment, inputs: &[Input], readings: &[Reading], row: &mut Row) {
        row.clear();
        let mut start = 0;
        for term in &self.terms {
            let (knot, next_share) = moment.between_knots(term.knots);
            let around = [(knot, 1.0 - next_share), ((knot + 1) % term.knots, next_share)];
            for (function, value) in term.factor.at(moment, inputs, readings) {
                for (knot, share) in around {
                    if value * share != 0.0 {
                        row.push((start + function * term.knots + knot, value * share));
                    }
                }
            }
            start += term.size();
        }
    }
}

/// Matérn's kernel of order 3/2.
fn matern(distance: f64) -> f64 {
    (1.0 + distance) * (-distance).exp()
}

/// The same between two of so many `knots` on a circle, by the chord between them.
fn circular_correlation(a: usize, b: usize, knots: usize, length: f64) -> f64 {
    matern((PI * a.abs_diff(b) as f64 / knots as f64).sin() / PI / length)
}
