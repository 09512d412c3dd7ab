//! Seasonal periods, from the autocorrelations of a series and of its changes.
//!
//! The level's autocorrelation shows a smooth cycle through noise, but its peaks are broad. That of
//! the changes is blind to such a cycle, but is sharp and ignores a wandering level.

use serde::{Deserialize, Serialize};

use crate::autocorrelation::{Normalization, autocorrelate};
use crate::numerics::lanes::dot;

/// Only this many of the latest slots are searched, since the cost is their square.
const MAX_SEARCHED_SLOTS: usize = 8192;
/// The standard errors by which a period that the calendar suggests must stand out.
const CALENDAR_EVIDENCE: f64 = 3.0;
/// The standard errors by which a period that was the best of all lags must stand out.
const SEARCH_EVIDENCE: f64 = 5.0;
/// The standard errors by which a period must stand out to be tried at all.
const CANDIDATE_EVIDENCE: f64 = 2.5;

/// Periods in slots.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Periods {
    pub(super) main: Option<usize>,
    /// A second period, longer than the main one.
    pub(super) long: Option<usize>,
}

/// The autocorrelations of a series.
#[derive(Default)]
pub(super) struct Correlogram {
    /// The detrended values, and later their changes. Its length is the number of slots searched.
    centred: Vec<f64>,
    /// The values' autocorrelation, by lag.
    level: Vec<f64>,
    /// The changes' autocorrelation, by lag.
    change: Vec<f64>,
}

impl Correlogram {
    /// Correlates `values`, where `valid` is 1 for those that count and 0 for the others.
    pub(super) fn load(&mut self, values: &[f64], valid: &[f64]) {
        let from = values.len().saturating_sub(MAX_SEARCHED_SLOTS);
        let values = &values[from..];
        let valid = &valid[from..];
        let len = values.len();
        detrend(values, valid, &mut self.centred);
        autocorrelate(&self.centred, len * 2 / 3, Normalization::Energy, &mut self.level);
        for slot in 1..len {
            self.centred[slot - 1] =
                (self.centred[slot] - self.centred[slot - 1]) * valid[slot] * valid[slot - 1];
        }
        autocorrelate(&self.centred[..len - 1], len * 2 / 3, Normalization::Energy, &mut self.change);
    }

    /// The periods that are worth a try; lag selection decides whether they are used.
    /// `calendar` is the number of slots in a day, a week or a year, if the times tell. `open_week` is that
    /// of a week that has closed times.
    pub(super) fn candidates(&self, calendar: Option<usize>, open_week: Option<usize>) -> Periods {
        let calendar = calendar.filter(|&period| period + 8 < self.centred.len());
        let found = self.first_peak().map(|peak| self.sharpen(peak));
        let main = match (found, calendar) {
            (Some(found), Some(known)) => {
                let distorted = found.abs_diff(known) * 10 <= known;
                let contained = found > known && self.evidence(known) > CALENDAR_EVIDENCE;
                if distorted || contained || self.evidence(found) < SEARCH_EVIDENCE { known } else { found }
            }
            // Two or three swings of a random walk look like a cycle, but not so clear a one.
            (Some(found), None) if self.evidence(found) > CANDIDATE_EVIDENCE => found,
            (_, Some(known)) => known,
            (_, None) => return Periods::default(),
        };
        let week = calendar.into_iter().chain(open_week).find(|&known| known > main).unwrap_or(7 * main);
        Periods { main: Some(main), long: self.longer(main, week) }
    }

    /// The `candidates` that chance does not explain.
    pub(super) fn confirmed(&self, candidates: Periods, calendar: Option<usize>) -> Periods {
        let needed = if candidates.main == calendar { CALENDAR_EVIDENCE } else { SEARCH_EVIDENCE };
        let Some(main) = candidates.main else { return Periods::default() };
        if self.evidence(main) > needed || self.repeats_exactly(main) {
            Periods { main: Some(main), long: candidates.long.filter(|&long| self.stands_out(long, main)) }
        } else {
            Periods::default()
        }
    }

    /// Whether the series is a clean wave of this `period`. Bartlett's errors need many cycles of a
    /// smooth wave, however exactly it repeats.
    fn repeats_exactly(&self, period: usize) -> bool {
        3 * period <= self.centred.len()
            && self.level[period] > 0.9
            && self.level[..period].iter().any(|&level| level < 0.0)
    }

    /// Whether the `long` period is clearly stronger than the multiples of `main` beside it.
    fn stands_out(&self, long: usize, main: usize) -> bool {
        let after = if long + main < self.level.len() { long + main } else { long - main };
        let beside = (self.strength(long - main) + self.strength(after)) / 2.0;
        long < self.level.len() && (self.strength(long) - beside) * self.root_len() > SEARCH_EVIDENCE
    }

