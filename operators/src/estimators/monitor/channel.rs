//! One column of one key: its latest readings, its reference, and what is fitted to that.

use serde::{Deserialize, Serialize};

use super::Scratch;
use super::drift::Drift;
use super::period::{self, Cycle};
use super::predictor::{LAGS, Predictor};
use super::quantile::{gather, quantile};
use super::reference::{FITTED_ROWS, Feature, Features, LEVEL_READINGS, Reference, SHORT_LEVEL_READINGS};
use super::widths::{FeatureWidths, MAX_RANGE_RATIO};
use crate::Calendar;
use crate::domain::Domain;

/// The share of the values at each end that is pulled in before a fit, so spikes cannot bend it.
const TRIMMED_SHARE: f64 = 0.01;
/// A gap of this many usual steps is an outage.
const OUTAGE_STEPS: f64 = 16.0;

/// What a column is told of its settings.
#[derive(Clone, Copy)]
pub(super) struct FitContext<'a> {
    pub(super) domain: Domain,
    /// Whether times are real ones, so that a day means something.
    pub(super) is_dated: bool,
    pub(super) calendar: &'a Calendar,
    /// Whether widths withstand a glitch, and features may be rounded. An upgraded key is at first judged as it was.
    pub(super) is_robust: bool,
}

/// Only a migration has another kind of reference.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Channel<R = Reference> {
    pub(super) reference: R,
    pub(super) widths: FeatureWidths,
    pub(super) drift: Drift,
    pub(super) cycle: Option<Cycle>,
    predictor: Predictor,
    /// The usual ticks between readings.
    pub(super) step: f64,
    /// The latest reading's time.
    newest: i64,
    /// The latest values, oldest first.
    recent: Vec<f64>,
    /// The latest values for the predictor, with a lone spike replaced by its forecast.
    lags: [f64; LAGS],
    /// Whether the latest reading's residual was unusual.
    jumped: bool,
    /// The latest reading's usual value.
    usual: f64,
    /// Readings learned since the last fit.
    since_fit: usize,
    /// Readings learned since the last search for a period.
    since_search: usize,
}

impl<R> Channel<R> {
    pub(super) fn with_reference(self, reference: Reference) -> Channel {
        Channel {
            reference,
            widths: self.widths,
            drift: self.drift,
            cycle: self.cycle,
            predictor: self.predictor,
            step: self.step,
            newest: self.newest,
            recent: self.recent,
            lags: self.lags,
            jumped: self.jumped,
            usual: self.usual,
            since_fit: self.since_fit,
            since_search: self.since_search,
        }
    }
}

impl Channel {
    pub(super) fn new() -> Self {
        Self {
            reference: Reference::new(),
            widths: FeatureWidths::default(),
            drift: Drift::default(),
            cycle: None,
            predictor: Predictor::default(),
            step: 0.0,
            newest: 0,
            recent: Vec::new(),
            lags: [f64::NAN; LAGS],
            jumped: false,
            usual: f64::NAN,
            since_fit: 0,
            since_search: 0,
        }
    }

    /// Takes the newest reading, and gives its features. The reference is left as it was.
    pub(super) fn observe(&mut self, time: i64, value: f64, context: FitContext<'_>) -> Features {
        let FitContext { domain, calendar, .. } = context;
        if self.step > 0.0 && time.abs_diff(self.newest) as f64 > OUTAGE_STEPS * self.step {
            self.interrupt();
        }
        self.newest = time;
        let mut features = Features::MISSING;
        features.set(Feature::Value, value);
        if let Some(cycle) = self.cycle {
            features.set(Feature::Phase, cycle.phase(time, calendar));
            features.set(Feature::Usual, self.reference.usual(time, cycle.period, cycle.clock(calendar)));
        }
        let forecast = match domain {
            Domain::Circle(_) => domain.mean(&self.lags[LAGS - SHORT_LEVEL_READINGS..]),
            Domain::Interval(..) => {
                self.predictor.forecast(&self.lags, [self.usual, features[Feature::Usual]])
            }
        };
        features.set(Feature::Residual, domain.offset(forecast, value));

        if let Some(&previous) = self.recent.last() {
            self.widths.step(previous, value, domain);
        }
        if self.recent.len() == LEVEL_READINGS {
            self.recent.remove(0);
        }
        self.recent.push(value);
        if self.recent.len() == LEVEL_READINGS {
            let changes = self.recent.windows(2).map(|pair| domain.offset(pair[0], pair[1]).abs());
            features.set(Feature::Variability, changes.sum::<f64>() / (LEVEL_READINGS - 1) as f64);
            features.set(Feature::Level, domain.mean(&self.recent));
            features
                .set(Feature::ShortLevel, domain.mean(&self.recent[LEVEL_READINGS - SHORT_LEVEL_READINGS..]));
        }
        features
    }

