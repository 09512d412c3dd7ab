//! The forecast that tunes itself.
//!
//! From time to time it chooses a scale, periods and terms from the window; more often it refits
//! its autoregressions; and after every record it corrects one of them by local fits at three
//! widths. The forecast is a blend of all these and two naive ones, by their recent errors.

mod blend;
mod candidates;
mod design;
mod frame;
mod linear;
mod members;
mod model;
mod neighbors;
mod periods;
mod refill;
mod scale;
mod selection;
mod tuning;

use serde::{Deserialize, Serialize};

use super::explanation::Explanation;
use super::path::Path;
use super::series::{Series, Source};
use crate::Kernel;
use crate::numerics::lanes::extent;
pub(super) use blend::Members;
use blend::{Blend, band, blended};
use candidates::RECENT;
use frame::SOUND;
use linear::EXACT;
use members::Forecaster;
use model::Model;
use tuning::Workshop;

/// What a tuner is told.
#[derive(Clone, Copy)]
pub(super) struct Brief<'a> {
    /// The lags, if the user chose them.
    pub(super) lags: Option<&'a [usize]>,
    /// Whether it makes the forecast. Otherwise it only chooses lags for a single fit.
    pub(super) blended: bool,
    pub(super) kernel: Kernel,
    /// The slots in a day, a week or a year, if the times tell.
    pub(super) calendar: Option<usize>,
    /// The fewest slots that it works from.
    pub(super) fewest: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Tuner {
    model: Model,
    /// Whether the model is in step with the series.
    ready: bool,
    blend: Blend,
    /// Counts of records: all so far, and those at which the next tuning and refit are due.
    age: usize,
    tuning_due: usize,
    refit_due: usize,
    /// The wild values since the last tuning.
    wild: usize,
}

#[derive(Default)]
pub(super) struct Scratch {
    workshop: Workshop,
    forecaster: Forecaster,
    members: Vec<Members>,
    response: Vec<f64>,
}

impl Tuner {
    /// A tuner for a key that has had `age` records.
    pub(super) fn new(covariates: usize, age: usize) -> Self {
        Self {
            model: Model::new(covariates),
            ready: false,
            blend: Blend::default(),
            age,
            tuning_due: 0,
            refit_due: 0,
            wild: 0,
        }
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
        self.model.frame.periods.long.or(self.model.frame.periods.main).unwrap_or(1)
    }

    /// The length of the range in which values are not wild.
    pub(super) fn tame_range(&self) -> f64 {
        self.model.frame.scales[0].tame_range()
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
        series: &mut Series,
        added: usize,
        brief: Brief<'_>,
        scratch: &mut Scratch,
    ) {
        self.age += 1;
        if !self.ready {
            return;
        }
        if brief.blended && added > 1 && series.source(series.len() - 2) == Source::Filled {
            self.refill(series, added, brief, scratch);
        }
        if added == 0 {
            self.model.frame.rewrite_last(series);
            self.model.score_last(series);
        }
        for _ in 0..added {
            self.model.frame.extend(series);
            self.model.score_last(series);
        }
        self.wild += usize::from(self.model.frame.column(SOUND).last() == Some(&0.0));
    }

    /// Follows the loss of the series' oldest slots.
    #[inline]
    pub(super) fn trim(&mut self, series: &Series) {
        self.model.frame.keep(series.len());
        self.ready &= series.len() > self.model.reach;
    }

    /// Follows a series that was laid out afresh.
    pub(super) fn rebuild(&mut self, series: &Series, scratch: &mut Scratch) {
        self.ready &= series.len() > self.model.reach;
        if self.ready {
            self.model.frame.rebuild(series);
            self.model.refit(series, &mut scratch.workshop.design);
        }
    }

    /// Tunes or refits if that is due. Each costs time in proportion to the window, and comes
    /// after a share of it, so the cost for each record is level.
    pub(super) fn update(&mut self, series: &Series, brief: Brief<'_>, scratch: &mut Scratch) {
        let len = series.len();
        // So many wild values are a new level, which the scale must take in.
        let moved = self.wild > 2 + len / 50;
        if !self.ready || moved || self.age >= self.tuning_due {
            self.ready = len >= brief.fewest && self.age >= brief.fewest;
            if !self.ready {
                return;
            }
            scratch.workshop.tune(&mut self.model, series, brief);
            self.wild = 0;
            self.tuning_due = self.age + (self.age / 8).min(len / 2).max(8);
        } else if brief.blended && self.age >= self.refit_due {
            self.model.refit(series, &mut scratch.workshop.design);
        } else {
            return;
        }
        self.refit_due = self.age + (len / 32).max(2);
        let (low, high) = extent(series.values());
        self.blend.limit(high - low);
    }

    fn shares(&self, band: usize) -> Members {
        self.blend.shares(band, EXACT * self.model.frame.scales[0].span)
    }

    /// Fills `path` with `steps` steps, or with none while the recent lags reach into a long gap.
    pub(super) fn forecast(
        &self,
        series: &Series,
        kernel: Kernel,
        steps: usize,
        scratch: &mut Scratch,
        path: &mut Path,
    ) {
        let recent = self.lags().iter().rfind(|&&lag| lag <= RECENT);
        if !self.ready || recent.is_some_and(|&lag| lag > series.unbroken()) {
            return path.clear();
        }
        path.start(series, self.lags());
        path.members.resize(steps, Members::default());
        let nearest = scratch.forecaster.forecast(&self.model, series.values(), kernel, &mut path.members);
        path.nearest =
            Some(nearest * self.model.frame.scales[0].span.powi(2)).filter(|nearest| nearest.is_finite());
        let (ground, mut shares) = (path.ground, Members::default());
        for index in 0..steps {
            if (index + 1).is_power_of_two() {
                shares = self.shares(band(index));
            }
            // Members may stray a little further than the blend, which is then marked as bounded.
            let (low, high) = (ground.low - ground.range(), ground.high + ground.range());
            path.members[index] = path.members[index].map(|member| member.clamp(low, high));
            path.push(blended(&path.members[index], &shares));
        }
    }

    pub(super) fn explain(
        &self,
        series: &Series,
        kernel: Kernel,
        covariates: &[String],
        scratch: &mut Scratch,
    ) -> Explanation {
        scratch.forecaster.explain(&self.model, series, kernel, self.shares(0), covariates)
    }
}
