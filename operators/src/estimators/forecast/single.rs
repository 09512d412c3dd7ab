//! A single local autoregression on the raw values: the textbook estimator.
//!
//! With `xₜ` the lag vector that precedes `yₜ`, and `x` the present one, the forecast is `a + b·x`
//! for the `a`, `b` that minimise `Σ wₜ (k(|xₜ - x| / h) + shrink / n) (yₜ - a - b·xₜ)²` over the
//! window's `n` pairs. Each further step appends the forecast to the series and fits again.
//! A step costs O(window · lags²).

use serde::{Deserialize, Serialize};

use super::pairs::{KernelWidth, Pairs};
use super::path::Path;
use super::series::RegularSeries;
use crate::regression::search::{Effort, minimize};
use crate::regression::{Criterion, Schedule};
use crate::{Bandwidth, Change, Kernel, Status, Window};

/// The widest bandwidth that a search tries, over that of Scott's rule.
const WIDEST_RATIO: f64 = 16.0;
/// The widest bandwidth that a search tries, over the narrowest.
const SEARCH_RATIO: f64 = 256.0;

/// The checked settings of a single fit.
#[derive(Debug)]
pub(super) struct SingleFit {
    pub(super) kernel: Kernel,
    pub(super) width_rule: WidthRule,
    pub(super) shrink: f64,
}

/// How the kernel's width is chosen.
#[derive(Debug)]
pub(super) enum WidthRule {
    Bandwidth(Bandwidth),
    Search(Criterion),
    Neighbors(usize),
    Share(f64),
    Global,
}

/// What a key keeps for a width that follows its window.
#[derive(Serialize, Deserialize)]
pub(super) struct AdaptiveWidth {
    schedule: Schedule,
    /// The width over that of the rule. Only cross-validation changes it.
    factor: f64,
}

impl AdaptiveWidth {
    #[inline]
    pub(super) fn learn(&mut self, window: &Window, change: Change<'_>) {
        self.schedule.learn(window, change);
    }
}

impl SingleFit {
    /// The textbook fit answers as soon as it is overdetermined; a shrunk one waits to be steadier.
    pub(super) fn fewest_pairs(&self, terms: usize) -> usize {
        if self.shrink == 0.0 { terms + 2 } else { 2 * terms + 2 }
    }

    /// A new key's adaptive width, if the width follows its window.
    pub(super) fn adaptive_width(&self) -> Option<Box<AdaptiveWidth>> {
        let follows = matches!(
            self.width_rule,
            WidthRule::Search(_) | WidthRule::Bandwidth(Bandwidth::Scott | Bandwidth::Silverman)
        );
        follows.then(|| Box::new(AdaptiveWidth { schedule: Schedule::new(1), factor: 1.0 }))
    }

    /// Cross-validates the width again, if that is due in a window of `len`.
    pub(super) fn update_width(
        &self,
        adaptive_width: &mut AdaptiveWidth,
        series: &RegularSeries,
        lags: &[usize],
        len: usize,
        pairs: &mut Pairs,
    ) {
        let WidthRule::Search(criterion) = self.width_rule else { return };
        if !adaptive_width.schedule.is_due(len, len) {
            return;
        }
        let Some((usable, terms)) = self.load(series, lags, pairs) else { return };
        adaptive_width.schedule.reset(len);
        let scott = self.rule(&Bandwidth::Scott, adaptive_width, usable, terms);
        let mut scale = [1.0 / WIDEST_RATIO];
        minimize(&mut scale, SEARCH_RATIO, Effort::Quick, |scale| {
            pairs.cross_validate(criterion, self.kernel, scott / scale[0], self.shrink)
        });
        adaptive_width.factor = 1.0 / scale[0];
    }

    /// Lays out `pairs`. Returns the numbers of usable pairs and of terms, if they are enough for a fit.
    fn load(&self, series: &RegularSeries, lags: &[usize], pairs: &mut Pairs) -> Option<(usize, usize)> {
        let terms = lags.len() * (1 + series.covariates());
        let complete = lags.last().is_some_and(|&longest| longest <= series.unbroken());
        let usable = if complete { pairs.load(series, lags) } else { 0 };
        (usable >= self.fewest_pairs(terms)).then_some((usable, terms))
    }

    /// The bandwidth that a reference `rule` gives.
    fn rule(&self, rule: &Bandwidth, adaptive_width: &AdaptiveWidth, pairs: usize, terms: usize) -> f64 {
        adaptive_width.schedule.moments().deviation(0) * rule.factor(pairs as f64, terms)
            / self.kernel.deviation(terms)
    }

    fn width(&self, adaptive_width: Option<&AdaptiveWidth>, pairs: usize, terms: usize) -> KernelWidth {
        let scaled = |rule| {
            let adaptive_width = adaptive_width.expect("a width that follows the window is kept for the key");
            KernelWidth::Metric(adaptive_width.factor * self.rule(rule, adaptive_width, pairs, terms))
        };
        match &self.width_rule {
            WidthRule::Bandwidth(Bandwidth::Fixed(widths)) => KernelWidth::Metric(widths[0]),
            WidthRule::Bandwidth(rule) => scaled(rule),
            WidthRule::Search(_) => scaled(&Bandwidth::Scott),
            WidthRule::Neighbors(count) => KernelWidth::Neighbors(*count),
            WidthRule::Share(share) => KernelWidth::Neighbors((share * pairs as f64).ceil() as usize),
            WidthRule::Global => KernelWidth::Global,
        }
    }

    /// Fills `path` with up to `steps` steps, and returns the status of those that it lacks.
    pub(super) fn forecast(
        &self,
        series: &RegularSeries,
        adaptive_width: Option<&AdaptiveWidth>,
        lags: &[usize],
        steps: usize,
        pairs: &mut Pairs,
        path: &mut Path,
    ) -> Status {
        let Some((usable, terms)) = self.load(series, lags, pairs) else {
            path.clear();
            return Status::WARMING_UP;
        };
        let width = self.width(adaptive_width, usable, terms);
        path.start(series, lags);
        for _ in 0..steps {
            let Some(forecast) = pairs.predict(lags, self.kernel, width, self.shrink) else { break };
            let bounded = path.push(forecast);
            pairs.advance(bounded);
        }
        Status::NO_SUPPORT
    }
}
