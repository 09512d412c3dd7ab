//! The series as the fits see it: on the working scale, with its seasonal profiles.
//!
//! The main profile is the exponentially weighted mean of earlier cycles at each phase. The long
//! one is the same for what the main one leaves. A lag of a profile is thus a seasonal lag with
//! less noise, and it costs no rows at the start of the window.

use serde::{Deserialize, Serialize};

use super::super::series::{Series, Source};
use super::periods::Periods;
use super::scale::Scale;
use crate::window::Table;

pub(super) const TARGET: usize = 0;
/// In each slot, what the profile expected of the next one.
pub(super) const SEASON: usize = 1;
pub(super) const LONG_SEASON: usize = 2;
/// 1, or 0 for a hole or a wild value.
pub(super) const SOUND: usize = 3;
/// The slot's weight as a neighbour.
pub(super) const PRIOR: usize = 4;
/// The error of the autoregression that the local fits correct.
pub(super) const RESIDUAL: usize = 5;
pub(super) const COVARIATES: usize = 6;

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

    /// Whether it rises by one when the whole target does.
    pub(super) fn has_level(self) -> bool {
        self.column <= SEASON
    }
}

/// One row for each slot of the series.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Frame {
    slots: Table<f64>,
    /// The target's, then each covariate's.
    pub(super) scales: Vec<Scale>,
    pub(super) periods: Periods,
    profiles: [Profile; 2],
}

/// A value for each phase of a period. It has learned all slots but the last, which may change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Profile {
    /// The mean, and how many cycles it is over.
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
        let (phase, period) = (self.phase + steps, self.phases.len());
        let (mean, cycles) = self.phases[if phase < period { phase } else { phase.checked_rem(period)? }];
        (cycles > 0.0).then_some(mean)
    }

    /// Learns the last slot's value, if it has one, and moves on.
    #[inline]
    fn advance(&mut self, value: Option<f64>, memory: f64) {
        if let Some(((mean, cycles), value)) = self.phases.get_mut(self.phase).zip(value) {
            *cycles = memory.min(*cycles + 1.0);
            *mean += (value - *mean) / *cycles;
        }
        self.phase = if self.phase + 1 < self.phases.len() { self.phase + 1 } else { 0 };
    }
}

impl Frame {
    pub(super) fn new(covariates: usize) -> Self {
        Self {
            slots: Table::new(COVARIATES + covariates),
            scales: vec![Scale::default(); 1 + covariates],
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

    #[inline]
    pub(super) fn column(&self, column: usize) -> &[f64] {
        self.slots.column(column)
    }

    #[inline]
    pub(super) fn column_mut(&mut self, column: usize) -> &mut [f64] {
        self.slots.column_mut(column)
    }

    /// The value of `term` for the target at `slot`.
    #[inline]
    pub(super) fn at(&self, term: Term, slot: usize) -> f64 {
        self.column(term.column)[slot - term.lag]
    }

    /// What a column other than the target is taken to hold, `steps` after the last slot.
    /// A covariate repeats its changes of one period before, or else stays as it is.
    #[inline]
    pub(super) fn ahead(&self, column: usize, steps: usize) -> f64 {
        let last = self.len() - 1;
        match column {
            SEASON => self.profiles[0].ahead(steps + 1).unwrap_or_else(|| self.column(TARGET)[last]),
            LONG_SEASON => self.profiles[1].ahead(steps + 1).unwrap_or(0.0),
            _ => {
                let values = self.column(column);
                let period = self.periods.main.filter(|&period| period <= last).unwrap_or(1);
                let start = last.saturating_sub(period);
                values[last] + (values[start + steps % period] - values[start])
            }
        }
    }

    /// Adds the row of the series' next slot.
    #[inline]
    pub(super) fn extend(&mut self, series: &Series) {
        if let Some(last) = self.len().checked_sub(1) {
            let value = (self.column(SOUND)[last] > 0.0).then(|| self.column(TARGET)[last]);
            let left = value.zip(self.profiles[0].ahead(0)).map(|(value, expected)| value - expected);
            self.profiles[0].advance(value, PROFILE_CYCLES[0]);
            self.profiles[1].advance(left, PROFILE_CYCLES[1]);
        }
        self.slots.push(std::iter::repeat(0.0));
        self.rewrite_last(series);
    }

    /// Brings the last row up to date with its slot. A hole gets what the profiles expect.
    #[inline]
    pub(super) fn rewrite_last(&mut self, series: &Series) {
        let slot = self.len() - 1;
        let (value, hole) = (series.values()[slot], series.source(slot) == Source::Hole);
        let expected = || Some(self.profiles[0].ahead(0)? + self.profiles[1].ahead(0).unwrap_or(0.0));
        let working = hole.then(expected).flatten().unwrap_or_else(|| self.scales[0].forward(value));
        self.column_mut(TARGET)[slot] = working;
        let sound = !hole && !self.scales[0].is_wild(value);
        self.column_mut(SOUND)[slot] = f64::from(sound);
        // Wild values that have passed were a glitch, which no lag should echo.
        for earlier in (0..slot).rev() {
            if !sound || self.column(SOUND)[earlier] > 0.0 || series.source(earlier) == Source::Hole {
                break;
            }
            self.column_mut(TARGET)[earlier] = working;
        }
        for column in [SEASON, LONG_SEASON] {
            self.column_mut(column)[slot] = self.ahead(column, 0);
        }
        for index in 1..self.scales.len() {
            // A glitch in a covariate must not carry the forecast with it.
            let working = self.scales[index].forward(series.column(index)[slot]).clamp(-3.0, 4.0);
            self.column_mut(COVARIATES + index - 1)[slot] = working;
        }
    }

    /// Drops the oldest rows until `len` are left.
    #[inline]
    pub(super) fn keep(&mut self, len: usize) {
        while self.len() > len {
            self.slots.remove(0);
        }
    }

    pub(super) fn rebuild(&mut self, series: &Series) {
        self.slots.clear();
        self.profiles[0].restart(self.periods.main);
        self.profiles[1].restart(self.periods.long);
        (0..series.len()).for_each(|_| self.extend(series));
    }
}
