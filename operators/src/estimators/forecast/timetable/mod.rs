//! When a key has its records: on which clock, and at which times of the week.
//!
//! A [`Timetable`] is what the key has learned of that. With the calendar and the sampling interval it makes a [`Spacing`],
//! which counts the slots between two times and lists the targets of a forecast.

mod closures;
mod daylight;
mod months;
mod spacing;

use serde::{Deserialize, Serialize};

use crate::{Calendar, Interval, Window};
use closures::Closures;
use daylight::ClockChoice;
pub(super) use spacing::{Spacing, Target};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Timetable {
    clock: ClockChoice,
    closures: Option<Box<Closures>>,
    /// The records since the closures were last looked for.
    unreviewed: usize,
}

impl Timetable {
    /// The calendar whose wall clock the key follows, unless that is UTC's.
    pub(super) fn wall_clock<'a>(&self, calendar: &'a Calendar) -> Option<&'a Calendar> {
        (calendar.zone().is_some() && !self.clock.follows_utc).then_some(calendar)
    }

    pub(super) fn closures(&self) -> Option<&Closures> {
        self.closures.as_deref()
    }

    /// Learns from the newest record of `window` which clock the key follows, and tells whether that has changed.
    pub(super) fn review_clock(&mut self, calendar: &Calendar, interval: Interval, window: &Window) -> bool {
        calendar.zone().is_some() && self.clock.learn(calendar, interval, window, self.closures.as_deref())
    }

    /// Looks for closures, if the newest record of `window` came after a gap or in a closure, or the key
    /// `has_new_clock`. Tells whether the slots of the week have changed.
    pub(super) fn review_closures(
        &mut self,
        calendar: &Calendar,
        interval: Interval,
        window: &Window,
        has_new_clock: bool,
    ) -> bool {
        self.unreviewed += 1;
        let [.., previous, newest] = *window.times() else { return false };
        let wall_clock = self.wall_clock(calendar);
        let wall = |time| wall_clock.map_or(time, |calendar| calendar.wall(time));
        let is_irregular = newest.saturating_sub(previous) > interval.ticks() / 2 * 3
            || self.closures().is_some_and(|closures| closures.is_closed(wall(newest)));
        // A review costs a pass over the window, so it waits for a share of that.
        let is_due = is_irregular && self.unreviewed >= window.len() / 64;
        if !is_due && !has_new_clock {
            return false;
        }
        self.unreviewed = 0;
        let walls = Vec::from_iter(window.times().iter().map(|&time| wall(time)));
        let found = Closures::find(&walls, interval, calendar.holidays());
        let has_changed = match (&found, self.closures()) {
            (Some(found), Some(old)) => !found.has_slots_of(old),
            (found, old) => found.is_some() != old.is_some(),
        };
        self.closures = found.map(Box::new);
        has_changed
    }

    /// Forgets the closures, which hold for one interval.
    pub(super) fn reopen(&mut self) {
        self.closures = None;
    }
}
