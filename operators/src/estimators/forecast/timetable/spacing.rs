//! How a key's times become slots, and which times follow its newest record.

use super::closures::Closures;
use super::daylight::HOUR;
use super::months::{DECIDING_RECORDS, MonthDay};
use crate::calendar::day_of;
use crate::{Calendar, Interval};

/// Holes are limited in proportion to the window's records, counted as at least this many.
const MIN_COUNTED_RECORDS: usize = 256;
const SLOTS_PER_RECORD: usize = 4;
/// The most slots of holidays that one forecast steps over.
const MAX_HOLIDAY_SLOTS: usize = 1 << 14;

/// How records are put into slots.
#[derive(Clone, Copy)]
pub(in super::super) struct Spacing<'a> {
    /// The sampling interval, in ticks.
    pub(in super::super) ticks: i64,
    /// The most empty slots in a row that are filled in.
    pub(in super::super) max_gap: usize,
    /// If longer gaps keep their place as holes: the cycle, in slots, whose phase must survive.
    pub(in super::super) cycle: Option<usize>,
    /// The calendar on whose wall clock the slots lie, unless they count elapsed time.
    pub(in super::super) wall_clock: Option<&'a Calendar>,
    /// The times that have no slot.
    pub(in super::super) closures: Option<&'a Closures>,
}

/// One step of a forecast.
#[derive(Clone, Copy)]
pub(in super::super) struct Target {
    pub(in super::super) time: i64,
    /// The index of its slot among those after the newest record's. An hour that the clocks skip and a holiday have
    /// slots and no steps, and an hour that comes twice has two steps for each slot.
    pub(in super::super) slot: usize,
}

impl Spacing<'_> {
    #[inline]
    pub(in super::super) fn wall(self, time: i64) -> i64 {
        self.wall_clock.map_or(time, |calendar| calendar.wall(time))
    }

    /// The nearest whole number of intervals in so many `ticks`.
    #[inline]
    fn rounded(self, ticks: i64) -> i64 {
        // The usual case needs no division.
        if ticks == self.ticks { 1 } else { ticks.saturating_add(self.ticks / 2).div_euclid(self.ticks) }
    }

    /// The slots from one time to a later one. The number is negative if the clocks have been set back further.
    #[inline]
    pub(in super::super) fn steps(self, from: i64, to: i64) -> i64 {
        let (from, to) = (self.wall(from), self.wall(to));
        match self.closures {
            Some(closures) => closures.rank(to) - closures.rank(from),
            None => self.rounded(to.saturating_sub(from)),
        }
    }

    /// Whether the slots between two records are few enough to be filled in. Those that the clocks skip do not count.
    pub(in super::super) fn is_short_gap(self, from: i64, to: i64, missing: usize) -> bool {
        missing <= self.max_gap || self.rounded(to.saturating_sub(from)) <= self.max_gap as i64 + 1
    }

    /// Whether a record at this `time` has no slot.
    #[inline]
    pub(in super::super) fn is_closed(self, time: i64) -> bool {
        self.closures.is_some_and(|closures| closures.is_closed(self.wall(time)))
    }

    /// The slots that stand for a long gap. A gap longer than the window loses whole cycles.
    pub(in super::super) fn holes(self, missing: usize, records: usize) -> usize {
        let most = records.max(MIN_COUNTED_RECORDS);
        let Some(cycle) = self.cycle else { return 0 };
        if missing <= most { missing } else { most + (missing - most) % cycle }
    }

    /// The most slots that a window of so many `records` may have, holes included.
    pub(in super::super) fn max_slots(self, records: usize) -> usize {
        if self.cycle.is_some() { SLOTS_PER_RECORD * records.max(MIN_COUNTED_RECORDS) } else { usize::MAX }
    }

    /// Lists the next `count` steps after the last of the `times`, or as many as the clock's range holds.
    pub(in super::super) fn targets(
        self,
        interval: Interval,
        times: &[i64],
        calendar: &Calendar,
        count: usize,
        targets: &mut Vec<Target>,
    ) {
        targets.clear();
        let Some(&newest) = times.last() else { return };
        let instant = |wall| self.wall_clock.map_or(Some(wall), |calendar| calendar.instant(wall));
        if let Interval::Months(months) = interval {
            let recent = &times[times.len().saturating_sub(DECIDING_RECORDS)..];
            let day = MonthDay::of(recent.iter().map(|&time| self.wall(time)), calendar);
            let after =
                |slot: usize| day.after(self.wall(newest), (slot as i64 + 1) * i64::from(months), calendar);
            targets.extend((0..count).map_while(|slot| Some(Target { time: instant(after(slot)?)?, slot })));
            return;
        }
        // Steps of up to an hour go on evenly while the clocks change.
        let is_even = self.ticks <= HOUR;
        let start = if is_even { newest } else { self.wall(newest) };
        let rests_on_holidays = self.closures.is_some_and(|closures| closures.rests_on_holidays);
        let mut holiday_slots = 0;
        for step in 1.. {
            let next =
                interval.after(start, step).and_then(|next| if is_even { Some(next) } else { instant(next) });
            let Some(time) = next.filter(|_| targets.len() < count) else { return };
            if self.is_closed(time) {
                continue;
            }
            if rests_on_holidays
                && holiday_slots < MAX_HOLIDAY_SLOTS
                && calendar.holidays().contains(&day_of(self.wall(time)))
            {
                holiday_slots += 1;
                continue;
            }
            let is_plain = self.closures.is_none() && (self.wall_clock.is_none() || !is_even);
            let slots = if is_plain { step } else { self.steps(newest, time).max(1) };
            targets.push(Target { time, slot: slots as usize - 1 });
        }
    }
}
