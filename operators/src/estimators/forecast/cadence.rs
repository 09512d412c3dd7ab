//! A key's sampling interval, from the gaps between its own records.

use serde::{Deserialize, Serialize};

use crate::Interval;
use crate::time::{DAY, MONTH, SECOND};

/// How many of the latest gaps are considered.
const RECENT_GAPS: usize = 15;
/// The units that people set loggers in, coarsest first.
const ROUND_UNITS: [i64; 12] = [
    DAY,
    3600 * SECOND,
    900 * SECOND,
    300 * SECOND,
    60 * SECOND,
    30 * SECOND,
    5 * SECOND,
    SECOND,
    SECOND / 10,
    SECOND / 100,
    SECOND / 1000,
    1000,
];

/// A key's latest gaps, and the interval that they show.
///
/// The interval follows the first [`RECENT_GAPS`] gaps. After that it changes only when four in five
/// of the latest agree on another.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Cadence {
    gaps: [i64; RECENT_GAPS],
    seen: usize,
    pub(super) interval: Option<Interval>,
}

impl Cadence {
    /// Notes a positive gap, and tells whether the interval changed.
    #[inline]
    pub(super) fn observe(&mut self, gap: i64, has_dates: bool) -> bool {
        self.gaps[self.seen % RECENT_GAPS] = gap;
        self.seen += 1;
        if self.seen > RECENT_GAPS && self.interval == Some(Interval::Fixed(gap)) {
            return false;
        }
        let mut gaps = self.gaps;
        let estimate = GapEstimate::of(&mut gaps[..self.seen.min(RECENT_GAPS)]);
        if self.seen > RECENT_GAPS
            && let Some(old) = self.interval
            && (estimate.agreeing * 5 < RECENT_GAPS * 4 || estimate.admits(old))
        {
            return false;
        }
        let interval = Some(estimate.interval(has_dates));
        let changed = self.interval != interval;
        self.interval = interval;
        changed
    }
}

/// The steps in the shortest of a day, a week and a year that holds several.
pub(super) fn calendar_period(interval: Interval) -> Option<usize> {
    let steps = match interval {
        Interval::Months(months) => (12 % months == 0).then(|| i64::from(12 / months)),
        Interval::Fixed(ticks) if ticks == 7 * DAY => Some(52),
        Interval::Fixed(DAY) => Some(7),
        Interval::Fixed(ticks) => (DAY % ticks == 0).then(|| DAY / ticks),
    };
    steps.filter(|&steps| steps > 1).map(|steps| steps as usize)
}

/// The slots in the shortest cycle of the calendar that holds several, and in a week if that is longer.
#[derive(Clone, Copy)]
pub(super) struct CalendarCycles {
    pub(super) shortest: usize,
    pub(super) week: Option<usize>,
}

impl CalendarCycles {
    /// The cycles of a key that has so many slots in a `week`, and in each `day` if its days are alike.
    pub(super) fn of_open_slots(week: i64, day: Option<i64>) -> Option<Self> {
        match day {
            Some(day @ 2..) if day < week => Some(Self { shortest: day as usize, week: Some(week as usize) }),
            _ => (week > 1).then_some(Self { shortest: week as usize, week: None }),
        }
    }
}

/// The gaps that lie near the median, so that lost records and bursts do not count.
struct GapEstimate {
    /// The number of such gaps.
    agreeing: usize,
    median: i64,
    mean: i64,
    /// The largest distance of such a gap from their mean.
    jitter: i64,
}

impl GapEstimate {
    fn of(gaps: &mut [i64]) -> Self {
        gaps.sort_unstable();
        let median = gaps[(gaps.len() - 1) / 2];
        let reach = median / 5 * 2;
        let start = gaps.partition_point(|&gap| gap < median - reach);
        let end = gaps.partition_point(|&gap| gap - median <= reach);
        let near = &gaps[start..end];
        let mean = (near.iter().map(|&gap| i128::from(gap)).sum::<i128>() / near.len() as i128) as i64;
        Self { agreeing: near.len(), median, mean, jitter: (mean - near[0]).max(near[near.len() - 1] - mean) }
    }

    /// Whether the gaps could have come from `interval`.
    fn admits(&self, interval: Interval) -> bool {
        interval.ticks() == self.median || (interval.ticks() - self.mean).abs() <= self.jitter
    }

    /// Calendar months if the gaps vary as theirs do, or else the roundest interval that the
    /// jitter leaves possible.
    fn interval(&self, has_dates: bool) -> Interval {
        let months = self.mean.saturating_add(MONTH / 2) / MONTH;
        // Four gaps in a row are never equal in the calendar, not even between years.
        let varies = self.jitter > 0 || self.agreeing < 4;
        if has_dates && months > 0 && varies && (self.mean - MONTH.saturating_mul(months)).abs() < DAY * 5 / 2
        {
            return Interval::Months(months as u32);
        }
        let mut rounded = ROUND_UNITS.iter().map(|unit| self.mean.saturating_add(unit / 2) / unit * unit);
        Interval::Fixed(
            rounded.find(|round| (round - self.mean).abs() <= self.jitter / 2).unwrap_or(self.mean),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(gaps: impl IntoIterator<Item = i64>) -> Interval {
        let mut cadence = Cadence::default();
        for gap in gaps {
            cadence.observe(gap, true);
        }
        cadence.interval.unwrap()
    }

    #[test]
    fn jitter_and_lost_records_leave_the_round_interval() {
        let jitter = |i: i64| (i * 7919 % 101 - 50) * SECOND / 10;
        assert_eq!(
            after((0..200).map(|i| 60 * SECOND * (1 + i64::from(i % 9 == 0)) + jitter(i + 1) - jitter(i))),
            Interval::Fixed(60 * SECOND)
        );
    }

    #[test]
    fn a_lasting_change_is_followed_and_a_brief_one_is_not() {
        let minutes = |runs: [(i64, usize); 2]| {
            after(runs.into_iter().flat_map(|(gap, count)| vec![gap * 60 * SECOND; count]))
        };
        assert_eq!(minutes([(1, 50), (5, 9)]), Interval::Fixed(60 * SECOND));
        assert_eq!(minutes([(1, 50), (5, 12)]), Interval::Fixed(300 * SECOND));
        assert_eq!(minutes([(5, 50), (6, 15)]), Interval::Fixed(360 * SECOND));
    }

    #[test]
    fn months_differ_from_four_weeks() {
        assert_eq!(after([31, 28, 31, 30, 31].map(|days| days * DAY)), Interval::Months(1));
        assert_eq!(after([365, 365, 366, 365].map(|days| days * DAY)), Interval::Months(12));
        assert_eq!(after([28 * DAY; 6]), Interval::Fixed(28 * DAY));
    }
}
