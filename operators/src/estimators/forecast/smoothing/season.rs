//! A season from two cycles or more, by classical decomposition.
//!
//! A phase's index is a fading mean of what a centred moving average leaves there. Each harmonic of the indices is then
//! shrunk by the share of its power that noise explains, so that a season which may be chance counts for little.

use std::f64::consts::TAU;

use super::{ROUNDING_ERROR, likelihood_shares};

/// How much a cycle counts beside the one after it: for a steady season, and for two that change.
const MEMORIES: [f64; 3] = [0.95, 0.75, 0.5];
/// The same for the errors by which those are weighed, and the power by which their likelihoods are tempered.
const ERROR_MEMORY: f64 = 0.85;
const MEMORY_TEMPER: f64 = 0.5;

#[derive(Default)]
pub(super) struct Season {
    /// An index for each phase, which counts from the first value.
    indices: Vec<f64>,
    /// The values less their moving average.
    swings: Vec<f64>,
    /// For each phase and memory, the fading sum of the swings and that of their weights.
    sums: Vec<[[f64; 2]; MEMORIES.len()]>,
    /// The cosine and the sine at each phase, and their coefficients for each harmonic.
    circle: Vec<[f64; 2]>,
    harmonics: Vec<[f64; 2]>,
}

impl Season {
    /// The index at a `slot`, which counts from the first value.
    pub(super) fn at(&self, slot: usize) -> f64 {
        self.indices[slot % self.indices.len()]
    }

    /// Finds the season of so many steps, if `values` have two cycles of it, and takes it out of them.
    pub(super) fn remove(&mut self, values: &mut [f64], period: usize) {
        self.indices.clear();
        if period < 2 || values.len() < 2 * period {
            self.indices.push(0.0);
            return;
        }
        self.detrend(values, period);
        let noise = self.average(period);
        self.shrink(noise);
        for (value, index) in values.iter_mut().zip(self.indices.iter().cycle()) {
            *value -= index;
        }
    }

    /// Takes out the moving average, which goes on straight where it lacks half a cycle.
    fn detrend(&mut self, values: &[f64], period: usize) {
        let half = period / 2;
        let last = values.len() - 1 - half;
        let trend = &mut self.swings;
        trend.resize(values.len(), 0.0);
        let mut sum: f64 = values[..2 * half].iter().sum();
        for middle in half..=last {
            let (oldest, newest) = (values[middle - half], values[middle + half]);
            sum += newest;
            let excess = if period.is_multiple_of(2) { (oldest + newest) / 2.0 } else { 0.0 };
            trend[middle] = (sum - excess) / period as f64;
            sum -= oldest;
        }
        let reach = period.min(last - half);
        let first_slope = (trend[half + reach] - trend[half]) / reach as f64;
        let last_slope = (trend[last] - trend[last - reach]) / reach as f64;
        for steps in 1..=half {
            trend[half - steps] = trend[half] - first_slope * steps as f64;
            trend[last + steps] = trend[last] + last_slope * steps as f64;
        }
        for (swing, value) in self.swings.iter_mut().zip(values) {
            *swing = value - *swing;
        }
    }

