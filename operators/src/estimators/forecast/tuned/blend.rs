//! Each member's share of the forecast, from its recent absolute errors.

use serde::{Deserialize, Serialize};

use super::super::members::Members;

/// The outcomes that a band remembers for each of its steps.
const OUTCOMES_PER_STEP: f64 = 64.0;

/// The members' losses. Steps are pooled in bands that double in length: 1, 2 to 3, 4 to 7, and so on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Blend {
    bands: Vec<Band>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Band {
    outcomes: f64,
    /// Each member's recent mean absolute error.
    losses: Members,
}

/// The band of the step at `index`.
pub(in super::super) fn band(index: usize) -> usize {
    (index + 1).ilog2() as usize
}

impl Blend {
    /// Learns the members' absolute `errors` at the step at `index`.
    #[inline]
    pub(super) fn learn(&mut self, index: usize, errors: Members) {
        let place = band(index);
        if place >= self.bands.len() {
            self.bands.resize(place + 1, Band::default());
        }
        let Band { outcomes, losses } = &mut self.bands[place];
        *outcomes += 1.0;
        let memory = OUTCOMES_PER_STEP * f64::from(1 << place);
        // Later outcomes weigh more from the start, since the first come from the worst fits.
        let gain = (3.0 / (*outcomes + 2.0)).max(1.0 / memory);
        for (loss, error) in losses.iter_mut().zip(errors) {
            *loss += gain * (error - *loss);
        }
    }

    /// Forgets the bands that lie wholly beyond `horizon`.
    pub(super) fn truncate(&mut self, horizon: usize) {
        self.bands.truncate(band(horizon - 1) + 1);
    }

    /// Takes from `other` the bands that this blend lacks.
    pub(super) fn extend_from(&mut self, other: &Self) {
        self.bands.extend(other.bands.iter().skip(self.bands.len()));
    }

    /// Forgets errors larger than the window's whole `range`: what caused them has left it.
    pub(super) fn limit(&mut self, range: f64) {
        for band in &mut self.bands {
            band.losses = band.losses.map(|loss| loss.min(range));
        }
    }

    /// Shares in proportion to a high power of 1 / loss. A band with no outcomes yet takes those
    /// of the one before. Losses below `floor` are equal.
    pub(super) fn shares(&self, band: usize, floor: f64) -> Members {
        let known = self.bands.iter().take(band + 1).rfind(|band| band.outcomes > 0.0);
        let known = known.copied().unwrap_or_default();
        let losses = known.losses.map(|loss| loss.max(floor));
        let least = losses.into_iter().fold(f64::INFINITY, f64::min);
        // Few outcomes, or those of overlapping paths, say less about which member is best.
        let outcomes = known.outcomes / f64::from(1 << band);
        let power = (outcomes.sqrt().ceil() as i32).min(if band == 0 { 16 } else { 8 });
        let shares = losses.map(|loss| if loss > least { (least / loss).powi(power) } else { 1.0 });
        let total: f64 = shares.iter().sum();
        shares.map(|share| share / total)
    }
}

/// The weighted mean, exact where the members agree.
#[inline]
pub(super) fn blended(members: &Members, shares: &Members) -> f64 {
    members[0] + members.iter().zip(shares).map(|(member, share)| share * (member - members[0])).sum::<f64>()
}
