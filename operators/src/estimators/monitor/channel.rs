//! One column of one key: its latest readings, its reference, and what is fitted to that.

use serde::{Deserialize, Serialize};

use super::Scratch;
use super::drift::Drift;
use super::period::{self, Cycle};
use super::predictor::{LAGS, Predictor};
use super::quantile::{gather, quantile};
use super::reference::{Feature, Features, LONG, Reference, SHORT};
use super::widths::{RESIDUALS, Widths};
use crate::domain::Domain;

/// The share of the values at each end that is pulled in before a fit, so spikes cannot bend it.
const TRIMMED: f64 = 0.01;
/// A gap of this many usual steps is an outage.
const OUTAGE: f64 = 16.0;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Channel {
    pub(super) reference: Reference,
    pub(super) widths: Widths,
    pub(super) drift: Drift,
    pub(super) cycle: Option<Cycle>,
    predictor: Predictor,
    /// The usual ticks between readings, and the latest one's time.
    step: f64,
    newest: i64,
    /// The latest values, oldest first.
    recent: Vec<f64>,
    /// The same, with a lone spike replaced by its forecast.
    lags: [f64; LAGS],
    /// Whether the latest reading's residual was unusual.
    jumped: bool,
    /// The latest reading's usual value.
    usual: f64,
    /// Readings learned since the last fit, and since the last search for a period.
    unfitted: usize,
    unsearched: usize,
}

impl Channel {
    pub(super) fn new() -> Self {
        Self {
            reference: Reference::new(),
            widths: Widths::default(),
            drift: Drift::default(),
            cycle: None,
            predictor: Predictor::default(),
            step: 0.0,
            newest: 0,
            recent: Vec::new(),
            lags: [f64::NAN; LAGS],
            jumped: false,
            usual: f64::NAN,
            unfitted: 0,
            unsearched: 0,
        }
    }

    /// Takes the newest reading, and gives its features. The reference is left as it was.
    pub(super) fn observe(&mut self, time: i64, value: f64, domain: Domain) -> Features {
        // What came before an outage says nothing of the next reading.
        if self.step > 0.0 && time.abs_diff(self.newest) as f64 > OUTAGE * self.step {
            self.lags.fill(f64::NAN);
            self.recent.clear();
            self.drift.interrupt();
        }
        self.newest = time;
        let mut features = Features::LACKING;
        features.set(Feature::Value, value);
        if let Some(cycle) = self.cycle {
            features.set(Feature::Phase, cycle.phase(time));
            features.set(Feature::Usual, self.reference.usual(time, cycle.period));
        }
        let forecast = match domain {
            Domain::Circle(_) => domain.mean(&self.lags[LAGS - SHORT..]),
            Domain::Interval(..) => {
                self.predictor.forecast(&self.lags, [self.usual, features[Feature::Usual]])
            }
        };
        features.set(Feature::Residual, domain.offset(forecast, value));

        if let Some(&previous) = self.recent.last() {
            self.widths.step(previous, value, domain);
        }
        if self.recent.len() == LONG {
            self.recent.remove(0);
        }
        self.recent.push(value);
        if self.recent.len() == LONG {
            let changes = self.recent.windows(2).map(|pair| domain.offset(pair[0], pair[1]).abs());
            features.set(Feature::Variability, changes.sum::<f64>() / (LONG - 1) as f64);
            features.set(Feature::Level, domain.mean(&self.recent));
            features.set(Feature::ShortLevel, domain.mean(&self.recent[LONG - SHORT..]));
        }
        features
    }

    /// Moves the forecast on past the reading just observed, whose residual may have `jumped`.
    pub(super) fn follow(&mut self, features: Features, jumped: bool) {
        let spike = if jumped && !self.jumped { features[Feature::Residual] } else { 0.0 };
        self.lags.copy_within(1.., 0);
        self.lags[LAGS - 1] = features[Feature::Value] - spike;
        (self.jumped, self.usual) = (jumped, features[Feature::Usual]);
    }

    /// Adds a reading to the reference. Fits come each time a sixteenth of it is new, so they
    /// cost O(1) a reading.
    pub(super) fn learn(
        &mut self,
        time: i64,
        features: Features,
        domain: Domain,
        dated: bool,
        scratch: &mut Scratch,
    ) {
        self.reference.insert(time, features);
        (self.unfitted, self.unsearched) = (self.unfitted + 1, self.unsearched + 1);
        if self.unfitted >= (self.reference.len() / 16).max(8) {
            self.fit(domain, dated, scratch);
        }
    }

