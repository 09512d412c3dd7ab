//! The errors of forecasts and of their intervals.

use serde::{Deserialize, Serialize};

use super::ratio;

/// Sums over forecasts that have met their outcomes.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Errors {
    count: u64,
    absolute: f64,
    squared: f64,
    symmetric: f64,
    /// The forecasts of series that have a scale, and the sum of their errors over it.
    scaled_count: u64,
    scaled: f64,
    intervals: u64,
    covered: u64,
    width: f64,
    pinball: f64,
}

impl Errors {
    /// Scores one forecast, and its `(lower, upper)` if it has an interval.
    pub fn add(&mut self, actual: f64, forecast: f64, interval: Option<(f64, f64)>) {
        let error = (actual - forecast).abs();
        self.count += 1;
        self.absolute += error;
        self.squared += error * error;
        if error > 0.0 {
            self.symmetric += 200.0 * error / (actual.abs() + forecast.abs());
        }
        if let Some((lower, upper)) = interval {
            self.intervals += 1;
            self.covered += u64::from((lower..=upper).contains(&actual));
            self.width += upper - lower;
        }
    }

    /// Scores the quantiles of a forecast that has been added, each after its level.
    pub fn add_quantiles(&mut self, actual: f64, quantiles: impl ExactSizeIterator<Item = (f64, f64)>) {
        let count = quantiles.len() as f64;
        for (level, quantile) in quantiles {
            self.pinball += (level * (actual - quantile)).max((level - 1.0) * (actual - quantile)) / count;
        }
    }

    /// Adds the sums of one series, whose MASE is its MAE over `scale` if that is above zero.
    pub fn pool(&mut self, series: &Self, scale: f64) {
        self.count += series.count;
        self.absolute += series.absolute;
        self.squared += series.squared;
        self.symmetric += series.symmetric;
        if scale > 0.0 {
            self.scaled_count += series.count;
            self.scaled += series.absolute / scale;
        }
        self.intervals += series.intervals;
        self.covered += series.covered;
        self.width += series.width;
        self.pinball += series.pinball;
    }

    /// The number of forecasts.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The mean absolute error.
    pub fn mae(&self) -> Option<f64> {
        ratio(self.absolute, self.count)
    }

    /// The root mean squared error.
    pub fn rmse(&self) -> Option<f64> {
        ratio(self.squared, self.count).map(f64::sqrt)
    }

    /// The mean of `200 |actual - forecast| / (|actual| + |forecast|)`, where 0 / 0 is 0.
    pub fn smape(&self) -> Option<f64> {
        ratio(self.symmetric, self.count)
    }

    /// The mean absolute scaled error of what has been [pooled](Self::pool).
    pub fn mase(&self) -> Option<f64> {
        ratio(self.scaled, self.scaled_count)
    }

    /// The share of intervals that held their outcome.
    pub fn coverage(&self) -> Option<f64> {
        ratio(self.covered as f64, self.intervals)
    }

    /// The mean pinball loss over the quantiles.
    pub fn pinball(&self) -> Option<f64> {
        ratio(self.pinball, self.count)
    }

    /// The mean width of the intervals.
    pub fn width(&self) -> Option<f64> {
        ratio(self.width, self.intervals)
    }
}
