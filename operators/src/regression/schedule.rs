//! When to repeat work that costs as much as many records.

use serde::{Deserialize, Serialize};

use crate::bandwidth::Moments;
use crate::{Change, Window};

/// A refit is due when the window has grown by a quarter, when so many records have come, or
/// when a column's spread has changed fourfold, as it does when a wild value comes or goes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Schedule {
    moments: Moments,
    /// The records since the last refit.
    since: usize,
    /// The window's length and each column's deviation at that time.
    len: usize,
    deviations: Vec<f64>,
}

impl Schedule {
    /// A schedule that watches the window's first so many `columns`.
    pub(crate) fn new(columns: usize) -> Self {
        Self { moments: Moments::new(columns), since: 0, len: 0, deviations: vec![0.0; columns] }
    }

    #[inline]
    pub(crate) fn learn(&mut self, window: &Window, change: Change<'_>) {
        self.moments.learn(window, change);
        self.since += usize::from(matches!(change, Change::Inserted(..)));
    }

    pub(crate) fn moments(&self) -> &Moments {
        &self.moments
    }

    pub(crate) fn since(&self) -> usize {
        self.since
    }

    /// Whether a refit is due in a window of `len` that wants one every so many records. However
    /// the data jump, there are at most eight for each that is wanted.
    #[inline]
    pub(crate) fn is_due(&self, len: usize, every: usize) -> bool {
        let has_jumped = |(column, then): (usize, &f64)| {
            !(0.25 * then..=4.0 * then).contains(&self.moments.deviation(column))
        };
        self.since >= every
            || 4 * len >= 5 * self.len
            || (8 * self.since >= every && self.deviations.iter().enumerate().any(has_jumped))
    }

    /// Notes a refit to a window of `len`.
    pub(crate) fn reset(&mut self, len: usize) {
        self.since = 0;
        self.len = len;
        for (column, deviation) in self.deviations.iter_mut().enumerate() {
            *deviation = self.moments.deviation(column);
        }
    }
}
