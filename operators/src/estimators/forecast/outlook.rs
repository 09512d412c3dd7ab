//! What each member of the [`ensemble`](super::ensemble) offers for the slots ahead.

use std::ops::RangeInclusive;

use smallvec::SmallVec;

use super::ensemble::{Ensemble, Member, Offers};
use super::regression::{self, Cycle, Setting};
use super::series::RegularSeries;
use super::timetable::Spacing;
use super::{Forecast, Scratch, State, smoothing};
use crate::time::DAY;
use crate::{Interval, Window};

/// The earlier cycles, or the earlier values of a series without one, in most of which a zero is the usual value.
const ZERO_CYCLES: usize = 9;
const ZERO_VALUES: usize = 19;
/// Steps of a week or more follow trends, so they are smoothed until the series has so many.
const MAX_SMOOTHED_LONG_STEPS: usize = 1024;
/// The longest season that is smoothed.
const MAX_SMOOTHED_PERIOD: usize = smoothing::MAX_VALUES / 2;

impl Forecast {
    /// Fills the scratch's offers for so many `slots`, or with none if the key cannot answer yet. The scratch has the
    /// blends' paths, and any targets that the regression needs.
    pub(super) fn gather_offers(&self, state: &State, window: &Window, slots: usize, scratch: &mut Scratch) {
        let Some(ensemble) = &state.ensemble else { return };
        let Scratch { path, plain_path, smoother, smoothed, offers, .. } = scratch;
        offers.clear();
        smoothed.clear();
        let mut median = f64::NAN;
        if let Some(values) = self.smoothed_values(state) {
            smoothed.resize(slots, 0.0);
            smoother.forecast(values, self.smoothed_period(state), smoothed);
            median = smoothing::latest_median(values);
        }
        let has_blend = !path.values.is_empty();
        if !has_blend && smoothed.is_empty() {
            return;
        }
        if !has_blend {
            path.start(&state.series, &[1]);
        }
        for slot in 0..slots {
            let smoothed = smoothed.get(slot).map(|&value| path.observed.loosely_bounded(value));
            let mut step = match (path.values.get(slot), plain_path.values.get(slot)) {
                (Some(&with), Some(&plain)) => {
                    let mut step = Offers::new(plain);
                    step.set(Member::With, with);
                    step
                }
                (Some(&blend), None) => Offers::new(blend),
                (None, _) => Offers::new(smoothed.unwrap_or(f64::NAN)),
            };
            if has_blend && let Some(smoothed) = smoothed {
                step.set(Member::Smoothing, smoothed);
            }
            step.set(Member::Median, median);
            if self.lags.is_none() && is_usually_zero(state.series.values(), ensemble.period, slot) {
                step.set(Member::Zero, 0.0);
            }
            offers.push(step);
        }
        self.add_regression(state, ensemble, window, scratch);
    }

