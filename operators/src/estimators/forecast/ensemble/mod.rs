//! The forecast that is written: the blend of autoregressions, moved toward each further [`Member`] by the share that
//! it has earned at that step, with the distribution of its errors.

mod shape;
mod spread;
mod stake;

use serde::{Deserialize, Serialize};

use super::conformal::mean_change;
use super::pending::PendingForecasts;
use super::regression::Snapshot;
use super::timetable::Spacing;
use super::tuned::band;
use shape::{ABOVE, BELOW, Shape};
use spread::{Conditions, Situation, Spread};
use stake::{Prior, Stake};

/// The values that their mean and deviation remember.
const LEVEL_MEMORY: f64 = 512.0;
/// Before so many values the factors are still finding their sizes, so the latest tell more than those at the time of issue.
const SETTLED_VALUES: f64 = 256.0;
/// Errors below this share of the window's range are rounding.
const ROUNDING_SHARE: f64 = 1e-7;

/// The further members, in the order in which they move the forecast.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Member {
    /// The blend that also sees the columns of `--with`.
    With,
    Smoothing,
    /// The median of the latest values, which a spike does not move.
    Median,
    /// The regression on what is known in advance: on ordinary days, and around holidays.
    Known,
    Holiday,
    /// Zero, where that has been the usual value.
    Zero,
}

const MEMBERS: usize = 6;

impl Member {
    const ALL: [Self; MEMBERS] =
        [Self::With, Self::Smoothing, Self::Median, Self::Known, Self::Holiday, Self::Zero];

    pub(super) fn name(self) -> &'static str {
        ["with", "smoothing", "median", "known", "holiday", "zero"][self as usize]
    }

    /// Other columns and the median must show their worth. The rest are offered only where they are likely to be the better.
    fn prior(self) -> Prior {
        match self {
            Self::With | Self::Known => [16.0, 1.0, 1.0, 1.0, 1.0],
            Self::Smoothing => [0.05, 0.2, 1.0, 4.0, 10.0],
            Self::Median => [8.0, 2.0, 1.0, 0.5, 0.25],
            Self::Holiday | Self::Zero => [0.01, 0.01, 0.01, 0.01, 1.0],
        }
    }
}

/// What was offered for one step.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Offers {
    base: f64,
    /// Each member's forecast, or NaN.
    members: [f64; MEMBERS],
}

impl Offers {
    pub(super) fn new(base: f64) -> Self {
        Self { base, members: [f64::NAN; MEMBERS] }
    }

    pub(super) fn set(&mut self, member: Member, forecast: f64) {
        self.members[member as usize] = forecast;
    }

    pub(super) fn has_regression(&self) -> bool {
        !(self.members[Member::Known as usize].is_nan() && self.members[Member::Holiday as usize].is_nan())
    }

    pub(super) fn without_regression(mut self) -> Self {
        self.set(Member::Known, f64::NAN);
        self.set(Member::Holiday, f64::NAN);
        self
    }

    /// Each member that has a forecast, with that.
    fn given(&self) -> impl Iterator<Item = (Member, f64)> {
        Member::ALL.into_iter().zip(self.members).filter(|(_, forecast)| !forecast.is_nan())
    }
}

/// A step that waits for its outcome.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Issued {
    offers: Offers,
    /// The expected sizes of its errors then. The factors have since learned from errors that go with its own, so its
    /// error over today's sizes would look smaller than it was.
    sizes: Option<[f64; 2]>,
}

/// What is kept of the record that a forecast was issued from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Origin {
    conditions: [Conditions; 2],
    regression: Snapshot,
}

/// What is known of an outcome.
pub(super) struct Outcome {
    pub(super) time: i64,
    pub(super) value: f64,
    /// The length of the window's range, outliers aside.
    pub(super) range: f64,
    /// The least and the greatest forecast.
    pub(super) bounds: (f64, f64),
    /// The member under which the regression's forecast counts.
    pub(super) regression: Member,
    /// The steps of a whole path, and the share of the records from which one is scored.
    pub(super) horizon: usize,
    pub(super) sampled: f64,
}

