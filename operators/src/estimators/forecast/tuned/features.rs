//! The series as the fits see it: on the working scale, with its seasonal profiles.
//!
//! The main profile is the exponentially weighted mean of earlier cycles at each phase. The long
//! one is the same for what the main one leaves. A lag of a profile is thus a seasonal lag with
//! less noise, and it costs no rows at the start of the window.

use serde::{Deserialize, Serialize};

use super::super::scale::WorkingScale;
use super::super::series::{RegularSeries, SlotSource};
use super::columns::{COVARIATES, FeatureColumns, LONG_SEASON, SEASON, TARGET};
use super::periods::Periods;

/// The cycles that the main and the long profile remember.
const PROFILE_CYCLES: [f64; 2] = [12.0, 4.0];

/// A column's value some slots before the one that is forecast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Term {
    pub(super) column: usize,
    pub(super) lag: usize,
}

impl Term {
    pub(super) const LAST: Self = Self::target(1);

    pub(super) const fn target(lag: usize) -> Self {
        Self { column: TARGET, lag }
    }

    /// Whether the term rises by one when the whole target does.
    pub(super) fn has_level(self) -> bool {
        self.column <= SEASON
    }
}

/// The columns that terms are taken from, with a row for each slot of the series.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct FeatureTable {
    pub(super) slots: FeatureColumns,
    /// The target's scale, then each covariate's.
    pub(super) scales: Vec<WorkingScale>,
    pub(super) periods: Periods,
    /// The main profile and the long one.
    profiles: [Profile; 2],
}

/// A value for each phase of a period. A profile has learned all slots but the last, which may change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Profile {
    /// For each phase, the mean and how many cycles it is over.
    phases: Vec<(f64, f64)>,
    /// The phase of the last slot.
    phase: usize,
}

impl Profile {
    fn restart(&mut self, period: Option<usize>) {
        self.phases.clear();
        self.phases.resize(period.unwrap_or(0), (0.0, 0.0));
        self.phase = 0;
    }

    /// The mean at `steps` after the last slot, if that phase has been seen.
    #[inline]
    fn ahead(&self, steps: usize) -> Option<f64> {
        let period = self.phases.len();
        let mut phase = self.phase + steps;
        if phase >= period {
            phase = phase.checked_rem(period)?;
        }
        let (mean, cycles) = self.phases[phase];
        (cycles > 0.0).then_some(mean)
    }

    /// Learns the last slot's value, if it has one, and moves on.
    #[inline]
    fn advance(&mut self, value: Option<f64>, memory: f64) {
        if let Some(value) = value
            && let Some((mean, cycles)) = self.phases.get_mut(self.phase)
        {
            *cycles = memory.min(*cycles + 1.0);
            *mean += (value - *mean) / *cycles;
        }
        self.phase = if self.phase + 1 < self.phases.len() { self.phase + 1 } else { 0 };
    }
}

impl FeatureTable {
    pub(super) fn new(covariates: usize) -> Self {
        Self {
            slots: FeatureColumns::new(covariates),
            scales: vec![WorkingScale::default(); 1 + covariates],
            periods: Periods::default(),
            profiles: Default::default(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.slots.len()
    }

    pub(super) fn width(&self) -> usize {
        self.slots.width()
    }

    /// The value of `term` for the target at `slot`.
    #[inline]
    pub(super) fn at(&self, term: Term, slot: usize) -> f64 {
        self.slots.get(term.column, slot - term.lag)
    }

    /// What a column other than the target is taken to hold, `steps` after the last slot.
    /// A covariate repeats its changes of one period before, or else stays as it is.
    #[inline]
    pub(super) fn ahead(&self, column: usize, steps: usize) -> f64 {
        let last = self.len() - 1;
        match column {
            SEASON => self.profiles[0].ahead(steps + 1).unwrap_or_else(|| self.slots.get(TARGET, last)),
            LONG_SEASON => self.profiles[1].ahead(steps + 1).unwrap_or(0.0),
            _ => {
                let value = |slot| self.slots.get(column, slot);
                let period = self.periods.main.filter(|&period| period <= last).unwrap_or(1);
                let start = last.saturating_sub(period);
                value(last) + (value(start + steps % period) - value(start))
            }
        }
    }

    /// Adds the row of the series' next slot.
    #[inline]
    pub(super) fn extend(&mut self, series: &RegularSeries) {
        if let Some(last) = self.len().checked_sub(1) {
            let value = self.slots.valid()[last].then(|| self.slots.get(TARGET, last));
            let left = value.zip(self.profiles[0].ahead(0)).map(|(value, expected)| value - expected);
            self.profiles[0].advance(value, PROFILE_CYCLES[0]);
            self.profiles[1].advance(left, PROFILE_CYCLES[1]);
        }
        self.slots.push();
        self.rewrite_last(series);
    }

    /// Brings the last row up to date with its slot. A hole gets what the profiles expect.
    #[inline]
    pub(super) fn rewrite_last(&mut self, series: &RegularSeries) {
        let slot = self.len() - 1;
        let value = series.values()[slot];
        let hole = series.source(slot) == SlotSource::Hole;
        let working = if hole && let Some(expected) = self.profiles[0].ahead(0) {
            expected + self.profiles[1].ahead(0).unwrap_or(0.0)
        } else {
            self.scales[0].forward(value)
        };
        self.slots.set(TARGET, slot, working);
        let valid = !hole && !self.scales[0].is_outlier(value);
        self.slots.set_valid(slot, valid);
        // Outliers that have passed were a glitch, which no lag should echo.
        for earlier in (0..slot).rev() {
            if !valid || self.slots.valid()[earlier] || series.source(earlier) == SlotSource::Hole {
                break;
            }
            self.slots.set(TARGET, earlier, working);
        }
        for column in [SEASON, LONG_SEASON] {
            self.slots.set(column, slot, self.ahead(column, 0));
        }
        for index in 1..self.scales.len() {
            // A glitch in a covariate must not carry the forecast with it.
            let working = self.scales[index].forward(series.column(index)[slot]).clamp(-3.0, 4.0);
            self.slots.set(COVARIATES + index - 1, slot, working);
        }
    }

    /// Fills in every row afresh, under the present scales and periods.
    pub(super) fn rebuild(&mut self, series: &RegularSeries) {
        self.slots.clear();
        self.profiles[0].restart(self.periods.main);
        self.profiles[1].restart(self.periods.long);
        for _ in 0..series.len() {
            self.extend(series);
        }
    }
}