    /// One over the standard error of a correlation in white noise.
    fn root_len(&self) -> f64 {
        (self.centred.len() as f64).sqrt()
    }

    /// How alike the series is to itself at `lag`, from -2 to 2.
    fn strength(&self, lag: usize) -> f64 {
        self.level.get(lag).map_or(0.0, |level| level + self.change[lag])
    }

    /// By how many standard errors the correlation at `period` exceeds that around half of it, in
    /// the level or the changes. The errors are Bartlett's, for a memory of half the period.
    fn evidence(&self, period: usize) -> f64 {
        if period >= self.level.len() {
            return 0.0;
        }
        let overlap = (self.centred.len() - period) as f64;
        let score = |correlations: &[f64]| {
            let between = &correlations[period.div_ceil(3)..=period * 2 / 3];
            let near = &correlations[1..=period / 2];
            let rise = correlations[period] - between.iter().sum::<f64>() / between.len() as f64;
            rise * (overlap / (1.0 + 2.0 * dot(near, near))).sqrt()
        };
        score(&self.level).max(score(&self.change))
    }

    /// The first peak of the level's autocorrelation that rises nearly as far above the trough
    /// before it as any does. Later ones are its multiples.
    fn first_peak(&self) -> Option<usize> {
        let level = &self.level[..self.level.len().min(self.centred.len() / 2 + 2)];
        let highest = peak_rises(level).map(|(_, rise)| rise).fold(0.0, f64::max);
        if highest * self.root_len() < 4.0 {
            return None;
        }
        let (first, _) = peak_rises(level).find(|&(_, rise)| rise >= 0.7 * highest)?;
        // Noise puts small peaks on the flank of a broad one.
        best((first..level.len().min(first + first / 3 + 1)).map(|lag| (lag, level[lag])))
    }

    /// The lag near `peak` whose first few multiples are strongest.
    fn sharpen(&self, peak: usize) -> usize {
        let reach = 1 + peak / 16;
        let multiples = ((self.level.len() - 1) / (peak + reach)).clamp(1, 7);
        let strength = |lag: usize| (1..=multiples).map(|multiple| self.strength(multiple * lag)).sum();
        best(((peak - reach).max(2)..=peak + reach).map(|lag| (lag, strength(lag)))).unwrap_or(peak)
    }

    /// The multiple of `main` that is clearly stronger than `usual`, or else that.
    fn longer(&self, main: usize, usual: usize) -> Option<usize> {
        let margin = 4.0 / self.root_len();
        let multiples = || (2 * main..self.level.len()).step_by(main);
        let strongest = multiples().map(|lag| self.strength(lag)).fold(f64::NEG_INFINITY, f64::max);
        if strongest > self.strength(main).max(self.strength(usual)) + margin {
            return multiples().find(|&lag| self.strength(lag) > strongest - margin / 2.0);
        }
        (usual < self.centred.len()).then_some(usual)
    }
}

/// Each lag from 2 on, with its rise above the lowest correlation before it, or 0 if it is no peak.
fn peak_rises(correlations: &[f64]) -> impl Iterator<Item = (usize, f64)> {
    (2..correlations.len().saturating_sub(1)).scan(1.0f64, |trough, lag| {
        *trough = trough.min(correlations[lag - 1]);
        let is_peak = correlations[lag] > correlations[lag - 1] && correlations[lag] >= correlations[lag + 1];
        Some((lag, if is_peak { correlations[lag] - *trough } else { 0.0 }))
    })
}

/// The lag with the highest score; of those equal but for rounding, the first.
pub(super) fn best(scores: impl Iterator<Item = (usize, f64)>) -> Option<usize> {
    scores.reduce(|best, next| if next.1 > best.1 + 1e-6 { next } else { best }).map(|(lag, _)| lag)
}

/// What is left of the valid `values` after their least-squares line; 0 for the others.
fn detrend(values: &[f64], valid: &[f64], left: &mut Vec<f64>) {
    // Until the last loop, `left` holds the times.
    left.clear();
    left.extend((0..values.len()).map(|slot| slot as f64));
    let count = dot(valid, valid).max(1.0);
    let middle = dot(left, valid) / count;
    let mean = dot(values, valid) / count;
    for (time, valid) in left.iter_mut().zip(valid) {
        *time = (*time - middle) * valid;
    }
    let slope = dot(left, values) / dot(left, left).max(1.0);
    for ((left, value), valid) in left.iter_mut().zip(values).zip(valid) {
        *left = (value - mean - slope * *left) * valid;
    }
}
