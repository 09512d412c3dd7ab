//! The kernel's width for each feature of a column.
//!
//! A width is the greatest of a share of the feature's range, its noise, and the sensor's
//! resolution. All three scale with the data, so units change no decision.

use serde::{Deserialize, Serialize};

use super::DEFAULT_WINDOW;
use super::quantile::{gather, quantile};
use super::reference::{Feature, Features, LEVEL_READINGS, Reference, SHORT_LEVEL_READINGS};
use super::schedule::Scales;
use crate::domain::Domain;

/// A width's share of its feature's range.
const RANGE_SHARE: f64 = 0.02;
/// A range counts as at most so many times that of the bulk, so that a glitch leaves it as it was.
pub(super) const MAX_RANGE_RATIO: f64 = 16.0;
/// The share of the readings at each end that lies outside the bulk.
const BULK_TAIL: f64 = 0.01;
/// A width's share of the feature's median change over the readings that it is made from.
const NOISE_SHARE: f64 = 0.5;
/// That share grows by this power of how much smaller than the default the reference is.
const SCARCITY_POWER: f64 = 0.35;
/// A width's share of the sensor's resolution.
const STEP_SHARE: f64 = 0.5;
/// The variability's width, as a share of its present value: its own noise grows with it.
const VARIABILITY_SHARE: f64 = 0.125;
/// The variability's noise widens its width by at most this factor, so a column that goes quiet stands out.
const MAX_NOISE_WIDENING: f64 = 4.0;
/// Only the records at one phase count for the cycle, so its kernel is this much wider.
const CYCLE_WIDENING: f64 = 2.0;
/// Until a sensor has changed a few times, only a step within this share of its value is taken
/// for its resolution.
const FINE_STEP_SHARE: f64 = 0.03;
/// The residual's width, in deviations of Gaussian residuals.
const RESIDUAL_WIDTH: f64 = 1.35;
/// The residual's width in a bursty column, as a share of the size that one in 1,000 exceeds.
const BURST_SHARE: f64 = 0.4;
/// The newest residuals that count as precedents.
pub(super) const MAX_RESIDUALS: usize = 1024;
/// How far a column is expected to wander after a baseline, in multiples of how far it did within it.
const WANDER_RATIO: f64 = 8.0;

