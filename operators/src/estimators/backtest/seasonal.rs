//! The seasonal naive forecast, and the scale that it gives to MASE.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::Interval;

/// A key's recent values, apart from its window, which may be shorter than a season.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Seasonal {
    history: VecDeque<(i64, f64)>,
    /// The sampling interval, and the steps in a season.
    season: Option<(Interval, usize)>,
    /// The absolute differences between values a season apart: their sum and their number.
    differences: (f64, u64),
}

impl Seasonal {
    /// Takes a record that is newer than all before it. At least `kept` stay, so that a season
    /// that is found in the window later has its past at hand.
    pub(super) fn learn(&mut self, time: i64, value: f64, season: Option<(Interval, usize)>, kept: usize) {
        while self.history.len() >= kept.max(2 * self.steps() + 1) {
            self.history.pop_front();
        }
        self.history.push_back((time, value));
        if season == self.season {
            self.add_differences(self.history.len() - 1);
        } else {
            self.set_season(season);
        }
    }

    /// Measures the scale afresh if `season` is a new one.
    pub(super) fn set_season(&mut self, season: Option<(Interval, usize)>) {
        if season != self.season {
            self.season = season;
            self.differences = (0.0, 0);
            self.add_differences(0);
        }
    }

    /// Adds the seasonal differences of the history's records from the index `first` on.
    fn add_differences(&mut self, first: usize) {
        for &(time, value) in self.history.range(first..) {
            if let Some(before) = self.value_before(time, self.steps()) {
                self.differences.0 += (value - before).abs();
                self.differences.1 += 1;
            }
        }
    }

    /// The steps in a season.
    fn steps(&self) -> usize {
        self.season.map_or(1, |(_, steps)| steps)
    }

    /// The value within half a step of so many steps before `time`.
    fn value_before(&self, time: i64, steps: usize) -> Option<f64> {
        let (interval, _) = self.season?;
        let wanted = interval.after(time, -(steps as i64))?;
        let half = interval.ticks() / 2;
        let first = self.history.partition_point(|&(time, _)| time < wanted.saturating_sub(half));
        let &(found, value) = self.history.get(first)?;
        (found.abs_diff(wanted) <= half as u64).then_some(value)
    }

    /// The latest value a whole number of seasons before `step` steps after `origin`. If that one
    /// was lost, the one a season earlier.
    pub(super) fn forecast(&self, origin: i64, step: usize) -> Option<f64> {
        let back = step.next_multiple_of(self.steps()) - step;
        self.value_before(origin, back).or_else(|| self.value_before(origin, back + self.steps()))
    }

    /// The mean absolute difference between values a season apart.
    pub(super) fn scale(&self) -> Option<f64> {
        (self.differences.1 > 0).then(|| self.differences.0 / self.differences.1 as f64)
    }
}
