//! A single local autoregression on the raw values: the textbook estimator.
//!
//! With `xₜ` the lag vector that precedes `yₜ`, and `x` the present one, the forecast is `a + b·x`
//! for the `a`, `b` that minimise `Σ wₜ (k(|xₜ - x| / h) + shrink / n) (yₜ - a - b·xₜ)²` over the
//! window's `n` pairs. Each further step appends the forecast to the series and fits again.
//! A step costs O(window · lags²).

use serde::{Deserialize, Serialize};

use super::pairs::{Pairs, Width};
use super::path::Path;
use super::series::Series;
use crate::regression::search::{Effort, minimize};
use crate::regression::{Criterion, Schedule};
use crate::{Bandwidth, Change, Kernel, Status, Window};

/// A search tries widths from so many times that of Scott's rule, down by this factor.
const WIDEST: f64 = 16.0;
const RANGE: f64 = 256.0;

#[derive(Debug)]
pub(super) struct Single {
    pub(super) kernel: Kernel,
    pub(super) reach: Reach,
    pub(super) shrink: f64,
}

#[derive(Debug)]
pub(super) enum Reach {
    Bandwidth(Bandwidth),
    Search(Criterion),
    Neighbors(usize),
    Share(f64),
    Global,
}

/// What a key keeps for a width that follows its window.
#[derive(Serialize, Deserialize)]
pub(super) struct Sizing {
    schedule: Schedule,
    /// The width over that of the rule. Only cross-validation changes it.
    factor: f64,
}

impl Sizing {
    #[inline]
    pub(super) fn learn(&mut self, window: &Window, change: Change<'_>) {
        self.schedule.learn(window, change);
    }
}

impl Single {
    /// The textbook fit answers as soon as it is overdetermined; a shrunk one waits to be steadier.
    pub(super) fn fewest_pairs(&self, terms: usize) -> usize {
        if self.shrink == 0.0 { terms + 2 } else { 2 * terms + 2 }
    }

    /// A key's first sizing, if the width follows its window.
    pub(super) fn sizing(&self) -> Option<Box<Sizing>> {
        let follows = matches!(
            self.reach,
            Reach::Search(_) | Reach::Bandwidth(Bandwidth::Scott | Bandwidth::Silverman)
        );
        follows.then(|| Box::new(Sizing { schedule: Schedule::new(1), factor: 1.0 }))
    }

    /// Cross-validates the width again, if that is due in a window of `len`.
    pub(super) fn resize(
        &self,
        sizing: &mut Sizing,
        series: &Series,
        lags: &[usize],
        len: usize,
        pairs: &mut Pairs,
    ) {
        let Reach::Search(criterion) = self.reach else { return };
        let due = sizing.schedule.is_due(len, len);
        let Some((usable, terms)) = due.then(|| self.load(series, lags, pairs)).flatten() else { return };
        sizing.schedule.reset(len);
        let (scott, mut scale) = (self.rule(&Bandwidth::Scott, sizing, usable, terms), [1.0 / WIDEST]);
        minimize(&mut scale, RANGE, Effort::Quick, |scale| {
            pairs.cross_validate(criterion, self.kernel, scott / scale[0], self.shrink)
        });
        sizing.factor = 1.0 / scale[0];
    }

    /// The numbers of usable pairs and of terms, if there are enough for a fit.
    fn load(&self, series: &Series, lags: &[usize], pairs: &mut Pairs) -> Option<(usize, usize)> {
        let terms = lags.len() * (1 + series.covariates());
        let complete = lags.last().is_some_and(|&longest| longest <= series.unbroken());
        let usable = if complete { pairs.load(series, lags) } else { 0 };
        (usable >= self.fewest_pairs(terms)).then_some((usable, terms))
    }

    fn rule(&self, rule: &Bandwidth, sizing: &Sizing, pairs: usize, terms: usize) -> f64 {
        sizing.schedule.moments().deviation(0) * rule.factor(pairs as f64, terms)
            / self.kernel.deviation(terms)
    }

    fn width(&self, sizing: Option<&Sizing>, pairs: usize, terms: usize) -> Width {
        let scaled = |rule| {
            let sizing = sizing.expect("a width that follows the window has a sizing");
            Width::Metric(sizing.factor * self.rule(rule, sizing, pairs, terms))
        };
        match &self.reach {
            Reach::Bandwidth(Bandwidth::Fixed(widths)) => Width::Metric(widths[0]),
            Reach::Bandwidth(rule) => scaled(rule),
            Reach::Search(_) => scaled(&Bandwidth::Scott),
            Reach::Neighbors(count) => Width::Neighbors(*count),
            Reach::Share(share) => Width::Neighbors((share * pairs as f64).ceil() as usize),
            Reach::Global => Width::Global,
        }
    }

    /// Fills `path` with up to `steps` steps, and returns the status of those that it lacks.
    pub(super) fn forecast(
        &self,
        series: &Series,
        sizing: Option<&Sizing>,
        lags: &[usize],
        steps: usize,
        pairs: &mut Pairs,
        path: &mut Path,
    ) -> Status {
        let Some((usable, terms)) = self.load(series, lags, pairs) else {
            path.clear();
            return Status::WARMING_UP;
        };
        let width = self.width(sizing, usable, terms);
        path.start(series, lags);
        for _ in 0..steps {
            let Some(forecast) = pairs.predict(lags, self.kernel, width, self.shrink) else { break };
            pairs.advance(path.push(forecast));
        }
        Status::NO_SUPPORT
    }
}