    /// Forgets the latest readings, which after an outage or a silence say nothing of the next.
    pub(super) fn interrupt(&mut self) {
        self.lags.fill(f64::NAN);
        self.recent.clear();
        self.drift.interrupt();
    }

    /// Whether the reading just observed is the first after an outage.
    pub(super) fn follows_outage(&self) -> bool {
        self.recent.len() == 1
    }

    pub(super) fn is_just_fitted(&self) -> bool {
        self.since_fit == 0
    }

    /// Moves the forecast on past the reading just observed, whose residual may have `jumped`.
    pub(super) fn follow(&mut self, features: Features, jumped: bool) {
        let spike = if jumped && !self.jumped { features[Feature::Residual] } else { 0.0 };
        self.lags.copy_within(1.., 0);
        self.lags[LAGS - 1] = features[Feature::Value] - spike;
        self.jumped = jumped;
        self.usual = features[Feature::Usual];
    }

    /// Adds a reading to the reference. Fits come each time a sixteenth of it is new, so they
    /// cost O(1) a reading.
    pub(super) fn learn(
        &mut self,
        time: i64,
        features: Features,
        context: FitContext<'_>,
        scratch: &mut Scratch,
    ) {
        self.reference.insert(time, features);
        self.since_fit += 1;
        self.since_search += 1;
        // A flat column has no widths, so its first move cannot wait.
        let has_first_move = self.widths.scales().width == 0.0 && self.recent.first() != self.recent.last();
        if self.since_fit >= (self.reference.len() / 16).max(8) || (has_first_move && context.is_robust) {
            self.fit(context, scratch);
        }
    }

    /// Drops the oldest readings until at most `len` are left, and fits the rest.
    pub(super) fn shrink_to(&mut self, len: usize, context: FitContext<'_>, scratch: &mut Scratch) {
        if self.reference.len() <= len {
            return;
        }
        self.reference.keep_newest(len);
        if len > 0 {
            // The shorter reference may no longer hold enough cycles.
            self.since_search = len;
            self.fit(context, scratch);
        }
    }

    /// Overwrites the rows from `first` up to the latest few with earlier ones, whole cycles before if it can, and fits
    /// the result. Without a cycle, a value that has a precedent stays.
    pub(super) fn strike(&mut self, first: usize, context: FitContext<'_>, scratch: &mut Scratch) {
        let end = self.reference.len().saturating_sub(LEVEL_READINGS).max(first);
        let cycle = self.readings_per_cycle();
        let shift = if cycle > 1 && cycle <= first { cycle } else { (end - first).clamp(1, first) };
        let width = self.widths.scales().width;
        for row in first..end {
            let values = self.reference.values();
            let is_near = |&earlier: &f64| context.domain.offset(earlier, values[row]).abs() <= width;
            if (cycle > 1 && shift == cycle) || !values[..first].iter().rev().any(is_near) {
                self.reference.set(Feature::Value, row, values[row - shift]);
            }
            for feature in [Feature::Level, Feature::Variability] {
                self.reference.set(feature, row, self.reference.past(feature).get(row - shift));
            }
            self.reference.mark_struck(row);
        }
        self.fit(context, scratch);
    }

    /// Strikes one or two readings that lie absurdly far from the rest, or one run of them. No alert can do that in the warm-up.
    pub(super) fn strike_glitches(&mut self, context: FitContext<'_>, scratch: &mut Scratch) {
        let values = self.reference.values();
        let sorted = gather(&mut scratch.buffer, values.iter().copied());
        let [low, median, high] = [0.1, 0.5, 0.9].map(|share| quantile(sorted, share));
        let is_glitch = |value: f64| (value - median).abs() > MAX_RANGE_RATIO * (high - low);
        let glitches = values.iter().filter(|&&value| is_glitch(value)).count();
        let runs =
            values.chunk_by(|&a, &b| is_glitch(a) == is_glitch(b)).filter(|run| is_glitch(run[0])).count();
        if high == low || context.domain.turn().is_some() || !(runs == 1 || glitches == 2) {
            return;
        }
        let len = self.reference.len();
        for row in 0..len {
            if is_glitch(self.reference.values()[row]) {
                self.reference.set(Feature::Value, row, median);
                for feature in [Feature::Level, Feature::Variability, Feature::ShortLevel] {
                    for spoiled in row..len.min(row + LEVEL_READINGS) {
                        self.reference.set(feature, spoiled, f64::NAN);
                    }
                }
            }
        }
        self.fit(context, scratch);
    }