    /// Drops the oldest readings until at most `len` are left, and fits the rest.
    pub(super) fn shrink_to(&mut self, len: usize, domain: Domain, dated: bool, scratch: &mut Scratch) {
        if self.reference.len() <= len {
            return;
        }
        self.reference.keep_newest(len);
        if len > 0 {
            // The shorter reference may no longer hold enough cycles.
            self.unsearched = len;
            self.fit(domain, dated, scratch);
        }
    }

    /// Fits for the last time.
    pub(super) fn freeze(&mut self, domain: Domain, dated: bool, scratch: &mut Scratch) {
        if self.reference.len() == 0 {
            return;
        }
        self.unsearched = self.reference.len();
        self.fit(domain, dated, scratch);
        let (values, cycle) = (self.reference.column(Feature::Value), self.readings_per_cycle());
        self.widths.freeze(values, cycle, domain);
        self.drift.freeze(values, cycle, domain, &mut scratch.buffer);
    }

    /// It is 1 if the values show no cycle.
    pub(super) fn readings_per_cycle(&self) -> usize {
        let times = self.reference.times();
        let Some((Cycle { period, detected: true, .. }, newest)) = self.cycle.zip(times.last()) else {
            return 1;
        };
        let cycles = newest.saturating_sub(times[0]) as f64 / period as f64;
        ((times.len() - 1) as f64 / cycles.max(1.0)).round().max(1.0) as usize
    }

    fn fit(&mut self, domain: Domain, dated: bool, scratch: &mut Scratch) {
        let Scratch { buffer, centred, usual, .. } = scratch;
        let (len, values) = (self.reference.len(), self.reference.column(Feature::Value));
        let origin = if domain.turn().is_some() { domain.mean(values) } else { values[len - 1] };
        let offsets = gather(buffer, values.iter().map(|value| domain.offset(origin, *value)));
        let (low, high) = (quantile(offsets, TRIMMED), quantile(offsets, 1.0 - TRIMMED));
        let margin = 0.25 * (high - low);
        let trim = |value: &f64| domain.offset(origin, *value).clamp(low - margin, high + margin);
        let mean = values.iter().map(trim).sum::<f64>() / len as f64;
        gather(centred, values.iter().map(|value| trim(value) - mean));

        let first = len.saturating_sub(RESIDUALS + LAGS);
        if self.unsearched >= len / 4 {
            self.unsearched = 0;
            let times = self.reference.times();
            self.step =
                quantile(gather(buffer, times.windows(2).map(|pair| pair[1].abs_diff(pair[0]) as f64)), 0.5);
            self.set_cycle(period::find(times, self.step, centred, dated, buffer), first);
        }
        if domain.turn().is_none() {
            let known = self.reference.column(Feature::Usual)[first..].iter();
            gather(usual, known.map(|usual| if usual.is_nan() { 0.0 } else { trim(usual) - mean }));
            self.predictor = Predictor::fit(origin + mean, &centred[first..], usual);
            for index in first + LAGS..len {
                let (values, usual) =
                    (self.reference.column(Feature::Value), self.reference.column(Feature::Usual));
                let forecast =
                    self.predictor.forecast(&values[index - LAGS..index], [usual[index - 1], usual[index]]);
                self.reference.column_mut(Feature::Residual)[index] = values[index] - forecast;
            }
        }
        self.widths.fit(&self.reference, domain, buffer);
        self.unfitted = 0;
    }

    /// Rewrites the phases, and the usual values from the row `first` on.
    fn set_cycle(&mut self, cycle: Option<Cycle>, first: usize) {
        if let Some((old, new)) = self.cycle.as_mut().zip(cycle)
            && old.period == new.period
        {
            old.detected = new.detected;
            return;
        }
        self.cycle = cycle;
        for index in 0..self.reference.len() {
            let time = self.reference.times()[index];
            self.usual = cycle
                .filter(|_| index >= first)
                .map_or(f64::NAN, |cycle| self.reference.usual(time, cycle.period));
            self.reference.column_mut(Feature::Usual)[index] = self.usual;
            self.reference.column_mut(Feature::Phase)[index] =
                cycle.map_or(f64::NAN, |cycle| cycle.phase(time));
        }
    }
}
