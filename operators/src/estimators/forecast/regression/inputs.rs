//! The known inputs as the regression sees them: within their ranges, and with their running means.

use serde::{Deserialize, Serialize};

use super::super::scale::WorkingScale;

/// A range is widened by this share on each side, for the values that are yet to come.
const MARGIN: f64 = 0.2;

/// An input's value, and its running means over an eighth of a cycle and over a whole one. A building takes hours
/// to warm up.
pub(super) type Reading = [f64; 3];

/// Takes the next `values` into the `readings`, for a cycle of so many slots. One that is missing stays as it was.
pub(super) fn advance(readings: &mut [Reading], values: impl Iterator<Item = f64>, cycle: usize) {
    let memories = [1.0, (cycle as f64 / 8.0).max(2.0), (cycle as f64).max(6.0)];
    for (reading, value) in readings.iter_mut().zip(values) {
        let value = if value.is_nan() { reading[0] } else { value };
        *reading = [0, 1, 2].map(|index| value + (reading[index] - value) * (1.0 - 1.0 / memories[index]));
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Input {
    /// It has had one value, or two.
    Flag {
        usual: f64,
        other: f64,
    },
    Number {
        low: f64,
        span: f64,
    },
}

impl Input {
    pub(super) fn of(values: &[f64]) -> Self {
        let first = values[0];
        let second = values.iter().copied().find(|&value| value != first).unwrap_or(first);
        if values.iter().all(|&value| value == first || value == second) {
            let is_first_usual = 2 * values.iter().filter(|&&value| value == first).count() >= values.len();
            let (usual, other) = if is_first_usual { (first, second) } else { (second, first) };
            return Self::Flag { usual, other };
        }
        // A glitch must not squeeze the other values between two knots.
        let scale = WorkingScale::of(&mut values.to_vec());
        let inliers = values.iter().copied().filter(|&value| !scale.is_outlier(value));
        let (low, high) = inliers
            .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| (low.min(value), high.max(value)));
        Self::Number { low: low - MARGIN * (high - low), span: (1.0 + 2.0 * MARGIN) * (high - low) }
    }

    /// Where a `value` lies, from 0 to 1.
    pub(super) fn position(self, value: f64) -> f64 {
        match self {
            Self::Flag { usual, .. } => f64::from(value != usual),
            Self::Number { low, span } => ((value - low) / span).clamp(0.0, 1.0),
        }
    }

    /// Whether the knots can tell this `value` from all others.
    pub(super) fn covers(self, value: f64) -> bool {
        match self {
            Self::Flag { usual, other } => value == usual || value == other,
            Self::Number { low, span } => (low..=low + span).contains(&value),
        }
    }
}
