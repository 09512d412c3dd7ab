//! A single local autoregression on the raw values: the textbook estimator.
//!
//! With `xₜ` the lag vector that precedes `yₜ`, and `x` the present one, the forecast is `a + b·x`
//! for the `a`, `b` that minimise `Σ wₜ (k(|xₜ - x| / h) + shrink / n) (yₜ - a - b·xₜ)²` over the
//! window's `n` pairs. Each further step appends the forecast to the series and fits again.
//! A step costs O(window · lags²).

use super::pairs::{Pairs, Width};
use super::path::Path;
use super::series::Series;
use crate::bandwidth::Moments;
use crate::{Bandwidth, Kernel, Status};

#[derive(Debug)]
pub(super) struct Single {
    pub(super) kernel: Kernel,
    pub(super) reach: Reach,
    pub(super) shrink: f64,
}

#[derive(Debug)]
pub(super) enum Reach {
    Bandwidth(Bandwidth),
    Neighbors(usize),
    Share(f64),
    Global,
}

impl Single {
    /// The textbook fit answers as soon as it is overdetermined; a shrunk one waits to be steadier.
    pub(super) fn fewest_pairs(&self, terms: usize) -> usize {
        if self.shrink == 0.0 { terms + 2 } else { 2 * terms + 2 }
    }

    /// Whether the width comes from the window's moments.
    pub(super) fn has_rule(&self) -> bool {
        matches!(&self.reach, Reach::Bandwidth(rule) if !matches!(rule, Bandwidth::Fixed(_)))
    }

    fn width(&self, moments: &Moments, pairs: usize, terms: usize) -> Width {
        match &self.reach {
            Reach::Bandwidth(Bandwidth::Fixed(widths)) => Width::Metric(widths[0]),
            Reach::Bandwidth(rule) => Width::Metric(
                moments.deviation(0) * rule.factor(pairs as f64, terms) / self.kernel.deviation(terms),
            ),
            Reach::Neighbors(count) => Width::Neighbors(*count),
            Reach::Share(share) => Width::Neighbors((share * pairs as f64).ceil() as usize),
            Reach::Global => Width::Global,
        }
    }

    /// Fills `path` with up to `steps` steps, and returns the status of those that it lacks.
    pub(super) fn forecast(
        &self,
        series: &Series,
        moments: &Moments,
        lags: &[usize],
        steps: usize,
        pairs: &mut Pairs,
        path: &mut Path,
    ) -> Status {
        let terms = lags.len() * (1 + series.covariates());
        let complete = lags.last().is_some_and(|&longest| longest <= series.unbroken());
        let usable = if complete { pairs.load(series, lags) } else { 0 };
        if usable < self.fewest_pairs(terms) {
            path.clear();
            return Status::WARMING_UP;
        }
        let width = self.width(moments, usable, terms);
        path.start(series, lags);
        for _ in 0..steps {
            let Some(forecast) = pairs.predict(lags, self.kernel, width, self.shrink) else { break };
            pairs.advance(path.push(forecast));
        }
        Status::NO_SUPPORT
    }
}
