//! The forecast that tunes itself.
//!
//! From time to time a [`Tuner`] chooses a scale, periods and terms from the window. More often it
//! refits its autoregressions. After every record it corrects one of them by local fits at three
//! widths. The forecast is a blend of all these and two naive ones, by their recent errors.

mod autoregression;
mod blend;
mod candidates;
mod columns;
mod design;
mod features;
mod forecaster;
mod model;
mod neighbors;
mod periods;
mod selection;
mod stagger;
mod tuning;

use serde::{Deserialize, Serialize};

use super::explanation::Explanation;
use super::members::Members;
use super::path::Path;
use super::series::{RegularSeries, SlotSource};
use crate::Kernel;
use crate::numerics::cholesky::inner;
use crate::numerics::lanes::extent;
use autoregression::ROUNDING_ERROR;
pub(super) use blend::band;
use blend::{Blend, blended};
use candidates::RECENT_LAGS;
use forecaster::Forecaster;
use model::TunedModel;
pub(super) use stagger::STAGGERED_FROM;
use stagger::staggered;
pub(super) use tuning::TunerConfig;
use tuning::TuningScratch;

/// A key's tuned model, its members' recent errors, and when it is next renewed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Tuner {
    model: TunedModel,
    /// Whether the model is in step with the series.
    ready: bool,
    blend: Blend,
    /// The records so far.
    age: usize,
    /// The age at which the next tuning is due.
    tuning_due: usize,
    /// The age at which the next refit is due.
    refit_due: usize,
    /// The outliers since the last tuning.
    outliers: usize,
}

/// A worker's buffers for tuned forecasts.
#[derive(Default)]
pub(super) struct Scratch {
    tuning: TuningScratch,
    forecaster: Forecaster,
    members: Vec<Members>,
    response: Vec<f64>,
}

impl Tuner {
    /// A tuner for a key that has had `age` records.
    pub(super) fn new(covariates: usize, age: usize) -> Self {
        Self {
            model: TunedModel::new(covariates),
            ready: false,
            blend: Blend::default(),
            age,
            tuning_due: 0,
            refit_due: 0,
            outliers: 0,
        }
    }

    /// The records so far.
    pub(super) fn age(&self) -> usize {
        self.age
    }

    /// The target's lags, ascending; none before the first tuning.
    pub(super) fn lags(&self) -> &[usize] {
        if self.ready { &self.model.lags } else { &[] }
    }

    /// The periods that chance does not explain, the main one first.
    pub(super) fn periods(&self) -> impl Iterator<Item = usize> {
        self.model.confirmed.main.into_iter().chain(self.model.confirmed.long)
    }

    /// The longest cycle that is followed, in slots.
    pub(super) fn cycle(&self) -> usize {
        self.model.features.periods.long.or(self.model.features.periods.main).unwrap_or(1)
    }

    /// The length of the range in which values are not outliers.
    pub(super) fn inlier_range(&self) -> f64 {
        self.model.features.scales[0].inlier_range()
    }

    /// Learns the members' absolute `errors` at the step at `index`.
    #[inline]
    pub(super) fn score(&mut self, index: usize, errors: Members) {
        self.blend.learn(index, errors);
    }

    /// Forgets the members' errors at steps beyond `horizon`.
    pub(super) fn truncate_blend(&mut self, horizon: usize) {
        self.blend.truncate(horizon);
    }

    /// Takes from `other` the members' errors at steps that this tuner has not scored.
    pub(super) fn extend_blend_from(&mut self, other: &Self) {
        self.blend.extend_from(&other.blend);
    }

    /// Follows a record that `added` slots to `series`, or took over its last.
    pub(super) fn extend(
        &mut self,
        series: &mut RegularSeries,
        added: usize,
        config: TunerConfig<'_>,
        scratch: &mut Scratch,
    ) {
        self.age += 1;
        self.choose_precision(config);
        if !self.ready {
            return;
        }
        if config.blended && added > 1 && series.source(series.len() - 2) == SlotSource::Filled {
            self.refill(series, added, config, scratch);
        }
        if added == 0 {
            self.model.features.rewrite_last(series);
            self.model.score_last(series);
        }
        for _ in 0..added {
            self.model.features.extend(series);
            self.model.score_last(series);
        }
        if self.model.features.slots.valid().last() == Some(&false) {
            self.outliers += 1;
        }
    }

