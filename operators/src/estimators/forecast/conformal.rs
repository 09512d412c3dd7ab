//! Intervals by adaptive conformal calibration, in its quantile-tracking form.
//!
//! The interval at step `h` is the forecast ± `q[h] σ[h]`. The scale `σ[h]` is the recent mean
//! absolute error at that step, times how turbulent the latest one-step errors are. The quantile
//! follows `ln q ← ln q + η (miss - α)` with `α = 1 - level`. Summed over `T` outcomes, the share
//! of misses is `α + Δ ln q / (η T)`, whatever the data are, for as long as `q` stays within its limits.

use serde::{Deserialize, Serialize};

/// `η` at the first step.
const LEARNING_RATE: f64 = 0.04;
/// Outcomes that the first step's scale remembers.
const SCALE_MEMORY: f64 = 200.0;
/// One-step errors that turbulence is measured over.
const TURBULENCE_MEMORY: f64 = 12.0;
/// The share of the first step's width that follows turbulence.
const TURBULENCE_SHARE: f64 = 0.6;
/// An error counts as at most this many scales, so that one glitch is soon forgotten.
pub(super) const MAX_ERROR_RATIO: f64 = 20.0;
/// `q` stays within e to this power of where it began, as it would not on a flat series.
const MAX_LOG_QUANTILE_RATIO: f64 = 3.0;
/// A step with fewer outcomes than this leans on a prior for its scale.
const PRIOR_OUTCOMES: f64 = 8.0;

/// What a key's errors have shown about the width of its intervals.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Calibration {
    /// The steps up to the furthest that has had an outcome.
    steps: Vec<StepCalibration>,
    /// The mean absolute one-step error over [`TURBULENCE_MEMORY`].
    recent_error: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct StepCalibration {
    outcomes: f64,
    /// `σ`, before turbulence.
    scale: f64,
    /// `q` over its first value.
    quantile_ratio: f64,
}

impl StepCalibration {
    const UNSCORED: Self = Self { outcomes: 0.0, scale: 0.0, quantile_ratio: 1.0 };
}

/// A coverage level, and what follows from it.
#[derive(Clone, Copy, Debug)]
pub(super) struct CoverageLevel {
    /// The first `q`: that of logistic errors, whose tails lie between a Gaussian's and Laplace's.
    quantile: f64,
    pub(super) coverage: f64,
    /// The share of the records whose later steps are scored.
    sampled: f64,
}

impl CoverageLevel {
    pub(super) fn new(coverage: f64, sampled: f64) -> Self {
        Self { quantile: coverage.atanh() / std::f64::consts::LN_2, coverage, sampled }
    }

    /// The distance from the forecast to the quantile at `level`, in half-widths. It is that of logistic errors.
    pub(super) fn half_widths_to(self, level: f64) -> f64 {
        (2.0 * level - 1.0).atanh() / self.coverage.atanh()
    }

    /// How much more slowly the step at `index` learns than the first.
    ///
    /// Forecasts that wait at the same time miss together, and all before the interval can react.
    /// At the first step's pace it would overshoot, so it slows by the square root of their number.
    #[inline]
    fn slowdown(self, index: usize) -> f64 {
        (1.0 + self.sampled * index as f64).sqrt()
    }
}

impl Calibration {
    /// The number of steps up to the furthest that has had an outcome.
    pub(super) fn len(&self) -> usize {
        self.steps.len()
    }

    /// Forgets the steps beyond `horizon`.
    pub(super) fn truncate(&mut self, horizon: usize) {
        self.steps.truncate(horizon);
    }

    /// Takes from `other` the steps that this calibration lacks.
    pub(super) fn extend_from(&mut self, other: &Self) {
        if self.steps.is_empty() {
            self.recent_error = other.recent_error;
        }
        self.steps.extend(other.steps.iter().skip(self.steps.len()));
    }

    /// The mean absolute error at the step at `index`, or 0 before its first outcome.
    pub(super) fn scale(&self, index: usize) -> f64 {
        self.steps.get(index).map_or(0.0, |step| step.scale)
    }

    /// Learns the absolute `error` of the step at `index`, which was issued with `half_width`.
    #[inline]
    pub(super) fn learn(&mut self, level: CoverageLevel, index: usize, error: f64, half_width: f64) {
        if index >= self.steps.len() {
            self.steps.resize(index + 1, StepCalibration::UNSCORED);
        }
        let step = &mut self.steps[index];
        let slowdown = level.slowdown(index);
        if half_width > 0.0 {
            let miss = f64::from(error > half_width);
            let factor = (LEARNING_RATE / slowdown * (miss - (1.0 - level.coverage))).exp();
            step.quantile_ratio = (step.quantile_ratio * factor)
                .clamp((-MAX_LOG_QUANTILE_RATIO).exp(), MAX_LOG_QUANTILE_RATIO.exp());
        }
        let error = if step.scale > 0.0 { error.min(MAX_ERROR_RATIO * step.scale) } else { error };
        step.outcomes += 1.0;
        // Later outcomes weigh more from the start, since the first come from the worst fits.
        let gain = 6.0 / (step.outcomes + 5.0);
        step.scale += (error - step.scale) * gain.max(1.0 / (SCALE_MEMORY * slowdown));
        if index == 0 {
            self.recent_error += (error - self.recent_error) * gain.max(1.0 / TURBULENCE_MEMORY);
        }
    }

    /// Forgets errors larger than the window's whole `range`: what caused them has left it.
    pub(super) fn limit(&mut self, range: f64) {
        if self.recent_error.max(self.scale(0)) > range {
            for step in &mut self.steps {
                step.scale = step.scale.min(range);
            }
            self.recent_error = self.recent_error.min(range);
        }
    }

    /// The half-widths of the steps from the first on.
    ///
    /// A step with few outcomes leans on a random walk's growth from the step before it, and the
    /// first on the mean absolute change of `values`.
    pub(super) fn half_widths(&self, level: CoverageLevel, values: &[f64]) -> impl Iterator<Item = f64> {
        let first = self.steps.first().filter(|first| first.outcomes >= PRIOR_OUTCOMES);
        let turbulence = match first {
            Some(first) if first.scale > 0.0 => self.recent_error / first.scale,
            _ => 1.0,
        };
        let mut scale = if first.is_some() { 0.0 } else { mean_change(values) };
        (0..).map(move |index: usize| {
            let step = self.steps.get(index).copied().unwrap_or(StepCalibration::UNSCORED);
            scale = if step.outcomes >= PRIOR_OUTCOMES {
                step.scale
            } else {
                let prior = scale * ((index + 1) as f64 / index.max(1) as f64).sqrt();
                prior + (step.scale - prior) * step.outcomes / PRIOR_OUTCOMES
            };
            // The present says less about steps that are further off.
            let share = TURBULENCE_SHARE / ((index + 1) as f64).sqrt();
            level.quantile * step.quantile_ratio * scale * (1.0 + share * (turbulence - 1.0))
        })
    }
}

/// The mean absolute difference between neighbouring `values`.
pub(super) fn mean_change(values: &[f64]) -> f64 {
    let changes = values.windows(2).map(|pair| (pair[1] - pair[0]).abs());
    changes.sum::<f64>() / values.len().saturating_sub(1).max(1) as f64
}