impl Outcome {
    /// The weight of an error at the step at `index`. The steps of a band miss together, so all that one record
    /// meets count as one.
    fn weight(&self, index: usize) -> f64 {
        let first = 1usize << band(index);
        let steps = first.min((self.horizon + 1).saturating_sub(first)).max(1);
        if index == 0 { 1.0 } else { (1.0 / (steps as f64 * self.sampled)).min(1.0) }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Ensemble {
    pending: PendingForecasts<Issued, Origin>,
    /// For each band of steps, each member's stake, and the share that follows from it.
    stakes: Vec<[Stake; MEMBERS]>,
    shares: Vec<[f64; MEMBERS]>,
    /// The spread without the regression, and with it.
    spreads: [Spread; 2],
    /// The conditions of each at the newest record.
    conditions: [Conditions; 2],
    /// The count of the newest record's slot, and the slots in the cycle that errors follow.
    pub(super) count: i64,
    pub(super) period: usize,
    /// The values so far, their recent mean, and their recent mean absolute deviation.
    values: f64,
    mean: f64,
    deviation: f64,
}

/// The distribution of one step's outcome.
pub(super) struct Predictive<'a> {
    pub(super) median: f64,
    /// The expected size of an error on each side.
    sizes: [f64; 2],
    shape: &'a Shape,
    /// The mean absolute error of a forecast of 0.
    zero_mean: Option<f64>,
}

impl Predictive<'_> {
    pub(super) fn quantile(&self, level: f64) -> f64 {
        if level < 0.5 {
            self.median - self.sizes[BELOW] * self.shape.exceeded_with(BELOW, level)
        } else if level > 0.5 {
            self.median + self.sizes[ABOVE] * self.shape.exceeded_with(ABOVE, 1.0 - level)
        } else {
            self.median
        }
    }

    /// The mean of outcomes that stay within these bounds.
    pub(super) fn mean(&self, (floor, ceiling): (f64, f64)) -> f64 {
        if let Some(mean) = self.zero_mean.filter(|_| floor >= 0.0) {
            // Every error is then upward, and the histogram would need many more outcomes to show that.
            return mean.min(ceiling);
        }
        let pull = |side: usize, room: f64| room.min(self.sizes[side] * self.shape.partial_mean(side));
        self.median + pull(ABOVE, ceiling - self.median) - pull(BELOW, self.median - floor)
    }
}

impl Default for Ensemble {
    fn default() -> Self {
        Self {
            pending: PendingForecasts::default(),
            stakes: Vec::new(),
            shares: vec![Member::ALL.map(|member| Stake::default().share(member.prior()))],
            spreads: [Spread::new(), Spread::new()],
            conditions: Default::default(),
            count: 0,
            period: 1,
            values: 0.0,
            mean: 0.0,
            deviation: 0.0,
        }
    }
}

impl Ensemble {
    fn shares(&self, index: usize) -> &[f64; MEMBERS] {
        &self.shares[band(index).min(self.shares.len() - 1)]
    }

    /// Takes from `other` what it has learned of further steps.
    pub(super) fn extend_from(&mut self, other: &Self) {
        self.stakes.extend(other.stakes.iter().skip(self.stakes.len()));
        self.shares.extend(other.shares.iter().skip(self.shares.len()));
        for (spread, other) in self.spreads.iter_mut().zip(&other.spreads) {
            spread.extend_from(other);
        }
    }

    /// The forecast that the `offers` for the step at `index` come to.
    #[inline]
    pub(super) fn combine(&self, offers: &Offers, index: usize) -> f64 {
        let shares = self.shares(index);
        offers
            .given()
            .fold(offers.base, |so_far, (member, own)| own + (so_far - own) * (1.0 - shares[member as usize]))
    }

    /// The part of the first step's forecast that each member gives, and that which is left to the base.
    pub(super) fn parts(&self, offers: &Offers) -> (Vec<(Member, f64)>, f64) {
        let mut parts =
            Vec::from_iter(offers.given().map(|(member, _)| (member, self.shares(0)[member as usize])));
        let mut left = 1.0;
        for (_, part) in parts.iter_mut().rev() {
            *part *= left;
            left -= *part;
        }
        (parts, left)
    }

    /// The situation of a `forecast` for the step at `index`, whose target lies so many slots `ahead` of the newest.
    #[inline]
    fn situation(&self, forecast: f64, index: usize, ahead: usize) -> Situation {
        let level = if self.deviation > 0.0 { (forecast - self.mean) / self.deviation } else { 0.0 };
        let phase = (self.count + ahead as i64).rem_euclid(self.period as i64) as usize;
        Situation { index, level, phase, period: self.period, is_zero: forecast == 0.0 }
    }

