//! The local calendar: a time zone's wall clock, and the days that are holidays.
//!
//! A *wall time* counts nanoseconds from 1970 as the zone's clocks show them, so that every day has 24 hours. A *day*
//! is the number of whole days in a wall time.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use xxhash_rust::xxh3::xxh3_64;

use crate::time::{DAY, SECOND, civil, nanos};
use crate::{Interval, SettingError};

/// The weekday of Saturday, where Monday's is 0. Sunday follows it.
pub(crate) const SATURDAY: usize = 5;
pub(crate) const SUNDAY: usize = 6;

/// The time zone and the holidays by which a series' days are counted. The default is UTC, with no holidays.
///
/// ```
/// use kernelflow_operators::{Calendar, Clock, Schema};
///
/// let mut schema = Schema::new(["load"], Clock::Dates);
/// schema.calendar = Calendar::in_zone("Europe/Berlin")?.with_holidays(["2026-12-25", "2026-12-26"])?;
/// # Ok::<(), kernelflow_operators::SettingError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Calendar {
    /// `None` is UTC.
    zone: Option<TimeZone>,
    holidays: Arc<BTreeSet<i64>>,
}

impl Calendar {
    /// The calendar of a zone in the tz database, such as `Europe/Berlin`.
    pub fn in_zone(name: &str) -> Result<Self, SettingError> {
        let zone = TimeZone::get(name)
            .map_err(|_| SettingError::new("timezone", name, "it must be a zone of the tz database"))?;
        Ok(Self::of_zone(Some(zone)))
    }

    /// The same calendar with these holidays too, each written as `2026-12-25`.
    pub fn with_holidays(self, dates: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, SettingError> {
        let mut days = Vec::new();
        for text in dates {
            let text = text.as_ref();
            let midnight = text.parse::<Date>().ok().and_then(|date| nanos(date.into()));
            let refusal = || SettingError::new("holidays", text, "a holiday is a date such as 2026-12-25");
            days.push(day_of(midnight.ok_or_else(refusal)?));
        }
        Ok(self.with_days_off(days))
    }

    #[doc(hidden)]
    pub fn of_zone(zone: Option<TimeZone>) -> Self {
        let is_utc = |zone: &TimeZone| zone.to_fixed_offset().is_ok_and(|offset| offset.is_zero());
        Self { zone: zone.filter(|zone| !is_utc(zone)), holidays: Arc::default() }
    }

    /// The same calendar with these days as holidays too.
    #[doc(hidden)]
    pub fn with_days_off(mut self, days: impl IntoIterator<Item = i64>) -> Self {
        Arc::make_mut(&mut self.holidays).extend(days);
        self
    }

    pub(crate) fn utc() -> &'static Self {
        static UTC: LazyLock<Calendar> = LazyLock::new(Calendar::default);
        &UTC
    }

    /// The zone, unless it is UTC.
    #[doc(hidden)]
    pub fn zone(&self) -> Option<&TimeZone> {
        self.zone.as_ref()
    }

    /// The nanoseconds by which the wall clock is ahead of UTC at a `time`.
    #[inline]
    pub(crate) fn offset(&self, time: i64) -> i64 {
        let Some(zone) = &self.zone else { return 0 };
        let instant =
            Timestamp::from_second(time.div_euclid(SECOND)).expect("jiff's range covers i64 nanoseconds");
        i64::from(zone.to_offset(instant).seconds()) * SECOND
    }

    /// The wall time at a `time`.
    #[inline]
    pub(crate) fn wall(&self, time: i64) -> i64 {
        time.saturating_add(self.offset(time))
    }

    /// When the clocks first show a `wall` time. If they skip it, the result is later by the length of the skip.
    pub(crate) fn instant(&self, wall: i64) -> Option<i64> {
        let Some(zone) = &self.zone else { return Some(wall) };
        zone.to_timestamp(civil(wall)).ok()?.as_nanosecond().try_into().ok()
    }

