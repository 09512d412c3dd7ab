//! A spectrum as a mixture of Gaussian peaks and a straight background, fitted by EM.
//!
//! Each channel is an observation of its position, weighted by its intensity times its width. The
//! background is two more components, a falling and a rising ramp. What a peak has beyond the ends
//! of the spectrum is missing data, so a peak that is cut off keeps its position and width.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

/// EM stops when a step adds less than this to the mean log likelihood, or after so many steps.
const TOLERANCE: f64 = 1e-10;
const STEPS: usize = 20_000;
/// EM cannot revive a share of 0, so a component starts with at least this.
const FAINT: f64 = 1e-3;
/// When the misfit grows by the first factor, a peak starts again if that shrinks it by the second.
const JUMP: f64 = 3.0;
const GAIN: f64 = 0.8;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Peak {
    pub position: f64,
    /// Its standard deviation.
    pub width: f64,
    /// Of all the intensity between the spectrum's ends.
    pub share: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Fit {
    pub peaks: Vec<Peak>,
    /// The shares of the falling ramp and of the rising one.
    ramps: [f64; 2],
    /// The steps of EM that it took, and whether they were enough.
    pub steps: usize,
    pub converged: bool,
    /// The share of the intensity that it puts in the wrong channels.
    pub misfit: f64,
}

/// A spectrum, in order of position.
pub struct Channels {
    positions: Vec<f64>,
    widths: Vec<f64>,
    /// Each channel's share of the intensity, and of each ramp.
    masses: Vec<f64>,
    ramps: [Vec<f64>; 2],
    range: f64,
}

/// Scales `masses` to add up to 1, and tells what they did add up to.
fn normalise(masses: &mut [f64]) -> f64 {
    let total: f64 = masses.iter().sum();
    masses.iter_mut().for_each(|mass| *mass /= total.max(f64::MIN_POSITIVE));
    total
}

impl Channels {
    /// From positions and intensities. `None` without a range or any intensity.
    pub fn new(mut points: Vec<(f64, f64)>) -> Option<Self> {
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (positions, mut masses): (Vec<f64>, Vec<f64>) = points.into_iter().unzip();
        let (low, high, last) = (*positions.first()?, *positions.last()?, positions.len() - 1);
        let width = |at: usize| 0.5 * (positions[(at + 1).min(last)] - positions[at.saturating_sub(1)]);
        let widths = Vec::from_iter((0..=last).map(width));
        masses.iter_mut().zip(&widths).for_each(|(mass, width)| *mass *= width);
        let ramps = [high, low].map(|foot| {
            let mut ramp = Vec::from_iter(positions.iter().zip(&widths).map(|(x, dx)| (x - foot).abs() * dx));
            normalise(&mut ramp);
            ramp
        });
        (normalise(&mut masses) > 0.0).then_some(Self { positions, widths, masses, ramps, range: high - low })
    }

    /// Each channel's share of the `peak`, and the share of its Gaussian that the channels see.
    fn profile(&self, peak: &Peak) -> (Vec<f64>, f64) {
        let mass = |(x, dx): (&f64, &f64)| {
            (-0.5 * ((x - peak.position) / peak.width).powi(2)).exp() * dx / (peak.width * TAU.sqrt())
        };
        let mut profile = Vec::from_iter(self.positions.iter().zip(&self.widths).map(mass));
        let seen = normalise(&mut profile);
        (profile, seen)
    }

    /// The least width of a peak: one mean channel.
    fn resolution(&self) -> f64 {
        self.range / (self.positions.len() - 1) as f64
    }
}

impl Fit {
    /// The fit of `count` peaks that EM reaches from this one. Peaks that it lacks, or that have
    /// faded, start one by one where most intensity is unexplained.
    pub fn next(&self, channels: &Channels, count: usize) -> Self {
        let mut fit = Self { ramps: self.ramps.map(|share| share.max(FAINT)), steps: 0, ..self.clone() };
        fit.converge(channels);
        for index in 0..count {
            if fit.peaks.get(index).is_none_or(|peak| peak.share < FAINT) {
                fit = fit.restart(channels, index);
            }
        }
        // A peak whose band has gone may spread into the background instead of fading.
        for index in 0..self.peaks.len() {
            if fit.misfit > JUMP * self.misfit {
                let other = fit.restart(channels, index);
                fit =
                    if other.misfit < GAIN * fit.misfit { other } else { Self { steps: other.steps, ..fit } };
            }
        }
        if self.peaks.is_empty() {
            fit.peaks.sort_by(|a, b| a.position.total_cmp(&b.position));
        }
        fit
    }

    /// The fit with a new peak at `index`, in place of any that is there.
    fn restart(&self, channels: &Channels, index: usize) -> Self {
        let mut fit = self.clone();
        if index < fit.peaks.len() {
            fit.peaks.remove(index);
            fit.ramps = fit.ramps.map(|share| share.max(FAINT));
            fit.converge(channels);
        }
        fit.peaks.insert(index, fit.seed(channels));
        fit.converge(channels);
        fit
    }

    /// Each peak's profile, and each channel's share under the whole mixture.
    fn expect(&self, channels: &Channels) -> (Vec<(Vec<f64>, f64)>, Vec<f64>) {
        let profiles = Vec::from_iter(self.peaks.iter().map(|peak| channels.profile(peak)));
        let peaks = profiles.iter().zip(&self.peaks).map(|((profile, _), peak)| (profile, peak.share));
        let mut model = vec![f64::MIN_POSITIVE; channels.masses.len()];
        for (profile, share) in peaks.chain(channels.ramps.iter().zip(self.ramps)) {
            model.iter_mut().zip(profile).for_each(|(sum, mass)| *sum += share * mass);
        }
        (profiles, model)
    }

    fn residuals(&self, channels: &Channels) -> impl Iterator<Item = f64> {
        channels.masses.iter().zip(self.expect(channels).1).map(|(mass, model)| mass - model)
    }

    fn seed(&self, channels: &Channels) -> Peak {
        let residuals = Vec::from_iter(self.residuals(channels));
        let stretch = residuals.len().div_ceil(50);
        let excesses = residuals.windows(stretch).map(|near| near.iter().sum::<f64>()).enumerate();
        let (start, excess) = excesses.max_by(|a, b| a.1.total_cmp(&b.1)).expect("there are channels");
        let width = stretch as f64 * channels.resolution();
        Peak { position: channels.positions[start + stretch / 2], width, share: excess.max(FAINT) }
    }

    fn converge(&mut self, channels: &Channels) {
        // The first step may start from shares that do not add up to 1.
        self.step(channels);
        let mut best = f64::NEG_INFINITY;
        self.converged = (0..STEPS).any(|_| {
            let likelihood = self.step(channels);
            likelihood - std::mem::replace(&mut best, likelihood) < TOLERANCE
        });
        self.misfit = 0.5 * self.residuals(channels).map(f64::abs).sum::<f64>();
    }

    /// One step of EM. Returns the mean log likelihood before it.
    fn step(&mut self, channels: &Channels) -> f64 {
        let (profiles, model) = self.expect(channels);
        let ratios = Vec::from_iter(channels.masses.iter().zip(&model).map(|(mass, model)| mass / model));
        for (share, ramp) in self.ramps.iter_mut().zip(&channels.ramps) {
            *share *= ramp.iter().zip(&ratios).map(|(mass, ratio)| mass * ratio).sum::<f64>();
        }
        for (peak, (profile, seen)) in self.peaks.iter_mut().zip(profiles) {
            // Moments of z = (x - position) / width: of the intensity that is the peak's, and of the peak.
            let (mut observed, mut expected) = ([0.0; 3], [0.0; 3]);
            for ((x, mass), ratio) in channels.positions.iter().zip(profile).zip(&ratios) {
                let z = (x - peak.position) / peak.width;
                for (order, power) in [1.0, z, z * z].into_iter().enumerate() {
                    observed[order] += mass * ratio * power;
                    expected[order] += mass * power;
                }
            }
            peak.share *= observed[0];
            if observed[0] > 0.0 {
                // Beyond the ends, the peak is taken to be just as it was expected.
                let [mean, excess] =
                    [1, 2].map(|order| seen * (observed[order] / observed[0] - expected[order]));
                peak.position += peak.width * mean;
                peak.width = (peak.width * (1.0 + excess - mean * mean).sqrt()).max(channels.resolution());
            }
        }
        self.steps += 1;
        channels.masses.iter().zip(model).map(|(mass, model)| mass * model.ln()).sum()
    }
}