    /// The distribution around the `median` that the `offers` for the step at `index` came to.
    #[inline]
    pub(super) fn predictive(&self, offers: &Offers, median: f64, index: usize) -> Predictive<'_> {
        let which = usize::from(offers.has_regression());
        let spread = &self.spreads[which];
        let situation = self.situation(median, index, index + 1);
        Predictive {
            median,
            sizes: spread.sizes(self.conditions[which], situation),
            shape: spread.shape(situation),
            zero_mean: spread.zero_mean(self.conditions[which], situation),
        }
    }

    /// Scores all that was offered for the newest slot. `hindcast` gives the forecast of a regression that lacked its
    /// inputs then, for the step at an index.
    pub(super) fn score(
        &mut self,
        spacing: Spacing<'_>,
        outcome: &Outcome,
        hindcast: impl Fn(&Snapshot, usize) -> Option<f64>,
    ) {
        let mut pending = std::mem::take(&mut self.pending);
        let mut scored_bands = 0u32;
        pending.score_due(spacing, outcome.time, |index, issued, origin| {
            let mut offers = issued.offers;
            let sizes = |which| issued.sizes.filter(|_| which == usize::from(issued.offers.has_regression()));
            if !offers.has_regression()
                && let Some(forecast) = hindcast(&origin.regression, index)
            {
                offers.set(outcome.regression, forecast.clamp(outcome.bounds.0, outcome.bounds.1));
            }
            self.learn_spread((0, sizes(0)), &offers.without_regression(), index, origin, outcome);
            if offers.has_regression() {
                self.learn_spread((1, sizes(1)), &offers, index, origin, outcome);
            }
            if offers.given().next().is_some() {
                self.learn_stakes(&offers, index, outcome);
                scored_bands |= 1 << band(index);
            }
        });
        self.pending = pending;
        if scored_bands != 0 {
            self.renew_shares(scored_bands);
        }
    }

    #[inline]
    fn learn_spread(
        &mut self,
        (which, issued_sizes): (usize, Option<[f64; 2]>),
        offers: &Offers,
        index: usize,
        origin: &Origin,
        outcome: &Outcome,
    ) {
        let forecast = self.combine(offers, index).clamp(outcome.bounds.0, outcome.bounds.1);
        let situation = self.situation(forecast, index, 0);
        let rounding = ROUNDING_SHARE * outcome.range;
        self.spreads[which].learn(
            (origin.conditions[which], issued_sizes),
            situation,
            outcome.value - forecast,
            outcome.weight(index),
            rounding,
        );
    }

    fn learn_stakes(&mut self, offers: &Offers, index: usize, outcome: &Outcome) {
        let place = band(index);
        if place >= self.stakes.len() {
            self.stakes.resize(place + 1, Default::default());
        }
        let shares = *self.shares(index);
        let weight = 1.0 / (1usize << place) as f64;
        let error = |forecast: f64| outcome.value - forecast.clamp(outcome.bounds.0, outcome.bounds.1);
        let mut so_far = offers.base;
        for (member, own) in offers.given() {
            self.stakes[place][member as usize].learn(error(so_far), error(own), weight, outcome.range);
            so_far = own + (so_far - own) * (1.0 - shares[member as usize]);
        }
    }

    /// Renews the shares of the bands that have a bit in `scored`. A member that is untried in a band has its share
    /// of the one before.
    fn renew_shares(&mut self, scored: u32) {
        self.shares.resize(self.stakes.len(), [0.0; MEMBERS]);
        for (place, stakes) in self.stakes.iter().enumerate() {
            for (member, stake) in Member::ALL.into_iter().zip(stakes) {
                if !stake.is_tried() {
                    self.shares[place][member as usize] =
                        self.shares[place.saturating_sub(1)][member as usize];
                } else if scored >> place & 1 == 1 {
                    self.shares[place][member as usize] = stake.share(member.prior());
                }
            }
        }
    }

    /// Learns the newest value, in a window of this `range`. The `recent` values end with it.
    #[inline]
    pub(super) fn observe(&mut self, recent: &[f64], range: f64) {
        /// A spread that has had no errors starts from the changes among so many values.
        const CHANGES: usize = 32;
        let value = recent[recent.len() - 1];
        self.values = LEVEL_MEMORY.min(self.values + 1.0);
        if self.values == 1.0 {
            self.mean = value;
        }
        let offset = (value - self.mean).clamp(-range, range);
        self.mean += offset / self.values;
        self.deviation += (offset.abs() - self.deviation) / self.values;
        for (spread, conditions) in self.spreads.iter_mut().zip(&mut self.conditions) {
            spread.limit(range, recent);
            *conditions = spread.conditions(|| mean_change(&recent[recent.len().saturating_sub(CHANGES)..]));
        }
    }

    /// Keeps the `offers` for the slots after the record at `time`, unless `most` paths wait already. `save` takes a
    /// snapshot of the regression.
    #[inline]
    pub(super) fn keep(
        &mut self,
        time: i64,
        offers: &[Offers],
        (floor, ceiling): (f64, f64),
        most: usize,
        save: impl Fn(&mut Snapshot),
    ) {
        let mut pending = std::mem::take(&mut self.pending);
        let steps = offers.iter().enumerate().map(|(index, &offers)| {
            let mut sizes = None;
            if index > 0 && self.values >= SETTLED_VALUES {
                sizes = Some(
                    self.predictive(&offers, self.combine(&offers, index).clamp(floor, ceiling), index).sizes,
                );
            }
            Issued { offers, sizes }
        });
        pending.keep(time, steps, most, |origin| {
            origin.conditions = self.conditions;
            save(&mut origin.regression);
        });
        self.pending = pending;
    }
}
