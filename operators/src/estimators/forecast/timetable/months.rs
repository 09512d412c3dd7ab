//! The day of the month on which a monthly, quarterly or yearly key has its records.

use jiff::civil::Date;

use crate::Calendar;
use crate::calendar::day_of;
use crate::time::{civil, nanos};

/// The latest records that decide it.
pub(super) const DECIDING_RECORDS: usize = 24;

#[derive(Clone, Copy)]
pub(super) enum MonthDay {
    /// This day, or the last of a shorter month.
    Numbered(i8),
    LastWorkingDay,
    FirstWorkingDay,
}

impl MonthDay {
    /// The rule that fits most of these wall times, of which there is one at least. Of equals it is the simplest.
    pub(super) fn of(walls: impl Iterator<Item = i64>, calendar: &Calendar) -> Self {
        let dates = Vec::from_iter(walls.map(|wall| civil(wall).date()));
        let newest = dates[dates.len() - 1];
        let greatest = dates.iter().map(|date| date.day()).max().unwrap_or(1);
        let own = if newest == newest.last_of_month() { 31 } else { newest.day() };
        let mut best = (Self::Numbered(own), 0);
        for rule in [best.0, Self::Numbered(greatest), Self::LastWorkingDay, Self::FirstWorkingDay] {
            let fits = dates.iter().filter(|&&date| rule.in_month_of(date, calendar) == date).count();
            if fits > best.1 {
                best = (rule, fits);
            }
        }
        best.0
    }

    fn in_month_of(self, date: Date, calendar: &Calendar) -> Date {
        let numbered = |day: i8| date.with().day(day.min(date.days_in_month())).build().unwrap_or(date);
        let mut days = (1..=date.days_in_month()).map(numbered);
        let is_working_day =
            |date: &Date| nanos((*date).into()).is_some_and(|wall| calendar.is_working_day(day_of(wall)));
        match self {
            Self::Numbered(day) => numbered(day),
            Self::LastWorkingDay => days.rfind(is_working_day).unwrap_or(date),
            Self::FirstWorkingDay => days.find(is_working_day).unwrap_or(date),
        }
    }

    /// The wall time of the record that comes so many `months` after one at a `wall` time.
    pub(super) fn after(self, wall: i64, months: i64, calendar: &Calendar) -> Option<i64> {
        let from = civil(wall);
        let month =
            from.date().first_of_month().checked_add(jiff::Span::new().try_months(months).ok()?).ok()?;
        nanos(self.in_month_of(month, calendar).to_datetime(from.time()))
    }
}
