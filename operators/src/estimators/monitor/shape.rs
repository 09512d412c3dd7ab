//! Whether a column's latest stretch moves like any earlier one: a left matrix profile with exponential windows.
//!
//! On each scale, `y` is the readings' block mean less its running mean over `τ` blocks. For every lag `ℓ`,
//!
//! ```text
//! D[ℓ] ← (1 − 1/τ) D[ℓ] + (y[t] − y[t − ℓ])²        r = √(min D / τ)
//! ```
//!
//! so `r` is the distance to the nearest precedent, which dominates a kernel sum over them all. No period is needed. A
//! scale measures `r` against its own usual peaks, and a block costs O(lags).

use serde::{Deserialize, Serialize};

use super::quantile::{gather, quantile};
use crate::domain::Domain;
use crate::numerics::profile;
use crate::window::SlidingColumns;

/// Each scale's readings in a block, its `τ` in blocks, and whether it divides `y` by its running deviation, which
/// makes it see the form alone.
const SCALES: [(usize, usize, bool); 4] = [(1, 4, false), (1, 16, true), (2, 8, false), (4, 16, true)];
/// The readings after which a change has left every scale.
pub(super) const ECHO_READINGS: usize = 256;
/// The readings in a stretch whose mean and peak of `r` are kept, the stretches that are kept, and those that are needed.
const STRETCH_READINGS: usize = 128;
const STRETCHES: usize = 128;
const MIN_STRETCHES: usize = 7;
/// The share of the stretches whose peaks are usual.
const USUAL_PEAKS: f64 = 0.9;
/// A swing counts as at most so many deviations, so that a glitch fades as fast as a spike does.
const MAX_DEVIATIONS: f64 = 20.0;
/// The least distance that matters, in deviations.
const MIN_DISTANCE: f64 = 0.02;

#[derive(Debug, Serialize, Deserialize)]
struct Scale {
    /// The running mean of the blocks, and the mean square of their swings around it: lately, and in the long run.
    mean: f64,
    variance: f64,
    long_variance: f64,
    /// The sum of the open block's readings, less the running mean.
    block: f64,
    past: SlidingColumns<f32>,
    /// `D`, for the longest lag first.
    distances: Vec<f32>,
    /// The latest `r`, and what turns it into the data's units.
    distance: f64,
    unit: f64,
    /// The mean and the peak of `r` in each of the latest stretches, of which the last is open.
    stretches: Vec<[f32; 2]>,
    /// The median of those means, and the usual peak.
    usual: f64,
    peak: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Shape {
    scales: Vec<Scale>,
    /// What raw swings are divided by, so that their squares fit an `f32`.
    unit: f64,
    /// The readings so far.
    readings: usize,
}

/// How the scale that stands out most sees the present, in the data's units.
pub(super) struct Mismatch {
    pub(super) readings: usize,
    pub(super) distance: f64,
    pub(super) usual: f64,
    /// The readings since the nearest precedent.
    pub(super) lag: usize,
}

impl Shape {
    /// A shape for readings near `first` that differ by about a `unit`.
    pub(super) fn new(first: f64, unit: f64) -> Self {
        let scale = |_| Scale {
            mean: first,
            variance: 0.0,
            long_variance: 0.0,
            block: 0.0,
            past: SlidingColumns::new(1),
            distances: Vec::new(),
            distance: 0.0,
            unit,
            stretches: Vec::new(),
            usual: 0.0,
            peak: 0.0,
        };
        Self { scales: SCALES.map(scale).into(), unit, readings: 0 }
    }

    /// The readings that it still needs.
    pub(super) fn lacking_readings(&self) -> usize {
        (MIN_STRETCHES * STRETCH_READINGS).saturating_sub(self.readings)
    }

    /// Goes on from `value`, as if the series had always been at that level.
    pub(super) fn restart_at(&mut self, value: f64) {
        for scale in &mut self.scales {
            scale.mean = value;
            scale.block = 0.0;
        }
    }

    /// Takes a reading from a sensor of this `resolution`, and gives the root mean square of the scales' distances
    /// over their usual peaks. Each scale remembers so many `lags`.
    pub(super) fn observe(
        &mut self,
        value: f64,
        domain: Domain,
        resolution: f64,
        lags: usize,
        buffer: &mut Vec<f64>,
    ) -> f64 {
        let opens_stretch = self.readings.is_multiple_of(STRETCH_READINGS);
        self.readings += 1;
        for (scale, (block, tau, is_standardized)) in self.scales.iter_mut().zip(SCALES) {
            if opens_stretch {
                scale.open_stretch(self.readings / STRETCH_READINGS, lags, buffer);
            }
            scale.block += domain.offset(scale.mean, value);
            if self.readings.is_multiple_of(block) {
                let swing =
                    scale.take_block(block, tau, (self.readings / block).min(lags), self.unit, domain);
                let spread = scale.variance + 0.01 * scale.long_variance + (1e-3 * self.unit).powi(2);
                scale.unit = if is_standardized { spread.sqrt() } else { self.unit };
                scale.compare((swing / scale.unit).clamp(-1e15, 1e15) as f32, block, tau, lags);
            }
            let [mean, peak] = scale.stretches.last_mut().expect("a stretch is open");
            *mean += scale.distance as f32 / STRETCH_READINGS as f32;
            *peak = peak.max(scale.distance as f32);
        }
        if self.lacking_readings() > 0 {
            return 0.0;
        }
        let squares = self.scales.iter().map(|scale| scale.ratio(resolution).powi(2));
        (squares.sum::<f64>() / SCALES.len() as f64).sqrt()
    }

