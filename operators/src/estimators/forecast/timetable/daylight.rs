//! Whether a key follows the wall clock through daylight saving, as people do, or UTC, as the sun does.
//!
//! Steps of over an hour show that by their times, and so does a key that closes for part of the day. Any other shows it
//! by its values: for a week after the clocks change, each record's change is compared with those at the same time in
//! earlier weeks, by either clock.

use serde::{Deserialize, Serialize};

use super::closures::Closures;
use crate::numerics::lanes::extent;
use crate::time::{DAY, SECOND};
use crate::{Calendar, Interval, Window};

pub(super) const HOUR: i64 = 3600 * SECOND;
/// The earlier weeks, or days in a window that is shorter than a week, that a record is compared with.
const COMPARED_CYCLES: i64 = 4;
/// The standard errors by which UTC must fit better before a key leaves the wall clock.
const UTC_EVIDENCE: f64 = 3.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ClockChoice {
    pub(super) follows_utc: bool,
    /// The sum of how much nearer UTC came than the wall clock, and the variance that noise gives that sum.
    gains: f64,
    variance: f64,
    /// Whether the times have shown the clock.
    is_shown: bool,
}

impl ClockChoice {
    /// Learns from the newest record of `window`, and tells whether the choice has changed.
    pub(super) fn learn(
        &mut self,
        calendar: &Calendar,
        interval: Interval,
        window: &Window,
        closures: Option<&Closures>,
    ) -> bool {
        let [.., previous, newest] = *window.times() else { return false };
        let before = self.follows_utc;
        if interval.ticks() > HOUR {
            self.learn_times(calendar, interval.ticks().min(DAY), previous, newest);
        } else if let Some(closures) = closures.filter(|closures| closures.has_closed_hours()) {
            self.learn_closures(calendar, closures, newest);
        } else if let Some([by_wall, by_utc]) = misses(calendar, interval.ticks(), window) {
            if self.variance == 0.0 {
                // An hour's usual change is a floor, so that the noise of a night cannot decide.
                let day = &window.column(0)[window.len().saturating_sub((DAY / interval.ticks()) as usize)..];
                let (low, high) = extent(day);
                self.variance = ((high - low) / 12.0).powi(2);
            }
            self.gains += by_wall - by_utc;
            self.variance += 2.0 * by_wall.min(by_utc).powi(2);
            let needed = if self.follows_utc { 0.0 } else { UTC_EVIDENCE };
            self.follows_utc = self.gains > needed * self.variance.sqrt();
        }
        self.follows_utc != before
    }

    /// In the week after the clocks change, a record at a time that is closed on the key's clock and open on the other
    /// changes the choice.
    fn learn_closures(&mut self, calendar: &Calendar, closures: &Closures, newest: i64) {
        let shift = calendar.offset(newest) - calendar.offset(newest.saturating_sub(7 * DAY));
        let (own, other) = if self.follows_utc {
            (newest, newest.saturating_add(shift))
        } else {
            (calendar.wall(newest), calendar.wall(newest).saturating_sub(shift))
        };
        self.follows_utc ^= closures.is_closed(own) && !closures.is_closed(other);
    }

    /// The clock counts on which the gap between two records is nearer to whole `steps`. Until the clocks change,
    /// it is the one on which the records fall on whole steps themselves.
    fn learn_times(&mut self, calendar: &Calendar, step: i64, previous: i64, newest: i64) {
        let remainder = |ticks: i64| ticks.rem_euclid(step).min(step - ticks.rem_euclid(step));
        let shift = calendar.offset(newest) - calendar.offset(previous);
        if shift != 0 {
            let gap = newest.saturating_sub(previous);
            self.follows_utc = remainder(gap) < remainder(gap.saturating_add(shift));
            self.is_shown = true;
        } else if !self.is_shown {
            self.follows_utc = remainder(newest) == 0 && remainder(calendar.wall(newest)) != 0;
        }
    }
}

/// How far the newest record's change over an hour is from the usual one by the wall clock, and from that by UTC.
/// There is no telling unless the clocks have changed since the records that it is compared with.
fn misses(calendar: &Calendar, ticks: i64, window: &Window) -> Option<[f64; 2]> {
    let times = window.times();
    let newest = times[times.len() - 1];
    let cycle = if newest.saturating_sub(times[0]) > 7 * DAY + 2 * HOUR { 7 * DAY } else { DAY };
    let shift = calendar.offset(newest) - calendar.offset(newest.saturating_sub(cycle));
    if shift == 0 {
        return None;
    }
    let value = |time: i64| {
        let index = times.partition_point(|&other| other < time.saturating_sub(ticks / 2));
        (times.get(index)?.abs_diff(time) <= ticks as u64 / 2).then(|| window.column(0)[index])
    };
    let change = |time: i64| Some(value(time)? - value(time.saturating_sub(HOUR))?);
    let (mut by_utc, mut by_wall, mut count) = (0.0, 0.0, 0.0);
    for earlier in (1..=COMPARED_CYCLES).map(|cycles| newest.saturating_sub(cycles * cycle)) {
        if let (Some(utc), Some(wall)) = (change(earlier), change(earlier.saturating_add(shift))) {
            by_utc += utc;
            by_wall += wall;
            count += 1.0;
        }
    }
    let present = change(newest).filter(|_| count > 0.0)?;
    Some([by_wall, by_utc].map(|sum: f64| (present - sum / count).abs()))
}