    /// Takes out the readings from one time up to another, and fits the rest.
    pub(super) fn forget_span(
        &mut self,
        from: i64,
        until: i64,
        context: FitContext<'_>,
        scratch: &mut Scratch,
    ) {
        self.reference.remove_span(from, until);
        if self.reference.len() > 0 {
            self.fit(context, scratch);
        }
    }

    /// Fits for the last time.
    pub(super) fn freeze(&mut self, context: FitContext<'_>, scratch: &mut Scratch) {
        if self.reference.len() == 0 {
            return;
        }
        self.since_search = self.reference.len();
        self.fit(context, scratch);
        let values = self.reference.values();
        let cycle = self.readings_per_cycle();
        self.widths.freeze(values, cycle, context.domain);
        self.drift.freeze(values, cycle, context.domain, &mut scratch.buffer);
    }

    /// The readings in one cycle, or 1 if the values show no cycle.
    pub(super) fn readings_per_cycle(&self) -> usize {
        let times = self.reference.times();
        let Some(Cycle { period, detected: true, .. }) = self.cycle else { return 1 };
        let Some(newest) = times.last() else { return 1 };
        let cycles = newest.saturating_sub(times.get(0)) as f64 / period as f64;
        ((times.len() - 1) as f64 / cycles.max(1.0)).round().max(1.0) as usize
    }

    /// Fits the cycle when that is due, then the predictor and the widths. The reference must not be empty.
    fn fit(&mut self, context: FitContext<'_>, scratch: &mut Scratch) {
        let FitContext { domain, is_dated, calendar, is_robust } = context;
        let Scratch { buffer, centred, usual, times, .. } = scratch;
        let len = self.reference.len();
        let values = self.reference.values();
        let origin = if domain.turn().is_some() { domain.mean(values) } else { values[len - 1] };
        let offsets = gather(buffer, values.iter().map(|value| domain.offset(origin, *value)));
        let low = quantile(offsets, TRIMMED_SHARE);
        let high = quantile(offsets, 1.0 - TRIMMED_SHARE);
        let margin = 0.25 * (high - low);
        let trim = |value: &f64| domain.offset(origin, *value).clamp(low - margin, high + margin);
        let mean = values.iter().map(trim).sum::<f64>() / len as f64;
        gather(centred, values.iter().map(|value| trim(value) - mean));

        let first = len.saturating_sub(FITTED_ROWS);
        if self.since_search >= len / 4 {
            self.since_search = 0;
            times.clear();
            times.extend(self.reference.times().iter());
            let gaps = times.windows(2).map(|pair| pair[1].abs_diff(pair[0]) as f64);
            self.step = quantile(gather(buffer, gaps), 0.5);
            self.set_cycle(period::find(times, self.step, centred, is_dated, buffer), first, calendar);
        }
        if domain.turn().is_none() {
            let known = (first..len).map(|row| self.reference.usual_at(row));
            gather(usual, known.map(|usual| if usual.is_nan() { 0.0 } else { trim(&usual) - mean }));
            self.predictor = Predictor::fit(origin + mean, &centred[first..], usual);
            self.rewrite_residuals(first + LAGS);
        }
        self.widths.fit(&self.reference, domain, is_robust, centred, buffer);
        if is_robust {
            self.reference.save_memory(self.widths.scales().width);
        }
        self.since_fit = 0;
    }

    /// Gives the rows from `first` on their residuals under the present predictor.
    fn rewrite_residuals(&mut self, first: usize) {
        for index in first..self.reference.len() {
            if self.reference.is_struck(index) {
                continue;
            }
            let values = self.reference.values();
            let usual = [self.reference.usual_at(index - 1), self.reference.usual_at(index)];
            let forecast = self.predictor.forecast(&values[index - LAGS..index], usual);
            self.reference.set(Feature::Residual, index, values[index] - forecast);
        }
    }

    /// Rewrites the phases, and the usual values from the row `first` on.
    fn set_cycle(&mut self, cycle: Option<Cycle>, first: usize, calendar: &Calendar) {
        if let Some(old) = &mut self.cycle
            && let Some(new) = cycle
            && old.period == new.period
        {
            old.detected = new.detected;
            return;
        }
        self.cycle = cycle;
        for index in 0..self.reference.len() {
            let time = self.reference.times().get(index);
            self.usual = match cycle {
                Some(cycle) if index >= first => {
                    self.reference.usual(time, cycle.period, cycle.clock(calendar))
                }
                _ => f64::NAN,
            };
            self.reference.set(Feature::Usual, index, self.usual);
            let phase = cycle.map_or(f64::NAN, |cycle| cycle.phase(time, calendar));
            self.reference.set(Feature::Phase, index, phase);
        }
    }
}
