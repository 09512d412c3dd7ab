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
    /// The target time of each step.
    pub(super) targets: Vec<i64>,
    /// The quantiles of each step, end to end.
    pub(super) quantiles: Vec<f64>,
}

/// Version 1 had evenly spaced targets, and no quantiles.
#[derive(Deserialize)]
pub(super) struct OriginV1 {
    time: i64,
    interval: Interval,
    last_value: f64,
    season: usize,
    steps: Vec<StepForecasts>,
}

impl From<OriginV1> for ForecastOrigin {
    fn from(OriginV1 { time, interval, last_value, season, steps }: OriginV1) -> Self {
        let targets =
            (1..=steps.len() as i64).map(|step| interval.after(time, step).unwrap_or(i64::MAX)).collect();
        Self { time, interval, last_value, season, steps, targets, quantiles: Vec::new() }
    }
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
    /// The latest step whose target is not over half an interval after `time`, or 0.
    pub(super) fn step(&self, time: i64) -> usize {
        self.targets.partition_point(|target| target.saturating_sub(self.interval.ticks() / 2) <= time)
    }

    /// Whether a `step`'s target is within half an interval of `time`, which is not earlier than that.
    pub(super) fn is_met(&self, step: usize, time: i64) -> bool {
        let ticks = self.interval.ticks();
        time.saturating_sub(self.targets[step - 1]) < ticks - ticks / 2
    }

    /// The whole intervals from the origin to a `target`.
    pub(super) fn elapsed_steps(&self, target: i64) -> usize {
        (target.saturating_sub(self.time) as f64 / self.interval.ticks() as f64).round() as usize
    }
}