    pub(super) fn mismatch(&self, resolution: f64) -> Mismatch {
        let scales = self.scales.iter().zip(SCALES);
        let leading = scales.max_by(|a, b| a.0.ratio(resolution).total_cmp(&b.0.ratio(resolution)));
        let (scale, (block, tau, _)) = leading.expect("there are scales");
        let counted = scale.counted(block, tau);
        let nearest = counted.min_by(|&a, &b| scale.distances[a].total_cmp(&scale.distances[b]));
        Mismatch {
            readings: block * tau,
            distance: scale.distance * scale.unit,
            usual: scale.peak * scale.unit,
            lag: block * (scale.distances.len() - nearest.unwrap_or(0)),
        }
    }

    /// Makes the readings from so many before the newest up to so many before it resemble nothing.
    pub(super) fn strike(&mut self, from: usize, to: usize) {
        for (scale, (block, _, is_standardized)) in self.scales.iter_mut().zip(SCALES) {
            let deviation = if is_standardized { 1.0 } else { scale.long_variance.sqrt() / self.unit };
            let past = scale.past.column_mut(0);
            let [start, end] = [from, to].map(|readings| past.len().saturating_sub(readings / block));
            past[start..end].fill((2.0 * MAX_DEVIATIONS * deviation).min(1e15) as f32);
        }
    }
}

impl Scale {
    /// Closes a block of so many `readings`, and gives its swing. The long run has had so many `blocks`.
    fn take_block(&mut self, readings: usize, tau: usize, blocks: usize, unit: f64, domain: Domain) -> f64 {
        let offset = std::mem::take(&mut self.block) / readings as f64;
        let most = MAX_DEVIATIONS * self.long_variance.sqrt().max(unit);
        let swing = (offset * (1.0 - 1.0 / tau as f64)).clamp(-most, most);
        self.mean += offset - swing;
        if domain.turn().is_some() {
            self.mean = domain.confine(self.mean);
        }
        self.variance += (swing * swing - self.variance) / tau as f64;
        self.long_variance += (swing * swing - self.long_variance) / blocks as f64;
        swing
    }

    /// The places in `distances` that count: of lags that reach past the present stretch, and have been summed for long enough.
    fn counted(&self, block: usize, tau: usize) -> std::ops::Range<usize> {
        let end = self.distances.len().saturating_sub((2 * tau).max(16 / block));
        (3 * tau).min(end)..end
    }

    fn compare(&mut self, swing: f32, block: usize, tau: usize, lags: usize) {
        while self.past.len() > lags {
            self.past.remove(0);
        }
        if self.distances.len() < self.past.len() {
            self.distances.insert(0, 0.0);
        }
        self.distances.drain(..self.distances.len() - self.past.len());
        let counted = self.counted(block, tau);
        let keep = 1.0 - 1.0 / tau as f32;
        let past = self.past.column(0);
        let (young, rest) = self.distances[..counted.end].split_at_mut(counted.start);
        profile::update(young, past, swing, keep);
        if !rest.is_empty() {
            let least = profile::update(rest, &past[counted.start..], swing, keep);
            self.distance = (f64::from(least) / tau as f64).sqrt();
        }
        self.past.insert(self.past.len(), [swing]);
    }

    /// Opens a stretch after so many `earlier` ones. The first two have had too few precedents, and the latest may hold the present fault.
    fn open_stretch(&mut self, earlier: usize, lags: usize, buffer: &mut Vec<f64>) {
        if earlier == 2 {
            self.stretches.clear();
        }
        if let Some((_latest, settled)) = self.stretches.split_last() {
            let column = |index: usize| settled.iter().map(move |stretch| f64::from(stretch[index]));
            self.usual = quantile(gather(buffer, column(0)), 0.5);
            self.peak = quantile(gather(buffer, column(1)), USUAL_PEAKS);
        }
        if self.stretches.len() >= STRETCHES.min(lags / 32).max(MIN_STRETCHES) {
            self.stretches.remove(0);
        }
        self.stretches.push([0.0; 2]);
    }

    /// How far the distance lies above the usual one, over how far a usual peak does.
    fn ratio(&self, resolution: f64) -> f64 {
        let least = (MIN_DISTANCE * self.long_variance.sqrt()).max(resolution / 2.0) / self.unit;
        (self.distance - self.usual).max(0.0) / (self.peak - self.usual).max(least).max(MIN_DISTANCE)
    }
}
