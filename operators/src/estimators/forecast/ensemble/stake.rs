//! The share that a member has earned of a forecast.
//!
//! Five shares are tried side by side. Each has a prior, and the Laplace likelihood of the recent errors that it would
//! have given. The member gets their posterior mean.

use serde::{Deserialize, Serialize};

const SHARES: [f64; 5] = [0.0, 0.25, 0.5, 0.75, 1.0];
/// The outcomes that a stake remembers.
const MEMORY: f64 = 256.0;
/// Errors come in runs, so an outcome is worth only this much of an independent one.
const OUTCOME_WORTH: f64 = 0.3;
/// A share this near to none or to all becomes that.
const ROUNDED_SHARE: f64 = 0.02;
/// Errors below this share of the window's range are rounding.
const ROUNDING_SHARE: f64 = 1e-7;

/// The prior odds of each of the shares.
pub(super) type Prior = [f64; SHARES.len()];

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Stake {
    outcomes: f64,
    /// The recent mean absolute error at each share.
    losses: [f64; SHARES.len()],
}

impl Stake {
    pub(super) fn is_tried(&self) -> bool {
        self.outcomes > 0.0
    }

    /// Learns an outcome of this `weight`, which the `others` missed by so much and the `member` by so much. No error
    /// counts for more than the window's `range`.
    #[inline]
    pub(super) fn learn(&mut self, others: f64, member: f64, weight: f64, range: f64) {
        self.outcomes = MEMORY.min(self.outcomes + weight);
        // Later outcomes weigh more from the start, since the first come from the worst fits.
        let gain = 2.0 * weight / (self.outcomes + weight);
        for (loss, share) in self.losses.iter_mut().zip(SHARES) {
            let error = (others + share * (member - others)).abs().clamp(ROUNDING_SHARE * range, range);
            *loss += gain * (error - *loss);
        }
    }

    pub(super) fn share(&self, prior: Prior) -> f64 {
        let least = self.losses.into_iter().fold(f64::INFINITY, f64::min);
        let (mut sum, mut total) = (0.0, 0.0);
        for ((loss, odds), share) in self.losses.into_iter().zip(prior).zip(SHARES) {
            let likelihood =
                if loss > least { (least / loss).powf(OUTCOME_WORTH * self.outcomes) } else { 1.0 };
            sum += odds * likelihood * share;
            total += odds * likelihood;
        }
        ((sum / total - ROUNDED_SHARE) / (1.0 - 2.0 * ROUNDED_SHARE)).clamp(0.0, 1.0)
    }
}