    /// Fills the indices, and returns the variance of one.
    fn average(&mut self, period: usize) -> f64 {
        self.sums.clear();
        self.sums.resize(period, Default::default());
        let mut errors = [0.0; MEMORIES.len()];
        let mut count = 0.0;
        let fading = ERROR_MEMORY.powf(1.0 / period as f64);
        for (cycle, swings) in self.swings.chunks(period).enumerate() {
            for (swing, sums) in swings.iter().zip(&mut self.sums) {
                count = fading * count + f64::from(cycle > 0);
                for (([sum, weight], error), memory) in sums.iter_mut().zip(&mut errors).zip(MEMORIES) {
                    if cycle > 0 {
                        *error = fading * *error + (swing - *sum / *weight).abs();
                    }
                    *sum = memory * *sum + swing;
                    *weight = memory * *weight + 1.0;
                }
            }
        }
        let errors = errors.map(|error| (error / count).max(ROUNDING_ERROR));
        let shares = likelihood_shares(errors, MEMORY_TEMPER * count);
        for sums in &self.sums {
            self.indices
                .push(sums.iter().zip(shares).map(|([sum, weight], share)| share * sum / weight).sum());
        }

        // The indices' weights give the effective number of cycles, and the spread about them the noise.
        let mut weights = [0, 1, 2].map(|memory| shares[memory] / self.sums[period - 1][memory][1]);
        let (mut squared_weights, mut spread) = (0.0, 0.0);
        let cycles = self.swings.len() / period;
        for cycle in 0..cycles {
            let weight: f64 = weights.iter().sum();
            squared_weights += weight * weight;
            let start = self.swings.len() - (cycle + 1) * period;
            let indices = self.indices[start % period..].iter().chain(&self.indices);
            for (swing, index) in self.swings[start..][..period].iter().zip(indices) {
                spread += weight * (swing - index).powi(2) / period as f64;
            }
            weights = [0, 1, 2].map(|memory| weights[memory] * MEMORIES[memory]);
        }
        spread * squared_weights / (1.0 - squared_weights)
    }

    /// Applies Wiener's filter to indices that have this much `noise`. A harmonic's power is averaged with that of
    /// its neighbours and that of all, and the mean is dropped.
    fn shrink(&mut self, noise: f64) {
        let period = self.indices.len();
        if self.circle.len() != period {
            let angles = (0..period).map(|phase| TAU * phase as f64 / period as f64);
            self.circle = angles.map(|angle| [angle.cos(), angle.sin()]).collect();
        }
        self.harmonics.clear();
        for harmonic in 1..=period / 2 {
            let mut sums = [0.0; 2];
            for (index, at) in self.indices.iter().zip(turns(harmonic, period)) {
                sums = [0, 1].map(|part| sums[part] + index * self.circle[at][part]);
            }
            self.harmonics.push(sums);
        }
        let last = self.harmonics.len() - 1;
        let power =
            |place: usize| self.harmonics[place].iter().map(|sum| sum * sum).sum::<f64>() / period as f64;
        let overall = (0..=last).map(power).sum::<f64>() / (last + 1) as f64;
        self.indices.fill(0.0);
        for (place, [cosine, sine]) in self.harmonics.iter().enumerate() {
            let near =
                (power(place.saturating_sub(1)) + 2.0 * power(place) + power(last.min(place + 1))) / 4.0;
            let near = (near + overall) / 2.0;
            let kept = (1.0 - noise / near.max(f64::MIN_POSITIVE)).max(0.0);
            let gain = kept * if 2 * (place + 1) == period { 1.0 } else { 2.0 } / period as f64;
            for (index, at) in self.indices.iter_mut().zip(turns(place + 1, period)) {
                *index += gain * (cosine * self.circle[at][0] + sine * self.circle[at][1]);
            }
        }
    }
}

/// The multiples of `harmonic`, modulo `period`.
fn turns(harmonic: usize, period: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(0), move |at| {
        Some(if at + harmonic < period { at + harmonic } else { at + harmonic - period })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_clean_cycles_on_a_line_give_their_season_exactly() {
        for pattern in [&[3.0, -1.0, -4.0, 2.0][..], &[1.0, 1.0, 1.0, 1.0, 1.0, -2.0, -3.0], &[1.0, -1.0]] {
            let period = pattern.len();
            let mut values =
                Vec::from_iter((0..2 * period + 1).map(|slot| 0.5 * slot as f64 + pattern[slot % period]));
            Season::default().remove(&mut values, period);
            for (slot, value) in values.iter().enumerate() {
                assert!((value - 0.5 * slot as f64).abs() < 1e-9, "{values:?}");
            }
        }
    }
}
