//! What a key learns from the outcomes of its own forecasts.

use serde::{Deserialize, Serialize};

use super::conformal::{Calibration, CoverageLevel, MAX_ERROR_RATIO};
use super::members::Members;
use super::pending::PendingForecasts;
use super::timetable::Spacing;
use super::tuned::Tuner;
use crate::Sample;

/// A member's errors below this share of the usual range are rounding, and count as none.
const ROUNDING_SHARE: f64 = 1e-7;

/// One step of a forecast as it was issued.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct IssuedStep {
    pub(super) forecast: f64,
    pub(super) half_width: f64,
    pub(super) members: Option<Members>,
}

/// The forecasts that wait to be scored, and what earlier ones have shown.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Scoring {
    pub(super) pending: PendingForecasts<IssuedStep>,
    pub(super) calibration: Calibration,
    pub(super) novelty: Novelty,
    /// The length of the window's range at the latest forecast, outliers aside.
    pub(super) range: f64,
    /// The newest value less the forecast that was made for it one step before.
    pub(super) residual: Option<f64>,
}

impl Scoring {
    /// Scores every forecast that was made for `sample`.
    #[inline]
    pub(super) fn score_due(
        &mut self,
        spacing: Spacing<'_>,
        level: CoverageLevel,
        sample: Sample<'_>,
        mut tuner: Option<&mut Tuner>,
    ) {
        let Self { pending, calibration, range, residual, .. } = self;
        let actual = sample.values[0];
        pending.score_due(spacing, sample.time, |index, issued, ()| {
            if index == 0 {
                *residual = Some(actual - issued.forecast);
            }
            if sample.weight == 0.0 {
                return;
            }
            calibration.learn(level, index, (actual - issued.forecast).abs(), issued.half_width);
            if let Some(tuner) = &mut tuner
                && let Some(members) = issued.members
            {
                tuner.score(index, member_losses(members, actual, calibration.scale(index), *range));
            }
        });
    }
}

/// The absolute errors of the `members`, capped so that one glitch is soon forgotten.
///
/// What all of them missed by counts up to [`MAX_ERROR_RATIO`] times the step's `scale`, and the rest
/// of each error up to the window's `range`.
#[inline]
fn member_losses(members: Members, actual: f64, scale: f64, range: f64) -> Members {
    let errors = members.map(|forecast| {
        let error = (actual - forecast).abs();
        if error > ROUNDING_SHARE * range { error } else { 0.0 }
    });
    let least = errors.into_iter().fold(f64::INFINITY, f64::min);
    let shared = least.min(MAX_ERROR_RATIO * scale);
    errors.map(|error| shared + (error - least).min(range))
}

/// How far the present has lately been from its nearest past moment.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Novelty {
    /// The greatest squared distance, fading.
    peak: f64,
    seen: usize,
    /// Whether the latest distance was more than twice the peak.
    pub(super) unfamiliar: bool,
}

impl Novelty {
    /// The distances that the peak needs before a moment can be unfamiliar.
    const MIN_DISTANCES: usize = 32;
    /// The distances over which the peak fades by a factor of e.
    const MEMORY: f64 = 256.0;

    /// Learns the `squared` distance to the nearest past moment, in a window of this `range`.
    pub(super) fn learn(&mut self, squared: f64, range: f64) {
        // Within a hundredth of the range, a moment is like the present however exact the rest were.
        let usual = self.peak.max((0.01 * range).powi(2));
        self.unfamiliar = self.seen >= Self::MIN_DISTANCES && squared > 4.001 * usual;
        // One unfamiliar moment must not make the next familiar.
        let counted = if self.unfamiliar { 1.5 * usual } else { squared };
        self.peak = counted.max(self.peak.min(range * range) * (1.0 - 1.0 / Self::MEMORY));
        self.seen += 1;
    }
}
