//! The cycle that the regression follows, and where a time lies in it.

use serde::{Deserialize, Serialize};

use crate::Calendar;
use crate::calendar::{SATURDAY, SUNDAY, day_of, weekday};
use crate::time::DAY;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(in super::super) enum Cycle {
    /// The day, in so many `slots`. Its kind changes so many ticks after midnight.
    Day { slots: usize, begins: i64 },
    /// The week, with a slot for each day.
    Week,
    /// So many slots, whatever the calendar says.
    Slots(usize),
}

/// Where a slot lies: by the clock that its key follows, and by the count of the key's slots.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) wall: i64,
    pub(super) count: i64,
}

#[derive(Clone, Copy)]
pub(super) struct Moment {
    /// The share of the cycle that has passed, as a fraction.
    passed: i64,
    length: i64,
    /// The day of the week, from 0 for Monday. A holiday counts as a Sunday.
    pub(super) weekday: usize,
    pub(super) is_holiday: bool,
}

impl Cycle {
    pub(super) fn slots(self) -> usize {
        match self {
            Self::Day { slots, .. } | Self::Slots(slots) => slots,
            Self::Week => 7,
        }
    }

    pub(super) fn moment(self, Place { wall, count }: Place, calendar: &Calendar) -> Moment {
        let begins = if let Self::Day { begins, .. } = self { begins } else { 0 };
        let day = day_of(wall.saturating_sub(begins));
        let is_holiday = calendar.holidays().contains(&day);
        let weekday = if is_holiday { SUNDAY } else { weekday(day) };
        let (passed, length) = match self {
            Self::Day { .. } => (wall.rem_euclid(DAY), DAY),
            Self::Week => (weekday as i64, 7),
            Self::Slots(slots) => (count.rem_euclid(slots as i64), slots as i64),
        };
        Moment { passed, length, weekday, is_holiday }
    }
}

impl Moment {
    pub(super) fn is_day_off(self) -> bool {
        self.weekday >= SATURDAY
    }

    /// Of so many `knots` around the cycle, the one before the moment, and how far it is toward the next.
    pub(super) fn between_knots(self, knots: usize) -> (usize, f64) {
        let scaled = self.passed * knots as i64;
        ((scaled / self.length) as usize, (scaled % self.length) as f64 / self.length as f64)
    }
}