/// The features whose widths follow their range, and the readings that each is made from.
const RANGED: [(Feature, usize); 4] = [
    (Feature::Value, 1),
    (Feature::Level, LEVEL_READINGS),
    (Feature::Variability, LEVEL_READINGS),
    (Feature::ShortLevel, SHORT_LEVEL_READINGS),
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct FeatureWidths {
    /// The widths of the [`RANGED`] features.
    ranged: [f64; RANGED.len()],
    residual: f64,
    /// The variability's width from its range alone.
    min_variability: f64,
    /// The median change between readings. For Gaussian noise it is about the deviation.
    noise: f64,
    /// The smallest step between readings, or 0 if none is known.
    resolution: f64,
    /// The allowance for a column that had not settled when the reference froze.
    wander_allowance: f64,
    /// From 0 where the residuals' tails are Gaussian to 1 where they are clearly heavier.
    pub(super) burstiness: f64,
}

impl FeatureWidths {
    /// The width of `feature` around the `present`.
    pub(super) fn of(&self, feature: Feature, present: Features) -> f64 {
        let ranged = || self.ranged[feature as usize];
        let width = match feature {
            Feature::Residual => self.residual,
            Feature::Variability => {
                let relative = VARIABILITY_SHARE * present[feature];
                ranged().min(self.min_variability.max(MAX_NOISE_WIDENING * relative)).max(relative)
            }
            Feature::ShortLevel => (CYCLE_WIDENING * ranged()).max(self.wander_allowance),
            _ => ranged().max(self.wander_allowance),
        };
        // The last two are what an `f64` can resolve.
        width
            .max(STEP_SHARE * self.resolution)
            .max(1e-13 * present[Feature::Value].abs())
            .max(f64::MIN_POSITIVE)
    }

    pub(super) fn resolution(&self) -> f64 {
        self.resolution
    }

    /// The width is 0 until the column has moved.
    pub(super) fn scales(&self) -> Scales {
        let width = self.ranged[Feature::Value as usize].max(STEP_SHARE * self.resolution);
        Scales { width, noise: self.noise.max(STEP_SHARE * self.resolution) }
    }

    /// The least deviation that the column is taken to have, given all the others.
    pub(super) fn least_deviation(&self) -> f64 {
        (2.0 * self.resolution).max(self.wander_allowance)
    }

    /// The distance by which chance, rounding or wandering moves a distribution of so many
    /// `readings` of about this `value`.
    pub(super) fn least_drift(&self, readings: usize, value: f64) -> f64 {
        let chance = 1.25 * self.noise / (readings as f64).sqrt();
        chance
            .max(0.2 * self.resolution)
            .max(0.5 * self.wander_allowance)
            .max(1e-13 * value.abs())
            .max(f64::MIN_POSITIVE)
    }

    /// Learns from the change between two readings, before the second is judged.
    pub(super) fn step(&mut self, from: f64, to: f64, domain: Domain) {
        let step = domain.offset(from, to).abs();
        if self.resolution == 0.0 && step <= FINE_STEP_SHARE * domain.turn().unwrap_or(from.abs()) {
            self.resolution = step;
        }
    }

    /// Measures the resolution and every width from `reference`. Unless the fit `is_robust`, a glitch widens them.
    /// `column` is a second buffer.
    pub(super) fn fit(
        &mut self,
        reference: &Reference,
        domain: Domain,
        is_robust: bool,
        column: &mut Vec<f64>,
        buffer: &mut Vec<f64>,
    ) {
        let values = reference.values();
        let steps = values.windows(2).map(|pair| domain.offset(pair[0], pair[1]).abs());
        // Two spikes make four changes, and say nothing of the resolution.
        if gather(buffer, steps.filter(|&step| step > 0.0)).len() > 4 {
            self.resolution = buffer.iter().copied().fold(f64::INFINITY, f64::min);
        }
        let center = if domain.turn().is_some() { domain.mean(values) } else { 0.0 };
        let noise_share =
            NOISE_SHARE * (DEFAULT_WINDOW as f64 / values.len() as f64).max(1.0).powf(SCARCITY_POWER);
        let mut noises = [0.0; RANGED.len()];
        for (feature, span) in RANGED {
            let domain = if feature == Feature::Variability { Domain::LINE } else { domain };
            let past = reference.past(feature).expand(column);
            let mut range = range(past, center, domain);
            if is_robust && domain.turn().is_none() {
                range = range.min(robust_limit(past, buffer));
            }
            let noise = median_change(past, span, domain, buffer);
            noises[feature as usize] = noise;
            if feature == Feature::Variability {
                self.min_variability = RANGE_SHARE * range;
            }
            self.ranged[feature as usize] = (RANGE_SHARE * range).max(noise_share * noise);
        }
        // A value is set against those at least `LEVEL_READINGS` old, so it has the level's change too.
        self.noise = noises[Feature::Value as usize];
        let width = &mut self.ranged[Feature::Value as usize];
        *width = width.max(noise_share * (self.noise + noises[Feature::Level as usize]));
        self.fit_residual(reference.past(Feature::Residual).expand(column), buffer);
        if is_robust && domain.turn().is_none() {
            self.residual = self.residual.min(robust_limit(values, buffer));
        }
    }

    fn fit_residual(&mut self, residuals: &[f64], buffer: &mut Vec<f64>) {
        let newest = &residuals[residuals.len().saturating_sub(MAX_RESIDUALS)..];
        let sizes = gather(buffer, newest.iter().map(|residual| residual.abs()));
        // These quantiles of a standard Gaussian's absolute value are 1.282 and 2.326.
        let body = quantile(sizes, 0.8) / 1.282;
        let tail = quantile(sizes, 0.98) / 2.326;
        // Chance alone seldom takes the ratio past 1.1.
        self.burstiness = if body > 0.0 { ((tail / body - 1.1) / 0.15).clamp(0.0, 1.0) } else { 1.0 };
        let burst = quantile(gather(buffer, residuals.iter().map(|residual| residual.abs())), 0.999);
        self.residual = (RESIDUAL_WIDTH * tail).max(BURST_SHARE * self.burstiness * burst);
    }

    /// Sets the allowance from the ratio of the variance between the baseline's parts to that
    /// within them. That ratio is near 0 for noise and whole cycles, and large for a trend or a
    /// random walk.
    pub(super) fn freeze(&mut self, values: &[f64], cycle: usize, domain: Domain) {
        let center = domain.mean(values);
        let part = ((values.len() / 4 / cycle).max(1) * cycle).min(values.len());
        let square = |value: f64| domain.offset(center, value).powi(2);
        let parts = values.chunks_exact(part).map(|part| square(domain.mean(part)));
        let between = parts.sum::<f64>() / (values.len() / part) as f64;
        let total = values.iter().copied().map(square).sum::<f64>() / values.len() as f64;
        if between > 0.0 {
            self.wander_allowance =
                WANDER_RATIO * between.sqrt() * (between / (total - between).max(0.1 * total));
        }
    }
}

/// The length of the range of `values`, which on a circle are measured from `center`. NaN is skipped.
fn range(values: &[f64], center: f64, domain: Domain) -> f64 {
    let mut low = f64::INFINITY;
    let mut high = f64::NEG_INFINITY;
    for &value in values {
        let offset = domain.offset(center, value);
        low = low.min(offset);
        high = high.max(offset);
    }
    high - low
}

/// The most that the range of `values` counts as, from a sample of at most 512. There is no limit if their bulk is flat.
fn robust_limit(values: &[f64], buffer: &mut Vec<f64>) -> f64 {
    let sample = gather(buffer, values.iter().copied().step_by(1 + values.len() / 512));
    // One glitch spoils as many means as there are readings in each.
    let tail = BULK_TAIL.max(LEVEL_READINGS as f64 / values.len() as f64 * 1.5).min(0.25);
    let bulk = quantile(sample, 1.0 - tail) - quantile(sample, tail);
    if bulk > 0.0 { MAX_RANGE_RATIO * bulk } else { f64::INFINITY }
}

/// The median absolute change between `values` that lie `span` apart, from a sample of at most 1,024.
fn median_change(values: &[f64], span: usize, domain: Domain, buffer: &mut Vec<f64>) -> f64 {
    let pairs = values.iter().zip(values.iter().skip(span)).step_by(1 + values.len() / 1024);
    let changes = pairs.map(|(&from, &to)| domain.offset(from, to).abs());
    quantile(gather(buffer, changes), 0.5)
}