    /// The start of the `interval` that holds `time`, with intervals laid end to end on the wall clock from 1970.
    #[doc(hidden)]
    #[inline]
    pub fn floor(&self, interval: Interval, time: i64) -> i64 {
        let offset = self.offset(time);
        let wall_start = interval.floor(time.saturating_add(offset));
        let start = wall_start.saturating_sub(offset);
        // An hour that comes twice is two intervals, and a day that has it is one.
        if self.offset(start) == offset { start } else { self.instant(wall_start).unwrap_or(start).min(time) }
    }

    /// The start of the `interval` after the one that begins at `start`.
    #[doc(hidden)]
    pub fn next_start(&self, interval: Interval, start: i64) -> i64 {
        // The wall clock may make an interval shorter or longer, so the next is found in half steps.
        let half = (interval.ticks() / 2).max(1);
        let mut probe = start;
        while probe < i64::MAX {
            probe = probe.saturating_add(half);
            let next = self.floor(interval, probe);
            if next > start {
                return next;
            }
        }
        i64::MAX
    }

    /// The local day at a `time`.
    #[doc(hidden)]
    pub fn day(&self, time: i64) -> i64 {
        day_of(self.wall(time))
    }

    /// The local hour at a `time`, from 0 to 23.
    #[doc(hidden)]
    pub fn hour(&self, time: i64) -> usize {
        (self.wall(time).rem_euclid(DAY) / (3600 * SECOND)) as usize
    }

    pub(crate) fn holidays(&self) -> &BTreeSet<i64> {
        &self.holidays
    }

    /// The number of holidays with a checksum of them, if there are any.
    pub(crate) fn holidays_digest(&self) -> Option<String> {
        let bytes = Vec::from_iter(self.holidays.iter().flat_map(|day| day.to_le_bytes()));
        (!bytes.is_empty()).then(|| format!("({} days, {:08x})", self.holidays.len(), xxh3_64(&bytes) as u32))
    }

    /// Whether a day is neither a holiday, a Saturday nor a Sunday.
    pub(crate) fn is_working_day(&self, day: i64) -> bool {
        weekday(day) < SATURDAY && !self.holidays.contains(&day)
    }
}

pub(crate) fn day_of(wall: i64) -> i64 {
    wall.div_euclid(DAY)
}

/// A day's place in its week, from 0 for Monday. 1970 began on a Thursday.
pub(crate) fn weekday(day: i64) -> usize {
    (day + 3).rem_euclid(7) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: i64 = 3600 * SECOND;

    fn at(text: &str) -> i64 {
        text.parse::<Timestamp>().unwrap().as_nanosecond() as i64
    }

    #[test]
    fn intervals_follow_the_wall_clock_through_both_changes() {
        let berlin = Calendar::in_zone("Europe/Berlin").unwrap();
        for (midnight, hours) in [("2024-03-31T00:00+01:00", 23), ("2024-10-27T00:00+02:00", 25)] {
            let (start, day) = (at(midnight), Interval::Fixed(DAY));
            assert_eq!(berlin.next_start(day, start), start + hours * HOUR);
            for hour in 0..hours {
                let time = start + hour * HOUR;
                assert_eq!(berlin.floor(day, time + 7), start);
                assert_eq!(berlin.floor(Interval::Fixed(HOUR), time + 7), time);
                assert_eq!(berlin.next_start(Interval::Fixed(HOUR), time), time + HOUR);
            }
        }
        assert_eq!(berlin.floor(Interval::Months(1), at("2024-03-31T22:30Z")), at("2024-04-01T00:00+02:00"));
    }

    #[test]
    fn a_day_whose_midnight_is_skipped_begins_an_hour_later() {
        let santiago = Calendar::in_zone("America/Santiago").unwrap();
        assert_eq!(
            santiago.floor(Interval::Fixed(DAY), at("2024-09-08T12:00-03:00")),
            at("2024-09-08T01:00-03:00")
        );
    }

    #[test]
    fn weekends_and_holidays_are_no_working_days() {
        let calendar = Calendar::default().with_holidays(["2024-12-25"]).unwrap();
        let monday = calendar.day(at("2024-12-23T12:00Z"));
        let week = Vec::from_iter((monday..monday + 7).map(|day| calendar.is_working_day(day)));
        assert_eq!(week, [true, true, false, true, true, false, false]);
        assert!(Calendar::default().with_holidays(["Christmas"]).is_err());
    }
}
