//! The distribution of errors over their expected sizes, as a histogram that forgets.

use std::f64::consts::LN_2;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

/// The cells on each side. The cell `k` is centred on `UNIT · sinh(PITCH · (k + 1))`, so they widen toward the tails.
const CELLS: usize = 32;
const UNIT: f64 = 0.15;
const PITCH: f64 = 0.2;
/// The outcomes that the prior is worth, and those that are remembered.
const PRIOR_OUTCOMES: f64 = 40.0;
const MEMORY: f64 = 250.0;

/// The cells' edges, from the inner edge of the first.
static EDGES: LazyLock<[f64; CELLS + 1]> =
    LazyLock::new(|| std::array::from_fn(|edge| UNIT * (PITCH * (edge as f64 + 0.5)).sinh()));

/// The index of a side among those of errors: below the forecast, and above it.
pub(super) const BELOW: usize = 0;
pub(super) const ABOVE: usize = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Shape {
    /// The probability of each cell on each side. What is left is that of no error at all.
    sides: [[f64; CELLS]; 2],
    outcomes: f64,
    /// For each side, the recent sum of its errors over that of their expected sizes, and the mean of the latter.
    partial_means: [f64; 2],
    mean_sizes: [f64; 2],
}

/// Logistic errors with a mean absolute value of 1, whose tails lie between a Gaussian's and Laplace's.
impl Default for Shape {
    fn default() -> Self {
        let beyond = |edge: usize| 1.0 / (1.0 + (2.0 * LN_2 * EDGES[edge]).exp());
        let side = std::array::from_fn(|cell| beyond(cell) - beyond(cell + 1));
        Self { sides: [side; 2], outcomes: PRIOR_OUTCOMES, partial_means: [0.5; 2], mean_sizes: [0.0; 2] }
    }
}

impl Shape {
    /// Learns an `error` on a `side`, where these sizes were `expected`.
    #[inline]
    pub(super) fn learn(&mut self, side: usize, error: f64, expected: [f64; 2], weight: f64) {
        self.outcomes = MEMORY.min(self.outcomes + weight);
        let gain = weight / self.outcomes;
        let size = (error / expected[side]).min(EDGES[CELLS]);
        // A cell that faded for ever would reach the slow subnormal numbers.
        for probability in self.sides.as_flattened_mut() {
            *probability = *probability * (1.0 - gain) + 1e-100;
        }
        if let Some(cell) = EDGES[..CELLS].partition_point(|&edge| edge <= size).checked_sub(1) {
            self.sides[side][cell] += gain;
        }
        // A mean of ratios would be too large, since the expected sizes are noisy.
        for (other, (mean, mean_size)) in self.partial_means.iter_mut().zip(&mut self.mean_sizes).enumerate()
        {
            let is_first = *mean_size == 0.0;
            *mean_size += (expected[other] - *mean_size) * if is_first { 1.0 } else { gain };
            let own = if other == side { size } else { 0.0 };
            *mean += gain * (own - *mean) * expected[other] / *mean_size;
        }
    }

    /// The size that errors on a `side` exceed with this `probability`.
    pub(super) fn exceeded_with(&self, side: usize, probability: f64) -> f64 {
        let mut left = probability;
        for (cell, &own) in self.sides[side].iter().enumerate().rev() {
            if own >= left {
                return EDGES[cell + 1] - (EDGES[cell + 1] - EDGES[cell]) * left / own;
            }
            left -= own;
        }
        0.0
    }

    /// The mean of the errors on a `side`, where the others count as 0.
    pub(super) fn partial_mean(&self, side: usize) -> f64 {
        self.partial_means[side]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_starts_logistic_and_learns_a_skewed_distribution() {
        let mut shape = Shape::default();
        assert!((shape.exceeded_with(ABOVE, 0.05) / (19f64.ln() / (2.0 * LN_2)) - 1.0).abs() < 0.02);
        for draw in 0..5000 {
            let uniform = (f64::from(draw) * 0.618_033_988_75 + 0.1).fract();
            shape.learn(ABOVE, -2.0 * uniform.ln(), [2.0; 2], 1.0);
        }
        assert!((shape.exceeded_with(ABOVE, 0.1) / 10f64.ln() - 1.0).abs() < 0.03);
        assert!((shape.partial_mean(ABOVE) - 1.0).abs() < 0.03);
        assert_eq!(shape.exceeded_with(BELOW, 0.1), 0.0);
    }
}