    /// Replaces the straight line across a short gap by the forecast from before the gap, corrected
    /// toward the record after it.
    ///
    /// If `ψ` is the autoregression's response to a shock, and the forecast missed the record by
    /// `e`, the likeliest shock `k` steps before the record is `e ψ[k] / Σ ψ²`.
    fn refill(
        &self,
        series: &mut RegularSeries,
        steps: usize,
        config: TunerConfig<'_>,
        scratch: &mut Scratch,
    ) {
        let Scratch { forecaster, members, response, .. } = scratch;
        let start = self.model.features.len();
        let scale = self.model.features.scales[0];
        let before = series.values()[start - 1];
        let after = series.values()[series.len() - 1];
        if scale.is_outlier(before) || scale.is_outlier(after) {
            return;
        }
        members.resize(steps, Members::default());
        forecaster.forecast(&self.model, &series.values()[..start], config.kernel, members);
        let shares = self.shares(0);

        response.clear();
        response.resize(steps, 0.0);
        response[0] = 1.0;
        self.model.linear[0].propagate(response);
        let miss = (after - blended(&members[steps - 1], &shares)) / inner(response, response);

        // Reversed, the response is the shocks for a unit miss. Propagated again, it is their effects.
        response.reverse();
        self.model.linear[0].propagate(response);
        for (slot, (members, effect)) in (start..series.len() - 1).zip(members.iter().zip(&*response)) {
            let value = blended(members, &shares) + miss * effect;
            if value.is_finite() && !scale.is_outlier(value) {
                series.refill(slot, value);
            }
        }
    }

    /// Follows the loss of the series' oldest slots.
    #[inline]
    pub(super) fn trim(&mut self, series: &RegularSeries) {
        self.model.features.slots.keep(series.len());
        self.ready &= series.len() > self.model.reach;
    }

    /// Follows a series that was laid out afresh.
    pub(super) fn rebuild(&mut self, series: &RegularSeries, config: TunerConfig<'_>, scratch: &mut Scratch) {
        self.choose_precision(config);
        self.ready &= series.len() > self.model.reach;
        if self.ready {
            self.model.features.rebuild(series);
            self.model.refit(series, &mut scratch.tuning.design);
        }
    }

    /// Tunes or refits if that is due. Each costs time in proportion to the window, and comes
    /// after a share of it, so the cost for each record is level.
    pub(super) fn update(&mut self, series: &RegularSeries, config: TunerConfig<'_>, scratch: &mut Scratch) {
        self.choose_precision(config);
        let len = series.len();
        // So many outliers are a new level, which the scale must take in.
        let moved = self.outliers > 2 + len / 50;
        if !self.ready || moved || self.age >= self.tuning_due {
            self.ready = len >= config.min_slots && self.age >= config.min_slots;
            if !self.ready {
                return;
            }
            scratch.tuning.tune(&mut self.model, series, config);
            self.outliers = 0;
            let mut wait = (self.age / 8).min(len / 2).max(8);
            if self.age >= config.staggered_from {
                wait = staggered(wait, series.values());
            }
            self.tuning_due = self.age + wait;
        } else if config.blended && self.age >= self.refit_due {
            self.model.refit(series, &mut scratch.tuning.design);
        } else {
            return;
        }
        self.refit_due = self.age + (len / 32).max(2);
        let (low, high) = extent(series.values());
        self.blend.limit(high - low);
    }

    /// Single precision is ample on the working scale, and halves a key's memory. A young key has little to save, and one
    /// that has just been upgraded is to answer as it did.
    #[inline]
    fn choose_precision(&mut self, config: TunerConfig<'_>) {
        self.model.features.slots.set_precision(self.age >= config.staggered_from);
    }

    /// Each member's share of the forecast for the steps of a `band`.
    fn shares(&self, band: usize) -> Members {
        self.blend.shares(band, ROUNDING_ERROR * self.model.features.scales[0].span)
    }

    /// Fills `path` with `steps` steps, or with none while the recent lags reach into a long gap.
    pub(super) fn forecast(
        &self,
        series: &RegularSeries,
        kernel: Kernel,
        steps: usize,
        scratch: &mut Scratch,
        path: &mut Path,
    ) {
        let recent = self.lags().iter().rfind(|&&lag| lag <= RECENT_LAGS);
        if !self.ready || recent.is_some_and(|&lag| lag > series.unbroken()) {
            path.clear();
            return;
        }
        path.start(series, self.lags());
        path.members.resize(steps, Members::default());
        let nearest = scratch.forecaster.forecast(&self.model, series.values(), kernel, &mut path.members);
        let nearest = nearest * self.model.features.scales[0].span.powi(2);
        path.nearest = nearest.is_finite().then_some(nearest);

        let mut shares = Members::default();
        for index in 0..steps {
            if (index + 1).is_power_of_two() {
                shares = self.shares(band(index));
            }
            path.members[index] = path.members[index].map(|member| path.observed.loosely_bounded(member));
            path.push(blended(&path.members[index], &shares));
        }
    }

    /// Describes the first step of the forecast.
    pub(super) fn explain(
        &self,
        series: &RegularSeries,
        kernel: Kernel,
        covariates: &[String],
        scratch: &mut Scratch,
    ) -> Explanation {
        scratch.forecaster.explain(&self.model, series, kernel, self.shares(0), covariates)
    }
}
