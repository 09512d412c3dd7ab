//! The kernel's width for each feature of a column.
//!
//! A width is the greatest of a share of the feature's range, its noise, and the sensor's
//! resolution. All three scale with the data, so units change no decision.

use serde::{Deserialize, Serialize};

use super::quantile::{gather, quantile};
use super::reference::{Feature, LONG, Reference, SHORT};
use crate::estimators::density::domain::Domain;

/// A width's share of its feature's range.
const RANGE_SHARE: f64 = 0.03;
/// A width's share of the feature's median change over the readings that it is made from.
const NOISE_SHARE: f64 = 0.7;
/// A width's share of the sensor's resolution.
const STEP_SHARE: f64 = 0.5;
/// Until a sensor has changed a few times, only a step within this share of its value is taken
/// for its resolution.
const FINE_STEP: f64 = 0.03;
/// The residual's width, in deviations of Gaussian residuals.
const RESIDUAL_WIDTH: f64 = 1.5;
/// The power of the tails' weight by which that width grows.
const TAIL_POWER: f64 = 1.5;
/// The newest residuals that count.
pub(super) const RESIDUALS: usize = 1024;
/// How far a column is expected to roam after a baseline, in multiples of how far it did within it.
const ROAMING: f64 = 4.0;

/// The features whose widths follow their range, and the readings that each is made from.
const RANGED: [(Feature, usize); 4] =
    [(Feature::Value, 1), (Feature::Level, LONG), (Feature::Variability, LONG), (Feature::ShortLevel, SHORT)];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Widths {
    ranged: [f64; RANGED.len()],
    residual: f64,
    /// The smallest step between readings, or 0 if none is known.
    resolution: f64,
    /// The allowance for a column that had not settled when the reference froze.
    pub(super) roaming: f64,
}

impl Widths {
    /// The width of `feature` for a reading of about this `value`.
    pub(super) fn of(&self, feature: Feature, value: f64) -> f64 {
        let width = match feature {
            Feature::Residual => self.residual.max(0.1 * self.roaming),
            Feature::Variability => self.ranged[feature as usize],
            _ => self.ranged[feature as usize].max(self.roaming),
        };
        width.max(self.floor(value))
    }

    /// The least width: what the sensor can resolve, or else what an `f64` can.
    pub(super) fn floor(&self, value: f64) -> f64 {
        (STEP_SHARE * self.resolution).max(1e-13 * value.abs()).max(f64::MIN_POSITIVE)
    }

    /// Learns from the change between two readings, before the second is judged.
    pub(super) fn step(&mut self, from: f64, to: f64, domain: Domain) {
        let step = domain.offset(from, to).abs();
        let scale = domain.turn().unwrap_or(from.abs());
        if self.resolution == 0.0 && step <= FINE_STEP * scale {
            self.resolution = step;
        }
    }

    pub(super) fn fit(&mut self, reference: &Reference, domain: Domain, buffer: &mut Vec<f64>) {
        let values = reference.column(Feature::Value);
        let steps = values.windows(2).map(|pair| domain.offset(pair[0], pair[1]).abs());
        // Two spikes make four changes, and say nothing of the resolution.
        if gather(buffer, steps.filter(|&step| step > 0.0)).len() > 4 {
            self.resolution = buffer.iter().copied().fold(f64::INFINITY, f64::min);
        }
        let center = if domain.turn().is_some() { domain.mean(values) } else { 0.0 };
        for (feature, span) in RANGED {
            let domain = if feature == Feature::Variability { Domain::LINE } else { domain };
            let past = reference.column(feature);
            let offsets = past.iter().map(|past| domain.offset(center, *past));
            let (low, high) =
                offsets.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), x| (low.min(x), high.max(x)));
            let changes = past.iter().zip(past.iter().skip(span)).step_by(1 + past.len() / 1024);
            let noise =
                quantile(gather(buffer, changes.map(|(from, to)| domain.offset(*from, *to).abs())), 0.5);
            self.ranged[feature as usize] = (RANGE_SHARE * (high - low)).max(NOISE_SHARE * noise);
        }
        let residuals = &reference.column(Feature::Residual)[values.len().saturating_sub(RESIDUALS)..];
        self.residual = residual_width(gather(buffer, residuals.iter().map(|residual| residual.abs())));
    }

    /// Sets the allowance from the share of the variance that lies between the baseline's parts.
    /// That share is near 0 for noise and whole cycles, and near 1 for a trend or a random walk.
    pub(super) fn freeze(&mut self, values: &[f64], cycle: usize, domain: Domain) {
        let (center, part) = (domain.mean(values), (values.len() / 4 / cycle).max(1) * cycle);
        let parts = values.chunks_exact(part).map(|part| domain.offset(center, domain.mean(part)).powi(2));
        let between = parts.sum::<f64>() / (values.len() / part) as f64;
        let total = values.iter().map(|value| domain.offset(center, *value).powi(2)).sum::<f64>()
            / values.len() as f64;
        if between > 0.0 {
            self.roaming = ROAMING * between.sqrt() * (between / total);
        }
    }
}

/// From the absolute residuals. Heavy tails widen it, so that a bursty column's bursts are quiet.
fn residual_width(sizes: &mut [f64]) -> f64 {
    // These quantiles of a standard Gaussian's absolute value are 1.282 and 2.326.
    let (body, tail) = (quantile(sizes, 0.8) / 1.282, quantile(sizes, 0.98) / 2.326);
    if tail > 0.0 { RESIDUAL_WIDTH * tail * (tail / body).clamp(1.0, 1e3).powf(TAIL_POWER) } else { 0.0 }
}
