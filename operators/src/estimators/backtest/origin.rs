//! The forecasts that were made from one record, while they wait for their outcomes.

use serde::{Deserialize, Serialize};

use crate::{Interval, Status};

/// A record from which every method forecast a whole path.
#[derive(Serialize, Deserialize)]
pub(super) struct ForecastOrigin {
    pub(super) time: i64,
    /// The sampling interval at that time.
    pub(super) interval: Interval,
    pub(super) last_value: f64,
    /// The steps in a season at that time.
    pub(super) season: usize,
    pub(super) steps: Vec<StepForecasts>,
}

/// What each method forecast for one step.
#[derive(Serialize, Deserialize)]
pub(super) struct StepForecasts {
    pub(super) forecast: f64,
    /// The interval's lower end, or NaN if there was no interval.
    pub(super) lower: f64,
    /// The interval's upper end, or NaN if there was no interval.
    pub(super) upper: f64,
    pub(super) autoregression: f64,
    pub(super) seasonal_naive: f64,
    /// The status of the forecast under test.
    pub(super) status: Status,
}

impl ForecastOrigin {
    /// The step whose target is nearest to `time`.
    pub(super) fn step(&self, time: i64) -> usize {
        (time.saturating_sub(self.time) as f64 / self.interval.ticks() as f64).round() as usize
    }
}
