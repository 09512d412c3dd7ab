//! What a key learns from the outcomes of its own forecasts.

use serde::{Deserialize, Serialize};

use super::conformal::{Calibration, LARGEST_ERROR, Level};
use super::origins::Origins;
use super::series::Spacing;
use super::tuned::Tuner;
use crate::Sample;

/// A member's errors below this share of the usual range are rounding, and count as none.
const ROUNDING: f64 = 1e-7;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Review {
    pub(super) origins: Origins,
    pub(super) calibration: Calibration,
    pub(super) novelty: Novelty,
    /// The length of the window's range at the latest forecast, wild values aside.
    pub(super) range: f64,
    /// The newest value less the forecast that was made for it one step before.
    pub(super) residual: Option<f64>,
}

impl Review {
    /// Scores every forecast that was made for `sample`.
    #[inline]
    pub(super) fn settle(
        &mut self,
        spacing: Spacing,
        level: Level,
        sample: Sample<'_>,
        mut tuner: Option<&mut Tuner>,
    ) {
        let Self { origins, calibration, range, residual, .. } = self;
        let error = |forecast: f64| (sample.values[0] - forecast).abs();
        origins.settle(spacing, sample.time, |index, issued| {
            if index == 0 {
                *residual = Some(sample.values[0] - issued.forecast);
            }
            if sample.weight == 0.0 {
                return;
            }
            calibration.learn(level, index, error(issued.forecast), issued.half_width);
            if let Some((tuner, members)) = tuner.as_deref_mut().zip(issued.members) {
                let errors =
                    members.map(error).map(|error| if error > ROUNDING * *range { error } else { 0.0 });
                let least = errors.into_iter().fold(f64::INFINITY, f64::min);
                // Of a glitch only so much counts: of what all members missed by, and of the rest.
                let shared = least.min(LARGEST_ERROR * calibration.scale(index));
                tuner.score(index, errors.map(|error| shared + (error - least).min(*range)));
            }
        });
    }
}

/// How far the present has lately been from its nearest past moment.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Novelty {
    /// The greatest squared distance, fading.
    peak: f64,
    seen: usize,
    /// Whether the latest was more than twice as far as that.
    pub(super) unfamiliar: bool,
}

impl Novelty {
    /// The distances that the peak needs, and over which it fades by a factor of e.
    const SETTLED: usize = 32;
    const MEMORY: f64 = 256.0;

    pub(super) fn learn(&mut self, squared: f64, range: f64) {
        // Within a hundredth of the range, a moment is like the present however exact the rest were.
        let usual = self.peak.max((0.01 * range).powi(2));
        self.unfamiliar = self.seen >= Self::SETTLED && squared > 4.001 * usual;
        // One unfamiliar moment must not make the next familiar.
        let counted = if self.unfamiliar { 1.5 * usual } else { squared };
        self.peak = counted.max(self.peak.min(range * range) * (1.0 - 1.0 / Self::MEMORY));
        self.seen += 1;
    }
}
