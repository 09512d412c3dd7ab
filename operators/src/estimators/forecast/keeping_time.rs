//! A key's interval and calendar, as its settings and its [`Timetable`] together decide them.

use super::cadence::{self, CalendarCycles};
use super::timetable::{Spacing, Target, Timetable};
use super::{Forecast, State};
use crate::time::SECOND;
use crate::{Interval, Window};

/// Shorter steps count elapsed time. An hour of them is too many to skip or to take back, and a window of them is
/// too short for a daily cycle.
const MIN_WALL_CLOCK_STEP: i64 = 60 * SECOND;

/// The parts of a key's state that its [`Spacing`] copies.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    inferred: Option<Interval>,
    cycle: Option<usize>,
    is_upgraded: bool,
}

impl State {
    #[inline]
    pub(super) fn layout(&self) -> Layout {
        Layout {
            inferred: self.cadence.interval,
            cycle: self.tuner.as_ref().map(|tuner| tuner.cycle()),
            is_upgraded: self.upgrade_wait == 0,
        }
    }
}

impl Forecast {
    pub(super) fn interval(&self, state: &State) -> Option<Interval> {
        self.interval.or(state.cadence.interval)
    }

    #[inline]
    pub(super) fn spacing<'a>(&'a self, layout: Layout, timetable: &'a Timetable) -> Spacing<'a> {
        let ticks = self.interval.or(layout.inferred).map_or(1, Interval::ticks);
        // Lags that the user gave count elapsed steps. Rounding absorbs the change of the clocks in those of a day.
        let shortest = if self.lags.is_none() { MIN_WALL_CLOCK_STEP } else { crate::time::DAY };
        let may_follow_wall = ticks >= shortest && layout.is_upgraded;
        Spacing {
            ticks,
            max_gap: self.max_gap,
            cycle: layout.cycle,
            wall_clock: timetable.wall_clock(&self.calendar).filter(|_| may_follow_wall),
            closures: timetable.closures(),
        }
    }

    /// Lists the next `count` steps, or none while the interval is not known.
    #[inline]
    pub(super) fn list_targets(
        &self,
        state: &State,
        window: &Window,
        count: usize,
        targets: &mut Vec<Target>,
    ) {
        let spacing = self.spacing(state.layout(), &state.timetable);
        match self.interval(state) {
            Some(interval) => spacing.targets(interval, window.times(), &self.calendar, count, targets),
            None => targets.clear(),
        }
    }

    /// The slots in the calendar's cycles, if the times are dates.
    pub(super) fn calendar_cycles(&self, state: &State) -> Option<CalendarCycles> {
        match state.timetable.closures() {
            Some(closures) => CalendarCycles::of_open_slots(closures.open_per_week, closures.open_per_day),
            None => Some(CalendarCycles { shortest: self.calendar_period(state)?, week: None }),
        }
    }

    /// The elapsed steps in a day, a week or a year, if the times are dates.
    fn calendar_period(&self, state: &State) -> Option<usize> {
        if !self.has_dates {
            return None;
        }
        cadence::calendar_period(self.interval(state)?)
    }

    /// The sampling interval and the elapsed steps in a season: the calendar's, or the period found, or 1.
    pub(in crate::estimators) fn season(&self, state: &State) -> Option<(Interval, usize)> {
        let interval = self.interval(state)?;
        let found = state.tuner.as_ref().and_then(|tuner| tuner.periods().next());
        Some((interval, self.calendar_period(state).or(found).unwrap_or(1)))
    }

    /// Learns from the newest record of `window` when the key has its records, and tells what has changed.
    #[inline]
    pub(super) fn review_timing(&self, state: &mut State, window: &Window) -> Retiming {
        let [.., previous, newest] = *window.times() else { return Retiming::None };
        let gap = newest.saturating_sub(previous);
        if gap <= 0 {
            return Retiming::None;
        }
        // The clocks' change must not make a day or a month look like another length of time.
        let wall_clock = self.spacing(state.layout(), &state.timetable).wall_clock;
        let shift = wall_clock.map_or(0, |calendar| calendar.offset(newest) - calendar.offset(previous));
        let gap = if shift != 0 && gap > 4 * shift.abs() { gap.saturating_add(shift) } else { gap };
        if self.interval.is_none() && state.cadence.observe(gap, self.has_dates) {
            state.timetable.reopen();
            return Retiming::Steps;
        }
        let Some(interval) = self.interval(state).filter(|_| self.has_dates && state.upgrade_wait == 0)
        else {
            return Retiming::None;
        };
        let has_new_clock = interval.ticks() >= MIN_WALL_CLOCK_STEP
            && state.timetable.review_clock(&self.calendar, interval, window);
        if self.lags.is_none()
            && state.timetable.review_closures(&self.calendar, interval, window, has_new_clock)
        {
            Retiming::Steps
        } else if has_new_clock && self.lags.is_none() {
            Retiming::Clock
        } else {
            Retiming::None
        }
    }
}

/// What a record has shown about its key's slots.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Retiming {
    None,
    /// They lie on another clock.
    Clock,
    /// Lags and steps now mean other lengths of time.
    Steps,
}