    /// The values to smooth, if the series is short.
    fn smoothed_values<'a>(&self, state: &'a State) -> Option<&'a [f64]> {
        let series = &state.series;
        let has_long_steps = self.has_dates && self.interval(state)?.ticks() >= 7 * DAY;
        let count = series.unbroken().min(smoothing::MAX_VALUES);
        let is_short =
            series.len() < if has_long_steps { MAX_SMOOTHED_LONG_STEPS } else { smoothing::MAX_VALUES };
        let is_wanted = self.lags.is_none() && is_short;
        (is_wanted && count >= smoothing::MIN_VALUES).then(|| &series.values()[series.len() - count..])
    }

    /// The calendar's cycle, unless the tuner has found another that does not divide it.
    fn smoothed_period(&self, state: &State) -> usize {
        let found = state.tuner.as_ref().and_then(|tuner| tuner.periods().next());
        let calendar = self.calendar_cycles(state).map(|cycles| cycles.shortest);
        let calendar = calendar.filter(|&period| 2 * period <= state.series.len().min(smoothing::MAX_VALUES));
        match (found, calendar) {
            (Some(found), Some(calendar)) if calendar % found == 0 => calendar,
            _ => found.or(calendar).filter(|&period| period <= MAX_SMOOTHED_PERIOD).unwrap_or(1),
        }
    }

    fn add_regression(&self, state: &State, ensemble: &Ensemble, window: &Window, scratch: &mut Scratch) {
        let Some(model) = &state.regression else { return };
        self.look_up_known(state, window, scratch);
        let Scratch { targets, known, regression, regressed, offers, path, .. } = scratch;
        let spacing = self.spacing(state.layout(), &state.timetable);
        let setting = self.setting(&state.series, spacing, self.cycle(state), ensemble.count);
        regressed.clear();
        model.forecast(setting, targets, known, regression, regressed);
        for (target, forecast) in targets.iter().zip(regressed) {
            if let (Some(step), Some(forecast)) = (offers.get_mut(target.slot), forecast) {
                step.set(self.regression_member(target.time), path.observed.loosely_bounded(*forecast));
            }
        }
    }

    /// Fills the scratch with the known columns at each of its targets.
    pub(super) fn look_up_known(&self, state: &State, window: &Window, scratch: &mut Scratch) {
        let ticks = self.interval(state).map_or(1, Interval::ticks);
        // A resampled record is dated at the start of its interval, and any other goes to the nearest step.
        let reach = if self.is_resampled { 0..ticks } else { -(ticks / 2)..ticks - ticks / 2 };
        let columns = self.first_known()..self.first_known() + self.known.len();
        regression::look_up(window.future.as_deref(), columns, &scratch.targets, reach, &mut scratch.known);
    }

    /// For each known column that has a future, its range in the window and that range's length on either side.
    pub(super) fn plausible_known(&self, window: &Window) -> SmallVec<[RangeInclusive<f64>; 4]> {
        let columns = if window.future.is_some() { self.known.len() } else { 0 };
        let widened = |column: usize| {
            let values = window.column(self.first_known() + column).iter();
            let (low, high) = values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &value| {
                (low.min(value), high.max(value))
            });
            low - (high - low)..=high + (high - low)
        };
        (0..columns).map(widened).collect()
    }

    /// The index among a record's values of the first known column.
    pub(super) fn first_known(&self) -> usize {
        1 + self.covariates.len()
    }

    /// The blend knows nothing of a holiday, and echoes it on the day after. So the regression earns its share of those
    /// days apart from that of the others.
    pub(super) fn regression_member(&self, time: i64) -> Member {
        let holidays = self.calendar.holidays();
        if holidays.is_empty() {
            return Member::Known;
        }
        let day = self.calendar.day(time);
        if holidays.contains(&day) || holidays.contains(&(day - 1)) { Member::Holiday } else { Member::Known }
    }

    /// Whether the key has a regression, once its series is long enough.
    pub(super) fn wants_regression(&self, state: &State) -> bool {
        let has_days = self.has_dates && self.interval(state).is_some_and(|interval| interval.ticks() <= DAY);
        state.ensemble.is_some()
            && (!self.known.is_empty() || (has_days && !self.calendar.holidays().is_empty()))
    }

    /// The cycle that the regression follows: the day or the week, unless the series has a shorter one.
    pub(super) fn cycle(&self, state: &State) -> Cycle {
        let calendar = self.calendar_cycles(state).map(|cycles| cycles.shortest);
        let found = state.tuner.as_ref().and_then(|tuner| tuner.periods().next());
        let is_shorter =
            |found: usize| calendar.is_none_or(|calendar| found < calendar && calendar % found != 0);
        match (found.filter(|&found| is_shorter(found)), self.interval(state)) {
            (Some(found), _) => Cycle::Slots(found),
            (None, Some(Interval::Fixed(DAY))) if calendar.is_some() => Cycle::Week,
            (None, Some(Interval::Fixed(ticks @ ..DAY))) if calendar.is_some() => {
                Cycle::Day { slots: (DAY / ticks) as usize, begins: 0 }
            }
            (None, _) => Cycle::Slots(calendar.unwrap_or(1)),
        }
    }

    pub(super) fn setting<'a>(
        &'a self,
        series: &'a RegularSeries,
        spacing: Spacing<'a>,
        cycle: Cycle,
        count: i64,
    ) -> Setting<'a> {
        Setting { series, spacing, calendar: &self.calendar, cycle, count, first_known: self.first_known() }
    }
}

/// Whether most of the latest `values` at the phase of a `slot` ahead are zero.
#[inline]
fn is_usually_zero(values: &[f64], period: usize, slot: usize) -> bool {
    let Some(latest) = (values.len() + slot % period).checked_sub(period) else { return false };
    let most = if period == 1 { ZERO_VALUES } else { ZERO_CYCLES };
    let (mut zeros, mut count) = (0, 0);
    for &value in values[..=latest].iter().rev().step_by(period).take(most) {
        zeros += usize::from(value == 0.0);
        count += 1;
    }
    2 * zeros > count
}
